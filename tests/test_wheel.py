import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("uv"), reason="uv builds the wheel")
def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    subprocess.run(["uv", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    for source in (ROOT / "medsys", ROOT / "plugins" / "medsys_plugins"):
        package = source.name
        shipped = {path.relative_to(site / package) for path in (site / package).rglob("*.*")}
        wanted = {
            p.relative_to(source) for p in source.rglob("*.*") if "__pycache__" not in p.parts
        }
        assert shipped == wanted
        assert Path("py.typed") in shipped
    assert {path.stem for path in site.glob("medsys_presets/*")} == {
        "default",
        "offline",
        "paper",
        "text",
    }

    environment = os.environ | {"PYTHONPATH": str(site), "MEDSYS_WEIGHTS": str(tmp_path / "none")}

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8")

    assert str(site) in run("-c", "import medsys_plugins; print(medsys_plugins.__file__)")
    printed = run("-m", "medsys", "demo")
    assert "Located in" in printed and "nowhere" not in printed and "Next, try" in printed
    assert (tmp_path / "medsys-demo" / "report.html").exists()
    assert not (tmp_path / "none").exists()

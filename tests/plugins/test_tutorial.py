"""Follows the plugin tutorial from its first file to the installed package."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from typer.testing import CliRunner

from medsys.cli.app import app
from medsys.data.tables import read_table, write_table
from medsys.media.synthetic import write_recording

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorials/plugins.md").read_text("utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
FILES = dict(text.removeprefix("# ").split("\n", 1) for kind, text in BLOCKS if kind != "sh")
COMMANDS = "".join(text for kind, text in BLOCKS if kind == "sh").replace("\\\n", "").splitlines()


def install(package, target):
    uv = shutil.which("uv")
    # Without copying, editing an installed file would edit uv's cache through a hard link.
    by_uv = [uv, "pip", "install", "--link-mode", "copy", "--python", sys.executable]
    pip = by_uv if uv else [sys.executable, "-m", "pip", "install"]
    subprocess.run([*pip, "--quiet", "--no-deps", "--target", target, package], check=True)


def test_the_page_shows_the_package_as_it_is_and_each_part_is_short():
    for name, text in FILES.items():
        if name.startswith("plugins/"):
            assert text == (ROOT / name).read_text("utf-8")
    for name, module in {"mine": "loudness", "centroid": "centroid", "median": "median"}.items():
        source = (ROOT / f"plugins/example/medsys_example/{module}.py").read_text("utf-8")
        assert FILES[f"{name}.py"].startswith(source)
        assert len(FILES[f"{name}.py"].splitlines()) < 30


def test_the_package_passes_its_own_test(known, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins/example")
    known.add_module(import_module("medsys_example"), "medsys-example")
    tests = runpy.run_path(str(ROOT / "plugins/example/tests/test_contracts.py"))
    tests["test_the_parts_keep_their_contracts"]()


def test_from_one_file_to_an_installed_package(tmp_path, clips, python, known, monkeypatch):
    shutil.copytree(clips, tmp_path / "clips")
    for name, text in FILES.items():
        if not name.startswith("plugins/"):
            (tmp_path / name).write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    rows = [("day.flac", *row) for row in write_recording(tmp_path / "day.flac", seed=0)]
    write_table("day.csv", ["path", "label", "start", "end"], rows)
    checked, _, _, compared, checked_timed, trained = (
        CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).stdout
        for line in COMMANDS
    )
    assert "feature loudness passes" in checked
    assert "frame-detector linear passes" in checked_timed
    assert "segmenter runs passes" in checked_timed
    assert re.search(r"^all +12 +(1\.000|0\.[1-9])", trained, re.MULTILINE)
    assert re.search(r"^median +1\.0000", compared, re.MULTILINE)
    found = read_table(tmp_path / "found.csv", known=["path"])
    rows = zip(*map(found.texts, ("path", "event", "probability")), strict=True)
    assert [event in path for path, event, chance in rows if float(chance) > 0.5] == [True] * 4
    runpy.run_path("use_stock.py")
    assert (tmp_path / "stock.medsys").exists()

    install(shutil.copytree(ROOT / "plugins/example", tmp_path / "example"), tmp_path / "site")
    broken = tmp_path / "site" / "broken-1.dist-info"
    broken.mkdir()
    (broken / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (broken / "entry_points.txt").write_text("[medsys]\nbroken = no_such_module\n")
    detect = ["-m", "medsys", "detect", "mine.medsys", "clips/test", "--jobs", "1"]
    done = python(*detect)
    assert done.stdout.splitlines() == (tmp_path / "found.csv").read_text("utf-8-sig").splitlines()
    assert done.stderr.count("plugin broken failed to load: ModuleNotFoundError") == 1

    module = tmp_path / "site" / "medsys_example" / "loudness.py"
    module.write_text(module.read_text().replace("np.log10", "np.log"))
    assert python(*detect).stdout != done.stdout  # the edit is not served from the cache

import os
import subprocess
import sys

import pytest

from medsys.media.synthetic import write_clip


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Two events that differ in sound."""
    folder = tmp_path_factory.mktemp("plugins") / "clips"
    for seed in range(16):
        event, split = ("roll-beep", "roll-rattle")[seed % 2], "train" if seed < 12 else "test"
        write_clip(folder / split / event / f"{seed}.mp4", event, seed)
    return folder


@pytest.fixture
def python(tmp_path):
    """Run Python in the test's folder, where packages can be put in `site`."""

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run

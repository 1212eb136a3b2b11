import os
import subprocess
import sys

import pytest

from medsys import registry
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
def known(monkeypatch):
    """The registry, which forgets what the test adds."""
    current = registry.current()
    entries = {kind: dict(own) for kind, own in current.entries.items()}
    monkeypatch.setattr(current, "entries", entries)
    monkeypatch.setattr(current, "sources", dict(current.sources))
    monkeypatch.setattr(current, "failures", dict(current.failures))
    # Resting workers remember plugin files, but are only reused under the same variables.
    monkeypatch.setenv("MEDSYS_TEST", os.environ["PYTEST_CURRENT_TEST"].partition("::")[0])
    return current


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

import os
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401 - only a library that is loaded can be limited
from threadpoolctl import threadpool_limits

from medsys import registry

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The real data beside the checkout; tests that need it are skipped without it."""
    if not SHARED.is_dir():
        pytest.skip("../shared/data is not here")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEDSYS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MEDSYS_STATE", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests already run on every core, where idle BLAS threads would spin."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def known(monkeypatch):
    """The registry with only the built-ins, which forgets what the test adds."""
    current = registry.current()
    entries = {
        kind: {name: entry for name, entry in own.items() if entry.origin == "medsys"}
        for kind, own in current.entries.items()
    }
    monkeypatch.setattr(current, "entries", entries)
    monkeypatch.setattr(current, "sources", {})
    monkeypatch.setattr(current, "failures", {})
    # Resting workers remember plugin files, but are only reused under the same variables.
    monkeypatch.setenv("MEDSYS_TEST", os.environ["PYTEST_CURRENT_TEST"].partition("::")[0])
    return current

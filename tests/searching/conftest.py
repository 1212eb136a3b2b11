import copy

import pytest
from searching.samples import PLUGIN

from medsys import registry


@pytest.fixture
def bands(monkeypatch):
    """Load the test plugin for one test."""
    for name in ("entries", "sources"):
        own = copy.deepcopy(getattr(registry.current(), name))
        monkeypatch.setattr(registry.current(), name, own)
    registry.use_plugin(PLUGIN)

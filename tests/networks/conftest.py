import pytest


@pytest.fixture
def empty_weights(tmp_path, monkeypatch):
    folder = tmp_path / "weights"
    monkeypatch.setenv("MEDSYS_WEIGHTS", str(folder))
    return folder

import pytest
from locating.footage import TINY, annotated, regular, write_manifest, write_sound

import medsys


@pytest.fixture(scope="package")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intervals")
    return write_manifest(folder / "train.csv", annotated(folder, "day.wav", regular(20), 245))


@pytest.fixture(scope="package")
def model(manifest):
    return medsys.train(manifest, TINY, complete=True, jobs=1)


@pytest.fixture(scope="package")
def night(tmp_path_factory):
    """A brief event, a long one, two that are close, and two different ones back to back."""
    events = [("low", 4.2, 6.2), ("high", 15, 35), ("low", 45, 47), ("low", 50, 52)]
    events += [("high", 60.1, 62.1), ("low", 62.1, 64.1)]
    return write_sound(tmp_path_factory.mktemp("night") / "night.wav", 75, events, seed=1), events

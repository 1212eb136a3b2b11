import pytest

from medsys.media.synthetic import EVENTS, write_clip

SMALL = """
[detectors.motion]
feature = "motion"
encoder = { name = "bag-of-words", words = 32, dimensions = 8 }
classifier = { name = "svm", kernel = "ngd" }

[detectors.sound]
feature = "log-mel"
"""


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Eight clips of each of four events, which take both picture and sound to tell apart."""
    folder = tmp_path_factory.mktemp("clips")
    for kind, event in enumerate(EVENTS):
        for number in range(8):
            write_clip(folder / event / f"{number}.mp4", event, 100 * kind + number)
    return folder


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "small.toml"
    path.write_text(SMALL)
    return path


@pytest.fixture(scope="session")
def model(clips, small):
    import medsys

    return medsys.train(clips, small)

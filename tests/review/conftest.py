import shutil

import numpy as np
import pytest
from PIL import Image
from review.names import CONFIG, HOSTILE
from searching.samples import write_tones

from medsys.media.synthetic import write_clip
from medsys.retrieval.indexing import index


@pytest.fixture(scope="package")
def media(tmp_path_factory):
    """Clips that need a preview, a long recording that plays as it is, and a photo."""
    folder = tmp_path_factory.mktemp("media")
    for seed in range(12):
        event = ("roll-beep", "roll-rattle")[seed % 2]
        write_clip(folder / f"{event}-{seed}.mp4", event, seed)
    tones = [(start_s, start_s + 4, 900 + start_s) for start_s in (10, 30, 50)]
    write_tones(folder / "night.wav", 60, tones)
    pixels = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(folder / HOSTILE)
    index(folder, folder / "original.index", config=CONFIG, jobs=1)
    return folder


@pytest.fixture
def index_file(media, tmp_path):
    return shutil.copy(media / "original.index", tmp_path / "clips.index")

"""Descriptions, with a plugin that knows the names of colours in place of a network."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from searching.samples import write_tones
from typer.testing import CliRunner

import medsys
from medsys.cli.app import app
from medsys.model.model import weighted_detectors
from medsys.retrieval.store import Store
from medsys.review.session import ReviewSession

PLUGIN = """
from dataclasses import dataclass
import numpy as np
import medsys

NAMES = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "grey": (1, 1, 1)}

def unit(rows):
    rows = np.tile(np.array(rows, np.float32) + 1e-3, 300)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)

@dataclass
class Colours(medsys.TextFeature):
    length, sharpness, foils = 900, 20.0, ("grey",)
    need = medsys.FrameNeed(0.5, 8)

    def describe(self, chunk):
        return medsys.Descriptors(unit(chunk.pixels.mean(axis=(1, 2))), chunk.times_s)

    def embed_texts(self, texts):
        return unit([NAMES[text] for text in texts])

@medsys.hookimpl
def medsys_register(registry):
    registry.add("feature", "colours", Colours)
"""
PLAIN = {"detectors": {"hsv": {"feature": "hsv"}}}
READER = {"feature": "colours", "encoder": {"name": "pool", "statistics": ["mean"]}}
WITH_TEXT = {"detectors": PLAIN["detectors"] | {"colours": READER}}
COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "grey": (99, 99, 99)}


@pytest.fixture
def photos(tmp_path, tmp_path_factory, known):
    (plugin := tmp_path_factory.getbasetemp() / "colours.py").write_text(PLUGIN)
    medsys.use_plugin(plugin)
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(4):
            pixels = np.clip(colour + random.normal(0, 9, (32, 32, 3)), 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{number}.png")
    return tmp_path / "photos"


def folders(rows):
    return [Path(row.path).parent.name for row in rows]


def test_an_index_gains_text_and_keeps_its_marks(photos, tmp_path):
    medsys.index(photos, index := tmp_path / "index", config=PLAIN, jobs=1)
    with pytest.raises(medsys.UsageError, match="--config text"):
        medsys.search(index, text="red", jobs=1)
    with Store(index) as store:
        ReviewSession(store, jobs=1).mark("fire", store.files()[0].id, 0, 0, "wrong")
    medsys.index(photos / "grey", index, config=WITH_TEXT, jobs=1)
    hits = medsys.search(index, text="red", jobs=1)
    assert folders(hits[:4]) == ["red"] * 4 and hits[3].score > 0.5 > hits[4].score
    assert (
        folders(medsys.search(index, photos / "green/0.png", text="green", top=4, jobs=1))
        == ["green"] * 4
    )
    assert medsys.search(index, text="red", unlike=hits[0].path, jobs=1)[0].path != hits[0].path
    with Store(index) as store:
        session = ReviewSession(store, jobs=1)
        assert session.marks.counts() == {"fire": {"wrong": 1}}
        assert session.hits("fire", 3, "red")["cards"][0]["folder"].endswith("red")


def test_an_index_of_sounds_says_what_to_do(tmp_path):
    sound = write_tones(tmp_path / "a.wav", 2, [])
    medsys.index(sound, tmp_path / "index", config="offline", jobs=1)
    with pytest.raises(medsys.UsageError, match="only sounds"):
        medsys.search(tmp_path / "index", text="a dog")


def test_a_model_from_descriptions_alone(photos, tmp_path):
    medsys.train(config=WITH_TEXT, describe={"fire": "red", "file": ["blue"]}).save(
        path := tmp_path / "model"
    )
    found = [row for row in medsys.detect(path, photos, jobs=1) if row.detected]
    assert [(f, row.event) for f, row in zip(folders(found), found, strict=True)] == [
        ("red", "fire")
    ] * 4
    frames = np.array([COLOURS["red" if 80 <= at < 130 else "grey"] for at in range(250)], np.uint8)
    video = medsys.Video(np.tile(frames[:, None, None], (1, 16, 16, 1)), fps=10).write_in(tmp_path)
    for rows in (medsys.locate(path, video, jobs=1), medsys.watch(path, video)):
        [row] = rows
        assert (row.start, row.end) == pytest.approx((8, 13), abs=0.8)
    assert "unmeasured" in CliRunner().invoke(app, ["inspect", str(path)]).output


def test_with_data_a_description_is_one_more_detector(photos):
    model = medsys.train(photos, WITH_TEXT, describe={"RED": "red"}, jobs=1)
    assert model.fuser.detectors == ["hsv", "colours", "description"]
    assert model.detectors["description"].learned.tolist() == [False, False, True]
    single = pd.DataFrame({"path": sorted(photos.glob("*/0.png")), "label": sorted(COLOURS)})
    few = medsys.train(single, WITH_TEXT, describe={"red": "red"}, jobs=1)
    assert weighted_detectors([few.fuser]) == model.fuser.detectors
    with pytest.raises(medsys.UsageError, match="did you mean green"):
        medsys.train(photos, WITH_TEXT, describe={"gren": "green"}, jobs=1)


def test_the_built_in_network_cuts_no_text_in_silence():
    from medsys_plugins.features.siglip import _embed
    from medsys_plugins.networks.store import DownloadError

    try:
        with pytest.raises(medsys.UsageError, match="71 tokens"):
            _embed("dog " * 70)
    except DownloadError as error:
        pytest.skip(str(error))

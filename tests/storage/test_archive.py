"""Model and fusion files: damaged, too large, too new, or made to run code."""

import io
import json
import zipfile

import numpy as np
import pytest
from running.harness import make_data
from storage.fuzzing import damaged_archive, members, outcome, sealed, zipped

import medsys
from medsys.extraction.vectors import Vectors
from medsys.fitting.events import TrainingSet
from medsys.fusing.fuser import Fuser
from medsys.storage import archive


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = make_data(tmp_path_factory.mktemp("archive"), 3)
    medsys.train(folder / "clips", folder / "config.toml", jobs=1).save(folder / "model")
    return folder


@pytest.fixture
def contents(folder):
    return members((folder / "model").read_bytes())


def edited(contents, old, new):
    assert old.encode() in contents["medsys.json"]
    return contents | {"medsys.json": contents["medsys.json"].replace(old.encode(), new.encode())}


def load(data, tmp_path):
    (tmp_path / "changed").write_bytes(data)
    return medsys.load(tmp_path / "changed")


def test_values_come_back_as_they_were(tmp_path):
    content = {"é": [1, (2.5, None), float("inf")], "array": np.arange(6, dtype=">i2")[::2]}
    archive.save(tmp_path / "file", "thing", content)
    np.testing.assert_equal(archive.load(tmp_path / "file", "thing"), content)


def test_a_model_that_was_zipped_again_loads(contents, tmp_path):
    again = zipped(dict(reversed(contents.items())), zipfile.ZIP_DEFLATED)
    assert load(again, tmp_path).events == ["bounce-beep", "roll-rattle"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 2', '"format_version": 99', "written by a newer medsys"),
        ('"kind": "model"', '"kind": "fusion"', "holds a fusion, not a model"),
        ('"name": "hsv"', '"name": "os:system"', "needs the feature plugin 'os:system'"),
        ('"name": "hsv", "version": ', '"name": "hsv", "version": 9', "version 9.* of the feature"),
        ('"size": 48', '"size": 49', "changed after it was written"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(contents, tmp_path, old, new, cause):
    with pytest.raises(medsys.MedsysError, match=f"changed: it .*{cause}"):
        load(zipped(edited(contents, old, new)), tmp_path)


def test_a_pickle_in_a_model_is_not_run(contents, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(buffer := io.BytesIO(), np.array([Marker()]), allow_pickle=True)
    with pytest.raises(medsys.MedsysError, match="damaged"):
        load(sealed(contents | {"arrays/0.npy": buffer.getvalue()}), tmp_path)
    assert not (tmp_path / "ran").exists()


def test_no_edit_of_a_model_is_scored_with(folder, tmp_path):
    whole, random = (folder / "model").read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        try:
            model = load(damaged_archive(whole, random, zipped), tmp_path)
        except medsys.MedsysError:
            refused += 1
        else:  # the change was to padding, or was none
            model.save(tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == whole
    assert refused > 200


def test_a_model_whose_parts_do_not_fit_gives_a_clear_error(folder, tmp_path):
    whole, random = (folder / "model").read_bytes(), np.random.default_rng(0)
    vectors = Vectors(1)
    for detector in medsys.load(folder / "model").detectors.values():
        vectors[detector.views[0].key] = np.ones((1, detector.widths[0]), np.float32)

    def score():
        model = load(damaged_archive(whole, random), tmp_path)
        model.fuser.probability(model.fuser.score(model.clip_scores(vectors)))

    assert {outcome(score) for _ in range(300)} == {"refused", "used"}


def test_a_damaged_fusion_gives_a_clear_error(tmp_path):
    random, path, table = np.random.default_rng(0), tmp_path / "fusion", tmp_path / "scores.csv"
    truth = np.eye(2, dtype=int)[np.arange(40) % 2]
    scores = truth[..., None] + random.normal(size=(40, 2, 2))
    Fuser.fit("calibration", TrainingSet(scores, truth), events="ab", detectors="xy").save(path)
    table.write_text("id,event,x,y\n1,a,0.5,\n1,b,-2,3\n")
    whole, outcomes = path.read_bytes(), set()
    for _ in range(300):
        path.write_bytes(damaged_archive(whole, random))
        outcomes.add(outcome(lambda: medsys.apply_fusion(path, table)))
    assert outcomes == {"refused", "used"}


def test_an_archive_that_would_expand_is_refused(contents, tmp_path):
    np.lib.format.write_array_header_1_0(
        claim := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    )
    nested = json.dumps({"kind": "model", "format_version": 1})[:-1] + ', "content": ' + "[" * 10**5
    for data, cause in [
        (zipped({"medsys.json": bytes(2**24)}, zipfile.ZIP_DEFLATED), "past the limit"),
        (zipped(contents, zipfile.ZIP_BZIP2), "other than deflate"),
        (sealed(contents | {"arrays/0.npy": claim.getvalue()}), "not as long as its header says"),
        (zipped({"medsys.json": nested}), "damaged"),
    ]:
        with pytest.raises(medsys.MedsysError, match=cause):
            load(data, tmp_path)


def test_a_model_past_the_limit_is_neither_written_nor_read(folder, tmp_path, monkeypatch):
    model = medsys.load(folder / "model")
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(medsys.MedsysError, match="may hold at most"):
        model.save(tmp_path / "large")
    with pytest.raises(medsys.MedsysError, match="past the limit"):
        medsys.load(folder / "model")

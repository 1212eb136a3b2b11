"""What a release has written must open in every later one, and score as it did."""

import json

import numpy as np
import pytest
from formats.stored import HERE, MODEL_FORMAT, fusion_results, located, model_results

import medsys
from medsys.fusing.fuser import Fuser


def expected(version, kind):
    return json.loads((HERE / f"format-{version}.json").read_text())[kind]


@pytest.mark.parametrize("version", range(1, MODEL_FORMAT + 1))
def test_a_stored_model_keeps_its_scores(version, tmp_path):
    model = medsys.load(HERE / f"format-{version}.medsys")
    results = model_results(model, tmp_path / "first")
    # Another processor's rounding can send a descriptor to a neighbouring word.
    np.testing.assert_allclose(results, expected(version, "model"), atol=0.02)
    model.save(tmp_path / "again.medsys")
    again = model_results(medsys.load(tmp_path / "again.medsys"), tmp_path / "second")
    np.testing.assert_allclose(again, results)


@pytest.mark.parametrize("version", range(2, MODEL_FORMAT + 1))
def test_a_stored_model_of_recordings_keeps_its_segments(version, tmp_path):
    rows = located(medsys.load(HERE / f"format-{version}-timed.medsys"), tmp_path)
    assert [row[0] for row in rows] == ["low", "high", "low"]
    assert rows == [pytest.approx(row, abs=0.02) for row in expected(version, "timed")]


@pytest.mark.parametrize(
    ("model", "file", "event", "true_s"),
    [("farm", "clean.wav", "rooster", (9, 14)), ("fight", "cctv-twin", "fight", (8, 10))],
)
def test_a_model_of_format_1_locates(shared, model, file, event, true_s):
    [row] = medsys.locate(shared / "field" / "models" / f"{model}.medsys", shared / "field" / file)
    assert row.event == event
    assert (row.start, row.end) == pytest.approx(true_s, abs=1)


def test_a_stored_fusion_keeps_its_scores():
    results = fusion_results(Fuser.load(HERE / "format-1.fusion"))
    np.testing.assert_allclose(results, expected(1, "fusion"), atol=1e-9)

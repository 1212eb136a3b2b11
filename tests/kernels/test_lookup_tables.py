"""Ready vectors and matrix rows come from any table that a manifest could be."""

import pytest
from tables.making import write_workbook

from medsys import create
from medsys.storage.state import flatten, restore

HEADER = ["File name", "species", "Begin Time (s)", "duration", "low_hz", "high_hz", "audio", "x"]
ROWS = [["a.wav", 3, 1, 2, 100, 900, 0.5, 7], ["b.wav", 4, 1, 2, 100, 900, 0.25, 8]]


@pytest.mark.parametrize("name", ["v.csv", "v.xlsx"])
def test_only_measurements_are_values(tmp_path, name):
    if (file := tmp_path / name).suffix == ".xlsx":
        write_workbook(file, [HEADER, *ROWS])
    else:
        file.write_text("\n".join(",".join(map(str, row)) for row in [HEADER, *ROWS]))
    item = tmp_path / "b.wav"
    assert create("feature", "precomputed", file=str(file)).vector(item).tolist() == [0.25, 8]
    assert create("feature", "matrix-row", file=str(file)).vector(item).tolist() == [1]


def test_a_released_model_keeps_the_columns_it_was_trained_on(tmp_path):
    (file := tmp_path / "v.csv").write_text("path,label,start,duration,x\na.wav,1,2,3,4\n")
    stored = flatten(create("feature", "precomputed", file=str(file)), str) | {"version": 1}
    del stored["parameters"]["dict"]["ignore"]
    assert restore(stored, str).vector(tmp_path / "a.wav").tolist() == [3, 4]

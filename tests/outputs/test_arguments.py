"""A slip in a Python call gives a clear error, or has its obvious meaning."""

from pathlib import Path

import pytest

import medsys
from medsys.errors import UsageError

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("option", [{"jobs": 0}, {"jobs": 1.5}, {"seed": None}, {"top": True}])
def test_a_count_must_be_whole_and_in_range(option):
    with pytest.raises(UsageError, match=f"{next(iter(option))} must be a whole number"):
        medsys.detect("m.medsys", "rec", **option)


def test_nothing_to_do_is_an_error():
    with pytest.raises(UsageError, match="at least one file"):
        medsys.detect("m.medsys", [])
    with pytest.raises(UsageError, match="at least one fusion"):
        medsys.compare_on_table("scores.csv", [])
    with pytest.raises(UsageError, match="seed"):
        medsys.train_fusion("scores.csv", seed=-1)


def test_one_text_stands_for_a_list_of_one():
    fuser = medsys.train_fusion("scores.csv", "mean", ignore="second")
    assert fuser.detectors == ["first"]
    fuser.table_columns = {}
    assert len(medsys.apply_fusion(fuser, "scores.csv", ignore="second")) == 40
    compared = medsys.compare_on_table("scores.csv", ["mean,sum"], ignore="second", jobs=1)
    assert (set(compared["detectors"]), set(compared["fusions"])) == ({"first"}, {"mean", "sum"})
    Path("dawn.txt").write_text("Selection\tBegin Time (s)\tEnd Time (s)\tA\tB\n1\t1\t2\tx\ty\n")
    assert medsys.import_annotations("dawn.txt", "rec", settings="column=B").rows[0].label == "y"

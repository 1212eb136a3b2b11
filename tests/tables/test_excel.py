"""Tables as Excel saves them: in Windows-1252, as Unicode text, or as a workbook."""

import gzip
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tables.making import write_workbook

from medsys.data.dataset import load_dataset
from medsys.data.tables import read_table
from medsys.data.text import read_text
from medsys.errors import MedsysError
from medsys.fusing.score_table import ScoreTable

KNOWN = ["path", "label", "x"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["café", "€5", "5°C", "ÅÄÖ", "l\u2019été"])
@pytest.mark.parametrize("rows_above", [0, 2000])
def test_text_is_read_as_typed_however_little_it_is_like_prose(
    tmp_path, encoding, word, rows_above
):
    text = "0.5,1\n" * rows_above + f"1\t2\t{word}\n"
    (tmp_path / "a.txt").write_text(text, encoding, newline="\r\n")
    assert read_text(tmp_path / "a.txt") == text


def test_a_file_saved_again_is_not_read_by_the_encoding_that_it_declares(tmp_path):
    text = '<?xml version="1.0" encoding="windows-1252"?><a>©</a>'
    (tmp_path / "a.xml").write_text(text, "utf-8")
    assert read_text(tmp_path / "a.xml") == text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"RIFF\0\0\0\0WAVE", "not text"),
        ("a.csv.gz", b"path,label\n", "not a whole gzip file"),
        ("a.csv.gz", gzip.compress(b"path,label\n")[:-9], "not a whole gzip file"),
        ("a.csv", b"x\n" * 600, "over the limit"),
        ("a.csv.gz", gzip.compress(b"x\n" * 600), "over the limit"),
        ("a.xlsx", b"path,label\n", "cannot be read as a workbook"),
    ],
    ids=range(6),
)
def test_what_is_no_text_is_named(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr("medsys.data.text.MAX_BYTES", 1000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MedsysError, match=f"{name}: {cause}"):
        read_text(tmp_path / name)


def test_a_workbooks_cells_read_as_they_are_shown(tmp_path):
    rows = [
        ["", "My clips"],
        [],
        ["", "path", "label", "x", "present"],
        ["", 'a, "b".wav', 7, 1.234, True],
        ["", "c.wav", "007", "#N/A", False],
        ["", "d.wav", "dog\nbark", 1e-7, 1],
    ]
    table = read_table(write_workbook(tmp_path / "a.xlsx", rows), known=KNOWN)
    assert table.texts("path") == ['a, "b".wav', "c.wav", "d.wav"]
    assert table.texts("label") == ["7", "007", "dog bark"]
    assert_array_equal(table.numbers("x"), [1.234, np.nan, 1e-7])
    assert table.flags("present").tolist() == [True, False, True]
    assert table.lines.tolist() == [4, 5, 6]


def test_a_formulas_error_is_no_missing_value(tmp_path):
    table = read_table(write_workbook(tmp_path / "a.xlsx", [["x"], ["#DIV/0!"]]), known=KNOWN)
    with pytest.raises(MedsysError, match="line 2, column 'x': '#DIV/0!'"):
        table.numbers("x")


def test_a_time_that_excel_may_have_taken_for_hours_is_not_guessed(tmp_path):
    def read(*times_s):
        rows = [["x"], *([timedelta(seconds=time_s)] for time_s in times_s)]
        return read_table(write_workbook(tmp_path / "a.xlsx", rows), known=KNOWN).seconds("x")

    assert read(0, 83.5, 130, 5100).tolist() == [0, 83.5, 130, 5100]
    assert read(0, 83.5).tolist() == [0, 83.5]
    with pytest.raises(MedsysError, match=r"line 3.*'1:25 .* may mean minutes and seconds"):
        read(83.5, 5100)


def test_the_sheet_with_the_columns_is_read_and_two_are_refused(tmp_path):
    first, second = ([["path", "label"], [name, "dog"]] for name in "ab")
    path = write_workbook(tmp_path / "a.xlsx", [["Notes"]], first, [], second, hidden=[4])
    assert read_table(path, known=KNOWN).texts("path") == ["a"]
    with pytest.raises(MedsysError, match="could be on sheet '1' or '2'"):
        read_table(write_workbook(path, first, second), known=KNOWN)


def test_a_merged_label_is_on_each_of_its_rows(tmp_path):
    rows = [["path", "label"], ["a", "dog"], ["b"], ["c"]]
    path = write_workbook(tmp_path / "a.xlsx", rows, merged=["B2:B3"])
    assert load_dataset(path).truth.tolist() == [[1], [1], [0]]


def test_a_sheet_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("medsys.data.workbooks.MAX_CELLS", 3)
    with pytest.raises(MedsysError, match="over the limit of 3 cells"):
        read_text(write_workbook(tmp_path / "a.xlsx", [[1, 2], [3, 4]]))


def test_a_score_table_may_be_a_workbook(tmp_path):
    rows = [["id", "label", "a"], [1, 1, 0.125], [2, 0, ""]]
    table = ScoreTable(write_workbook(tmp_path / "a.xlsx", rows))
    assert (table.items.names, table.truth().tolist()) == (["1", "2"], [[1], [0]])
    assert_array_equal(table.scores.ravel(), [0.125, np.nan])

import csv
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from medsys.data import tables
from medsys.data.tables import read_table, write_table
from medsys.errors import MedsysError

CLEAN = "path,label,score\na.wav,NA,0.5\nb.wav,007,-1.25\nc.wav,,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, known=("path", "label", "x")):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, known=known)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25"),
        CLEAN.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("path,label,score", '" Path", "LABEL" ,Score\u00a0'),
        CLEAN.replace("c.wav,,", "c.wav"),
        CLEAN.replace("b.wav", "\ufeffpath,label,score\nb.wav"),
        CLEAN.replace("0.5", "50%").replace("-1.25", "\u22121.25E+00"),
        CLEAN.replace("c.wav,,", "c.wav,,#N/A"),
        "Clips, by label; 2024\nlabel\n,,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN + "Total:,,-0.75\n",
        CLEAN.replace("0.5", "\uff10\uff0e\uff15"),
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_spreadsheets_file_reads_like_the_clean_one(read, text):
    table = read(text)
    assert table.texts("path") == ["a.wav", "b.wav", "c.wav"]
    assert table.texts("label") == ["NA", "007", ""]
    assert_array_equal(table.numbers("score"), [0.5, -1.25, np.nan])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1,234;a\n2,500;b", [1.234, 2.5]),
        ("x;y\n1.234;a\n2.500;b", [1.234, 2.5]),
        ("x\ty\n1,234\t0,5\n2,500\t1", [1.234, 2.5]),
        ('x,y\n"1,234.5",a\n2.500,b', [1234.5, 2.5]),
        ("x;y\n1.234,5;a\n2,500;b", [1234.5, 2.5]),
        ("x;y\n1\u202f234,5;a\n1'000;b", [1234.5, 1000]),
        ("x,y\n-inf,a\nInfinity,b", [-np.inf, np.inf]),
    ],
)
def test_numbers(read, text, expected):
    assert read(text).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    "text", ['x,y\n"1,234",a', "x\ty\n1,234\ta", "x;y\n1.234;0,5", "x;y\n1,234;a\n0.5;b"]
)
def test_a_mark_that_could_mean_thousands_is_not_guessed(read, text):
    with pytest.raises(MedsysError, match=r"line 2, column 'x'.*could be 1\.234 or 1234"):
        read(text).numbers("x")


def test_times_and_flags(read):
    table = read("x;label\n1:23,5;yes\n1:02:03;FALSE\n90:00;1\n7;N\n;True")
    assert_array_equal(table.seconds("x"), [83.5, 3723, 5400, 7, np.nan])
    assert table.flags("label").tolist() == [True, False, True, False, True]


@pytest.mark.parametrize(
    ("method", "cell"),
    [
        ("numbers", "high"),
        ("numbers", "1_0"),
        ("numbers", "1.2.3"),
        ("numbers", "#DIV/0!"),
        ("seconds", "1:75"),
        ("seconds", "12:01:23 AM"),
        ("flags", "2"),
    ],
)
def test_a_bad_cell_is_named_by_its_line_and_column(read, method, cell):
    table = read(f'Title\n\nlabel,X\n"two\nlines",1\n\nb,{cell}\n')
    with pytest.raises(MedsysError, match=f"table.csv, line 7, column 'X': '{cell}' is not"):
        getattr(table, method)("x")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
        (b"label,x\n\x81\x8d,1", "CSV UTF-8"),
        ("label,x\na,0,5", "line 2: 3 cells"),
        ('label,x\na,1\n"b,2\nc,3\n', "line 3: a double quote is never closed"),
        ("label,x,X\na,1,2", "columns 2 and 3 are both named"),
        ("label,y\na,1", "no column 'x'; its columns are 'label', 'y'"),
        ("x," * (tables.MAX_COLUMNS + 1), "limit of 100,000 columns"),
        ("x" * (tables.MAX_LINE_LENGTH + 1), "line is over the limit"),
        ("x," * 90_000 + "\n" + "1\n" * 100_000, "far shorter than the header"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_its_cause(read, content, cause):
    with pytest.raises(MedsysError, match=cause):
        read(content).numbers("x")


def test_rows_stay_in_order_across_blocks(read, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_CELLS", 6)
    table = read("x,label\n" + "".join(f"{row},\n" for row in range(9)))
    assert table.numbers("x").tolist() == list(range(9))
    assert table.texts("label") == [""] * 9
    assert len(read("x,label\n").texts("x")) == 0


def test_what_is_written_reads_back_and_is_never_a_formula(tmp_path):
    rng = random.Random(0)
    texts = ["".join(rng.choices("=+-@'\" ,;\t\r\n1aé", k=rng.randrange(6))) for _ in range(3000)]
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30) for _ in texts]
    numbers[:3] = np.nan, -np.inf, 1.234
    path = tmp_path / "out.csv"
    write_table(path, ["=text", "x", "row"], zip(texts, numbers, range(3000), strict=True))
    table = read_table(path, known={"x"})
    assert table.texts("=text") == texts
    assert_array_equal(table.numbers("x"), numbers)
    with path.open(encoding="utf-8", newline="") as file:
        for cell, *_ in csv.reader(file):
            if cell.startswith(tuple("=+-@\t\r")):
                float(cell.replace(",", "."))


def test_a_failed_write_leaves_the_older_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["x"], ([1 / value] for value in (1, 0)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

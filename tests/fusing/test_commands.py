import csv
import json
import random

import numpy as np
import pytest
from typer.testing import CliRunner

import medsys
from medsys import registry
from medsys.cli.fuse import app
from medsys.errors import MedsysError, UsageError
from medsys.fusing.score_table import ScoreTable, write_score_table
from medsys.fusing.tasks import apply_fusion, compare_on_table, train_fusion
from medsys.scoring.detections import score_detections
from medsys.scoring.metrics import auc

LONG = "id,event,label,a,b\n1,x,1,2,3\n1,y,0,0,1\n2,x,0,1,\n2,y,1,4,5\n3,x,0,0,0\n3,y,0,1,1\n"
WIDE = "id,label,a:x,b:x,a:y,b:y\n1,x,2,3,0,1\n2,y,1,,4,5\n3,,0,0,1,1\n"


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return saved


@pytest.fixture
def example(tmp_path):
    rng = np.random.default_rng(0)
    truth = (np.arange(90)[:, None] % 3 == np.arange(2)).astype(int)
    scores = truth[..., None] + rng.normal(size=(90, 2, 2))
    scores[::7, :, 1] = np.nan
    path = tmp_path / "scores.csv"
    names = {"events": ["=x", "[b]y"], "detectors": ["[red]a", "b"]}
    write_score_table(path, scores, truth, ids=[f"{i:03}" for i in range(90)], **names)
    return path, scores, truth


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def keep_logging(monkeypatch):
    monkeypatch.setattr("medsys.messages.show", lambda level: None)


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        WIDE,
        WIDE.replace("a:y,b:y", "a:Y,B:y"),
        WIDE.replace("\n", ",\n").replace("b:y,", "b:y,remarks").replace("1,\n", "1,see take 2\n"),
        WIDE + "Total,,3,3,5,7\n",
        LONG.replace(",0,0,", ",no,0,").replace("2,x", "2,X"),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(LONG.split())),
    ],
)
def test_every_form_gives_the_same_arrays(saved, text):
    table = ScoreTable(saved(text))
    assert (table.events, table.detectors) == (["x", "y"], ["a", "b"])
    expected = [[[2, 3], [0, 1]], [[1, np.nan], [4, 5]], [[0, 0], [1, 1]]]
    np.testing.assert_array_equal(table.scores, expected)
    assert table.truth().tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    "text",
    [
        LONG.replace("x", "e\u0301"),
        LONG.replace("x", "e\u0301", 2).replace("x", "é"),
        WIDE.replace("x", "e\u0301"),
        WIDE.replace(":x", ":é").replace("x", "e\u0301"),
        "id,label,a:é,b:e\u0301,a:y,b:y\n" + WIDE.partition("\n")[2].replace("x", "é"),
    ],
)
def test_an_accent_is_the_same_however_it_is_stored(saved, text):
    table = ScoreTable(saved(text))
    assert table.events == ["y", "é"]
    assert table.truth().tolist() == [[0, 1], [1, 0], [0, 0]]
    assert table.scores[0].tolist() == [[0, 1], [2, 3]]


def test_a_wide_label_lists_events_and_sets_their_spelling(saved):
    table = ScoreTable(saved("label,a:DOG,a:OWL\ndog; owl,1,2\nowl|background,3,4\n,5,6\n"))
    assert table.events == ["dog", "owl"]
    assert table.truth().tolist() == [[1, 1], [0, 1], [0, 0]]


def test_groups_and_ids_match_however_they_are_spelled(saved):
    truth = saved("id,label,group,a\né,1,Zoé,1\nb,0,zoe\u0301,0\nc,0,Al,0\n")
    assert ScoreTable(truth).groups().tolist() == [0, 0, 1]
    found = saved("id,score\ne\u0301,2\nb,1\nc,3\n", "found.csv")
    assert score_detections(found, truth)["mean_auc"] == 0.5


def test_the_order_of_wide_columns_changes_no_result(saved):
    rng = np.random.default_rng(0)
    rows = [["label", "a:x", "a:y", "a:z", "b:x", "b:y", "b:z"]]
    for event in rng.integers(3, size=60):
        rows.append(["xyz"[event], *map(str, np.tile(np.eye(3)[event], 2) + rng.normal(size=6))])
    paths = [
        saved("\n".join(",".join(row[::step]) for row in rows), f"{step}.csv") for step in (1, -1)
    ]
    plain, turned = (apply_fusion(train_fusion(path, "logistic"), path) for path in paths)
    assert [row.event for row in plain] == [row.event for row in turned] == [*"xyz"] * 60
    assert [r.probability for r in turned] == pytest.approx(
        [r.probability for r in plain], abs=1e-6
    )


def test_apply_writes_the_plugins_scores_in_the_inputs_order(example, saved, tmp_path):
    path, scores, truth = example
    run("train", path, "-o", tmp_path / "fusion", "--method", "product")
    header, *rows = (line.split(",") for line in path.read_text().splitlines())
    swapped = "".join(f"{r[4]},{r[1]},{r[3].upper()},{r[0]}\n" for r in [header, *rows[::-1]])
    output = run("apply", tmp_path / "fusion", saved(swapped), "--threshold", "[b]y=0")
    got = list(csv.DictReader(output.splitlines()))[::-1]
    assert [[row["id"], row["event"]] for row in got] == [row[:2] for row in rows]
    plugin = medsys.create("fusion", "product").fit(scores[:, 1], truth[:, 1])
    expected = plugin.decision_function(scores[:, 1])
    assert [float(row["score"]) for row in got[1::2]] == pytest.approx(expected, rel=1e-9)
    assert {row["detected"] for row in got[1::2]} == {"1"}
    measured = score_detections(saved(output, "fused.csv"), path)
    assert measured["events"]["[b]y"]["auc"] == pytest.approx(auc(expected, truth[:, 1]))


def test_apply_remembers_column_options_and_takes_the_wide_form(saved):
    text = "Clip,Target,note,a\nu,1,fine,2\nv,0,,1\nw,0,,0\n"
    fuser = train_fusion(saved(text), "mean", label="target", id="clip", ignore=["note"])
    assert [row.id for row in apply_fusion(fuser, saved(text))] == ["u", "v", "w"]
    fuser = train_fusion(saved(LONG), "mean")
    long, wide = apply_fusion(fuser, saved(LONG)), apply_fusion(fuser, saved(WIDE))
    assert long.rows == wide.rows


def test_compare_prints_json_or_plain_text(example):
    result = json.loads(run("compare", example[0], "--method", "mean,minimum", "--json"))
    assert {part: list(names) for part, names in result.items()} == {
        "detectors": ["[red]a", "b"],
        "fusions": ["mean", "minimum"],
    }
    assert result["fusions"]["mean"]["mean_auc"] > result["detectors"]["b"]["mean_auc"] > 0.6
    text = run("compare", example[0], "--method", "mean,minimum")
    assert "[red]a" in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_test_split_is_reported_on_and_never_fitted_on(saved):
    rows = [f"{i % 2},{i % 2 + i / 100},train" for i in range(20)]
    path = saved("\n".join(["label,a,split", *rows, "1,0,Test", "1,0,test", "0,1,test"]))
    assert compare_on_table(path, "mean")["fusions"]["mean"]["mean_auc"] == 0
    assert train_fusion(path, "mean").calibration.priors.tolist() == [0.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LONG.replace("4,5", "high,5"), "line 5, column 'a': 'high' is not a number"),
        (LONG + "2,x,0,1,1", "line 8, column 'id': '2' with event 'x' is also on line 4"),
        (WIDE + "2,x,0,1,1,1", "line 5, column 'id': '2' is also on line 3"),
        (LONG.replace("1,x,1", "1,x,0"), r"one class only.*no positive \(1\) example of event 'x'"),
        (LONG.replace("1,x,1", "1,x,2"), "line 2, column 'label': '2' is not 1 or 0"),
        (LONG.replace("1,x,1", "1,x,-1"), "line 2, column 'label': -1 beside 0"),
        (LONG.replace("3,y", ",y"), "line 7, column 'id'"),
        (LONG.replace("a,b", "a,a"), "columns 4 and 5 are both named"),
        (WIDE.replace("b:y", "b"), "'b' is not named detector:event"),
        (WIDE.replace("1,x", "1,x."), "line 2, column 'label'.*did you mean 'x'"),
        ("a,b\n1,2", "no column 'label'"),
        ("label,a", "no rows"),
        ("label,a\n1,\n0,", "every score"),
        (
            "label,a,group,fold\n1,1,g,1\n0,0,g,2",
            "line 3, column 'fold': line 2 has the same group",
        ),
        ("label,a,split\n1,1,train\n0,0,later", "line 3, column 'split'"),
        ("label,a\n1,1\n0,0\n0,0", "too few examples"),
    ],
)
def test_a_bad_table_gets_its_place_and_cause(saved, text, cause):
    with pytest.raises(MedsysError, match=cause):
        compare_on_table(saved(text), "mean")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("event,a,b,c\nx,1,2,3", "not trained on detector 'c'"),
        ("event,a\nx,1", "no column for detector 'b'"),
        ("event,a,b\nx,1,2\nz,1,2", "line 3, column 'event'.*not trained on event 'z'"),
        ("a,b\n1,2", "add an event column"),
    ],
)
def test_apply_refuses_what_the_fusion_does_not_know(saved, text, cause):
    with pytest.raises(MedsysError, match=cause):
        apply_fusion(train_fusion(saved(LONG), "mean"), saved(text))


def test_damaged_tables_give_a_result_or_a_clear_error(saved):
    rng = random.Random(0)
    pieces = [*',;\t"\n\r:-.\0\ufeff%', "", "", "inf", "1e999", "event", "id", "label", "a:x", "²"]
    detections = "id,event,score,probability,detected\n1,x,2,0.9,1\n2,y,1,0.4,0\n3,x,0,0.1,0\n"
    grouped = "label,group,split,fold,a\n1,g,train,1,2\n0,h,train,2,1\n0,,test,1,0\n1,,test,2,3\n"
    fuser = train_fusion(saved(LONG), "mean")
    truth, found = saved(LONG, "truth.csv"), saved(detections, "found.csv")
    readers = [
        ([LONG, WIDE, grouped], lambda path: train_fusion(path, "mean")),
        ([LONG, WIDE], lambda path: apply_fusion(fuser, path)),
        ([LONG, WIDE], lambda path: score_detections(found, path)),
        ([detections], lambda path: score_detections(path, truth)),
    ]
    outcomes = set()
    for _ in range(800):
        texts, read = rng.choice(readers)
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 1, 5, 99]) :]
        try:
            read(saved(text))
            outcomes.add("read")
        except MedsysError as error:
            assert "table.csv" in str(error), text
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_workers_compare_a_plugin_file_as_one_process_does(example, saved, monkeypatch):
    source = """
import medsys

class Second:
    def fit(self, X, y):
        return self

    def decision_function(self, X):
        return X[:, 1]

@medsys.hookimpl
def medsys_register(registry):
    registry.add("fusion", "second", Second)
"""
    known = registry.current()
    monkeypatch.setitem(known.entries, "fusion", dict(known.entries["fusion"]))
    monkeypatch.setattr(known, "sources", {})
    medsys.use_plugin(saved(source, "second.py"))
    one, two = (compare_on_table(example[0], "mean,sum,grlf,second", jobs=jobs) for jobs in (1, 2))
    assert one == two
    assert list(two["fusions"]) == ["mean", "sum", "second"]


def test_neither_the_table_nor_the_fusion_is_overwritten(example, tmp_path):
    table, fusion = example[0], tmp_path / "mean.fusion"
    run("train", table, "-o", fusion, "--method", "mean")
    before = table.read_bytes(), fusion.read_bytes()
    for command in (
        ("train", table, "-o", table),
        ("apply", fusion, table, "-o", table),
        ("apply", fusion, table, "-o", fusion),
    ):
        with pytest.raises(UsageError, match="not overwritten"):
            run(*command)
    assert (table.read_bytes(), fusion.read_bytes()) == before

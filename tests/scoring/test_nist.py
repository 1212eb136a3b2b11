import numpy as np
import pytest

from medsys.cli.summaries import print_nist
from medsys.errors import MedsysError
from medsys.scoring.metrics import summarise
from medsys.scoring.nist import score_nist, write_nist


def score_folder(folder):
    files = {name: folder / f"{name}.csv" for name in ("ref", "index", "thresh")}
    return score_nist(folder / "detect.csv", **files)


def report_rows(path):
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in path.read_text().split("\n")]
    return {row[0]: row for row in rows if len(row) > 15}


@pytest.mark.parametrize("thresh", ["sys.thresh", "med13.sys.thresh"])
def test_nists_own_reports_are_reproduced_to_the_printed_digit(shared, capsys, thresh):
    names = {"detect": "sys.detect", "ref": "ref", "index": "sys.index", "thresh": thresh}
    files = {key: shared / f"nist/MTest.derivSys.{name}.csv" for key, name in names.items()}
    print_nist(score_nist(**files))
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    med11, med13 = (report_rows(shared / f"nist/res-test2m{year}.txt") for year in ("", "13"))
    for event in ("Blue", "Green", "Purple", "Red"):
        costs = [med11[event][column] for column in (0, 1, 7, 6, 10, 14, 15)]
        assert costs + [med13[event][column] for column in (10, 14, 17)] in printed
    assert ["MAP", med13["Mean"][17] + "%"] in printed


@pytest.fixture
def tied(tmp_path):
    (tmp_path / "index.csv").write_text("EventID,TrialID\ne,1\ne,2\ne,3\nnone,4\n")
    (tmp_path / "ref.csv").write_text("TrialID,Targ\n4,n\n3,n\n2,n\n1,y\n")
    (tmp_path / "detect.csv").write_text("TrialID,Score\n1,0.5\n2,0.5\n3,0.1\n4,0.9\n")
    (tmp_path / "thresh.csv").write_text("EventID,DetectionThreshold\ne,0.5\nnone,0.5\n")
    return tmp_path


def test_ties_follow_nists_rules(tied):
    summary = score_folder(tied)
    assert (summary["mean_ndc"], summary["map"]) == (1, 0.5)
    assert summary["mean_min_ndc"] == pytest.approx(12.4875 / 2)
    assert summary["events"]["none"]["r0"] is None


def test_a_rank_threshold_makes_ranks_decide(tied):
    (tied / "detect.csv").write_text("TrialID,Score,Rank\n1,0.5,1\n2,0.5,2\n3,0.1,3\n4,0.9,1\n")
    (tied / "thresh.csv").write_text("EventID,DetectionThreshold,RankThreshold\ne,1,2\nnone,1,1\n")
    own = score_folder(tied)["events"]["e"]
    assert (own["misses"], own["false_alarms"], own["ap"], own["min_ndc_threshold"]) == (0, 0, 1, 1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,1\n2,1\n4,1", "line 4, column 'TrialID': '3' is not in .*detect.csv"),
        ("1,1\n1,1", "line 3.*also on line 2"),
        ("1,", "line 2, column 'Score'"),
    ],
)
def test_a_faulty_submission_is_refused(tied, rows, cause):
    (tied / "detect.csv").write_text("TrialID,Score\n" + rows)
    with pytest.raises(MedsysError, match=cause):
        score_folder(tied)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_written_files_score_as_the_arrays_do(tmp_path, scale):
    rng = np.random.default_rng(0)
    truth = rng.integers(-1, 2, (60, 2))
    scores = scale * (truth + rng.normal(size=truth.shape))
    detected = scores > scale * np.array([0.5, 99])
    write_nist(tmp_path, [f"c{i}" for i in range(60)], ["=a", "b"], [scores], truth, detected)
    expected = summarise(scores, truth, ["=a", "b"], detected=detected)
    written = score_folder(tmp_path)
    for event, measures in expected["events"].items():
        assert {key: written["events"][event][key] for key in measures} == pytest.approx(measures)
    assert "e-" not in (tmp_path / "detect.csv").read_text()

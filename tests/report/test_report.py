import csv
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.io import wavfile
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score
from typer.testing import CliRunner

import medsys
from medsys.cli.app import app
from medsys.media.synthetic import write_clip
from medsys.report import curves, write_report
from medsys.report.charts import Axis, Chart, Line
from medsys.report.decisions import Counts, Decisions
from medsys.report.verdict import reach_verdict

LABELS = ['<b>dog</b> & "co"', "$5 or $x^2$ {{ 1 }}", "犬の声", "نباح", "long" * 40]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def write_data(folder, labels, each=15, signal=1.5, seed=0):
    """Write a manifest of files that do not exist, and two views of them, one with gaps."""
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(seed)
    kinds = np.arange(each * len(labels)) % len(labels)
    paths = [f"{number}.wav" for number in range(len(kinds))]
    views = random.normal(size=(2, len(kinds), len(labels))) + signal * np.eye(len(labels))[kinds]
    views[1, ::7] = views[:, 1] = np.nan
    np.savez(folder / "views.npz", paths=paths, full=views[0], gappy=views[1])
    with (folder / "data.csv").open("w", encoding="utf-8", newline="") as file:
        rows = zip(paths, np.array(labels)[kinds], strict=True)
        csv.writer(file).writerows([("path", "label"), *rows])
    feature = {"name": "precomputed", "file": str(folder / "views.npz")}
    detectors = {key: {"feature": feature | {"key": key}} for key in ("full", "gappy")}
    return folder / "data.csv", {"detectors": detectors}


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    data, config = write_data(tmp_path_factory.mktemp("report"), LABELS)
    one = {"detectors": {"gappy": config["detectors"]["gappy"]}, "fusion": "mean"}
    return medsys.evaluate(data, [config, one], compare="maximum", jobs=1)


def report(evaluation, folder):
    write_report(evaluation, folder / "report.html", jobs=1)
    return Page(folder / "report.html")


def test_counts_and_worst_cases_equal_a_direct_count(evaluation):
    trials, decisions = evaluation.trials, Decisions(evaluation.trials)
    truth = np.concatenate([one.tested.truth for one in trials])
    chances = np.concatenate([one.probabilities for one in trials])
    said = np.concatenate([one.probabilities >= one.model.fuser.thresholds for one in trials])
    counts = decisions.counts()
    assert confusion_matrix(truth.ravel(), said.ravel()).tolist() == [
        [counts.rejections, counts.false_alarms],
        [counts.misses, counts.hits],
    ]
    misses = [case.probability for case in decisions.worst(1, 3)]
    assert misses == sorted(chances[(truth == 1) & ~said])[:3]
    assert decisions.worst(0, 1)[0].probability == chances[(truth == 0) & said].max()


def test_the_areas_under_the_curves_are_auc_and_ap(evaluation):
    folds = [(one.tested.truth[:, 0], one.fused[:, 0]) for one in evaluation.trials]
    drawn = curves.trade_off(evaluation.trials, 0)
    for curve, measure in zip(drawn, (roc_auc_score, average_precision_score), strict=True):
        expected = np.mean([measure(*fold) for fold in folds])
        assert expected < 0.99
        assert np.trapezoid(curve, curves.RATES) == pytest.approx(expected, abs=0.005)


def test_points_lie_where_the_axes_say():
    chart = Chart("", "", Axis.of_rates(""), Axis.around("", [np.array([-2.0, 2.0])]), [])
    line = Line("", "", np.array([0, 0.25, 0.5, 1]), np.array([-2, 1, 1, 1]))
    assert chart.points(line) == "0,200 50,50 200,50"
    clipped = Line("", "", np.array([-2, -1, 0, 1]), np.array([2, -2, -2, -2]))
    assert chart.points(clipped) == "0,0 0,200 200,200"  # a repeated corner is still a corner
    assert chart.y.marks == [(0, "-2"), (100, "0"), (200, "2")]
    assert len(Axis.around("", [np.zeros(2)]).marks) >= 2


def test_the_page_holds_everything_with_labels_as_text(evaluation, tmp_path):
    page = report(evaluation, tmp_path)
    counts = Decisions(evaluation.trials).counts()
    assert f"It found {counts.hits} of the 75 test examples" in page.text
    assert "No detector could score 1 of the items" in page.text
    assert {*LABELS, "maximum", "gappy", "ROC", "DET", "Configurations"} <= set(page.texts)
    for own in evaluation["events"].values():
        assert re.search(rf"{own['ap']:.3f} 0\.\d+ to [01]\.\d+ {own['auc']:.3f}", page.text)
    assert len(page.all("svg")) == (3 + 2) * (1 + len(LABELS))
    assert not page.all("img") and not page.all("script")
    assert str(evaluation.trials[0].tested.dataset.origin.parent) not in page.text
    anchors = {f"#{attributes.get('id')}" for _, attributes in page.tags}
    assert {link["href"] for link in page.all("a")} <= anchors


@pytest.mark.parametrize(
    ("labels", "each", "signal", "grade"),
    [
        (["dog", ""], 30, 9, "Reliable on this data"),
        (["a", "b", "c"], 30, 0, "Not shown to be better than guessing"),
        (["dog", ""], 3, 9, "Too little test data to judge"),
        (["a", "b", "c", "d"], 30, 0.9, "Weak: expect many mistakes"),
    ],
)
def test_the_grade_follows_the_evidence(tmp_path, labels, each, signal, grade):
    data, config = write_data(tmp_path, labels, each, signal)
    assert grade in report(medsys.evaluate(data, config | {"fusion": "mean"}), tmp_path).texts


def test_a_model_is_reported_with_thumbnails_from_the_command_line(tmp_path):
    for seed in range(12):
        event, split = ("roll-beep", "roll-rattle")[seed % 2], "train" if seed < 8 else "test"
        write_clip(tmp_path / split / event / f"{seed}.mp4", event, seed)
    config = {"detectors": {"sound": {"feature": "log-mel"}}}
    medsys.train(tmp_path, config, jobs=1).save(tmp_path / "model")
    (tmp_path / "test" / "roll-beep" / "<i>.mp4").write_text("no video")
    command = ["evaluate", tmp_path, "--model", tmp_path / "model", "--jobs", 1, "--report"]
    done = CliRunner().invoke(app, [*map(str, command), str(tmp_path / "report.html")])
    assert done.exit_code == 3, done.output
    page = Page(tmp_path / "report.html")
    assert len({image["src"] for image in page.all("img")}) == 4
    assert "<i>.mp4 was skipped" in page.text


def test_intervals_are_named_by_their_times_and_located(tmp_path):
    random, rows = np.random.default_rng(0), ["path,label,start,end,split"]
    for number, split in enumerate(["train"] * 3 + ["test"]):
        samples = random.normal(0, 0.02, 30 * 8000).astype(np.float32)
        for start_s in (4, 14, 24):
            samples[start_s * 8000 : (start_s + 2) * 8000] += 0.3 * np.sin(np.arange(16000))
            rows.append(f"{number}.wav,beep,{start_s},{start_s + 2},{split}")
        wavfile.write(tmp_path / f"{number}.wav", 8000, samples)
    rows[-1] = "3.wav,beep,19,21,test"
    for camera in ("cam1", "cam2"):
        (tmp_path / camera).mkdir()
        (tmp_path / camera / "001.wav").write_text("no sound")
        rows.append(f"{camera}/001.wav,beep,1,2,test")
    (tmp_path / "data.csv").write_text("\n".join(rows))
    (mine := tmp_path / "mine.toml").write_text('[detectors.sound]\nfeature = "mfcc"')
    config = {"detectors": {"sound": {"feature": "log-mel"}}, "fusion": "mean"}
    page = report(medsys.evaluate(tmp_path / "data.csv", [config, mine], jobs=1), tmp_path)
    assert "It found 2 of the 3 occurrences, and raised 1 false alarm." in page.text
    assert "False alarms: 1 in 0.5 minutes" in page.text and "--complete" in page.texts
    assert "3.wav@19-21" in page.texts and len(page.all("img")) == 2
    assert [mark["class"] for mark in page.all("i") if "class" in mark] == ["this"] * 2
    assert "Reliable on this data" not in page.texts and "has the best segments" in page.text
    assert "mine.toml" in page.texts and str(tmp_path) not in page.text
    assert "cam1/001.wav was skipped" in page.text and "cam2/001.wav was skipped" in page.text


def test_the_weakest_event_is_explained_and_the_figures_reconcile(evaluation, tmp_path):
    page, counts = report(evaluation, tmp_path), np.array(evaluation["confusion"]["counts"])
    assert "The hardest event," in page.text and "Confusion matrix" in page.texts
    assert f"{counts.trace() / counts.sum():.1%} accuracy" in page.text


def test_one_failing_event_forbids_reliable(evaluation):
    class Given(Decisions):
        def counts(self, event=None):
            return {0: Counts(2, 0, 9, 900), None: Counts(402, 0, 9, 4000)}.get(
                event, Counts(100, 0, 0, 800)
            )

    summary = evaluation.summary | {"mean_auc": 0.999, "mean_auc_interval": [0.99, 1]}
    assert reach_verdict(summary, Given(evaluation.trials), 0).grade.startswith("Useful")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_it_opens_offline_and_fits_a_phone(evaluation, tmp_path):
    from playwright.sync_api import sync_playwright

    report(evaluation, tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, asked = browser.new_page(viewport={"width": 360, "height": 700}, offline=True), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.get_by_role("link", name=LABELS[0]).click()
        assert page.locator("details[open] svg").count() == 5
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert asked == [(tmp_path / "report.html").as_uri()]

        page.reload()
        page.set_viewport_size({"width": 690, "height": 900})  # A4 within its margins
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") == 690
        assert page.get_by_role("columnheader", name="Accuracy").first.is_visible()
        for table in page.locator("table").all():
            assert table.locator("thead").count() == 1
        shown = (
            "[...document.querySelectorAll('details svg')].every((one) => one.checkVisibility())"
        )
        assert page.evaluate(shown)
        assert (
            page.locator("figure").first.evaluate("(one) => getComputedStyle(one).breakInside")
            == "avoid"
        )

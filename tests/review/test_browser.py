"""The page in Chromium, against `medsys serve`."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from review.names import CONFIG, HOSTILE
from searching.samples import write_tones

import medsys
from medsys.retrieval.store import Store
from medsys.review.marks import Marks

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
EVENT = "<img src=x> beep"
PATIENCE_MS = 60_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@contextmanager
def serving(page, *arguments):
    command = [sys.executable, "-m", "medsys", "serve", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            settle(page)
            yield
        finally:
            server.kill()


def settle(page):
    page.evaluate(
        "import(`./static/state.js${location.search}`).then(({act}) => act(() => {}, true))"
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def click(page, selector, **how):
    page.click(selector, **how)
    settle(page)


def look_for(page, name):
    page.fill("#event", name)
    press(page, "Enter")


def browse(page, text):
    page.click("#tab-browse")
    page.fill("#filter", text)
    expect(page.locator("#name")).to_contain_text(text)
    press(page, "Enter")


def seek(page, time_s):
    expect(page.locator("#video")).to_have_js_property("readyState", 4)
    page.evaluate(
        f"new Promise((done) => {{ video.onseeked = done; video.currentTime = {time_s} }})"
    )


def drag(page, from_s, to_s, above_bottom=15):
    """The whole of a minute's recording is in view; the lane of marks is the lowest."""
    box = page.locator("#timeline").bounding_box()
    y = box["y"] + box["height"] - above_bottom
    page.mouse.move(box["x"] + box["width"] * from_s / 60, y)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * to_s / 60, y, steps=3)
    page.mouse.up()
    settle(page)


def saved(index_file):
    with Store(index_file) as store:
        return sorted(
            (m.event, round(m.start), round(m.end), m.verdict) for m in Marks(store).stored()
        )


def test_from_an_example_to_a_detector(page, index_file, media, tmp_path):
    with serving(page, index_file):
        browse(page, HOSTILE)
        expect(page.locator("#photo")).to_have_js_property("naturalWidth", 1024)
        look_for(page, EVENT)
        browse(page, "roll-beep-0")
        click(page, "#right")
        expect(page.locator("#name")).not_to_contain_text("roll-beep-0")
        expect(page.locator("#video")).to_have_js_property("videoWidth", 480)
        right, wrong = 1, 0
        for _ in range(11):
            is_right = page.inner_text("#name").startswith("roll-beep")
            right, wrong = right + is_right, wrong + (not is_right)
            click(page, "#right" if is_right else "#wrong", click_count=2, delay=30)
            assert page.inner_text("#tally") == f"✓{right} ✕{wrong}"

        click(page, "#tab-marks")
        before = saved(index_file)
        click(page, "[data-mark=right]")
        press(page, "n", "u")
        assert saved(index_file) == before
    page.keyboard.press("y")
    expect(page.locator("#notice")).to_contain_text("has stopped")
    with serving(page, index_file):
        expect(page.locator("#event")).to_have_value(EVENT)
        with page.expect_download() as download:
            page.click("#export")
        download.value.save_as(tmp_path / "marks.csv")
    model = medsys.train(tmp_path / "marks.csv", CONFIG, jobs=1)
    best = model.detect(sorted(media.glob("*.mp4")), top=3, jobs=1)
    assert [("beep" in row.path, row.event) for row in best] == [(True, EVENT)] * 3


def test_marks_are_drawn_corrected_and_given_to_events(page, index_file, tmp_path):
    with serving(page, index_file):
        look_for(page, "tone")
        browse(page, "night.wav")
        press(page, " ")
        expect(page.locator("#video")).to_have_js_property("paused", False)
        expect(page.locator("#video")).to_have_js_property("paused", True)
        assert page.inner_text("#when") == "0:00\u20130:03"  # it stopped at the moment's end
        seek(page, 41)
        press(page, "y")
        assert saved(index_file) == [("tone", 41, 44, "right")]

        click(page, "#tab-marks")
        press(page, *["Shift+ArrowRight"] * 3, "n")
        assert saved(index_file) == [("tone", 42, 45, "wrong")]
        press(page, "Delete", "0")
        for gesture, start, end in [((10, 14), 10, 14), ((12, 22), 20, 24), ((23.9, 30), 20, 30)]:
            drag(page, *gesture)
            assert saved(index_file) == [("tone", start, end, "right")]
        press(page, "u", "u", "Shift+U", "0")
        assert saved(index_file) == [("tone", 20, 24, "right")]

        look_for(page, "hum")
        seek(page, 30)
        press(page, "i", *["."] * 10, "o", "y")
        assert saved(index_file) == [("hum", 30, 36, "right"), ("tone", 20, 24, "right")]
        look_for(page, "TONE")
        expect(page.locator("#event")).to_have_value("tone")
        look_for(page, "a;b")
        page.wait_for_timeout(1200)
        expect(page.locator("#notice")).to_contain_text("cannot hold")
        expect(page.locator("#event")).to_have_value("tone")
        click(page, ".card")
        press(page, "1")
        assert [event for event, *_ in saved(index_file)] == ["hum", "hum"]
        press(page, "u")
        page.on("dialog", lambda dialog: dialog.accept("hum"))
        click(page, "#rename")
        assert [event for event, *_ in saved(index_file)] == ["hum", "hum"]
        click(page, "#delete-event")
        assert not saved(index_file)
        press(page, "u", "u")
        assert [event for event, *_ in saved(index_file)] == ["hum", "tone"]

        (tmp_path / "notes.txt").write_text("no media")
        page.set_input_files("#upload", tmp_path / "notes.txt")
        expect(page.locator("#notice")).to_contain_text("not a known media format")


def test_a_model_is_trained_drawn_judged_and_saved(page, tmp_path):
    starts = range(3, 55, 6)
    for seed in range(3):
        write_tones(tmp_path / f"{seed}.wav", 60, [(at, at + 1, 900) for at in starts], seed=seed)
    rows = [f"{seed}.wav,tone,{at},{at + 1}" for seed in range(2) for at in starts]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,start,end", *rows]))
    medsys.index(tmp_path / "2.wav", index := tmp_path / "index", config="offline", jobs=1)
    with serving(page, index, "--labels", tmp_path / "labels.csv", "--complete"):
        press(page, "t")
        expect(page.locator("#advice")).to_contain_text("enough to train")
        expect(page.locator("#figures")).to_contain_text("18 of 18")
        click(page, ".card")
        expect(page.locator("#name")).to_contain_text("2.wav")
        while "tone?" not in page.inner_text("#what"):
            press(page, "k")
        press(page, "y", "n")
        expect(page.locator("#what")).to_contain_text("tone?")
        assert page.inner_text("#tally") == "✓19 ✕1"
        click(page, ".card")
        press(page, "c")
        expect(page.locator("[data-mark=checked]")).to_have_count(1)
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "model")
    assert len(medsys.locate(tmp_path / "model", tmp_path / "2.wav", jobs=1)) == len(starts)

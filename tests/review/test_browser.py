"""The whole loop in Chromium, against `medsys serve`."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from review.names import CONFIG, HOSTILE

import medsys

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
EVENT = "<img src=x> beep"
PATIENCE_MS = 120_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def serving(index_file):
    command = [sys.executable, "-m", "medsys", "serve", index_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def browse(page, text):
    page.click("#tab-browse")
    page.fill("#filter", text)
    expect(page.locator("#name")).to_contain_text(text)


def play_until(page, time_s):
    for _ in range(PATIENCE_MS // 100):
        if page.evaluate("$('video').played.length && $('video').currentTime") >= time_s:
            return
        page.wait_for_timeout(100)
    pytest.fail(f"it did not play until {time_s} s")


def test_from_an_example_to_a_detector(index_file, media, tmp_path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.set_default_timeout(PATIENCE_MS)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        with serving(index_file) as address:
            assert address.startswith("http://127.0.0.1:")
            page.goto(address)
            browse(page, HOSTILE)
            expect(page.locator("#photo")).to_have_js_property("naturalWidth", 1024)

            browse(page, "night.wav")
            page.locator("#position").fill("30")
            expect(page.locator("#when")).to_have_text("0:30\u20130:33")
            play_until(page, 33)
            expect(page.locator("#video")).to_have_js_property("paused", True)
            start_s, end_s = page.evaluate("[$('video').played.start(0), $('video').currentTime]")
            assert start_s == pytest.approx(30, abs=0.1)
            assert 33 <= end_s < 60  # it did not run on to the file's end

            # The name is typed while the page is still busy, as it is on a slow machine.
            page.evaluate("const held = new Promise((done) => (goOn = done)); act(() => held)")
            page.fill("#event", EVENT)
            page.press("#event", "Enter")
            page.evaluate("goOn()")
            browse(page, "roll-beep-0")
            page.click("#right")
            expect(page.locator("#tab-hits")).to_have_attribute("aria-current", "true")
            expect(page.locator("#name")).not_to_contain_text("roll-beep-0")
            play_until(page, 1.9)
            assert page.evaluate("$('video').videoWidth") == 480

            right, wrong = 1, 0
            for _ in range(11):
                is_right = page.inner_text("#name").startswith("roll-beep")
                right, wrong = right + is_right, wrong + (not is_right)
                page.keyboard.press("y" if is_right else "n")
                expect(page.locator("#tally")).to_have_text(f"✓{right} ✕{wrong}")
                expect(page.locator("body")).to_have_attribute("aria-busy", "false")
            for key, wrong_then in (("n", wrong + 1), ("u", wrong)):
                page.keyboard.press(key)
                expect(page.locator("#tally")).to_have_text(f"✓{right} ✕{wrong_then}")
            page.keyboard.press("r")
            expect(page.locator("[data-mark=right], [data-mark=wrong]")).to_have_count(0)

        page.keyboard.press("y")
        expect(page.locator("#notice")).to_contain_text("has stopped")
        with serving(index_file) as address:
            page.goto(address)
            expect(page.locator("#tally")).to_have_text(f"✓{right} ✕{wrong}")
            expect(page.locator("#event")).to_have_value(EVENT)
            with page.expect_download() as download:
                page.click("#export")
            download.value.save_as(tmp_path / "marks.csv")
            page.select_option("#events", label="+ New event")
            expect(page.locator("#events")).to_contain_text(EVENT)
        assert not errors

    model = medsys.train(tmp_path / "marks.csv", CONFIG, jobs=1)
    best = model.detect(sorted(media.glob("*.mp4")), top=3, jobs=1)
    assert [("beep" in row.path, row.event) for row in best] == [(True, EVENT)] * 3

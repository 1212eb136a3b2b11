import csv
import io
import shutil
from types import SimpleNamespace

import av
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from review.names import CONFIG, HOSTILE
from scipy.io import wavfile

import medsys
from medsys.data.dataset import load_dataset
from medsys.media.previews import playable_type, write_preview
from medsys.media.spectrograms import Spectrogram
from medsys.retrieval.store import Store
from medsys.review.manifests import import_labels
from medsys.review.server import make_app
from medsys.review.training import assess
from medsys.scoring.intervals import summarise_segments


@pytest.fixture
def client(index_file, tmp_path):
    with Store(index_file) as store:
        client = TestClient(
            make_app(store, "secret", tmp_path, config=CONFIG, jobs=1), "http://127.0.0.1:1"
        )
        client.ids = {file.path.name: file.id for file in store.files()}
        client.store = store
        yield client


def ask(client, path, method="GET", headers=None, json=None, content=None, **query):
    params = {"token": "secret"} | query
    return client.request(method, path, params=params, headers=headers, json=json, content=content)


def mark(client, event, name, start, end, present):
    said = {"event": event, "file": client.ids[name], "start": start, "end": end}
    verdict = {True: "right", False: "wrong"}.get(present, present)
    return ask(client, "/edits", "POST", json={"add": [said | {"verdict": verdict}]})


def test_every_route_needs_the_token_and_a_local_host(client):
    routes = [(route.path, method) for route in client.app.routes for method in route.methods]
    assert len(routes) > 10
    for path, method in routes:
        path = path.format(number=1, name="page.js")
        assert client.request(method, path).status_code == 403
        assert ask(client, path, method, token="sécret").status_code == 403
        for host in ("other.test", "localhost.other.test", "127.0.0.1:1.other.test", ""):
            assert ask(client, path, method, {"host": host}).status_code == 403
    page = ask(client, "/", headers={"host": "localhost:8000"})
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_only_indexed_media_is_served(client, media, tmp_path):
    part = ask(client, f"/files/{client.ids['night.wav']}/original", headers={"range": "bytes=4-9"})
    assert (part.status_code, part.content) == (206, (media / "night.wav").read_bytes()[4:10])
    for path in ("/files/999/original", "/files/night.wav/original"):
        assert ask(client, path).status_code in (400, 422)
    (swapped := tmp_path / "night.wav").write_text("no longer media")
    client.store.database.rows("UPDATE files SET location = ? WHERE id = 1", bytes(swapped))
    for what in ("original", "preview", "thumbnail", "photo"):
        assert ask(client, f"/files/1/{what}", start=0, end=1).status_code == 404


def test_a_wrong_mark_is_a_negative_for_its_own_event_alone(client, tmp_path):
    mark(client, "=tone", "night.wav", 10, 14, False)
    mark(client, "=tone", "night.wav", 10, 14, True)
    mark(client, "=tone", HOSTILE, 0, 0, False)
    mark(client, "007", "night.wav", 20, 23, False)
    added = mark(client, "007", "night.wav", 40, 43, True).json()["add"]
    ask(client, "/edits", "POST", json={"remove": added})
    text = ask(client, "/marks.csv").text
    assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(text)) for cell in row)
    (tmp_path / "marks.csv").write_text(text, "utf-8")
    dataset = load_dataset(tmp_path / "marks.csv")
    assert dataset.events == ["007", "=tone"]
    said = zip(dataset.items, dataset.truth.tolist(), strict=True)
    assert {(item.path.name, item.start_s, item.end_s): truth for item, truth in said} == {
        ("night.wav", 20, 23): [0, -1],
        ("night.wav", 10, 14): [-1, 1],
        (HOSTILE, 0, np.inf): [-1, 0],
    }


def test_impossible_marks_and_names_are_refused(client):
    assert mark(client, "tone", "night.wav", 10, 14, True).status_code == 200
    assert mark(client, "other", "night.wav", 10, 14, True).status_code == 200
    for event, start, end in [("tone", 5, 5), ("tone", 58, 70), (" ", 1, 4), ("TONE", 1, 4)]:
        assert mark(client, event, "night.wav", start, end, True).status_code == 400
    for name in ("Background", "other"):
        assert ask(client, "/events/rename", "POST", event="tone", name=name).status_code == 400
    ask(client, "/events/rename", "POST", event="tone", name="Tone")
    assert [event["name"] for event in ask(client, "/overview").json()["events"]] == [
        "other",
        "Tone",
    ]


def test_an_outside_example_steers_until_it_is_removed(client, media):
    photo = (media / HOSTILE).read_bytes()
    ask(client, "/examples", "POST", content=photo, event="noise", name="mine.tiff")
    assert ask(client, "/hits", event="noise").json()["cards"][0]["name"] == HOSTILE
    [example] = ask(client, "/marks", event="noise").json()["examples"]
    ask(client, f"/examples/{example['id']}", "DELETE")
    assert ask(client, "/hits", event="noise").json()["cards"] == []
    refusal = ask(client, "/examples", "POST", content=b"text", event="noise", name="notes.txt")
    assert (refusal.status_code, refusal.json()["detail"][:10]) == (400, "notes.txt:")


def test_a_preview_holds_the_moment(media, tmp_path):
    write_preview(media / "night.wav", 28, 32, sound := tmp_path / "sound.webm")
    with av.open(str(sound)) as file:
        samples = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert len(samples) == pytest.approx(4 * 48000, rel=0.01)
    assert np.argmax(np.abs(samples) > 0.15) / 48000 == pytest.approx(2, abs=0.03)

    write_preview(media / "roll-beep-0.mp4", 0.5, 1.5, video := tmp_path / "video.webm")
    with av.open(str(video)) as file:
        times_s = [frame.time for frame in file.decode(video=0)]
    assert times_s == pytest.approx(np.arange(10) / 10, abs=0.02)

    misnamed = shutil.copy(media / "night.wav", tmp_path / "night.mp3")
    files = (video, media / "night.wav", media / "roll-beep-0.mp4", misnamed)
    assert [playable_type(path) for path in files] == ["video/webm", "audio/wav", None, None]


def said(client, name="night.wav"):
    marks = ask(client, f"/files/{client.ids[name]}/marks").json()
    return sorted((m["event"], m["start"], m["end"], m["verdict"]) for m in marks)


def reverse(client, edit):
    swapped = {"remove": edit["add"], "add": edit["remove"], "replaying": True}
    return ask(client, "/edits", "POST", json=swapped)


def test_any_run_of_edits_is_undone_exactly(client):
    random, steps = np.random.default_rng(0), []
    for _ in range(40):
        before, start = said(client), int(random.integers(12))
        event, verdict = random.choice(["a", "b"]), random.choice(["right", "wrong", "checked"])
        answer = mark(
            client, event, "night.wav", start, start + int(random.integers(1, 5)), verdict
        )
        steps.append((before, answer.json()))
    merged = ask(client, "/events/rename", "POST", event="a", name="b", merging=True).json()
    assert {event for event, *_ in said(client)} == {"b"}
    deleted = ask(client, "/events", "DELETE", event="b").json()
    assert not said(client)
    assert reverse(client, deleted).is_success and reverse(client, merged).is_success
    assert any(edit["remove"] for _, edit in steps)
    for before, edit in reversed(steps):
        assert reverse(client, edit).is_success
        assert said(client) == before


def test_a_stale_tab_undoes_nothing_of_another(client):
    first = mark(client, "tone", "night.wav", 10, 13, True).json()
    mark(client, "tone", "night.wav", 11, 14, False)
    assert reverse(client, first).status_code == 409
    assert said(client) == [("tone", 11, 14, "wrong")]


def test_an_example_that_can_match_nothing_is_refused_with_the_cause(media, tmp_path):
    medsys.index(media / "night.wav", tmp_path / "index", config=CONFIG, jobs=1)
    with Store(tmp_path / "index") as store:
        client = TestClient(make_app(store, "secret", tmp_path), "http://127.0.0.1:1")
        for content, cause in [
            ((media / HOSTILE).read_bytes(), "only sounds"),
            (b"x" * 99, "media format"),
        ]:
            refusal = ask(client, "/examples", "POST", content=content, event="a", name="mine")
            assert cause in refusal.json()["detail"]


def test_labels_become_marks_once_and_keep_their_groups(client, media, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(f"File;Label;Start;End;Group\n{media}/night.wav;tone;10;14,5;pond\n")
    import_labels(client.store, labels, True, jobs=1)
    assert said(client) == [("tone", 0, 60, "checked"), ("tone", 10, 14.5, "right")]
    mark(client, "tone", "night.wav", 10, 14, False)
    import_labels(client.store, labels, True, jobs=1)
    assert said(client) == [("tone", 0, 60, "checked"), ("tone", 10, 14, "wrong")]
    assert ask(client, "/marks.csv").text.count(",pond") == 2


def test_training_is_cancelled_and_marks_alone_are_never_enough(client):
    for start in (10, 30, 50):
        mark(client, "tone", "night.wav", start, start + 4, True)
    ask(client, "/training", "POST")
    ask(client, "/training", "DELETE")
    status = ask(client, "/training").json()
    assert (status["stage"], status["round"]) == ("idle", 0)
    assert ask(client, "/events.medsys").status_code == 400
    ask(client, "/training", "POST")
    client.app.state.trainer.wait()
    status = ask(client, "/training").json()
    assert status["events"][0]["hits"] == 3 and not status["enough"] and status["suggestions"]


@pytest.mark.parametrize(("false_alarms", "enough"), [(2, True), (40, False)])
def test_enough_is_said_only_of_good_segments(false_alarms, enough):
    true = [medsys.Segment("a", "tone", at, at + 1) for at in range(0, 40, 2)]
    found = true + [medsys.Segment("a", "tone", 50 + at, 51 + at) for at in range(false_alarms)]
    segments = summarise_segments(found, true, {"a": 100}) | {"complete": True}
    model = SimpleNamespace(quality={"segments": segments}, events=["tone"])
    assert assess(model)["enough"] == enough


@pytest.mark.parametrize("length_s", [0.01, 1, 40])
def test_a_spectrogram_shows_ultrasound_at_its_time_and_pitch(tmp_path, length_s):
    rate_hz, random = 256_000, np.random.default_rng(0)
    samples = random.normal(0, 0.002, 40 * rate_hz)
    samples[20 * rate_hz :] += 0.5 * np.sin(2 * np.pi * 96_000 / rate_hz * np.arange(20 * rate_hz))
    wavfile.write(path := tmp_path / "bat.wav", rate_hz, (32767 * samples).astype(np.int16))
    jpeg = Spectrogram.of(path, 0, 0, 40).jpeg(20 - length_s / 2, 20 + length_s / 2, 100, 100)
    bright = np.array(Image.open(io.BytesIO(jpeg)).convert("L")) > 200
    assert np.flatnonzero(bright[:, 80]).mean() == pytest.approx(25, abs=2)
    assert np.flatnonzero(bright.any(axis=0))[0] == pytest.approx(50, abs=6)

    write_preview(path, 20, 21, slowed := tmp_path / "slow.webm", slowing=10)
    with av.open(str(slowed)) as file:
        heard = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert np.abs(np.fft.rfft(heard[48000:96000])).argmax() == pytest.approx(9600, abs=5)

import csv
import io
import shutil

import av
import numpy as np
import pytest
from fastapi.testclient import TestClient
from review.names import HOSTILE

from medsys.data.dataset import load_dataset
from medsys.media.previews import playable_type, write_preview
from medsys.retrieval.store import Store
from medsys.review.server import make_app
from medsys.review.session import ReviewSession


@pytest.fixture
def client(index_file, tmp_path):
    with Store(index_file) as store:
        client = TestClient(
            make_app(ReviewSession(store), "secret", tmp_path), "http://127.0.0.1:1"
        )
        client.ids = {file.path.name: file.id for file in store.files()}
        client.store = store
        yield client


def ask(client, path, method="GET", headers=None, json=None, content=None, **query):
    params = {"token": "secret"} | query
    return client.request(method, path, params=params, headers=headers, json=json, content=content)


def mark(client, event, name, start, end, present):
    said = {"event": event, "file": client.ids[name], "start": start, "end": end}
    return ask(client, "/marks", "POST", json=said | {"present": present})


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
    for path in ("/files/999/original", "/files/night.wav/original", "/static/index.html"):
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
    mark(client, "007", "night.wav", 40, 43, True)
    mark(client, "007", "night.wav", 40, 43, None)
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
        assert ask(client, "/rename", "POST", event="tone", name=name).status_code == 400
    ask(client, "/rename", "POST", event="tone", name="Tone")
    assert [event["name"] for event in ask(client, "/overview").json()["events"]] == [
        "Tone",
        "other",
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

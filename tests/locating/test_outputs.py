import av
import numpy as np
import pytest
from locating.footage import write_sound

import medsys
from medsys.data.dataset import load_dataset
from medsys.errors import UsageError
from medsys.execution.run import Run
from medsys.extraction.sources import open_media
from medsys.inference.cutting import cut_clips
from medsys.inference.formats import Recording, planned_outputs
from medsys.inference.occurrences import Occurrences
from medsys.media.cutting import cut
from medsys.media.synthetic import write_clip


def occurrences(rows, *paths):
    rows = [medsys.Segment(str(path), *own, 1.0, 0.7) for path, *own in rows]
    return Occurrences(rows, [Recording(str(path), 10, 8000) for path in paths], [], {})


def test_webvtt_keeps_labels_as_text(tmp_path):
    label = "<b>a & b --> c\n\nd"
    occurrences([("a.mp4", label, 3599.9996, 3725.25)], "a.mp4").write(tmp_path / "a.vtt")
    assert (tmp_path / "a.vtt").read_text() == (
        "WEBVTT\n\n01:00:00.000 --> 01:02:05.250\n&lt;b&gt;a &amp; b --&gt; c  d\n"
    )


@pytest.mark.parametrize(("name", "output"), [("audacity", "labels"), (None, "a.selections.txt")])
def test_what_is_written_imports_again(tmp_path, name, output):
    media = [write_sound(tmp_path / "media" / f"{stem}.wav", 10) for stem in "abc"]
    rows = [(media[0], "=owl", 1.25, 2.5), (media[0], "é, b", 4, 5), (media[2], '"x" y', 0, 9.5)]
    occurrences(rows, *media).write(tmp_path / output, name)
    written = sorted((tmp_path / output).iterdir()) if name else [tmp_path / output]
    assert len(written) == (3 if name else 1)
    medsys.import_annotations(written, media=tmp_path / "media", output=tmp_path / "again.csv")
    dataset = load_dataset(tmp_path / "again.csv")
    assert [
        (item.path, dataset.events[event], item.start_s, item.end_s)
        for item, truth in zip(dataset.items, dataset.truth, strict=True)
        for event in np.flatnonzero(truth == 1)
    ] == rows


@pytest.mark.parametrize(("rate_hz", "high"), [(8000, "4000.0"), (0, "1.0")])
def test_raven_boxes_have_float_bounds_and_an_area(tmp_path, rate_hz, high):
    row = medsys.Segment("a.mp4", "bat", 1.0001, 1.0004, 1.0, 0.7)
    Occurrences([row], [Recording("a.mp4", 10, rate_hz)], [], {}).write(tmp_path / "a.txt", "raven")
    cells = (tmp_path / "a.txt").read_text().splitlines()[1].split("\t")
    assert cells[3:7] == ["1.000100", "1.000400", "0.0", high]


def test_recordings_of_one_name_get_files_of_their_own(tmp_path):
    media = [tmp_path / "x" / "a.wav", tmp_path / "y" / "a.wav", tmp_path / "y" / "a.mp4"]
    occurrences([], *media).write(tmp_path / "out", "webvtt")
    names = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.rglob("*.vtt")}
    assert names == {"x/a.wav.vtt", "y/a.wav.vtt", "y/a.mp4.vtt"}
    for output in (None, tmp_path / "all.vtt"):
        with pytest.raises(UsageError, match="FOLDER"):
            planned_outputs("webvtt", output, media)


def test_clips_have_safe_and_distinct_names(tmp_path):
    media = [write_sound(tmp_path / folder / "same.wav", 2) for folder in "xy"]
    events = ["../up", "up", "UP", "..", "nul", "é" * 300]
    rows = occurrences([(path, event, 0.5, 1) for path in media for event in events]).rows
    with Run(jobs=1) as run:
        clips = cut_clips(run, rows, open_media(run, media), tmp_path / "clips")
    assert set(clips.values()) == set((tmp_path / "clips").glob("*/*.wav"))
    assert len({str(path).casefold() for path in clips.values()}) == len(rows)
    assert len({path.parent.name.casefold() for path in clips.values()} - {"nul"}) == len(events)


def test_a_video_clip_starts_at_its_own_frame_with_sound(tmp_path):
    write_clip(tmp_path / "whole.mp4", "roll-beep", 0)
    cut(tmp_path / "whole.mp4", 0.72, 1.48, tmp_path / "part.mp4", lambda: None)
    pictures = []
    for name in ("whole.mp4", "part.mp4"):
        with av.open(str(tmp_path / name)) as file:
            sound_s = float(file.streams.audio[0].duration * file.streams.audio[0].time_base)
            frames = [frame.to_ndarray(format="gray") for frame in file.decode(video=0)]
        pictures.append(np.array(frames, float))
    closest = [np.abs(pictures[0] - frame).mean(axis=(1, 2)).argmin() for frame in pictures[1]]
    assert closest == list(range(7, 15))
    assert sound_s == pytest.approx(0.76, abs=0.03)

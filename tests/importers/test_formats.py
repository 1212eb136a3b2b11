import gzip
import json
import re

import pytest
from media.making import write as write_media
from tables.making import write_workbook

from medsys.data.annotations import import_annotations
from medsys.errors import MedsysError

PEN = [
    ("cam1.mp4", "groom", 1.5, 4.25),
    ("cam1.mp4", "groom", 3, 60),
    ("cam2.mp4", "groom", 0, 2),
    ("cam2.mp4", "call", 9.5, 10.5),
]
EXPECTED = {
    "dawn.txt": [
        ("dawn.wav", "dog bark", 1.25, 2.5),
        ("dawn.wav", "click", 3.5, 4.5),
        ("dawn.wav", 'café, "noise"', 6.125, 7.75),
    ],
    "sequence.selections.txt": [
        ("dawn.wav", "wren", 1.25, 2.5),
        ("dusk.wav", "tawny owl", 3.5, 5.75),
    ],
    "talk.eaf": [
        ("my talk.wav", "raise", 1.5, 2.5),
        ("my talk.wav", "wave", 1.5, 4.5),
        ("my talk.wav", "left", 2.5, 3),
        ("my talk.wav", "hold", 2.5, 3.5),
        ("my talk.wav", "right", 3, 3.5),
        ("my talk.wav", "drop", 3.5, 4.5),
        ("my talk.wav", "laugh", 8.5, 9.5),
    ],
    "pen.boris": PEN,
    "aggregated.csv": PEN,
    "tabular.csv": PEN,
    "turns.rttm": [
        ("dawn.wav", "ann", 1.5, 3.75),
        ("dawn.wav", "laugh", 4, 4.5),
        ("dusk.wav", "bob", 0, 2),
    ],
    "events.tsv": [
        ("dawn.wav", "dog", 1.25, 2.5),
        ("dawn.wav", "running water", 2, 9),
        ("dusk.wav", ""),
    ],
    "dusk.onsets": [
        ("dusk.wav", "kick", 0.25, 1.25),
        ("dusk.wav", "hi-hat", 0.5, 1.5),
        ("dusk.wav", "kick", 3, 4),
    ],
    "cvat.xml": [("a.jpg", "fox"), ("a.jpg", "night"), ("b.jpg", "deer")],
    "studio.json": [
        ("cam1.mp4", "groom", 1, 2),
        ("dawn.wav", "forest"),
        ("dusk.wav", ""),
        ("my talk.wav", "music", 1.5, 2.75),
        ("my talk.wav", "speech", 1.5, 2.75),
    ],
}
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)"
OLD_BORIS = (
    "Observation id\tpen\n\nPlayer #1\tcam1.mp4\n\nTime offset (s)\t10.0\n\n"
    "Time\tMedia file path\tTotal length\tFPS\tSubject\tBehavior\tComment\tStatus\n"
    "13.300\tcam1.mp4\t60.0\t25.0\tann\tgroom\t\tSTART\n"
    "17.750\tcam1.mp4\t60.0\t25.0\tann\tgroom\t\tSTOP\n"
)


@pytest.fixture
def edited(samples, write):
    def edited(name, old, new):
        text = (samples / name).read_text(encoding="utf-8")
        assert old in text
        return write(name, text.replace(old, new))

    return edited


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_is_recognised_and_read(name, samples, read, media):
    assert read(samples / name) == EXPECTED[name]
    assert import_annotations(samples / name, media).skipped == []


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_saved_on_windows_reads_the_same(name, samples, read, tmp_path):
    content = b"\xef\xbb\xbf" + (samples / name).read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == EXPECTED[name]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_damaged_file_is_read_or_refused_by_name(name, samples, media, tmp_path, caplog):
    content = (samples / name).read_bytes()
    for cut in range(0, len(content), len(content) // 25):
        for damaged in (content[:cut], content[:cut] + content[cut + 7 :]):
            (tmp_path / name).write_bytes(damaged)
            try:
                rows = import_annotations(tmp_path / name, media).rows
            except MedsysError as error:
                assert name in str(error) or "no annotation" in str(error)
            else:
                assert all(0 <= row.times_s[0] < row.times_s[1] for row in rows if row.times_s)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("dawn.txt", "6.125000", "soon", "line 5"),
        ("dawn.txt", "7.750000", "5", "line 5: an interval cannot run from 6.125 to 5.0"),
        ("sequence.selections.txt", "File Offset", "Delta Time", "File Offset"),
        ("sequence.selections.txt", "65.75", "", "line 4, column 'End Time"),
        ("talk.eaf", 'TIER_ID="unit"', 'TIER_ID="unit" PARENT_REF="kind"', "loop"),
        ("talk.eaf", "?>", '?><!DOCTYPE a [<!ENTITY b "c">]>', "entities"),
        ("pen.boris", "101.5", '"soon"', "observations/pen/events/0/0"),
        ("pen.boris", "State event", "Span", "behaviors_conf/0/type"),
        ("pen.boris", "100.0", "NaN", "time offset"),
        ("sequence.selections.txt", "63.5", "inf", "line 4, column 'Begin Time"),
        ("tabular.csv", "POINT", "DOT", "line 6.*not START, STOP or POINT"),
        ("aggregated.csv", "60.000;30.000|90.000", "", "import the project file"),
        ("aggregated.csv", "101.500,104.250", "1700000001,1700000002", "import the project file"),
        ("aggregated.csv", "104.250", "1", "line 2.*before the start"),
        ("dawn.txt", "1.250000", "n/a", "line 1"),
        ("tabular.csv", ",100.0,", ",,", "line 2.*offset is missing"),
        ("dawn.txt", "2969.338523", "20", "line 1: a band cannot run from 1484"),
        ("turns.rttm", "2.25", "long", "line 3.*not an RTTM record"),
        ("turns.rttm", "2.25", "-1", "line 3: an interval cannot run"),
        ("events.tsv", "2.5", "", "line 2, column 'offset': the time is missing"),
        ("cvat.xml", "</annotations>", "", "not CVAT's XML"),
        ("studio.json", '"start": 1.5', '"start": null', "both a start and an end"),
        ("studio.json", '"data"', '"audio"', "not JSON-MIN"),
    ],
)
def test_a_fault_is_named(name, old, new, message, edited, read):
    with pytest.raises(MedsysError, match=f"{name}.*{message}"):
        read(edited(name, old, new))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("dawn.txt", "\tclick", "\t", "line 3: left out: it has no label"),
        ("talk.eaf", ' TIME_VALUE="9000"', "", "not aligned"),
        ("pen.boris", '[104.25, "ann"', '[104.25, "cy"', "never stops"),
        ("pen.boris", '"observations": {', '"observations": {"l": {"type": "LIVE"},', "video or"),
        ("tabular.csv", "ann,groom,,START", "ann,groom,,POINT", "never starts"),
        ("studio.json", "dusk.wav", "noon.wav", "task 4: left out: no media file matches"),
    ],
)
def test_what_is_left_out_is_reported(name, old, new, cause, edited, media):
    [message] = import_annotations(edited(name, old, new), media).skipped
    assert cause in message


def test_an_exported_state_pairs_up_whatever_its_capitals(edited, read):
    assert read(edited("tabular.csv", "ann,groom,,STOP", "Ann,Groom,,STOP")) == PEN


def test_a_state_pairs_up_however_its_accents_are_stored(samples, write, read):
    text = (samples / "tabular.csv").read_text().replace("groom", "e\u0301", 1)
    text = text.replace("pen,", "ce\u0301,", 1).replace("pen,", "cé,")
    rows = read(write("tabular.csv", text.replace("groom", "é")))
    assert rows == [(name, label.replace("groom", "é"), *times) for name, label, *times in PEN]


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_excels_encodings_read_the_same(name, encoding, samples, read, tmp_path):
    label = EXPECTED[name][0][1]
    text = (samples / name).read_text("utf-8").replace(label, "Kröte €")
    (tmp_path / name).write_text(text, encoding)
    expected = {tuple("Kröte €" if c == label else c for c in row) for row in EXPECTED[name]}
    assert set(read(tmp_path / name)) == expected


@pytest.mark.parametrize("name", EXPECTED)
def test_a_gzipped_file_reads_the_same(name, samples, read, tmp_path):
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress((samples / name).read_bytes()))
    assert read(tmp_path / f"{name}.gz") == EXPECTED[name]


@pytest.mark.parametrize(
    "name", ["dawn.txt", "sequence.selections.txt", "aggregated.csv", "events.tsv", "dusk.onsets"]
)
def test_a_workbook_reads_the_same(name, samples, read, tmp_path):
    delimiter = "," if name.endswith(".csv") else "\t"
    rows = [line.split(delimiter) for line in (samples / name).read_text("utf-8").splitlines()]
    rows = [[float(c) if re.fullmatch(r"-?[\d.]+", c) else c for c in row] for row in rows]
    assert read(write_workbook((tmp_path / name).with_suffix(".xlsx"), rows)) == EXPECTED[name]


def test_audacity_with_decimal_commas_and_unnamed_labels(write, read):
    source = write("dawn_labels.txt", "0,250000\t0,250000\n1,500000\t2,000000\t7\n")
    assert read(source, label="bird", point_s=2) == [
        ("dawn.wav", "bird", 0, 1.25),
        ("dawn.wav", "7", 1.5, 2),
    ]


def test_audacity_labels_saved_again_by_a_spreadsheet(write, read):
    source = write("dawn.txt", '"1"\t"2"\t"a ""b"""\n"\\"\t"10"\t"20"\n')
    assert read(source) == [("dawn.wav", 'a "b"', 1, 2)]


def test_label_studio_spans_of_text_are_not_times(edited, read):
    source = edited("studio.json", '"channel": 0', '"text": "hello"')
    assert not {"speech", "music"} & {row[1] for row in read(source)}


def test_raven_table_of_one_file_with_columns_of_its_own(write, read):
    source = write(
        "dusk.Table.1.selections.txt", f"{RAVEN}\tBird\tSex\n1\tWaveform 1\t1\t2\towl\tf\n"
    )
    with pytest.raises(MedsysError, match="'Bird' or 'Sex'"):
        read(source)
    assert read(source, settings={"column": "bird"}) == [("dusk.wav", "owl", 1, 2)]


def test_elan_tiers_can_be_chosen_and_name_the_events(samples, read):
    rows = read(samples / "talk.eaf", settings={"tiers": "unit, laugh", "label_from": "tier"})
    assert rows == [("my talk.wav", "unit", 1.5, 4.5), ("my talk.wav", "laugh", 8.5, 9.5)]
    with pytest.raises(MedsysError, match="no tier 'laugf'"):
        read(samples / "talk.eaf", settings={"tiers": "unit,laugf"})


def test_boris_export_with_its_offset_above_the_header(write, read):
    assert read(write("old.tsv", OLD_BORIS)) == [("cam1.mp4", "groom", 3.3, 7.75)]
    with pytest.raises(MedsysError, match="import the project file"):
        read(write("old.tsv", OLD_BORIS.replace("Player", "Player #1\tcam2.mp4\nPlayer")))


def test_boris_clock_set_by_the_files_dates(samples, write, read):
    project = json.loads((samples / "pen.boris").read_text())
    observation = project["observations"]["pen"]
    observation |= {"time offset": 0, "media_creation_date_as_offset": True}
    observation["media_info"]["media_creation_time"] = {"C:/v/cam1.mp4": 100, "C:/v/cam2.mp4": 160}
    assert read(write("pen.boris", json.dumps(project))) == PEN


def test_label_studio_frame_rate_and_control(samples, read, caplog):
    rows = read(samples / "studio.json", settings={"frame_rate": "12", "control": "label"})
    assert rows[0] == ("cam1.mp4", "groom", 2, 4)
    assert ("dawn.wav", "forest") not in rows
    assert "frameRate" not in caplog.text
    read(samples / "studio.json")
    assert "frameRate" in caplog.text


@pytest.mark.parametrize(("ground_truth", "label"), [(True, "first"), (False, "latest")])
def test_label_studio_takes_the_ground_truth_or_else_the_latest(ground_truth, label, write, read):
    def submission(choice, day, **more):
        result = {"type": "choices", "value": {"choices": [choice]}}
        return {"result": [result], "updated_at": f"2025-01-0{day}", **more}

    annotations = [submission("latest", 2), submission("first", 1, ground_truth=ground_truth)]
    task = {"data": {"audio": "dawn.wav"}, "annotations": annotations}
    assert read(write("task.json", json.dumps(task))) == [("dawn.wav", label)]


def test_frequency_bounds_are_kept(samples, write, media):
    def bands(source):
        return [(row.low_hz, row.high_hz) for row in import_annotations(source, media).rows]

    expected = [(1484.669312, 2969.338523), (None, 6334.588867), (None, None)]
    assert bands(samples / "dawn.txt") == expected
    table = f"{RAVEN}\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n1\tWaveform 1\t1\t2\t0\t950.5\towl\n"
    assert bands(write("dusk.txt", table)) == [(0, 950.5)]


def test_birdnets_confidence_is_no_part_of_a_label(write, read):
    source = write(
        "dawn.BirdNET.results.txt", "0.0\t3.0\tStrix, Owl\t0.81\n3.0\t6.0\tStrix, Owl\t0.3\n"
    )
    assert read(source) == [("dawn.wav", "Strix, Owl", 0, 3), ("dawn.wav", "Strix, Owl", 3, 6)]


def test_birdnets_nocall_row_is_background(write, read):
    source = write(
        "BirdNET_SelectionTable.txt",
        f"{RAVEN}\tCommon Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)\n"
        "1\tSpectrogram 1\t0\t3\tnocall\tnocall\t1.0\tD:\\rec\\dusk.wav\t0\n"
        "2\tSpectrogram 1\t69\t72\tOwl\ttawowl1\t0.9\tD:\\rec\\dawn.wav\t9\n",
    )
    assert read(source) == [("dawn.wav", "Owl", 9, 12), ("dusk.wav", "")]


@pytest.mark.parametrize(
    "header",
    [
        "Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset\tPeak Freq",
        "Begin Time\tEnd Time\tBegin File\tFile Offset\tConfidence",
        "Begin.Time..s.\tEnd.Time..s.\tBegin.File\tFile.Offset..s.\tDelta.Time..s.",
        "begin_time_(s)\tend_time_(s)\tbegin_file\tfile_offset_(s)\tavg_power_density",
    ],
)
def test_ravens_measurements_are_no_labels_however_they_are_spelled(header, write, read):
    source = write("all.txt", f"{header}\n61\t62.5\tdawn.wav\t1\t0.5\n")
    assert read(source, label="call") == [("dawn.wav", "call", 1, 2.5)]


def studio_task(data, kind, **value):
    return json.dumps({"data": data, "annotations": [{"result": [{"type": kind, "value": value}]}]})


@pytest.mark.parametrize("shape", ["rectangle", "polygon", "ellipse", "brush", "keypoint"])
def test_label_studio_labels_a_photo_by_any_shape(shape, write, read):
    task = studio_task({"image": "a.jpg"}, f"{shape}labels", **{f"{shape}labels": ["fox"]})
    assert read(write("task.json", task)) == [("a.jpg", "fox")]


@pytest.mark.parametrize(
    "link",
    [
        "/storage-data/uploaded/?filepath=upload/1/0a1b2c3d-dawn.wav",
        "https://host/data/local-files/?d=field%2Fdawn.wav",
        "/tasks/7/resolve/?fileuri=czM6Ly9idWNrZXQvZGF3bi53YXY=",
        "/tasks/7/presign/?fileuri=s3://bucket/dawn.wav",
        "https://bucket/dawn.wav?d=1",
    ],
)
def test_label_studio_links_lead_to_their_file(link, write, read):
    task = studio_task({"audio": link}, "labels", start=1, end=2, labels=["owl"])
    assert read(write("task.json", task)) == [("dawn.wav", "owl", 1, 2)]


def test_label_studio_takes_the_frame_rate_from_the_task(write, read):
    def task(**data):
        value = {"ranges": [{"start": 151, "end": 180}], "timelinelabels": ["owl"]}
        return write(
            "t.json", studio_task({"video": "cam1.mp4", **data}, "timelinelabels", **value)
        )

    assert read(task(fps=30)) == read(task(frameRate="30")) == [("cam1.mp4", "owl", 5, 6)]
    assert read(task(fps=30), settings={"frame_rate": 15}) == [("cam1.mp4", "owl", 10, 12)]
    with pytest.raises(MedsysError, match="task 1: fps of 0 is no frame rate"):
        read(task(fps=0))


@pytest.mark.parametrize(
    "text",
    [
        "audio/dawn.wav\t1.5\t2\towl\naudio/dusk.wav\n",
        "audio/dusk.wav\ndawn.wav\tpark\t1.5\t2\towl\tmixture\tb001\n",
        "dawn.wav,1.5,2,owl\ndusk.wav,,,\n",
        "event_label;onset;offset;filename\nowl;1,5;2;dawn.wav\n;;;dusk.wav\n",
    ],
)
def test_dcase_lists_in_each_layout(text, write, read):
    assert read(write("meta.txt", text)) == [("dawn.wav", "owl", 1.5, 2), ("dusk.wav", "")]


def test_dcase_lists_of_one_recording_and_of_weak_labels(write, read):
    for text in ("onset\toffset\tevent_label\n1.5\t2\towl\n", "1.5,2.0,owl\n"):
        assert read(write("dawn.ann", text)) == [("dawn.wav", "owl", 1.5, 2)]
    weak = write("weak.tsv", "filename\tevent_labels\ndawn.wav\tDog,Speech\n")
    assert read(weak) == [("dawn.wav", "Dog"), ("dawn.wav", "Speech")]


@pytest.mark.parametrize("text", ["0.5\n2\n", "0,5\n2,0\n", "# taps\nonset (s)\n0.5\n2\n"])
def test_an_onset_starts_its_interval(text, write, read):
    rows = read(write("dawn_onsets.txt", text), label="tap", point_s=0.1)
    assert rows == [("dawn.wav", "tap", 0.5, 0.6), ("dawn.wav", "tap", 2, 2.1)]


@pytest.mark.parametrize("step", [1, 2])
def test_cvat_tags_on_frames_take_the_videos_own_times(step, write, media):
    times_s = [0, 0.1, 0.2, 0.3, 0.8, 0.9, 1.5, 1.6, 2.0, 2.1, 2.2, 2.3]
    write_media(media / "cam1.mp4", video="libx264", times_s=times_s)
    tags = dict.fromkeys(range(2, 7, step), '<tag label="fall"/>')
    tags |= {10: '<tag label="flash"/><box label="cat"/>', 40: '<tag label="late"/>'}
    images = "".join(f'<image id="{n}" name="frame_{n:06}">{t}</image>' for n, t in tags.items())
    task = f"<mode>interpolation</mode><frame_filter>step={step}</frame_filter>"
    meta = f"<meta><task>{task}<source>cam1.mp4</source></task></meta>"
    source = write("annotations.xml", f"<annotations>{meta}{images}</annotations>")
    imported = import_annotations(source, media, point_s=0.2)
    assert [row[1:3] for row in imported.rows] == [("fall", (0.2, 1.6)), ("flash", (2.1, 2.3))]
    shapes, late = imported.skipped
    assert "image 10: left out: of a video, only the tags" in shapes
    assert "frame 40: left out: it lies past the 12 frames of cam1.mp4" in late


def test_a_cvat_project_gives_each_tag_to_its_own_video(write, media, read):
    tasks = images = ""
    for n in (1, 2):
        write_media(media / f"cam{n}.mp4", video="libx264", times_s=[0, 0.1, 0.2, 0.3])
        tasks += f"<task><id>{n}</id><source>cam{n}.mp4</source></task>"
        for frame in (n - 1, n):
            name = f'id="{4 * (n - 1) + frame}" name="frame_{frame:06}" task_id="{n}"'
            images += f'<image {name}><tag label="run"/></image>'
    meta = f"<meta><project><tasks>{tasks}</tasks></project></meta>"
    rows = read(write("annotations.xml", f"<annotations>{meta}{images}</annotations>"))
    assert rows == [("cam1.mp4", "run", 0, 0.2), ("cam2.mp4", "run", 0.1, 0.3)]

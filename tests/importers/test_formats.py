import json

import pytest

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
        ("dawn.txt", "7.750000", "5", "line 5: a stretch cannot run from 6.125 to 5.0"),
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


def test_a_state_pairs_up_however_its_accents_are_stored(samples, write, read):
    text = (samples / "tabular.csv").read_text().replace("groom", "e\u0301", 1)
    text = text.replace("pen,", "ce\u0301,", 1).replace("pen,", "cé,")
    rows = read(write("tabular.csv", text.replace("groom", "é")))
    assert rows == [(name, label.replace("groom", "é"), *times) for name, label, *times in PEN]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(encoding, samples, read, tmp_path):
    (tmp_path / "dawn.txt").write_text((samples / "dawn.txt").read_text("utf-8"), encoding)
    with pytest.raises(MedsysError, match=r"dawn\.txt: not UTF-8"):
        read(tmp_path / "dawn.txt")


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

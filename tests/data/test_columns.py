"""A manifest's columns under the names that people and other tools give them."""

import math

import pytest

from medsys.data.dataset import load_dataset
from medsys.errors import MedsysError


@pytest.fixture
def read(tmp_path):
    """Give a manifest's only row as its file's name, its events, its start and its end."""

    def read(header, row):
        (tmp_path / "list.csv").write_text(f"{header}\n{row}\n", encoding="utf-8")
        dataset = load_dataset(tmp_path / "list.csv")
        [item] = dataset.items
        return item.path.name, *dataset.events, item.start_s, item.end_s

    return read


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Start (s),End (s)", "1.5,90"),
        ("onset,offset", "1.5,1:30"),
        ("start,duration", "1.5,88.5"),
        ("begin,stop", "1.5,90"),
        ("Begin Time (s),End Time (s)", "1.5,90"),
        ("startTime,endTime", "1.5,90"),
        ("t_start,t_end", "1.5,90"),
        ("tmin,tmax", "1.5,90"),
        ("event_onset,event_offset", "1.5,90"),
        ("start_seconds,stop_seconds,duration", "1.5,90,600"),
        ("from,to", "1.5,90"),
        ("OFFSET,DURATION", "1.5,88.5"),
        ("Start (mm:ss),End (mm:ss)", "0:01.5,1:30"),
        ("start_ms,end_ms", "1500,90000"),
        ("Start [µs],End [µs]", "1500000,90000000"),
        ("onset (min),offset (min)", "0.025,1.5"),
        ("start_s,duration_ms", "1.5,88500"),
        ("start_s,end_s,start_ms,end_ms", "1.5,90,1500,90000"),
        ("start,stop,offset", "1.5,90,7"),
        ("start,end,onset,time", "1.5,90,3,4"),
        ("start_time,onset,offset", "2024-05-01 05:00,1.5,90"),
    ],
)
def test_the_usual_spellings_of_times_are_read(read, names, cells):
    assert read(f"path,label,{names}", f"a.wav,owl,{cells}") == ("a.wav", "owl", 1.5, 90)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("duration", "5"),
        ("Length (ms),sample_rate", "5000,16000"),
        ("duration", "0:05"),
        ("start,duration", ",5"),
        ("start", ""),
        ("start_time,duration", "2024-05-01T05:00:00,5"),
        ("timestamp", "1714539600"),
        ("date,time", "2024-05-01,05:00"),
        ("time_of_day,start_freq,end_freq", "05:00,100,900"),
        ("time,from,to", "night,Ann,Bob"),
        ("low_hz,high_hz", "100,900"),
    ],
)
def test_columns_that_place_nothing_leave_a_file_whole(read, names, cells):
    assert read(f"path,label,{names}", f"a.wav,owl,{cells}") == ("a.wav", "owl", 0, math.inf)


@pytest.mark.parametrize(
    ("names", "cells", "cause"),
    [
        ("start", "5", "'start' has no partner"),
        ("Onset (s)", "5", r"'Onset \(s\)' has no partner"),
        ("end,duration", "5,2", "'end' has no partner"),
        ("start,ending", "1,2", "'start' has no partner"),
        ("time", "5", "'time' looks like a time"),
        ("startFrame,endFrame", "25,50", "'startFrame' looks like a time"),
        ("onset_sample,offset_sample", "25,50", "'onset_sample' looks like a time"),
        ("t0,t1", "1,2", "'t0' looks like a time"),
        ("von,bis", "0:01,0:02", "'von' looks like a time"),
        ("start_ms,duration", "1500,2", "'duration' could be in seconds or in the unit of"),
        ("start_ms,end_ms", "0:01,0:02", "column 'start_ms': '0:01' is not a number"),
        ("onset,begin,offset", "1,2,3", "start could be in column 'onset' or 'begin'"),
        ("Begin Time (s),End Time (s),File Offset (s)", "61,62,1", "start could be in column"),
        ("start_time,end_time", "2024-05-01 05:00,2024-05-01 05:01", "'end_time' hold dates"),
        ("onset,offset", "2,1", "column 'offset': start must be 0 or more"),
    ],
)
def test_a_time_that_is_not_understood_is_named(read, names, cells, cause):
    with pytest.raises(MedsysError, match=f"list.csv.*{cause}"):
        read(f"path,label,{names}", f"a.wav,owl,{cells}")


def test_a_photo_has_no_time_to_mistake(read):
    assert read("path,label,time,frame", "a.JPG,fox,05:00,3") == ("a.JPG", "fox", 0, math.inf)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,label", "a.wav,owl"),
        ("My clips,2024\nfilename,event_label", "a.wav,owl"),
        ("File Name,Species", "a.wav,owl"),
        ("audio_filepath,filename,class", "a.wav,b.wav,owl"),
        ("filename,scene_label,event_label", "a.wav,park,owl"),
        ("filename,target,category", "a.wav,14,owl"),
        ("path,file,label,species,event", "a.wav,b.wav,owl,Strix,7"),
        ("path,event", "a.wav,owl"),
    ],
)
def test_the_usual_spellings_of_files_and_labels_are_read(read, header, row):
    assert read(header, row)[:2] == ("a.wav", "owl")


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("path,class,species", "a,bird,owl", "label could be in column 'class' or 'species'"),
        ("file,filename,label", "a,b,owl", "path could be in column 'file' or 'filename'"),
        ("path,event,score", "a,owl,-3", "beside column 'score', not every event"),
        ("file,species,detected", "a,owl,0", "beside column 'detected', not every event"),
    ],
)
def test_an_unclear_file_or_label_column_is_not_guessed(read, header, row, cause):
    with pytest.raises(MedsysError, match=cause):
        read(header, row)

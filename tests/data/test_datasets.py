"""Folders and manifests as they really are."""

import math
import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from medsys.data.dataset import load_dataset
from medsys.data.folders import find_media
from medsys.data.folds import make_folds
from medsys.errors import MedsysError

posix = pytest.mark.skipif(os.name == "nt", reason="it needs links and POSIX names")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def labels(dataset, root):
    return {
        item.path.relative_to(root).as_posix(): np.array(dataset.events)[truth == 1].tolist()
        for item, truth in zip(dataset.items, dataset.truth, strict=True)
    }


def test_only_media_in_event_folders_counts(tmp_path, caplog):
    wanted = {
        "Background/a.wav": [],
        "NA/2024/day 1/A.MP4": ["NA"],
        "007/видео 视频.JPG": ["007"],
        "نباح/-x.heic": ["نباح"],
    }
    touch(tmp_path, *wanted, "loose.mp4", "NA/._A.MP4", "NA/Thumbs.db", "NA/A.srt", "NA/A.mp4.xmp")
    touch(tmp_path, "__MACOSX/NA/a.mp4", ".git/a.png", "NA/@eaDir/a.jpg", "$RECYCLE.BIN/a.mp4")
    assert labels(load_dataset(tmp_path), tmp_path) == wanted
    assert "loose.mp4" in caplog.text


def test_train_is_a_split_only_when_it_holds_event_folders(tmp_path):
    touch(tmp_path, "a/Train/cat/1.jpg", "a/valid/cat/2.jpg", "a/test/dog/3.jpg")
    touch(tmp_path, "b/train/1.jpg", "b/car/2.jpg")
    split, plain = load_dataset(tmp_path / "a"), load_dataset(tmp_path / "b")
    assert (split.events, sorted(split.column("split"))) == (
        ["cat", "dog"],
        ["test", "train", "val"],
    )
    assert (plain.events, set(plain.column("split"))) == (["car", "train"], {""})


def test_birdnets_layout_is_known_by_its_negatives(tmp_path):
    wanted = {
        "-owl/4.wav": [],
        "Noise/2.wav": [],
        "other/3.wav": [],
        "owl/5.wav": ["owl"],
        "owl, wren/6.wav": ["owl", "wren"],
        "silence/1.wav": [],
        "wren,-owl/7.wav": ["wren"],
    }
    touch(tmp_path, *wanted)
    dataset = load_dataset(tmp_path)
    assert labels(dataset, tmp_path) == wanted
    assert dataset.truth.min() == 0
    assert [item.path.stem for item in dataset.items] == [*"1234567"]


@pytest.mark.parametrize("names", [["a,b", "a;b", "noise"], ["-5", "5"], ["-ing", "other"]])
def test_otherwise_each_folder_is_an_event_whatever_its_name(tmp_path, names):
    touch(tmp_path, *(f"{name}/1.wav" for name in names))
    assert load_dataset(tmp_path).events == names


@posix
def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "data/cat/1.jpg", "elsewhere/2.jpg", "beside.jpg")
    for name, target in {"self": ".", "up": "..", "top": "../..", "loop": "loop"}.items():
        (tmp_path / "data/cat" / name).symlink_to(target)
    (tmp_path / "data/dog").symlink_to("../elsewhere")
    root = tmp_path / "data"
    assert labels(load_dataset(root), root) == {"cat/1.jpg": ["cat"], "dog/2.jpg": ["dog"]}


@posix
def test_folders_that_all_link_to_each_other_are_not_walked_in_every_order(tmp_path):
    for one in range(7):
        touch(tmp_path, f"{one}/a.jpg")
        for other in range(7):
            (tmp_path / f"{one}/to-{other}").symlink_to(f"../{other}")
    assert 7 <= len(find_media([tmp_path])) <= 7**3


def test_a_folder_that_cannot_be_listed_is_kept_to_be_reported(tmp_path, monkeypatch):
    touch(tmp_path, "cat/1.jpg", "dog/2.jpg")
    listing = Path.iterdir
    locked = lambda path: listing(path / "absent" if path.name == "dog" else path)  # noqa: E731
    monkeypatch.setattr(Path, "iterdir", locked)
    assert labels(load_dataset(tmp_path), tmp_path) == {"cat/1.jpg": ["cat"], "dog": ["dog"]}


@pytest.fixture
def manifest(tmp_path):
    touch(tmp_path, "clips/a.mp4", "clips/café.mp4")

    def read(text, **options):
        (tmp_path / "list.csv").write_text(text, encoding="utf-8", newline="")
        return load_dataset(tmp_path / "list.csv", **options)

    return read


CLEAN = "path,label,start,end\nclips/a.mp4,NA,1.5,83.5\nclips/café.mp4,007,,\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffPath;LABEL;Start;End\r\nclips\\a.mp4;NA;1,5;83,5\r\n;;;\r\n.\\clips\\café.mp4;007;;\r\n",
        "My clips\n\nlabel\tpath\tend\tstart\n"
        " NA \t Clips/A.MP4\t1:23.5\t0:01.5\n007\tclips/café.mp4\n",
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_a_spreadsheets_manifest_reads_like_the_clean_one(manifest, text):
    clean, found = manifest(CLEAN), manifest(text)
    assert found.events == clean.events == ["007", "NA"]
    assert found.truth.tolist() == [[0, 1], [1, 0]]
    assert [(item.start_s, item.end_s) for item in found.items] == [(1.5, 83.5), (0, math.inf)]
    assert all(a.path.samefile(b.path) for a, b in zip(found.items, clean.items, strict=True))


def test_rows_add_labels_and_present_speaks_of_one_event(manifest):
    found = manifest("path,label,present\na,cat,\na,Dog,\nb,dog,no\nc,dog,TRUE\nd,,\n")
    assert found.events == ["cat", "dog"]
    assert found.truth.tolist() == [[1, 1], [-1, 0], [-1, 1], [0, 0]]


def test_a_label_lists_several_events(manifest):
    found = manifest("path,label,present\na,dog;owl,\nb,Owl | dog;,0\nc,dog;background,\nd,owl,\n")
    assert found.events == ["dog", "owl"]
    assert found.truth.tolist() == [[1, 1], [0, 0], [1, 0], [0, 1]]


def test_commas_part_events_only_under_a_plural_name(manifest):
    assert manifest('filename,event_labels\na,"Dog,Speech"\n').events == ["Dog", "Speech"]
    assert manifest('path,label\na,"Chirp, tweet"\n').events == ["Chirp, tweet"]


def test_spacing_and_case_make_no_second_event(manifest):
    assert manifest("path,label\na,dog\u00a0bark\nb,Dog  Bark\n").events == ["dog bark"]


def test_groups_come_from_a_column_or_from_paths(manifest):
    text = "path,label,group,fold\ncam1/a,x,Anna,1.0\ncam2/b,y, anna,1\n"
    assert manifest(text).column("group").tolist() == ["anna", "anna"]
    assert manifest(text).column("fold").tolist() == ["1", "1"]
    assert manifest(text, group_by=r"cam(\d)").column("group").tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,label\na,x\n", "no column 'path'"),
        ("path,label\n,x\n", "line 2, column 'path': it is empty"),
        ("path,label,start,end\na,x,5,2\n", "end must be after it"),
        ("path,label,start,end\na,x,inf,\n", "end must be after it"),
        ("path,label,split\na,x,train\nb,x,trian\n", "line 3, column 'split'"),
        ("path,label,fold\na,x,1\nb,x,\n", "line 3, column 'fold'"),
        ("path,label,split\na,x,train\na,y,test\n", "listed in two splits"),
        ("path,label,present\na,x,maybe\n", "line 2, column 'present'"),
        pytest.param("path,label\nC:\\clips\\a.mp4,x\n", "on a Windows drive", marks=posix),
    ],
)
def test_a_bad_manifest_gets_its_cause(manifest, text, cause):
    with pytest.raises(MedsysError, match=cause):
        manifest(text)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_spread_a_rare_event(seed):
    groups = np.random.default_rng(seed).permutation(200) // 4
    truth = np.column_stack([groups < 5, groups % 2]).astype(int)
    folds = make_folds(truth, groups, seed=seed)
    assert len({*zip(groups, folds, strict=True)}) == 50
    assert np.bincount(folds[truth[:, 0] == 1]).tolist() == [4] * 5

"""Clips of one source stay in one fold, though no group was given."""

import logging
from pathlib import Path

import numpy as np
import pytest
from clips.sounds import LOG_MEL, sound, write

import medsys
from medsys.data.dataset import Dataset, Item
from medsys.extraction.sources import Source
from medsys.extraction.vectors import Vectors
from medsys.training.corpus import Corpus
from medsys.training.duplicates import join_related

SOURCES = np.repeat(np.arange(16), 4)
KINDS = ["beep", "rattle", "siren", "buzz"]


def groups_found(pattern, spread=1.0, *, related=True, group="", silent=False):
    """Name four items of each source by a pattern; they lie `spread` around its centre."""
    random, count = np.random.default_rng(0), len(SOURCES)
    vectors, labels = Vectors(count), SOURCES % 2
    centres = random.normal(size=(count, 50))[SOURCES if related else np.arange(count)]
    vectors["picture"] = 3 * labels[:, None] + centres + random.normal(0, spread, (count, 50))
    for key in ("sound", "more sound", "yet more") if silent else ():
        vectors[key] = random.normal(size=(count, 50)) * (np.arange(count) % 8 > 0)[:, None]
    names = [
        pattern.format(
            label=["dog", "owl"][source % 2],
            source=source,
            word="abcdefghijklmnop"[source] * 3,
            part=row % 4,
            letter="ABCD"[row % 4],
            row=row,
        )
        for row, source in enumerate(SOURCES)
    ]
    items = [Item(Path(name), group=group and name) for name in names]
    dataset = Dataset(Path("data"), items, ["dog", "owl"], np.eye(2, dtype=np.int8)[labels])
    sources = [Source(item.path, item.path, str(item.path), 1.0) for item in items]
    corpus = Corpus(dataset, sources, np.arange(count), np.tile([0, np.inf], (count, 1)))
    return join_related(corpus, vectors).groups


def are_the_sources(groups):
    return np.array_equal(groups[:, None] == groups, SOURCES[:, None] == SOURCES)


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/rec{source:02}_{part}.wav",
        "{label}/rec{source}_{part}.5_{row}.0.wav",
        "{label}/site1_rec{source}-{letter}.wav",
        "{label}/{word} ({part}).wav",
        "{label}/rec{source}/clip{part}.wav",
        "all/{source}_{part}_{label}.wav",
    ],
)
def test_names_and_content_show_one_source(pattern):
    assert are_the_sources(groups_found(pattern))


@pytest.mark.parametrize(
    ("pattern", "how"),
    [
        ("{label}/{label}_{row:03}.wav", {}),
        ("{label}/set1_{label}_{row:03}.wav", {}),
        ("{label}/{row}.wav", {"related": False, "silent": True}),
        ("{label}/batch{source}_{part}.wav", {"related": False}),
        ("{label}/rec{source}_{part}.wav", {"spread": 0.01, "group": "given"}),
    ],
)
def test_other_files_stay_independent(pattern, how):
    assert len(set(groups_found(pattern, **how))) == len(SOURCES)


def test_near_duplicates_are_joined_whatever_their_names():
    assert are_the_sources(groups_found("{label}/{label}_{row:03}.wav", spread=0.1))


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    """Recordings cut into clips, under labels that mean nothing."""
    folder = tmp_path_factory.mktemp("cut")
    labels = np.random.default_rng(0).permutation(list("ab" * 20))
    for source, label in enumerate(labels):
        samples = sound(KINDS[source % 4], source, 4, pitch_hz=400 * 1.05**source)
        for part, clip in enumerate(np.split(samples, 4)):
            write(folder / label / f"rec{source:02}_{part}.wav", clip)
    return folder


@pytest.mark.parametrize(
    "measure", [medsys.evaluate, lambda *given, **how: medsys.train(*given, **how).quality]
)
def test_meaningless_labels_show_no_skill(cut, measure, caplog):
    with caplog.at_level(logging.INFO):
        assert measure(cut, LOG_MEL)["mean_auc"] < 0.7
    assert caplog.text.count("stay together in folds") == 1
    assert measure(cut, LOG_MEL, group_by=".*")["mean_auc"] > 0.85


def test_a_given_split_is_followed(cut, tmp_path, caplog):
    paths = sorted(cut.glob("*/*"))
    rows = [f"{p},{p.parent.name},{'test' if p.stem.endswith('0') else 'train'}" for p in paths]
    (tmp_path / "split.csv").write_text("\n".join(["path,label,split", *rows]))
    [trial] = medsys.evaluate(tmp_path / "split.csv", LOG_MEL).trials
    assert [item.path for item in trial.tested.dataset.items] == paths[::4]
    assert "near-duplicates lie on both sides" in caplog.text

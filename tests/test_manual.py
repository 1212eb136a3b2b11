"""Runs the manual's examples in a folder that holds the files they name.

The presets are swapped for one small detector, so that no example downloads or takes long.
"""

import doctest
import inspect
import re
import shlex
import shutil
import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import medsys
import medsys.config
from medsys.cli.app import app
from medsys.data.tables import write_table

ROOT = Path(__file__).parents[1]
# The plugin tutorial builds a project step by step, and has a test of its own.
PLUGINS = ROOT / "docs/tutorials/plugins.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - {PLUGINS})]
NOT_RUN = (
    "serve",
    "demo",
    "--scheduler",
    "watch",
    "--text",
    "--describe",
)  # each is run whole by its own test
SMALL = """
[detectors.mfcc]
feature = "mfcc"
encoder = { name = "pool", statistics = ["mean"] }
classifier = { name = "svm", kernel = "linear" }
"""
RATE_HZ = 8000
PITCHES_HZ = {"dog-bark": 400, "door-slam": 1500, "background": 0}


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    for line in "".join(blocks(page, "sh|console")).splitlines():
        line = re.sub(r"^(\$ |uv run |MEDSYS_\w+=\S+ )", "", line)
        words = shlex.split(line, comments=True) if line.startswith("medsys ") else []
        if words and not set(words) & set(NOT_RUN):
            yield words[1:]


def write_sound(path, labels, random):
    """Write a second of each label."""
    times_s = np.arange(RATE_HZ) / RATE_HZ
    tones = np.concatenate([np.sin(2 * np.pi * PITCHES_HZ[label] * times_s) for label in labels])
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes((4000 * (tones + random.normal(0, 0.3, len(tones)))).astype("<i2"))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    (folder / "small.toml").write_text(SMALL)
    for label in PITCHES_HZ:
        for name in ("clips", "new-clips"):
            for number in range(5):
                write_sound(folder / name / label / f"{number}.wav", [label], random)
        write_sound(folder / "new" / f"{label}.wav", [label], random)
    night = ["background", "dog-bark", "background", "background", "door-slam", "background"] * 5
    intervals = [(at, at + 1, label) for at, label in enumerate(night) if label != "background"]
    for name in ("night.wav", "recordings/a.wav", "recordings/b.wav"):
        write_sound(folder / name, night, random)
    for name, path in {"night.csv": "night.wav", "times.csv": "recordings/a.wav"}.items():
        rows = [(path, *interval) for interval in intervals]
        write_table(folder / name, ["path", "start", "end", "label"], rows)
    shutil.copytree(folder / "new-clips", folder / "footage")
    write_sound(folder / "bark.wav", ["dog-bark"], random)
    write_sound(folder / "door.wav", ["door-slam"], random)
    (folder / "labels").mkdir()
    (folder / "labels/a.txt").write_text("".join("{}\t{}\t{}\n".format(*i) for i in intervals))

    model = medsys.train(folder / "clips", folder / "small.toml")
    model.save(folder / "events.medsys")
    model.detect(folder / "clips").write_csv(folder / "detections.csv")
    medsys.evaluate(folder / "clips", folder / "small.toml").write_scores(folder / "scores.csv")
    shutil.copy(folder / "night.csv", folder / "marks.csv")
    shutil.copy(folder / "scores.csv", folder / "new.csv")
    medsys.score_detections(folder / "detections.csv", folder / "clips", write_nist_to=folder)
    return folder


@pytest.fixture
def workspace(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work"))
    small = dict.fromkeys(medsys.config.presets(), prepared / "small.toml")
    monkeypatch.setattr(medsys.config, "presets", lambda: small)
    monkeypatch.setattr(medsys.messages, "show", lambda level: None)
    model = medsys.load("events.medsys")
    model.detect("clips").write_csv("detections.csv")
    return model


@pytest.mark.parametrize(
    "page", [page for page in PAGES if list(commands(page))], ids=lambda p: p.name
)
def test_commands_succeed(page, workspace):
    for words in commands(page):
        expanded = [
            str(p) for word in words for p in (Path().glob(word) if "*" in word else [word])
        ]
        result = CliRunner().invoke(app, expanded)
        assert result.exit_code == 0, (words, result.exception, result.output)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_python_examples_run(page, workspace):
    random = np.random.default_rng(0)
    y = np.arange(60) % 2
    scores, vectors = random.normal(y[:, None], 1, (60, 3)), random.random((60, 576))
    names = {
        "medsys": medsys, "np": np, "model": workspace, "y": y, "groups": np.arange(60) // 2,
        "folds": np.arange(60) % 5, "scores": scores, "new_scores": scores, "vectors": vectors,
        "new_vectors": vectors, "colour": vectors[:, :512], "shape": vectors[:, 512:],
        "similarities": vectors @ vectors.T,
    }  # fmt: skip
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "toml")], ids=lambda p: p.name
)
def test_configs_load(page, tmp_path):
    for block in blocks(page, "toml"):
        if "detectors.colour" not in block:
            block += '\n[detectors.colour]\nfeature = "hsv"\n'  # which one example refers to
        (tmp_path / "example.toml").write_text(block)
        assert medsys.config.load_config(tmp_path / "example.toml").detectors


@pytest.mark.parametrize("page", [*PAGES, PLUGINS, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


PUBLIC = {name: getattr(medsys, name) for name in medsys.__all__}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]


@pytest.mark.parametrize("name", [*FUNCTIONS, "Audio", "Video", "Picture"])
def test_public_functions_document_their_parameters_with_an_example(name, workspace, known):
    text = inspect.getdoc(PUBLIC[name])
    for parameter in inspect.signature(PUBLIC[name]).parameters:
        assert re.search(rf"^    \**{parameter}: ", text, re.M), parameter
    assert "Raises:" in text
    names = {"medsys": medsys, "np": np, "pd": pd, "Path": Path}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert set(re.findall(r"^::: medsys\.(\w+)", page, re.M)) == PUBLIC.keys() - {"hookimpl"}

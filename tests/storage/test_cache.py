"""The cache never gives a wrong result, keeps to its limit, and clears only itself."""

import os
import time

import numpy as np
import pytest
from media.making import damaged, picture, steady, write
from PIL import Image
from typer.testing import CliRunner

import medsys
from medsys.cli.app import app
from medsys.execution.run import Run
from medsys.extraction import sources
from medsys.extraction.sources import Excerpt
from medsys.extraction.vectors import extract
from medsys.extraction.views import View
from medsys.storage.cache import Cache, cache_key
from medsys.storage.files import replacing

ARRAYS = {"values": np.arange(1000.0)}
HSV = {"detectors": {"colour": {"feature": {"name": "hsv", "size": 48, "scales": 1}}}}


def test_a_damaged_entry_is_a_miss_and_never_a_wrong_value(tmp_path):
    cache, key, random = Cache(tmp_path), cache_key(1), np.random.default_rng(0)
    cache.put(key, ARRAYS)
    (path,) = cache.files()
    whole, misses = path.read_bytes(), 0
    for number in range(300):
        way = 1 if number % 2 else -1  # a zip's directory is at its end
        path.write_bytes(damaged(whole[::way], random)[::way])
        if (found := cache.get(key)) is None:
            misses += 1
        else:
            np.testing.assert_equal(found, ARRAYS)
    assert misses > 200
    cache.put(key, ARRAYS)
    np.testing.assert_equal(cache.get(key), ARRAYS)


def test_the_least_recently_used_entries_go_past_the_limit(tmp_path):
    cache, keys = Cache(tmp_path, limit_bytes=30_000), [cache_key(n) for n in range(6)]
    for key in keys[:5]:
        cache.put(key, ARRAYS)
    for path in cache.files():
        os.utime(path, (0, keys.index(path.stem)))
    cache.get(keys[0])
    cache.put(keys[5], {"larger than the cache": np.zeros(5000)})
    cache.trim_if_due()
    assert {path.stem for path in cache.files()} == {keys[0], keys[3], keys[4]}


def test_clear_deletes_only_what_medsys_wrote(tmp_path):
    cache = Cache(tmp_path)
    cache.put(cache_key(1), ARRAYS)
    (entry,) = cache.files()
    others = [tmp_path / entry.name, entry.with_name("mine.npz"), entry.parents[1] / "notes.txt"]
    for path in others:
        path.write_text("mine")
    assert CliRunner().invoke(app, ["cache", "clear", "--cache", str(tmp_path)]).exit_code == 0
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(others)


def test_a_failed_write_leaves_the_older_file_and_no_draft(tmp_path):
    (path := tmp_path / "file").write_text("older")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [one.read_text() for one in tmp_path.iterdir()] == ["older"]


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(picture()).save(tmp_path / "photo.bmp")
    return tmp_path / "photo.bmp"


def colours(path, cache, *settings):
    return medsys.features(path, config=HSV, settings=settings, cache=cache, jobs=1).views["colour"]


def test_a_cache_that_cannot_be_written_changes_no_result(photo, tmp_path):
    """A folder below a file is one that not even the superuser can write in."""
    np.testing.assert_equal(colours(photo, photo / "cache"), colours(photo, tmp_path))


def test_a_run_keeps_the_cache_to_its_limit(photo, tmp_path, monkeypatch):
    colours(photo, tmp_path)
    assert Cache(tmp_path).files()
    monkeypatch.setenv("MEDSYS_CACHE_GB", "0")
    colours(photo, tmp_path)
    assert not Cache(tmp_path).files()


def test_changed_content_or_settings_are_noticed(photo, tmp_path):
    time.sleep(2.1)  # a file's hash is remembered only once it has settled
    before, status = colours(photo, tmp_path), photo.stat()
    assert len(Cache(tmp_path).files()) == 2
    assert (colours(photo, tmp_path, "detectors.colour.feature.cell=2") != before).any()
    Image.fromarray(255 - picture()).save(photo)
    os.utime(photo, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = colours(photo, tmp_path)
    assert photo.stat().st_size == status.st_size
    assert (after != before).any()
    np.testing.assert_equal(after, colours(photo, tmp_path / "cold"))


PLUGIN = """
import numpy as np, medsys
from dataclasses import dataclass
from pathlib import Path

@dataclass
class Constant(medsys.Feature):
    file: str
    keep = True
    need = medsys.FrameNeed(1.0, 8)

    def fingerprint(self):
        return Path(self.file).read_text()

    def describe(self, chunk):
        value = FACTOR * float(self.fingerprint())
        return medsys.Descriptors(np.full((1, 1), value, np.float32), chunk.times_s[:1])

@medsys.hookimpl
def medsys_register(registry):
    registry.add("feature", "constant", Constant)
"""


def test_changed_weights_or_plugin_code_are_noticed(photo, tmp_path, monkeypatch):
    registry = medsys.registry.current()
    monkeypatch.setattr(registry, "sources", dict(registry.sources))
    monkeypatch.setitem(registry.entries, "feature", dict(registry.entries["feature"]))
    weights, plugin = tmp_path / "weights", tmp_path / "plugin.py"
    config = {"detectors": {"one": {"feature": {"name": "constant", "file": str(weights)}}}}
    found = []
    for weight, factor in ((1, 1), (2, 1), (2, 3)):
        weights.write_text(str(weight))
        plugin.write_text(PLUGIN.replace("FACTOR", str(factor)))
        medsys.use_plugin(plugin)
        found.append(medsys.features(photo, config=config, cache=tmp_path, jobs=1).views["one"])
    assert [vectors.max() for vectors in found] == [1, 2, 6]


def view(feature):
    return View(medsys.create("feature", feature), medsys.create("encoder", "pool"))


@pytest.mark.parametrize("part", ["feature", "encoder"])
def test_a_new_version_of_a_part_outdates_its_entries(monkeypatch, part):
    before = view("hsv")
    key = before.key
    assert view("hsv").key == key
    monkeypatch.setattr(type(getattr(before, part)), "version", 99)
    assert view("hsv").key != key


def test_a_file_that_changes_in_mid_run_is_reported_and_not_cached(photo, tmp_path):
    with Run(cache=tmp_path, jobs=1) as run:
        (source,) = sources.open_media(run, photo)
        Image.fromarray(picture()[:40]).save(photo)
        extract(run, "Reading", [Excerpt(source)], [view("hsv")])
    assert [problem.cause for problem in run.problems] == ["it changed while it was being read"]
    assert not run.cache.files()


def test_what_was_read_together_earlier_changes_no_duration(tmp_path):
    path = write(
        tmp_path / "a.mkv", video="mpeg4", times_s=steady(1), audio="flac", sound_s=[(0, 3)]
    )
    with Run(cache=tmp_path, jobs=1) as run:
        items = [Excerpt(sources.open_media(run, path)[0])]
        both = extract(run, "Reading", items, [view("hsv"), view("log-mel")])
        alone = extract(run, "Reading", items, [view("hsv")])
    assert (both.durations_s[0], alone.durations_s[0]) == pytest.approx((3, 1))

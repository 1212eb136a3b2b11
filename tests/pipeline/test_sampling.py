"""Encoders learn from enough descriptors, of their own training items, out of few files."""

import wave

import numpy as np
import pytest

from medsys import registry
from medsys.data.dataset import load_dataset
from medsys.execution.run import Run
from medsys.extraction.views import View
from medsys.training import sampling
from medsys.training.corpus import open_corpus

FILES = 100
PLUGIN = """
from dataclasses import dataclass
import numpy as np, medsys

@dataclass
class Level(medsys.Feature):
    count: int = 1
    need = medsys.SoundNeed(8000)

    def describe(self, chunk):
        level = np.full((self.count, 1), round(chunk.samples[0] * 2**15), np.float32)
        return medsys.Descriptors(level, np.zeros(self.count))

@medsys.hookimpl
def medsys_register(registry):
    registry.add("feature", "sampled-level", Level)
"""


@pytest.fixture
def sampled(tmp_path, monkeypatch):
    """Each file's descriptors are its number. Return those drawn, and the files decoded."""
    (tmp_path / "event").mkdir()
    for number in range(FILES):
        with wave.open(str(tmp_path / "event" / f"{number:03}.wav"), "w") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(np.tile([number, -number], 400).astype("<i2").tobytes())
    own = registry.current.__wrapped__()
    monkeypatch.setattr(registry, "current", lambda: own)
    own.add_source("level.py", PLUGIN)
    extract, decoded = sampling.extract, []

    def noting(run, activity, items, *rest):
        decoded.extend(source.path for source, _ in items)
        return extract(run, activity, items, *rest)

    monkeypatch.setattr(sampling, "extract", noting)

    def draw(*counts, rows=range(FILES)):
        decoded.clear()
        with Run(jobs=1) as run:
            corpus = open_corpus(run, load_dataset(tmp_path))
            encoder = registry.create("encoder", "vlad")
            features = [registry.create("feature", "sampled-level", count=n) for n in counts]
            views = [View(feature, encoder) for feature in features]
            samples = [sampling.Sample(view, corpus, np.array(rows), 0) for view in views]
            sampling.draw(run, corpus, samples)
        return [sample.pop_descriptors().ravel() for sample in samples], list(decoded)

    return draw


def test_files_that_give_plenty_fill_the_sample_from_a_few_of_them(sampled):
    [drawn], decoded = sampled(5000)
    assert len(set(drawn)) == len(decoded) == 40
    assert len(drawn) == pytest.approx(16_384, abs=40)


@pytest.mark.parametrize("count", [1, 150])
def test_a_short_sample_goes_on_to_further_files_and_decodes_none_twice(sampled, count):
    [drawn], decoded = sampled(count)
    assert len(drawn) >= min(FILES * count, 16_384 * 2 / 3)
    assert len(set(decoded)) == len(decoded) == len(drawn) / count


def test_a_sample_holds_only_its_own_items_whatever_is_drawn_beside_it(sampled):
    [alone], _ = sampled(300, rows=range(0, FILES, 2))
    [beside, _], _ = sampled(300, 1, rows=range(0, FILES, 2))
    np.testing.assert_array_equal(alone, beside)
    assert not (alone % 2).any()

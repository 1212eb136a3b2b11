"""Draws the descriptors that encoders learn from, decoding no more files than that takes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from medsys.execution.run import Run
from medsys.extraction.sources import Source
from medsys.extraction.vectors import extract
from medsys.extraction.views import View
from medsys.storage.cache import cache_key
from medsys.training.corpus import Corpus

_FILES_PER_ROOT = 4  # so all of 16 files are sampled, 127 of 1,000 and 738 of 34,000
_SURPLUS = 1.25  # the most by which a quota, or a count of further files, is rounded up
_TELLING_PHOTOS = 4  # if so many give nothing, the feature needs motion
_ENOUGH = 2 / 3  # of the sample that an encoder asks for


class Sample:
    """What a view's encoder learns from, if it may see only the items in `rows`.

    Files are taken in an order that their content and the seed decide.
    """

    def __init__(self, view: View, corpus: Corpus, rows: np.ndarray, seed: int) -> None:
        self.view = view
        self._rows_of: dict[Source, list[int]] = defaultdict(list)
        for row in rows.tolist():
            if view.fits(corpus.sources[row]):
                self._rows_of[corpus.sources[row]].append(row)
        self._untaken = sorted(self._rows_of, key=lambda source: cache_key(seed, source.digest))
        self._taken = 0
        self._parts: list[np.ndarray] = []
        self.next_files = self._untaken[: math.ceil(_FILES_PER_ROOT * len(self._untaken) ** 0.5)]
        items = sum(len(self._rows_of[source]) for source in self.next_files)
        even = view.encoder.sample_size / max(items, 1)
        # Rounding up lets the cached samples serve when a few items are added.
        self.quota = math.ceil(_SURPLUS ** math.ceil(math.log(even, _SURPLUS)))

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def take(self, drawn: Mapping[int, np.ndarray]) -> None:
        """Take what the items of `next_files` gave, and name further files if it is too little."""
        gave = {
            source: [drawn[row][: self.quota] for row in self._rows_of[source] if row in drawn]
            for source in self.next_files
        }
        self._parts += [part for parts in gave.values() for part in parts]
        self._taken += len(gave)
        del self._untaken[: len(gave)]
        photos = [parts for source, parts in gave.items() if source.declared_s == 0]
        if len(photos) >= _TELLING_PHOTOS and not any(photos):
            self._untaken = [source for source in self._untaken if source.declared_s != 0]
        lack = _ENOUGH * self.view.encoder.sample_size / max(len(self), 1) - 1
        self.next_files = self._untaken[: max(0, math.ceil(_SURPLUS * lack * self._taken))]

    def pop_descriptors(self) -> np.ndarray:
        """Return the same share of each item, within what the encoder asked for, and forget all."""
        share = min(1.0, self.view.encoder.sample_size / len(self))
        parts, self._parts = self._parts, []
        return np.concatenate([part["values"][: math.ceil(share * len(part))] for part in parts])


def draw(run: Run, corpus: Corpus, samples: Sequence[Sample]) -> None:
    """Fill the samples together, so that no file is decoded twice for them."""
    intervals, read = corpus.excerpts, set[Source]()
    drawn: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    while short := [sample for sample in samples if sample.next_files]:
        files = {source for sample in short for source in sample.next_files} - read
        rows = [row for row, source in enumerate(corpus.sources) if source in files]
        quotas = {sample.view: sample.quota for sample in short}
        found = extract(run, "Sampling", [intervals[row] for row in rows], [], quotas)
        for key, by_number in found.samples.items():
            drawn[key] |= {rows[number]: part for number, part in by_number.items()}
        read |= files
        for sample in short:
            sample.take(drawn[sample.view.feature_key])

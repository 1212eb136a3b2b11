"""Fits encoders on each set of training items, and encodes every item for all of them at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from medsys.config import ViewConfig
from medsys.contracts.features import DatasetStatistics
from medsys.execution.run import Run
from medsys.extraction.sources import Source
from medsys.extraction.vectors import Vectors, extract
from medsys.extraction.views import View
from medsys.storage.state import copy_through_state
from medsys.training.corpus import Corpus
from medsys.training.sampling import Sample, draw


@dataclass(frozen=True)
class Encoded:
    views: list[dict[str, View]]
    """For each request, the fitted views by name. One that got no descriptors is absent."""
    vectors: Vectors
    readable: np.ndarray
    durations_s: np.ndarray


def encode(
    run: Run, corpus: Corpus, requests: Sequence[tuple[Mapping[str, ViewConfig], np.ndarray]]
) -> Encoded:
    """Serve each request of views and training rows, decoding a file at most twice.

    The first pass samples descriptors from some of the files, and the second encodes them all.
    """
    views = []
    samples: dict[tuple[str, bytes], Sample] = {}
    for configs, rows in requests:
        statistics = statistics_of(corpus.sources[row] for row in rows)
        views.append({name: View.of(one, run.seed, statistics) for name, one in configs.items()})
        for view in views[-1].values():
            if view.learns:
                samples[view.key, rows.tobytes()] = Sample(view, corpus, rows, run.seed)
    draw(run, corpus, list(samples.values()))
    steps = [partial(_fit, sample) for sample in samples.values()]
    fitted = dict(zip(samples, run.compute("Learning vocabularies", steps), strict=True))
    ready = [
        {
            name: ready_view
            for name, v in named.items()
            if (ready_view := fitted.get((v.key, rows.tobytes()), v))
        }
        for named, (_, rows) in zip(views, requests, strict=True)
    ]
    found = extract(run, "Reading", corpus.excerpts, [v for named in ready for v in named.values()])
    return Encoded(ready, found.vectors, found.readable, found.durations_s)


def statistics_of(sources: Iterable[Source], step_s: float | None = None) -> DatasetStatistics:
    rates_hz = (source.sample_rate_hz for source in dict.fromkeys(sources))
    return DatasetStatistics(tuple(filter(None, rates_hz)), step_s)


def _fit(sample: Sample) -> View | None:
    if not len(sample):
        return None
    encoder = copy_through_state(sample.view.encoder)
    encoder.fit(sample.pop_descriptors())
    return replace(sample.view, encoder=encoder)

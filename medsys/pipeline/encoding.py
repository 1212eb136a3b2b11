"""Fits encoders on each set of training items, and encodes every item for all of them at once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from medsys.config import ViewConfig
from medsys.contracts.features import Survey
from medsys.pipeline.corpus import Corpus
from medsys.pipeline.extraction import Vectors, extract
from medsys.pipeline.views import View
from medsys.running.run import Run
from medsys.storage.state import copy_through_state

_SAMPLE_SURPLUS = 1.25  # a fold trains on four fifths of the items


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

    The first pass samples descriptors and finishes the views that learn nothing. The second
    encodes for the views that were fitted on those samples.
    """
    views = []
    for configs, rows in requests:
        survey = _survey(corpus, rows)
        views.append({name: View.of(one, run.seed, survey) for name, one in configs.items()})
    every = [view for named in views for view in named.values()]
    quotas = {view: _quota(corpus, view) for view in every if view.learns}
    first = extract(run, "Reading", corpus.spans, [v for v in every if not v.learns], quotas)

    learners: dict[tuple[str, bytes], tuple[View, np.ndarray]] = {}
    for named, (_, rows) in zip(views, requests, strict=True):
        learners |= {(v.key, rows.tobytes()): (v, rows) for v in named.values() if v.learns}
    steps = [
        partial(_fit, view, first.samples.get(view.feature_key, {}), rows, quotas[view])
        for view, rows in learners.values()
    ]
    fitted = dict(zip(learners, run.compute("Learning vocabularies", steps), strict=True))
    first.samples.clear()
    for named, (_, rows) in zip(views, requests, strict=True):
        for name, view in list(named.items()):
            if learned := fitted.get((view.key, rows.tobytes()), view):
                named[name] = learned
            else:
                del named[name]

    if second := [view for view in fitted.values() if view]:
        # Files that failed are reported once, whichever pass meets them.
        first.vectors.update(extract(run, "Encoding", corpus.spans, second).vectors)
    return Encoded(views, first.vectors, first.readable, first.durations_s)


def _survey(corpus: Corpus, rows: np.ndarray) -> Survey:
    sources = dict.fromkeys(corpus.sources[row] for row in rows)
    return Survey(tuple(source.sample_rate_hz for source in sources if source.sample_rate_hz))


def _quota(corpus: Corpus, view: View) -> int:
    serving = sum(view.fits(source) for source in corpus.sources)
    return math.ceil(_SAMPLE_SURPLUS * view.encoder.sample_size / max(serving, 1))


def _fit(view: View, samples: dict[int, np.ndarray], rows: np.ndarray, quota: int) -> View | None:
    own = [samples[row][:quota] for row in rows if row in samples]
    if not own:
        return None
    # Taking the same share from each item keeps the sample within what the encoder asked for.
    share = min(1.0, view.encoder.sample_size / sum(map(len, own)))
    sample = np.concatenate([one[: math.ceil(share * len(one)), 1:] for one in own])
    encoder = copy_through_state(view.encoder)
    encoder.fit(sample)
    return replace(view, encoder=encoder)

"""Measures, on some of the training items, which frequencies each event needs."""

import numpy as np

from medsys.config import ViewConfig
from medsys.execution.run import Run
from medsys.extraction.vectors import extract
from medsys.extraction.views import View
from medsys.model.band import Band
from medsys.model.model import Model
from medsys.registry import role
from medsys.training.corpus import Corpus
from medsys.training.encoding import statistics_of

_ITEMS_PER_CLASS = 20
_STRAYS = 0.1  # of the files may have a lower rate than the model is used to


def usual_rate_hz(corpus: Corpus) -> int:
    """Return the sample rate that nearly all files with sound have at least; 0 if none has any."""
    rates_hz = statistics_of(corpus.sources).sample_rates_hz
    return int(np.quantile(rates_hz, _STRAYS, method="lower")) if rates_hz else 0


def measure_band(run: Run, model: Model, items: Corpus) -> Band | None:
    """Return the band of a model, from the items that it was trained on."""
    if not any(view.hears for view in model.views(model.detectors)):
        return None
    items = items.select(np.array([source.sample_rate_hz > 0 for source in items.sources]))
    config = ViewConfig(role("band feature"), role("band encoder"))
    view = View.of(config, run.seed, statistics_of(items.sources))
    chosen, random = np.zeros(len(items), bool), np.random.default_rng(run.seed)
    for members in [*(items.truth == 1).T, (items.truth == 0).all(axis=1)]:
        chosen[random.permutation(np.flatnonzero(members))[:_ITEMS_PER_CLASS]] = True
    sample = items.select(chosen)
    vectors = extract(run, "Measuring the band", sample.excerpts, [view]).vectors.get(view.key)
    if vectors is None:
        return None
    heard = ~np.isnan(vectors[:, 0])
    return Band.fit(usual_rate_hz(items), view.feature, vectors[heard], sample.truth[heard])

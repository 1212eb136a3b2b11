"""Measures, on some of the training items, which frequencies each event needs."""

import logging
import math
from dataclasses import replace

import numpy as np

from medsys.config import ViewConfig
from medsys.contracts.focus import Focus
from medsys.data.dataset import Dataset
from medsys.data.focus import BandSource, ZoneSource, read_focus
from medsys.execution.run import Run
from medsys.extraction.vectors import extract
from medsys.extraction.views import View
from medsys.model.band import Band
from medsys.model.model import Model
from medsys.registry import role
from medsys.training.corpus import Corpus
from medsys.training.encoding import statistics_of

log = logging.getLogger(__name__)

_MARGIN = 1.2  # new occurrences may lie a little higher or lower
_ITEMS_PER_CLASS = 20
_STRAYS = 0.1  # of the files may have a lower rate than the model is used to


def usual_rate_hz(corpus: Corpus) -> int:
    """Return the sample rate that nearly all files with sound have at least; 0 if none has any."""
    rates_hz = statistics_of(corpus.sources).sample_rates_hz
    return int(np.quantile(rates_hz, _STRAYS, method="lower")) if rates_hz else 0


def choose_focus(
    dataset: Dataset, zone: ZoneSource | None, channel: int | None, band: BandSource | None
) -> Focus:
    """Without a `band`, take that of the labels' frequency bounds if every occurrence has them."""
    focus = read_focus(zone, channel, band)
    bounds_hz = [item.band_hz for item in dataset.select((dataset.truth == 1).any(axis=1)).items]
    if band is not None or not (bounds_hz and all(bounds_hz)):
        return focus
    lows_hz, highs_hz = np.transpose(np.array(bounds_hz))
    band_hz = (round(lows_hz.min() / _MARGIN), math.ceil(highs_hz.max() * _MARGIN))
    log.info("Listening from %d to %d Hz, by the labels' bounds; --band all undoes that.", *band_hz)
    return replace(focus, band_hz=(float(band_hz[0]), float(band_hz[1])))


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

"""A model from descriptions alone. Nothing in it is fitted, and nothing about it measured."""

import numpy as np

from medsys.config import DESCRIPTION, Config
from medsys.contracts.features import Feature
from medsys.errors import UsageError
from medsys.extraction.views import View
from medsys.fusing.fuser import Fuser
from medsys.model.clip_locator import FOOTAGE_SHARE, ClipStatistics, locator_for_clips
from medsys.model.detectors import described_detector
from medsys.model.model import Model

_LENGTHS_S = (1.0, 2.0, 6.0)  # short, usual and long, for an event of which nothing is known


def model_from_descriptions(config: Config) -> Model:
    if DESCRIPTION not in config.detectors:
        raise UsageError("give labelled data, or describe the events with --describe EVENT=TEXT")
    section = config.detectors[DESCRIPTION]
    view, events = View.of(section.views[DESCRIPTION], seed=0), sorted(section.descriptions)
    assert isinstance(view.feature, Feature)
    view.feature.prepare()
    fuser = Fuser.of_log_odds(events, DESCRIPTION, FOOTAGE_SHARE)
    knots = np.array([-30.0, 0, 30])
    row = (_LENGTHS_S, (-1, 1), 0.0, fuser.thresholds[0], knots, -np.logaddexp(0, knots))
    statistics = ClipStatistics(*(np.array([value] * len(events), float) for value in row))
    return Model(
        config_name=config.name,
        fusion_name="none",
        detectors={DESCRIPTION: described_detector(view, section.descriptions, events)},
        clip_fuser=fuser,
        longest_clip_s=_LENGTHS_S[-1],
        locator=locator_for_clips(fuser, statistics, config.segmenters),
        usual_duration_s=_LENGTHS_S[1],
        training_files=[],
        quality=None,
    )

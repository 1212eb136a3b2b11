"""Converts a model of format 1, and learns what it lacks from the vectors that it has kept."""

from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from medsys.data.folds import make_folds
from medsys.fitting.events import score_events
from medsys.fusing.fuser import Fuser
from medsys.model.band import Band
from medsys.model.clip_locator import ClipStatistics, locator_for_clips
from medsys.model.detectors import WindowDetector
from medsys.model.novelty import Novelty, fit_neighbours, has_distances
from medsys.model.schema import State, band_state, detector_from, locator_state, novelty_state

_MOST_EXAMPLES = 1000
_MARGIN = 1.0  # related clips cannot be told here, so new ones lie further out than those kept
_HIGHEST_USUAL_RATE_HZ = 48_000


class _Examples(NamedTuple):
    detector: WindowDetector
    vectors: np.ndarray
    shown: np.ndarray
    """(items, events), as the detector itself has it: the labels were not stored."""


def from_format_1(old: State) -> State:
    """Format 1 had window detectors alone, and statistics of their scores in place of a locator."""
    names = ("durations_s", "levels", "shifts", "thresholds", "knots", "log_tails")
    clips = ClipStatistics(*(old["experience"][name] for name in names))
    fuser = Fuser.from_state(old["fuser"])
    locator = locator_for_clips(fuser, clips)
    examples = dict(_kept_examples(old["detectors"]))
    band = _band(examples)
    novelty = None
    if examples and not fuser.background:
        novelty = _novelty(examples, old["durations_s"][50])
    return {
        "config_name": PureWindowsPath(old["config_name"]).name,
        "fusion_name": old["fusion_name"],
        "detectors": old["detectors"],
        "clip_fuser": old["fuser"],
        "longest_clip_s": 2 * max(old["durations_s"][90], 1.0),
        "locator": locator_state(locator),
        "usual_duration_s": old["durations_s"][50],
        "training_files": old["training_files"],
        "quality": old["quality"],
        "novelty": novelty and novelty_state(novelty),
        "band": band and band_state(band),
    }


def _kept_examples(states: Mapping[str, State]) -> Iterator[tuple[str, _Examples]]:
    """Yield them for each classifier that keeps any, as all but the linear built-ins do."""
    for name, state in states.items():
        detector = detector_from(state)
        assert isinstance(detector, WindowDetector)
        vectors = getattr(detector.fitted, "vectors_", ())
        if isinstance(vectors, np.ndarray) and len(vectors) and has_distances(detector):
            vectors = vectors[:: len(vectors) // _MOST_EXAMPLES + 1]
            scores = score_events(detector.fitted, vectors)
            # A large penalty draws every score to its mean, and none may pass 0.
            midway = (scores.min(axis=0) + scores.max(axis=0)) / 2
            yield name, _Examples(detector, vectors, (scores > midway) & detector.learned)


def _band(examples: Mapping[str, _Examples]) -> Band | None:
    for detector, vectors, shown in examples.values():
        feature, encoder = detector.views[0].feature, detector.views[0].encoder
        if hasattr(feature, "band_statistics") and getattr(encoder, "statistics", "-")[0] == "mean":
            heard = ~np.isnan(vectors[:, 0])
            # The lowest rate in training is unknown, so ordinary files stay as they were scored.
            rate_hz = getattr(feature, "rate_hz", 0) or 0
            rate_hz *= rate_hz > _HIGHEST_USUAL_RATE_HZ
            return Band.fit(rate_hz, feature, vectors[heard], shown[heard].astype(np.int8))
    return None


def _novelty(examples: Mapping[str, _Examples], usual_s: float) -> Novelty:
    """Go by distances alone, as no held-out scores were stored."""
    shown = np.vstack([one.shown for one in examples.values()])
    # Each detector may have kept other items, so each gets rows of its own.
    distances, first, neighbours = np.full((*shown.shape, len(examples)), np.nan), 0, {}
    for column, (name, (detector, vectors, labels)) in enumerate(examples.items()):
        # Opening a model must not wait for a network, or download one.
        blanks = None if any(view.fingerprint for view in detector.views) else (usual_s, 0)
        neighbours[name], distances[first : first + len(labels), :, column] = fit_neighbours(
            detector, vectors, labels, make_folds(labels), blanks
        )
        first += len(labels)
    detectors = {name: one.detector for name, one in examples.items()}
    weights, scores = np.ones(len(examples)), np.full(distances.shape, np.nan)
    return Novelty.fit(detectors, neighbours, weights, distances, scores, shown, margin=_MARGIN)

"""Fits monotone curves to one set of items: first shared by all events, then per event."""

from typing import TypedDict

import numpy as np
from scipy.linalg import block_diag

from medsys_plugins.fusion.curves import axes
from medsys_plugins.fusion.curves.basis import fit_basis, ramps
from medsys_plugins.fusion.curves.likelihood import Likelihood, Relation, later_rivals
from medsys_plugins.fusion.curves.pairwise import node_values
from medsys_plugins.fusion.curves.priors import training_offsets

_EVENT_BIAS_PRECISION = 0.3
_COMMON_BIAS_PRECISION = 0.01
_TIE_BREAK = 1e-3
_BINS = (8, 20)
_RISES_BUDGET = 400  # very many detectors get fewer bins each


class Curve(TypedDict):
    """One detector's contribution to every event's logit; 0 for a score that says nothing."""

    detector: int
    axis: axes.Axis
    nodes: np.ndarray
    values: np.ndarray  # (events, nodes)
    importances: np.ndarray


def add_curves(curves: list[Curve], scores: np.ndarray) -> np.ndarray:
    total = np.zeros(scores.shape[:2])
    events = np.arange(scores.shape[1])
    for curve in curves:
        places = axes.project(curve["axis"], scores[..., curve["detector"]])
        nodes, values = curve["nodes"], curve["values"]
        below = np.searchsorted(nodes[1:-1], places)
        slopes = np.diff(values) / np.diff(nodes)
        heights = values[events, below] + slopes[events, below] * (places - nodes[below])
        total += np.where(np.isnan(places), 0, heights)
    return total


class Learner:
    """The training problem. Its parameters have a row per event: all rises, then a bias."""

    def __init__(self, scores: np.ndarray, truth: np.ndarray, relation: Relation) -> None:
        self._relation, self._positive = relation, truth == 1
        scores = np.where(truth[..., None] >= 0, scores, np.nan)
        direction, useful = axes.directions(scores, truth)
        rarer = min((truth == 1).sum(), (truth == 0).sum())
        n_bins = int(np.clip(np.sqrt(rarer) / 2, *_BINS))
        n_bins = max(2, min(n_bins, _RISES_BUDGET // max(useful.sum(), 1)))
        self._bases = [
            fit_basis(int(k), scores[..., k], truth, direction[:, k], n_bins)
            for k in np.flatnonzero(useful)
        ]
        self._offsets = training_offsets(scores[..., useful], truth, relation)
        self._ends = np.cumsum([0] + [len(basis.neutral) for basis in self._bases])
        self._precision = block_diag(np.empty((0, 0)), *(basis.precision for basis in self._bases))

    def shared(self, variance: float, start: np.ndarray | None = None) -> np.ndarray:
        """Return the parameters under which all events have the same rises."""
        size, events = self._ends[-1], self._positive.shape[1]
        common = np.full((events, events), 1 / events)
        biases = _EVENT_BIAS_PRECISION * (np.eye(events) - common) + _COMMON_BIAS_PRECISION * common
        if start is None:
            start = np.concatenate([*(basis.straight for basis in self._bases), np.zeros(events)])
            start *= 2 / max(len(self._bases), 1)
        else:
            start = _joined(start)
        precision = block_diag(self._precision / variance, biases)
        found = self._likelihood().maximise(np.zeros(len(start)), precision, start)
        return np.column_stack([np.tile(found[:size], (events, 1)), found[size:]])

    def refined(self, shared: np.ndarray, variance: float) -> np.ndarray:
        """Refit each event in turn against its rivals, under a prior centred on `shared`."""
        if not variance:
            return shared
        own, whole = shared.copy(), self._likelihood()
        precision = block_diag(self._precision / variance, 2 * _EVENT_BIAS_PRECISION)
        competing = self._relation != "independent"
        later = later_rivals(whole.logits(_joined(shared)), self._relation)
        earlier = np.full((len(later), 1), -np.inf)
        for event in range(len(own)):
            only = slice(event, event + 1)
            rivals = np.logaddexp(earlier, later[:, only]) if competing else 0
            design = np.ascontiguousarray(whole.design[:, only])
            offsets = self._offsets[:, only] - rivals
            part = Likelihood(design, self._positive[:, only], offsets, "independent")
            own[event] = part.maximise(own[event], precision, own[event], tolerance=0.02)
            earlier = np.logaddexp(earlier, part.logits(own[event]) + rivals)
        return own

    def curves(self, parameters: np.ndarray) -> list[Curve]:
        """Turn parameters into curves, leaving out those that are flat."""
        curves = []
        for basis, start, end in zip(self._bases, self._ends, self._ends[1:], strict=False):
            if not (rises := parameters[:, start:end]).any():
                continue
            # A slight slope everywhere, even outside the training range, keeps scores untied.
            nodes = np.r_[-axes.REACH - 1, basis.nodes, axes.REACH + 1]
            slope = _TIE_BREAK * rises.sum(axis=1).mean() / np.ptp(basis.nodes)
            extended = np.pad(rises, [(0, 0), (1, 1)]) + slope * np.diff(nodes)
            rises = extended[:, 1:-1]
            values = node_values(extended) - (extended[:, 0] + rises @ basis.neutral)[:, None]
            importances = np.sqrt((rises @ basis.spread * rises).sum(axis=1))
            curves.append(
                Curve(
                    detector=basis.detector,
                    axis=basis.axis,
                    nodes=nodes,
                    values=values,
                    importances=importances,
                )
            )
        return curves

    def _likelihood(self) -> Likelihood:
        """Build the design afresh: it is far larger than the scores, and folds wait their turn."""
        design = np.empty((*self._positive.shape, self._ends[-1]))
        for basis, start, end in zip(self._bases, self._ends, self._ends[1:], strict=False):
            heights = ramps(basis.positions, end - start)
            np.subtract(heights, basis.neutral, out=design[..., start:end])
            design[np.isnan(basis.positions), start:end] = 0
        return Likelihood(design, self._positive, self._offsets, self._relation)


def _joined(shared: np.ndarray) -> np.ndarray:
    return np.r_[shared[0, :-1], shared[:, -1]]

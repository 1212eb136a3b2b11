"""Fits monotone curves to one set of items: first shared by all events, then per event."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from medsys.contracts.truth import fewest_examples
from medsys_plugins.fusion.curves import axes
from medsys_plugins.fusion.curves.basis import fit_basis, ramps
from medsys_plugins.fusion.curves.checks import CheckedLikelihood, check_precision, first_checks
from medsys_plugins.fusion.curves.likelihood import Likelihood, Relation, rival_logits
from medsys_plugins.fusion.curves.model import Curve, Model
from medsys_plugins.fusion.curves.pairwise import node_values
from medsys_plugins.fusion.curves.priors import training_offsets

_BIAS_PRECISION = 0.3
_TIE_BREAK = 1e-3
_BINS = 12
_MOST_INCREMENTS = 400  # very many detectors get fewer bins each
_EXAMPLES_FOR_CHECKS = 150  # of each class, for every event
_MOST_CHECKED_DETECTORS = 32
_CHECKED_VARIANCE = 1.0  # needs no tuning, because the weights of the checks set the scale


class Learner:
    """The training problem. Its parameters have a row per event: increments, any checks, a bias."""

    def __init__(self, scores: np.ndarray, truth: np.ndarray, relation: Relation) -> None:
        self._relation, self._positive = relation, truth == 1
        scores = np.where(truth[..., None] >= 0, scores, np.nan)
        direction, useful = axes.directions(scores, truth)
        n_bins = int(np.clip(_MOST_INCREMENTS // max(useful.sum(), 1), 2, _BINS))
        self._bases = [
            fit_basis(int(k), scores[..., k], truth, direction[:, k], n_bins)
            for k in np.flatnonzero(useful)
        ]
        self._offsets = training_offsets(scores[..., useful], truth, relation)
        self._whole = ~(np.isnan(scores[..., useful]) & (truth[..., None] >= 0)).any(axis=(1, 2))
        self.can_check = (
            2 <= len(self._bases) <= _MOST_CHECKED_DETECTORS
            and fewest_examples(truth[self._whole]) >= _EXAMPLES_FOR_CHECKS
        )
        self._ends = np.cumsum([0] + [len(basis.neutral) for basis in self._bases])
        self._precision = block_diag(np.empty((0, 0)), *(basis.precision for basis in self._bases))

    def shared(self, variance: float, start: np.ndarray | None = None) -> np.ndarray:
        """Return the parameters under which all events have the same increments."""
        events = self._positive.shape[1]
        if start is None:
            start = np.concatenate([*(basis.straight for basis in self._bases), np.zeros(events)])
            start *= 2 / max(len(self._bases), 1)
        else:
            start = _joined(start)
        size = len(start) - events
        likelihood, precision = self._problem(size)
        precision = block_diag(precision / variance, _BIAS_PRECISION * np.eye(events))
        found = likelihood.maximise(np.zeros(len(start)), precision, start)
        return np.column_stack([np.tile(found[:size], (events, 1)), found[size:]])

    def checked(self, shared: np.ndarray) -> np.ndarray:
        """Return shared parameters that hold several checks, starting from the plain sum's."""
        increments = np.split(shared[0, :-1], self._ends[1:-1])
        spreads = [
            one @ basis.spread @ one for one, basis in zip(increments, self._bases, strict=True)
        ]
        checks = np.tile(first_checks(np.array(spreads)).ravel(), (len(shared), 1))
        return self.shared(_CHECKED_VARIANCE, np.hstack([shared[:, :-1], checks, shared[:, -1:]]))

    def refined(self, shared: np.ndarray, variance: float) -> np.ndarray:
        """Refit each event against its rivals' shared curves, under a prior centred on them."""
        if not variance:
            return shared
        whole, precision = self._problem(shared.shape[1] - 1)
        precision = block_diag(precision / variance, 2 * _BIAS_PRECISION)
        offsets = whole.offsets - rival_logits(whole.logits(_joined(shared)), self._relation)
        refined = np.empty_like(shared)
        for event, start in enumerate(shared):
            alone = replace(
                whole,
                design=whole.design[:, [event]],
                positive=whole.positive[:, [event]],
                offsets=offsets[:, [event]],
                relation="independent",
            )
            refined[event] = alone.maximise(start, precision, start, tolerance=0.02)
        return refined

    def model(self, parameters: np.ndarray) -> Model:
        """Turn parameters into a model, leaving out the curves that are flat."""
        checks = parameters[:, self._ends[-1] : -1]
        if not checks.size:
            checks = np.tile([1.0] * len(self._bases) + [0.0], (len(parameters), 1))
        *weights, levels = checks.reshape(len(parameters), -1, len(self._bases) + 1).T
        curves = []
        for basis, in_checks, start, end in zip(
            self._bases, weights, self._ends, self._ends[1:], strict=False
        ):
            most = in_checks.max(axis=0)
            if not (increments := parameters[:, start:end] * most[:, None]).any():
                continue
            # A slight slope everywhere, even outside the training range, keeps scores untied.
            nodes = np.r_[-axes.REACH - 1, basis.nodes, axes.REACH + 1]
            slope = _TIE_BREAK * increments.sum(axis=1).mean() / np.ptp(basis.nodes)
            extended = np.pad(increments, [(0, 0), (1, 1)]) + slope * np.diff(nodes)
            increments = extended[:, 1:-1]
            values = node_values(extended) - (extended[:, 0] + increments @ basis.neutral)[:, None]
            importances = np.sqrt((increments @ basis.spread * increments).sum(axis=1))
            curves.append(
                Curve(
                    detector=basis.detector,
                    axis=basis.axis,
                    nodes=nodes,
                    values=values,
                    importances=importances,
                    weights=np.divide(in_checks, most, out=np.ones_like(in_checks), where=most > 0),
                )
            )
        return Model(curves=curves, levels=levels + parameters[:, -1])

    def _problem(self, size: int) -> tuple[Likelihood, np.ndarray]:
        """Return the likelihood and the prior precision of `size` parameters, biases aside."""
        n_detectors = len(self._bases)
        if not (n_checks := (size - self._ends[-1]) // (n_detectors + 1)):
            return Likelihood(*self._data(slice(None))), self._precision
        owners = np.repeat(np.eye(n_detectors), np.diff(self._ends), axis=1)
        precision = block_diag(self._precision, check_precision(n_detectors, n_checks))
        return CheckedLikelihood(*self._data(self._whole), owners), precision

    def _data(
        self, rows: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, Relation]:
        """Build the design afresh: it is far larger than the scores, and folds wait their turn."""
        design = np.empty((*self._positive[rows].shape, self._ends[-1]))
        for basis, start, end in zip(self._bases, self._ends, self._ends[1:], strict=False):
            heights = ramps(basis.positions[rows], end - start)
            np.subtract(heights, basis.neutral, out=design[..., start:end])
            design[np.isnan(basis.positions[rows]), start:end] = 0
        return design, self._positive[rows], self._offsets[rows], self._relation


def _joined(shared: np.ndarray) -> np.ndarray:
    return np.r_[shared[0, :-1], shared[:, -1]]

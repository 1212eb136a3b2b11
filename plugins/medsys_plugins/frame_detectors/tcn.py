"""The default frame detector."""

from dataclasses import dataclass, replace
from math import ceil, log2
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from medsys.contracts.frame_detectors import FrameDetector
from medsys.contracts.parameters import Count, Fraction, NonNegative
from medsys.contracts.tracks import runs
from medsys.contracts.truth import SOMEWHERE, UNKNOWN
from medsys_plugins.frame_detectors import network
from medsys_plugins.frame_detectors.crops import Crops

_CONTEXT_PER_LENGTH, _CROP_PER_LENGTH = 1.5, 4
_SHORTEST_CROP, _LONGEST_CROP, _LONGEST_LENGTH = 64, 400, 80  # in steps
_STANDARDISING_STEPS, _AMBIENCES = 5000, 200
_DRAFT_UPDATES = 120
_SHARPNESS = 2.0  # of the softmax that pools a tagged crop; 0 would take the mean


@dataclass(eq=False)
class TcnFrameDetector(FrameDetector):
    """A small temporal convolutional network, which sees one and a half events to either side.

    It trains on crops whose speed varies, some with a prolonged event. As if it came from another
    place or recorder, each crop is shifted by `drift` times the difference between two stretches
    of the training data and by fixed `noise`, and loses a `dropout` share of its inputs.
    """

    learns_from_tags: ClassVar[bool] = True

    channels: Count = 48
    updates: Count = 400
    drift: NonNegative = 0.7
    noise: NonNegative = 1.0
    dropout: Fraction = 0.3
    random_state: int = 0

    @property
    def context_steps(self) -> int:
        return network.context_steps(self.weights_)

    def draft(self) -> Self:
        return replace(self, updates=min(self.updates, _DRAFT_UPDATES))

    def fit(self, X: np.ndarray, y: np.ndarray, lengths: np.ndarray) -> Self:
        random = np.random.default_rng(self.random_state)
        length = min(float(lengths.max()), _LONGEST_LENGTH)
        tagged = np.diff(runs((y == SOMEWHERE).any(axis=(1, 2))))
        shortest = np.clip(np.median(tagged) if tagged.size else 0, _SHORTEST_CROP, _LONGEST_CROP)
        crops = Crops(y, round(max(_CROP_PER_LENGTH * length, shortest)), random)
        ambiences = np.array([X[steps].mean(axis=0) for steps in crops.anywhere(_AMBIENCES)])
        known = np.flatnonzero((y != UNKNOWN).any(axis=(1, 2)))
        self.mean_, self.spread_ = self._scales(X[known[:: len(known) // _STANDARDISING_STEPS + 1]])
        shares = ((y == 1).sum(axis=0) + 0.5) / ((y != UNKNOWN).sum(axis=0) + 1)
        shares[(y == SOMEWHERE).any(axis=0)] = 0.1
        layers = ceil(log2(_CONTEXT_PER_LENGTH * length + 1))
        weights = network.initial_weights(
            X.shape[1], self.channels, layers, logit(shares).ravel(), random
        )
        optimiser = network.AdamW(weights, self.updates)
        for _ in range(self.updates):
            steps = np.vstack([crops.prolonged(1), crops.around_events(3), crops.untagged(4)])
            here, there = random.choice(ambiences, (2, len(steps), 1))
            inputs = self._augment(X[steps] + self.drift * (there - here), random)
            trace: list = []
            logits = network.forward(optimiser.weights, inputs, trace)
            slopes = _loss_slopes(expit(logits), y[steps].reshape(logits.shape))
            optimiser.update(network.backward(optimiser.weights, trace, slopes))
        self.weights_ = optimiser.weights
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        # Standardising is folded into the first layer, since the input is far larger than that.
        first = self.weights_[0].copy()
        first[:-1] /= self.spread_[:, None]
        first[-1] -= self.mean_ @ first[:-1]
        return network.forward([first, *self.weights_[1:]], X[None]).reshape(len(X), -1, 3)

    def _scales(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spreads = sample.std(axis=0)
        # A value that hardly varies in training must not swamp the others when it does.
        return sample.mean(axis=0), spreads + np.float32(0.01 * spreads.mean() or 1)

    def _augment(self, crops: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return standardised crops, each altered in a way of its own."""
        shape = (len(crops), 1, crops.shape[2])
        kept = random.random(shape) >= self.dropout
        gains = kept / max(1 - self.dropout, 1e-3) / self.spread_
        offsets = random.normal(0, self.noise, shape) - gains * self.mean_
        return crops * gains.astype(np.float32) + offsets.astype(np.float32)


def _loss_slopes(chances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the log loss's slopes by the logits, all (crops, steps, outputs).

    A crop's tagged steps are judged together, by their softmax-weighted mean (Wang et al. 2019).
    """
    slopes = np.where((targets == 0) | (targets == 1), chances - targets, 0)
    if (tagged := targets == SOMEWHERE).any():
        weights = np.exp(_SHARPNESS * chances) * tagged
        weights /= weights.sum(axis=1, keepdims=True) + 1e-9
        pooled = (weights * chances).sum(axis=1, keepdims=True) + 1e-9
        by_chance = weights * (1 + _SHARPNESS * (chances - pooled)) / pooled
        slopes -= (
            tagged.sum(axis=1, keepdims=True, dtype="f4") * by_chance * chances * (1 - chances)
        )
    return slopes / slopes.size

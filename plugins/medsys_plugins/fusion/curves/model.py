"""What `calibration` stores, and how that turns scores into logits."""

from typing import TypedDict

import numpy as np

from medsys_plugins.fusion.curves import axes
from medsys_plugins.fusion.curves.checks import soft_and


class Curve(TypedDict):
    """One detector's contribution to every event's logit."""

    detector: int
    axis: axes.Axis
    nodes: np.ndarray
    values: np.ndarray  # (events, nodes)
    importances: np.ndarray
    weights: np.ndarray  # (checks, events); 1 in the check that relies on the curve most


class Model(TypedDict):
    """A soft AND of checks, each a level plus weighted curves. One check is the plain sum."""

    curves: list[Curve]
    levels: np.ndarray  # (checks, events)


def evidence(models: list[Model], check_share: float, scores: np.ndarray) -> np.ndarray:
    """Return what scores add to the prior logits, given the plain sum and perhaps the checks.

    The checks have a share in the result, and the sum the rest. An item with a gap gets the sum,
    since a check that lacks its detector would always pass.
    """
    logits = _join(models[0], scores)
    for model in models[1:]:
        used = [curve["detector"] for curve in model["curves"]]
        whole = ~np.isnan(scores[..., used]).any(axis=(1, 2))
        logits[whole] += check_share * (_join(model, scores[whole]) - logits[whole])
    return logits


def _join(model: Model, scores: np.ndarray) -> np.ndarray:
    sums = np.repeat(model["levels"][:, None], len(scores), axis=1)
    events = np.arange(scores.shape[1])
    for curve in model["curves"]:
        places = axes.project(curve["axis"], scores[..., curve["detector"]])
        nodes, values = curve["nodes"], curve["values"]
        below = np.searchsorted(nodes[1:-1], places)
        slopes = np.diff(values) / np.diff(nodes)
        heights = values[events, below] + slopes[events, below] * (places - nodes[below])
        sums += curve["weights"][:, None] * np.where(np.isnan(places), 0, heights)
    return soft_and(sums)

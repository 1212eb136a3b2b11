"""A model in plain terms."""

from typing import Any

import numpy as np

from medsys import registry
from medsys.model.model import Model


def shares(model: Model) -> np.ndarray | None:
    """Return each detector's share of each event's decision (events, detectors), if known."""
    weights = model.fuser.importances()
    if weights is None:
        return None
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def describe(model: Model) -> dict[str, Any]:
    """Return what a model holds, as JSON values."""
    own_shares = shares(model)
    return {
        "config": model.config_name,
        "fusion": model.fusion_name,
        "training_files": len(model.training_files),
        "usual_duration_s": float(model.durations_s[50]),
        "events": model.events,
        "thresholds": dict(zip(model.events, model.fuser.thresholds.tolist(), strict=True)),
        "segment_thresholds": dict(
            zip(model.events, model.experience.thresholds.tolist(), strict=True)
        ),
        "quality": model.quality,
        "detectors": {
            name: {
                "views": [
                    {
                        "feature": _spec(view.feature),
                        "encoder": _spec(view.encoder),
                        "length": width,
                    }
                    for view, width in zip(detector.views, detector.widths, strict=True)
                ],
                "classifier": _spec(detector.fitted),
                "share": None if own_shares is None else float(own_shares[:, number].mean()),
                "computed": name in model.needed,
            }
            for number, (name, detector) in enumerate(model.detectors.items())
        },
    }


def _spec(part: Any) -> dict[str, Any]:
    if isinstance(part, list):
        part = next(one for one in part if one is not None)
    _, name = registry.current().identify(part) or ("", type(part).__name__)
    return {"name": name, **registry.parameters(part)}

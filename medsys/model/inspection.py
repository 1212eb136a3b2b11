"""A model in plain terms."""

from typing import Any

import numpy as np

from medsys import registry
from medsys.fusing.fuser import Fuser
from medsys.model.descriptions import Descriptions
from medsys.model.detectors import Detector, FrameEnsemble
from medsys.model.model import Model, weighted_detectors


def shares(fuser: Fuser) -> np.ndarray | None:
    """Return each detector's share of each event's decision (events, detectors), if known."""
    weights = fuser.importances()
    if weights is None:
        return None
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def describe(model: Model) -> dict[str, Any]:
    """Return what a model holds, as JSON values."""
    locator, zone = model.locator, model.focus.zone
    fusers = [*locator.fusion.fusers, model.fuser]
    mean_shares = {
        name: float(column.mean())
        for fuser in (fusers[0], fusers[-1])
        if (known := shares(fuser)) is not None
        for name, column in zip(fuser.detectors, known.T, strict=True)
    }
    segment_thresholds = locator.calibration.thresholds
    thresholds = model.clip_fuser.thresholds if model.clip_fuser else segment_thresholds
    return {
        "config": model.config_name,
        "fusion": model.fusion_name,
        "segmenter": _spec(locator.segmenter) | {"learned": _learned(locator.segmenter)},
        "step_s": locator.step_s,
        "training_files": len(model.training_files),
        "usual_duration_s": model.usual_duration_s,
        "events": model.events,
        "thresholds": dict(zip(model.events, thresholds.tolist(), strict=True)),
        "segment_thresholds": dict(zip(model.events, segment_thresholds.tolist(), strict=True)),
        "zone": zone and [zone.left, zone.top, zone.width, zone.height],
        "masked": bool(zone and zone.mask),
        "channel": model.focus.channel,
        "band_hz": model.focus.band_hz,
        "event_bands_hz": model.event_bands_hz,
        "quality": model.quality,
        "detectors": {
            name: _parts(detector)
            | {"share": mean_shares.get(name), "computed": name in weighted_detectors(fusers)}
            for name, detector in model.detectors.items()
        },
    }


def _parts(detector: Detector) -> dict[str, Any]:
    views = [
        {"feature": _spec(view.feature), "encoder": _spec(view.encoder), "length": width}
        for view, width in zip(detector.views, detector.widths, strict=True)
    ]
    if isinstance(detector, FrameEnsemble):
        return {"views": views, "classifier": _spec(detector.members), "step_s": detector.step_s}
    if isinstance(detector.fitted, Descriptions):
        return {
            "views": views,
            "classifier": {"name": "descriptions", "texts": detector.fitted.texts},
        }
    return {"views": views, "classifier": _spec(detector.fitted)}


def _learned(part: Any) -> dict[str, Any]:
    """Return the numbers that a part has fitted."""
    arrays = {key: np.asarray(value, object) for key, value in vars(part).items() if key[-1] == "_"}
    return {
        key.removesuffix("_"): array.tolist()
        for key, array in arrays.items()
        if all(isinstance(value, int | float) and np.isfinite(value) for value in array.flat)
    }


def _spec(part: Any) -> dict[str, Any]:
    if isinstance(part, list):
        part = next(one for one in part if one is not None)
    _, name = registry.current().identify(part) or ("", type(part).__name__)
    return {"name": name, **registry.parameters(part)}

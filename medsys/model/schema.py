"""What a model file holds. The keys here are the format, whatever the attributes are called."""

from dataclasses import asdict
from typing import Any

from medsys.contracts.focus import Focus, Zone
from medsys.errors import MedsysError
from medsys.extraction.distances import Embedding
from medsys.extraction.views import View
from medsys.fusing.fuser import Fuser
from medsys.model.band import Band
from medsys.model.calibration import SegmentCalibration
from medsys.model.descriptions import Descriptions
from medsys.model.detectors import Detector, FrameEnsemble, WindowDetector
from medsys.model.locator import EventWindows, Locator, TrackFusion
from medsys.model.model import Model
from medsys.model.neighbours import Neighbours
from medsys.model.novelty import Novelty

State = dict[str, Any]

_CALIBRATION = (
    "slope", "bout_weight", "lengths_s", "intercepts", "thresholds", "knots", "log_rates",
)  # fmt: skip


def model_state(model: Model) -> State:
    return {
        "config_name": model.config_name,
        "fusion_name": model.fusion_name,
        "detectors": {name: detector_state(one) for name, one in model.detectors.items()},
        "clip_fuser": model.clip_fuser and model.clip_fuser.to_state(),
        "longest_clip_s": model.longest_clip_s,
        "locator": locator_state(model.locator),
        "usual_duration_s": model.usual_duration_s,
        "training_files": model.training_files,
        "quality": model.quality,
        "novelty": model.novelty and novelty_state(model.novelty),
        "band": model.band and band_state(model.band),
        "focus": asdict(model.focus),
        "event_bands_hz": model.event_bands_hz,
    }


def model_from(state: State) -> Model:
    detectors = {name: detector_from(one) for name, one in state["detectors"].items()}
    band = state["band"]
    model = Model(
        config_name=state["config_name"],
        fusion_name=state["fusion_name"],
        detectors=detectors,
        clip_fuser=state["clip_fuser"] and Fuser.from_state(state["clip_fuser"]),
        longest_clip_s=float(state["longest_clip_s"]),
        locator=_locator_from(state["locator"]),
        usual_duration_s=float(state["usual_duration_s"]),
        training_files=state["training_files"],
        quality=state["quality"],
        novelty=state["novelty"] and _novelty_from(state["novelty"], detectors),
        band=band and Band(int(band["rate_hz"]), band["lowest_hz"]),
        focus=_focus_from(**state.get("focus", {})),
        event_bands_hz=state.get("event_bands_hz", {}),
    )
    if not _fits_together(model):
        raise MedsysError("its parts do not fit together")
    return model


def detector_state(detector: Detector) -> State:
    views = [[view.feature, view.encoder, view.fingerprint] for view in detector.views]
    common = {"views": views, "widths": detector.widths, "learned": detector.learned}
    if isinstance(detector, FrameEnsemble):
        return common | {"step_s": detector.step_s, "members": detector.members}
    if isinstance(detector.fitted, Descriptions):
        return common | {"texts": detector.fitted.texts, "directions": detector.fitted.directions}
    return common | {"fitted": detector.fitted}


def detector_from(state: State) -> Detector:
    views = [View(feature, encoder) for feature, encoder, _ in state["views"]]
    for view, (*_, fingerprint) in zip(views, state["views"], strict=True):
        if view.fingerprint != fingerprint:
            raise MedsysError(
                f"it was trained with other weights for {type(view.feature).__name__}; "
                "restore those weights, or train again"
            )
    if "members" in state:
        [view], [width] = views, state["widths"]
        return FrameEnsemble(view, width, state["step_s"], state["members"], state["learned"])
    fitted = (
        Descriptions(state["texts"], state["directions"]) if "texts" in state else state["fitted"]
    )
    return WindowDetector(views, state["widths"], fitted, state["learned"])


def locator_state(locator: Locator) -> State:
    windows, calibration = locator.windows, locator.calibration
    return {
        "step_s": locator.step_s,
        "windows": windows and {"step_s": windows.step_s, "lengths": list(windows.lengths)},
        "fusers": [fuser.to_state() for fuser in locator.fusion.fusers],
        "shifts": locator.fusion.shifts,
        "segmenter": locator.segmenter,
        **{key: getattr(calibration, key) for key in _CALIBRATION},
        "exclusive": locator.exclusive,
    }


def _locator_from(state: State) -> Locator:
    windows = state["windows"]
    return Locator(
        state["step_s"],
        windows and EventWindows(windows["step_s"], tuple(windows["lengths"])),
        TrackFusion(list(map(Fuser.from_state, state["fusers"])), state["shifts"]),
        state["segmenter"],
        SegmentCalibration(*(state[key] for key in _CALIBRATION)),
        state["exclusive"],
    )


def _focus_from(
    zone: State | None = None, channel: int | None = None, band_hz: Any = None
) -> Focus:
    band_hz = band_hz and (float(band_hz[0]), float(band_hz[1]))
    return Focus(Zone(**zone) if zone else None, channel and int(channel), band_hz)


def band_state(band: Band) -> State:
    return {"rate_hz": band.rate_hz, "lowest_hz": band.lowest_hz}


def novelty_state(novelty: Novelty) -> State:
    neighbours = {
        name: {
            "centre": one.embedding.centre,
            "scales": one.embedding.scales,
            "examples": one.examples,
            "shown": one.shown,
            "blanks": one.blanks,
        }
        for name, one in novelty.neighbours.items()
    }
    return {
        "neighbours": neighbours,
        "weights": novelty.weights,
        "centres": novelty.centres,
        "scales": novelty.scales,
        "limit": novelty.limit,
    }


def _novelty_from(state: State, detectors: dict[str, Any]) -> Novelty:
    neighbours = {
        name: Neighbours(
            Embedding(one["centre"], one["scales"], one["examples"].shape[1]),
            *(one[key] for key in ("examples", "shown", "blanks")),
        )
        for name, one in state["neighbours"].items()
    }
    return Novelty(
        {name: detectors[name] for name in neighbours},
        neighbours,
        *(state[key] for key in ("weights", "centres", "scales", "limit")),
    )


def _fits_together(model: Model) -> bool:
    locator, calibration, events = model.locator, model.locator.calibration, len(model.events)
    fusers = [model.fuser, *locator.fusion.fusers]
    by_event = [
        calibration.lengths_s,
        calibration.intercepts,
        calibration.thresholds,
        calibration.knots,
    ]
    by_event += [locator.exclusive, locator.exclusive.T, locator.fusion.shifts.T]
    by_event += [model.novelty.centres] if model.novelty else []
    by_event += [model.band.lowest_hz] if model.band else []
    ensembles = [one for one in model.detectors.values() if isinstance(one, FrameEnsemble)]
    steps_s = [one.step_s for one in (locator, locator.windows, *ensembles) if one]
    return (
        {name for fuser in fusers for name in fuser.detectors} == model.detectors.keys()
        and all(fuser.events == model.events for fuser in fusers)
        and all(len(rows) == events for rows in by_event)
        and len(locator.fusion.fusers) == len(locator.fusion.shifts) in (1, 3)
        and calibration.knots.shape == calibration.log_rates.shape
        and (not locator.windows or len(locator.windows.lengths) == events)
        and all(1e-6 <= step_s < 1e6 for step_s in steps_s)
    )

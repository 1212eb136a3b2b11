"""Saves and loads models. One of an older format is converted as it loads."""

from pathlib import Path, PureWindowsPath

from medsys.fusing.fuser import Fuser
from medsys.model.clip_locator import ClipStatistics, locator_for_clips
from medsys.model.model import Model
from medsys.model.schema import State, locator_state, model_from, model_state
from medsys.registry import create
from medsys.storage import archive


def _from_format_1(old: State) -> State:
    """Format 1 had window detectors alone, and statistics of their scores in place of a locator."""
    names = ("durations_s", "levels", "shifts", "thresholds", "knots", "log_tails")
    clips = ClipStatistics(*(old["experience"][name] for name in names))
    locator = locator_for_clips(
        Fuser.from_state(old["fuser"]), clips, create("segmenter", "hysteresis")
    )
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
    }


MIGRATIONS = (_from_format_1,)


def save(model: Model, path: str | Path) -> None:
    """Write a model atomically, as one zip file of JSON and arrays."""
    archive.save(path, "model", model_state(model), MIGRATIONS)


def load(path: str | Path) -> Model:
    """Read a model that this or any earlier release saved. No code from the file is run."""
    state = archive.load(path, "model", MIGRATIONS)
    with archive.reading(path, "model"):
        return model_from(state)


def as_model(model: Model | str | Path) -> Model:
    return model if isinstance(model, Model) else load(model)

"""Saves and loads models. One of an older format is converted as it loads."""

from pathlib import Path

from medsys.model.format_1 import from_format_1
from medsys.model.model import Model
from medsys.model.schema import model_from, model_state
from medsys.storage import archive

MIGRATIONS = (from_format_1,)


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

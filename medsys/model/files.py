"""Saves and loads models. One of an older format is converted as it loads."""

import os
from pathlib import Path

from medsys.errors import UsageError
from medsys.model.format_1 import from_format_1
from medsys.model.model import Model
from medsys.model.schema import model_from, model_state
from medsys.storage import archive

MIGRATIONS = (from_format_1,)


def save(model: Model, path: str | Path) -> None:
    """Write a model atomically, as one zip file of JSON and arrays.

    Args:
        model: What `train` or `load` returned.
        path: The file to write.

    Raises:
        MedsysError: The place cannot be written, or holds another kind of file.

    Examples:
        >>> medsys.save(medsys.load("events.medsys"), "copy.medsys")
    """
    archive.save(path, "model", model_state(model), MIGRATIONS)


def load(path: str | Path) -> Model:
    """Read a model that this or any earlier release saved. No code from the file is run.

    Args:
        path: The model's file.

    Raises:
        MedsysError: It is damaged, needs a plugin that is not loaded, or is of a newer format.

    Examples:
        >>> medsys.load("events.medsys").events
        ['dog-bark', 'door-slam']
    """
    state = archive.load(path, "model", MIGRATIONS)
    with archive.reading(path, "model"):
        return model_from(state)


def as_model(model: Model | str | Path) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise UsageError(f"a model is a Model or its file, not {type(model).__name__}")
    return model if isinstance(model, Model) else load(model)

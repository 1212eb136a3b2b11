"""Gives the vectors of media files, for use elsewhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from medsys.config import ConfigSource, load_config
from medsys.contracts.tracks import WHOLE
from medsys.errors import UsageError
from medsys.execution.run import Problem, Run, RunOptions
from medsys.extraction.sources import MediaPaths, open_media
from medsys.extraction.vectors import extract
from medsys.extraction.views import View
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.storage.files import as_path
from medsys.storage.guard import as_output, writing


@dataclass(frozen=True)
class Features:
    paths: list[str]
    views: dict[str, np.ndarray]
    """A matrix per view, with a row of NaN where the feature is missing."""
    problems: list[Problem]
    inputs: Sequence[Path] = ()
    """The files that vectors were looked up in."""

    def save(self, path: str | Path) -> None:
        """Write an .npz file, whose `paths` are absolute or, as in a manifest, relative to it."""
        output = as_output(path, "features")
        beside = output.path.absolute().parent == Path.cwd()
        paths = self.paths if beside else [str(Path(one).absolute()) for one in self.paths]
        with writing(output, self.inputs) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, paths=np.array(paths), **self.views)


def choose_views(
    model: Model | str | Path | None, config: ConfigSource | None, settings: Sequence[str]
) -> dict[str, View]:
    """Return a model's views by name, or a config's with pooling for the encoders that learn."""
    if model is None:
        configs = load_config(config or "default", settings).views
        return {name: View.unlearned(one) for name, one in configs.items()}
    if config or settings:
        raise UsageError("give either a model or a config, not both")
    model = as_model(model)
    return {
        name if len(model.views([name])) == 1 else f"{name}.{number}": view
        for name in model.fuser.detectors
        for number, view in enumerate(model.views([name]), 1)
    }


def lookup_files(views: Iterable[View]) -> list[Path]:
    """Return the files that these views' features read besides the media."""
    files = (getattr(view.feature, "file", None) for view in views)
    return [as_path(file).absolute() for file in files if isinstance(file, str)]


def features(
    media: MediaPaths,
    *,
    model: Model | str | Path | None = None,
    config: ConfigSource | None = None,
    settings: Sequence[str] = (),
    **options: Unpack[RunOptions],
) -> Features:
    """Return each file's vectors. Without a model nothing is fitted, so separate runs compare."""
    views = choose_views(model, config, settings)
    with Run(**options) as run:
        sources = open_media(run, media, opening=any(view.decodes for view in views.values()))
        found = extract(run, "Reading", [(source, WHOLE) for source in sources], views.values())
    rows = np.flatnonzero(found.readable)
    # A view that no file has tells no length, and gets a single column.
    absent = np.full((len(sources), 1), np.nan, np.float32)
    matrices = {name: found.vectors.get(view.key, absent)[rows] for name, view in views.items()}
    return Features(
        [str(sources[row].path) for row in rows],
        matrices,
        run.problems,
        lookup_files(views.values()),
    )

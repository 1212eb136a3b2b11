"""Gives the vectors of media files, for use elsewhere."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from medsys.config import ConfigSource, Settings, load_config
from medsys.data.results import short_repr
from medsys.errors import Problem, UsageError, counted
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import Excerpt, MediaPaths, open_media
from medsys.extraction.vectors import extract
from medsys.extraction.views import View
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.storage.files import as_path
from medsys.storage.guard import as_output, writing

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False, eq=False)
class Features(Mapping[str, np.ndarray]):
    """What `features` returns: by view, a matrix (files, length) with NaN where it is missing.

    Attributes:
        paths: The file of each row.
        problems: The files that were skipped or only partly read.
    """

    paths: list[str]
    views: dict[str, np.ndarray]
    problems: list[Problem]
    inputs: Sequence[Path] = ()

    def __getitem__(self, view: str) -> np.ndarray:
        return self.views[view]

    def __iter__(self) -> Iterator[str]:
        return iter(self.views)

    def __len__(self) -> int:
        return len(self.views)

    def __repr__(self) -> str:
        contents = f"{counted(len(self.paths), 'file')} of {', '.join(self)}"
        return short_repr(self, contents, self.problems)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20, max_cols=12)

    def to_frame(self) -> "pandas.DataFrame":
        """Return the vectors side by side, indexed by path, with columns by view and number."""
        import pandas

        index = pandas.Index(self.paths, name="path")
        return pandas.concat({k: pandas.DataFrame(v, index) for k, v in self.items()}, axis=1)

    def write(self, path: str | Path) -> None:
        """Write an .npz file, whose `paths` are absolute or, as in a manifest, relative to it."""
        output = as_output(path, "features")
        beside = output.path.absolute().parent == Path.cwd()
        paths = self.paths if beside else [str(Path(one).absolute()) for one in self.paths]
        with writing(output, self.inputs) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, paths=np.array(paths), **self.views)


def choose_views(
    model: Model | str | Path | None, config: ConfigSource | None, settings: Settings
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
    settings: Settings = (),
    **options: Unpack[RunOptions],
) -> Features:
    """Return each file's vectors. Without a model nothing is fitted, so separate runs compare.

    Args:
        media: Files, folders to search, `Audio`, `Video`, or pictures as arrays.
        model: Gives the features, with its fitted encoders.
        config: Gives the features, if there is no model; by default, the `default` preset.
        settings: Changes to the config.
        **options: Those of any long run, such as `jobs` and `cache`.

    Raises:
        MedsysError: None of the media can be read.

    Examples:
        >>> hush = medsys.Audio(np.zeros(8000), rate_hz=8000)
        >>> medsys.features([hush, "bark.wav"], model="events.medsys")
        <Features: 2 files of mfcc>
    """
    views = choose_views(model, config, settings)
    with Run(**options) as run:
        sources = open_media(run, media, opening=any(view.decodes for view in views.values()))
        found = extract(run, "Reading", list(map(Excerpt, sources)), views.values())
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

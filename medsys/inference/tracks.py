"""Gives a model's score tracks to the user, in memory or as tables."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from medsys.contracts.tracks import ScoreTrack
from medsys.data.focus import ZoneSource, read_focus
from medsys.data.outputs import check_outputs, write_each
from medsys.data.results import short_repr
from medsys.data.tables import write_table
from medsys.errors import Problem, UsageError, counted
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import MediaPaths, Source, open_media
from medsys.inference.formats import mirror
from medsys.inference.rules import time_decimals
from medsys.inference.scanning import scan
from medsys.inference.tracking import count_steps
from medsys.model.files import as_model
from medsys.model.model import Model, weighted_detectors
from medsys.storage.files import as_path
from medsys.storage.guard import Output

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

TRACK_ENDING = ".track.csv"
_MOST_PLOTTED = 10


@dataclass(frozen=True, repr=False)
class Tracks(Sequence[ScoreTrack]):
    """What `tracks` returns: a `ScoreTrack` for each recording, by its number or its path.

    Attributes:
        problems: The files that were skipped or only partly read.
    """

    tracks: list[ScoreTrack]
    problems: list[Problem]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str | Path):
            return {Path(track.path): track for track in self.tracks}[as_path(key)]
        return (
            replace(self, tracks=self.tracks[key]) if isinstance(key, slice) else self.tracks[key]
        )

    def __len__(self) -> int:
        return len(self.tracks)

    def __repr__(self) -> str:
        return short_repr(self, counted(len(self), "recording"), self.problems)

    def _repr_html_(self) -> str:
        return "".join(track._repr_html_() for track in self.tracks[:_MOST_PLOTTED])

    def to_frame(self) -> "pandas.DataFrame":
        """Return each event's probability, indexed by path and time."""
        import pandas

        frames = {track.path: track.to_frame() for track in self}
        return pandas.concat(frames, names=["path"]) if frames else pandas.DataFrame()

    def write(self, folder: str | Path) -> None:
        """Write a table of probabilities for each recording into `folder`, as `--tracks` does."""
        outputs = track_outputs(folder, [track.path for track in self])
        check_outputs(outputs)
        write_each(
            partial(write_track, output, track.events, [track])
            for output, track in zip(outputs, self.tracks, strict=True)
        )


def tracks(
    model: Model | str | Path,
    media: MediaPaths,
    *,
    zone: ZoneSource | None = None,
    channel: int | None = None,
    **options: Unpack[RunOptions],
) -> Tracks:
    """Return each event's log odds at every step of each recording.

    Args:
        model: A model, or its file.
        media: Files, folders to search, `Audio` or `Video`. Photos have no time, and are left out.
        zone: In place of the model's: left, top, width and height, a mask picture, or "all".
        channel: In place of the model's, counted from 1; 0 mixes them.
        **options: `jobs`, `cache`, `device` and `scheduler`.

    Returns:
        A `ScoreTrack` per recording. All are held in memory; `locate(tracks=...)` holds none.

    Raises:
        MedsysError: The model cannot be loaded, or none of the media can be read.

    Examples:
        >>> [track] = medsys.tracks("events.medsys", "night.wav")
        >>> track.events, track.probabilities.shape
        (['dog-bark', 'door-slam'], (120, 2))
    """
    model = as_model(model)
    locator, blocks = model.locator, dict[Source, list[ScoreTrack]]()
    with Run(**options) as run:
        run.focus = read_focus(zone, channel, otherwise=model.focus)
        sources = open_recordings(run, model, media)
        scans = list(scan(run, model, sources, tap=lambda s, b: blocks.update({s: list(b)})))
    found = []
    for one in scans:
        shape = (count_steps(one.duration_s, locator.step_s), *locator.fusion.shifts.T.shape)
        channels = np.full(shape, np.nan, np.float32)
        for block in blocks.pop(one.source):
            channels[round(block.start_s / locator.step_s) :][: len(block)] = block.channels
        track = ScoreTrack.of(channels, locator.step_s, model.events)
        found.append(replace(track, path=str(one.source.path)))
    return Tracks(found, run.problems)


def open_recordings(run: Run, model: Model, media: MediaPaths) -> list[Source]:
    """Return the sources that have time, or refuse a model that cannot tell it."""
    names = weighted_detectors(model.locator.fusion.fusers)
    if not all(view.decodes for view in model.views(names)):
        raise UsageError("this model looks up one vector per file, so it cannot tell times")
    sources = open_media(run, media)
    if photos := [source.path for source in sources if source.declared_s == 0]:
        log.warning("%d photos have no time, and are left out: %s", len(photos), photos[0])
    return [source for source in sources if source.declared_s != 0]


def track_outputs(folder: str | Path, media: Sequence[str | Path]) -> list[Output]:
    return mirror(folder, media, TRACK_ENDING)


def write_track(output: Output, events: Sequence[str], blocks: Iterable[ScoreTrack]) -> None:
    """Write the middle of each step, and each event's probability there."""

    def rows() -> Iterator[list[float]]:
        for block in blocks:
            times_s = block.times_s.round(time_decimals(block.step_s) + 1)
            probabilities = block.probabilities.astype(float).round(6)
            yield from np.column_stack([times_s, probabilities]).tolist()

    write_table(output, ["time", *events], rows())

"""Runs a model on the recording that is being looked at, beginning with the part in view."""

import logging
import math
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from scipy.special import expit

from medsys import messages
from medsys.contracts.tracks import Interval, ScoreTrack, Segment
from medsys.errors import MediaError
from medsys.execution.run import Run, RunOptions
from medsys.inference.rules import Rules
from medsys.inference.scanning import scan
from medsys.inference.tracking import count_steps
from medsys.model.model import Model, weighted_detectors
from medsys.retrieval.footage import Footage
from medsys.retrieval.store import File, Store

log = logging.getLogger(__name__)

_PIECE_S = 300.0
_POOLED = 64  # steps in each row of the overview, from which wide views are drawn


@dataclass
class _Prediction:
    """One model on one file. The tracks lie on disk, as probabilities (steps, events, lanes)."""

    model: Model
    file: File
    lanes: list[str]
    tracks: np.ndarray
    overview: np.ndarray
    waiting: set[int]
    segments: list[Segment] = field(default_factory=list)
    error: str = ""

    def keep(self, blocks: Iterator[ScoreTrack], piece: Interval) -> None:
        for block in blocks:
            rows = np.flatnonzero((piece[0] <= block.times_s) & (block.times_s < piece[1]))
            steps = round(block.start_s / block.step_s) + rows
            rows, steps = rows[steps < len(self.tracks)], steps[steps < len(self.tracks)]
            lanes = np.stack([block.scores, *block.detectors.values()], axis=2)[rows]
            self.tracks[steps] = shades = np.rint(255 * np.nan_to_num(expit(lanes)))
            np.maximum.at(self.overview, steps // _POOLED, shades.astype(np.uint8))


class Predictions:
    def __init__(self, store: Store, scratch: Path, **options: Unpack[RunOptions]) -> None:
        self.model: Model | None = None
        self._store, self._scratch, self._options = store, scratch, options
        self._current: _Prediction | None = None
        self._looking_at_s = 0.0
        self._lock, self._is_working = threading.Lock(), False

    def use(self, model: Model | None) -> None:
        with self._lock:
            self.model, self._current = model, None

    def view(self, file: File, event: str, interval: Interval, columns: int) -> dict[str, Any]:
        """Return what is known so far of an `interval`: segments, and peaks in each column."""
        with self._lock:
            if not (self.model and file.duration_s):
                return {}
            if not (self._current and self._current.file == file):
                self._current = self._begin(self.model, file)
            known, self._looking_at_s = self._current, sum(interval) / 2
            if known.waiting and not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, daemon=True).start()
            segments, waiting = list(known.segments), sorted(known.waiting)
        lanes = {}
        if event in (events := known.model.events):
            peaks = _peaks(known, events.index(event), interval, columns)
            lanes = dict(zip(known.lanes, peaks.T.tolist(), strict=True))
        return {
            "start": interval.start_s,
            "end": interval.end_s,
            "lanes": [{"name": name, "peaks": peaks} for name, peaks in lanes.items()],
            "waiting": [[piece * _PIECE_S, (piece + 1) * _PIECE_S] for piece in waiting],
            "segments": len(segments),
            "error": known.error,
        }

    def segments(self, file: File) -> list[dict[str, Any]]:
        with self._lock:
            known = self._current
            found = (
                sorted(known.segments, key=lambda s: s.start)
                if known and known.file == file
                else []
            )
        return [
            {"event": s.event, "start": s.start, "end": min(s.end, file.duration_s),
             "probability": round(s.probability, 3)}
            for s in found
        ]  # fmt: skip

    def _begin(self, model: Model, file: File) -> _Prediction:
        lanes = ["fused", *weighted_detectors(model.locator.fusion.fusers)]
        rows = count_steps(file.duration_s, model.locator.step_s) // _POOLED + 1
        shape = (len(model.events), len(lanes))
        with tempfile.TemporaryFile(dir=self._scratch) as disk:
            tracks = np.memmap(disk, np.uint8, "w+", shape=(rows * _POOLED, *shape))
        waiting = set(range(math.ceil(file.duration_s / _PIECE_S)))
        return _Prediction(model, file, lanes, tracks, np.zeros((rows, *shape), np.uint8), waiting)

    def _next(self) -> tuple[_Prediction, int] | None:
        with self._lock:
            if (known := self._current) and known.waiting:
                here = self._looking_at_s / _PIECE_S - 0.5
                return known, min(known.waiting, key=lambda piece: abs(piece - here))
            self._is_working = False
            return None

    def _work(self) -> None:
        with Run(**self._options) as run, messages.listening(lambda *_: None):
            while task := self._next():
                known, piece = task
                try:
                    segments = self._predict(run, known, piece)
                except Exception as error:  # the page says why, and stays usable without the model
                    log.warning("%s: %s", known.file.path, error)
                    known.error, segments = str(error), []
                with self._lock:
                    known.segments += segments
                    known.waiting = set() if known.error else known.waiting - {piece}

    def _predict(self, run: Run, known: _Prediction, number: int) -> list[Segment]:
        if not (source := Footage(self._store, run).intact([known.file]).get(known.file)):
            raise MediaError("it has been moved or changed since it was indexed")
        source = replace(source, focus=known.model.focus)
        piece, rules = Interval(number * _PIECE_S, (number + 1) * _PIECE_S), Rules.of(known.model)
        scans = scan(
            run, known.model, [source], wanted={source: [piece]}, apart=True,
            tap=lambda _, blocks: known.keep(blocks, piece),
        )  # fmt: skip
        rows = [row for one in scans for row in rules.apply(one)]
        return [row for row in rows if piece.start_s <= (row.start + row.end) / 2 < piece.end_s]


def _peaks(known: _Prediction, event: int, interval: Interval, columns: int) -> np.ndarray:
    """Return (columns, lanes) from 0 to 255. Peaks keep a brief event visible in hours."""
    steps = np.linspace(*interval, columns + 1) / known.model.locator.step_s
    is_wide = steps[1] - steps[0] >= _POOLED
    values, steps = (known.overview, steps / _POOLED) if is_wide else (known.tracks, steps)
    *firsts, last = steps.astype(int).clip(0, len(values) - 1).tolist()
    return np.maximum.reduceat(values[firsts[0] : last + 1, event], np.subtract(firsts, firsts[0]))

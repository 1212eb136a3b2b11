"""Runs a model on new files."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from medsys.data.tables import write_table
from medsys.execution.run import Problem, Run, RunOptions
from medsys.extraction.sources import MediaPaths, open_media
from medsys.extraction.vectors import WHOLE
from medsys.fusing.thresholds import override_thresholds
from medsys.inference.scanning import judge
from medsys.model.model import Model, load

log = logging.getLogger(__name__)


class Detection(NamedTuple):
    path: str
    event: str
    score: float
    probability: float
    detected: bool


@dataclass(frozen=True)
class Detections:
    rows: list[Detection]
    problems: list[Problem]
    """The files that were skipped or partly read."""

    def __iter__(self) -> Iterator[Detection]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def write_csv(self, path: str | Path | None = None) -> None:
        write_table(path, Detection._fields, self.rows)


def detect(
    model: Model | str | Path,
    media: MediaPaths,
    *,
    top: int | None = None,
    thresholds: Sequence[str] | Mapping[str, float] | float = (),
    **options: Unpack[RunOptions],
) -> Detections:
    """Return a row per file and event; with `top`, only each event's best files, best first.

    `thresholds` replace the model's own: one probability, or some by event.
    """
    model = model if isinstance(model, Model) else load(model)
    limits = override_thresholds(model.fuser.thresholds, model.events, thresholds)
    with Run(**options) as run:
        opening = any(view.decodes for view in model.views(model.needed))
        sources = open_media(run, media, opening=opening)
        verdicts = judge(run, model, [(source, WHOLE) for source in sources], model.needed)
    heard = ~np.isnan(verdicts.scores).all(axis=2)
    for row in np.flatnonzero(verdicts.readable & ~heard.any(axis=1)):
        log.warning("%s has nothing that this model uses, so it gets the prior", sources[row].path)
    detected = heard & (verdicts.probabilities >= limits)
    readable = np.flatnonzero(verdicts.readable)
    pairs: Iterable[tuple[int, int]]
    if top is None:
        pairs = product(readable.tolist(), range(len(model.events)))
    else:
        best = readable[np.argsort(-verdicts.fused[readable], axis=0, kind="stable")[:top]]
        pairs = ((row, event) for event, rows in enumerate(best.T) for row in rows)
    rows = [
        Detection(
            str(sources[pair[0]].path),
            model.events[pair[1]],
            float(verdicts.fused[pair]),
            float(verdicts.probabilities[pair]),
            bool(detected[pair]),
        )
        for pair in pairs
    ]
    return Detections(rows, run.problems)

"""Trains, applies and compares fusions on a table of anyone's scores."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys.data.folds import make_folds, splits
from medsys.data.tables import write_table
from medsys.errors import MedsysError, UnsupportedInputError, UsageError, check_whole
from medsys.execution.run import Run
from medsys.fusing.comparison import Round, compare_fusions, fusion_names, run_fusion
from medsys.fusing.fuser import Fuser
from medsys.fusing.score_table import Columns, ScoreTable
from medsys.fusing.thresholds import override_thresholds
from medsys.registry import Spec, create
from medsys.scoring.metrics import Summary

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FusedRows:
    """What a fusion says of each item and event in a table, in the table's order."""

    ids: list[str]
    events: list[str]
    scores: np.ndarray
    probabilities: np.ndarray
    detected: np.ndarray
    inputs: Sequence[Path] = ()
    """The table of scores, which `write_csv` does not replace."""

    def write_csv(self, path: str | Path | None = None) -> None:
        numbers = (values.tolist() for values in (self.scores, self.probabilities, self.detected))
        rows = zip(self.ids, self.events, *numbers, strict=True)
        write_table(path, ["id", "event", "score", "probability", "detected"], rows, self.inputs)


def train_fusion(
    table: str | Path,
    method: Spec = "calibration",
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
) -> Fuser:
    """Fit a fusion to a table's rows, leaving out those of the `test` split."""
    create("fusion", method)
    check_whole("seed", seed, 0)
    columns = Columns(label, id, _listed(ignore))
    data = ScoreTable(table, columns)
    truth, groups, split = data.truth(), data.groups(), data.splits()
    rows = np.ones(len(truth), bool) if split is None else split != "test"
    if not rows.all():
        log.info("leaving out the %d items of the test split", np.sum(~rows))
    _check_learnable(data, truth, rows)
    try:
        fuser = Fuser.fit(
            method,
            data.scores[rows],
            truth[rows],
            events=data.events,
            detectors=data.detectors,
            groups=None if groups is None else groups[rows],
            seed=seed,
        )
    except UnsupportedInputError as error:
        raise UnsupportedInputError(f"{table}: {error}") from error
    fuser.table_columns = vars(columns)
    return fuser


def apply_fusion(
    fusion: Fuser | str | Path,
    table: str | Path,
    *,
    thresholds: Sequence[str] | Mapping[str, float] | float = (),
    label: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
) -> FusedRows:
    """Fuse a table's scores. Columns are matched by name, and named as in training by default."""
    fuser = fusion if isinstance(fusion, Fuser) else Fuser.load(fusion)
    limits = override_thresholds(fuser.thresholds, fuser.events, thresholds)
    trained = Columns(**fuser.table_columns)
    columns = Columns(label or trained.label, id or trained.id, [*trained.ignore, *_listed(ignore)])
    data = ScoreTable(table, columns, detectors=fuser.detectors, events=fuser.events)
    if id:
        data.table.position(id)
    fused = fuser.score(data.scores)
    items, events = data.pairs()
    probabilities = fuser.probability(fused)[items, events]
    return FusedRows(
        [data.items.names[item] for item in items.tolist()],
        [fuser.events[event] for event in events.tolist()],
        fused[items, events],
        probabilities,
        probabilities >= limits[events],
        [data.table.path.absolute()],
    )


def compare_on_table(
    table: str | Path,
    methods: str | Sequence[str] = "all",
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> dict[str, dict[str, Summary]]:
    """Return the summaries of `detectors`, each alone, and of `fusions`, on the same rounds.

    The rounds follow the table's `split` or `fold`, or else are five grouped, stratified folds.
    """
    if not (names := fusion_names(methods)):
        raise UsageError('name at least one fusion to compare, or "all"')
    run = Run(jobs=jobs, seed=seed)
    data = ScoreTable(table, Columns(label, id, _listed(ignore)))
    truth, groups = data.truth(), data.groups()
    _check_learnable(data, truth, np.ones(len(truth), bool))
    sides = list(_sides(data, truth, groups, seed))
    if not any((_both_classes(truth[a]) & _both_classes(truth[b])).any() for a, b in sides):
        raise MedsysError(
            f"{table}: too few examples to compare; an event needs positives and negatives "
            "both in the rows fitted on and in the rows tested on, in separate groups"
        )

    def rounds(scores: np.ndarray) -> list[Round]:
        return [
            Round(
                train_scores=scores[train],
                train_truth=truth[train],
                train_groups=None if groups is None else groups[train],
                test_scores=scores[test],
                test_truth=truth[test],
                test_groups=None if groups is None else groups[test],
            )
            for train, test in sides
        ]

    events, detectors = data.events, data.detectors
    alone = {
        name: run_fusion("mean", rounds(data.scores[..., [place]]), events, [name], seed).summary
        for place, name in enumerate(detectors)
    }
    with run:
        fusions = compare_fusions(
            names, rounds(data.scores), events=events, detectors=detectors, seed=seed, run=run
        )
    return {"detectors": alone, "fusions": fusions}


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _sides(
    data: ScoreTable, truth: np.ndarray, groups: np.ndarray | None, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the training items and the test items of each round."""
    split = data.splits()
    if split is not None and len(np.unique(split)) > 1:
        tested = "test" if "test" in split else "val"
        fitted = "train" if "train" in split else "val"
        log.info("fitting on the %s split and reporting on the %s split", fitted, tested)
        yield np.flatnonzero(split == fitted), np.flatnonzero(split == tested)
    elif (folds := data.folds()) is not None and folds.any():
        log.info("cross-validating over the table's %d folds", folds.max() + 1)
        yield from splits(folds)
    else:
        yield from splits(make_folds(truth, groups, seed=seed))


def _both_classes(truth: np.ndarray) -> np.ndarray:
    return (truth == 1).any(axis=0) & (truth == 0).any(axis=0)


def _check_learnable(data: ScoreTable, truth: np.ndarray, rows: np.ndarray) -> None:
    path = data.table.path
    if not rows.any():
        raise MedsysError(f"{path}: every row is in the test split, so none is left to fit on")
    if not (learnable := _both_classes(truth[rows])).all():
        event = learnable.argmin()
        lacking = "negative (0)" if (truth[rows, event] == 1).any() else "positive (1)"
        of_event = f" of event {data.events[event]!r}" if len(data.events) > 1 else ""
        raise MedsysError(
            f"{path}, column {data.label!r}: one class only; there is no {lacking} example"
            f"{of_event} to fit on, and a fusion needs at least one of each"
        )
    empty = np.isnan(data.scores[rows]).all(axis=(0, 1))
    if empty.all():
        raise MedsysError(f"{path}: every score to fit on is empty")
    for detector in np.flatnonzero(empty):
        log.warning("%s: detector %r has no score to fit on", path, data.detectors[detector])

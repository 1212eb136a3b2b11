"""Trains, applies and compares fusions on a table of anyone's scores."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medsys.contracts.truth import learnable
from medsys.data.folds import choose_protocol
from medsys.data.results import Rows, Scorecard
from medsys.data.tables import TableSource
from medsys.errors import MedsysError, UnsupportedInputError, UsageError, check_whole
from medsys.execution.run import Run
from medsys.fitting.events import TrainingSet
from medsys.fusing.comparison import Round, compare_fusions, fusion_names, run_fusion
from medsys.fusing.fuser import Fuser
from medsys.fusing.score_table import Columns, ScoreTable
from medsys.fusing.thresholds import override_thresholds
from medsys.registry import Spec, create, role

log = logging.getLogger(__name__)


class FusedRow(NamedTuple):
    """What a fusion says of one event in one item."""

    id: str
    event: str
    score: float
    probability: float
    detected: bool


class FusedRows(Rows[FusedRow]):
    """What `apply_fusion` returns: a `FusedRow` for each item and event, in the table's order."""

    fields = FusedRow._fields


def train_fusion(
    table: TableSource,
    method: Spec | None = None,
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
) -> Fuser:
    """Fit a fusion to a table's rows, leaving out those of the `test` split.

    Args:
        table: A file or a DataFrame, with labels and a column of scores per detector.
        method: A fusion's name, or a mapping of `name` and parameters; by default, calibration.
        label: The column of labels, if it is not called so.
        id: The column that names the items, likewise.
        ignore: Columns that hold no scores.
        seed: Of folds and samples.

    Raises:
        MedsysError: The table is wrong or ambiguous, or an event lacks a class.

    Examples:
        >>> table = pd.DataFrame({"label": [0, 1] * 10, "ear": np.arange(20) % 2, "eye": 0.5})
        >>> medsys.train_fusion(table).importances() > 0
        array([[ True, False]])
    """
    method = method or role("fusion")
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
        fitted_on = TrainingSet(data.scores, truth, groups).select(rows)
        fuser = Fuser.fit(method, fitted_on, data.events, data.detectors, seed)
    except UnsupportedInputError as error:
        raise UnsupportedInputError(f"{data.table.path}: {error}") from error
    fuser.table_columns = vars(columns)
    return fuser


def apply_fusion(
    fusion: Fuser | str | Path,
    table: TableSource,
    *,
    thresholds: Sequence[str] | Mapping[str, float] | float = (),
    label: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
) -> FusedRows:
    """Fuse a table's scores. Columns are matched by name, and named as in training by default.

    Args:
        fusion: What `train_fusion` returned, or its file.
        table: A file or a DataFrame with the same detectors. It needs no labels.
        thresholds: Replace the fusion's own: one probability, or some by event.
        label: The column of labels, which is passed over.
        id: The column that names the items.
        ignore: More columns that hold no scores.

    Raises:
        MedsysError: The table lacks a detector, or has an unknown one.

    Examples:
        >>> medsys.apply_fusion(medsys.train_fusion("scores.csv"), "new.csv")
        <FusedRows: 30 rows>
    """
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
    rows = map(
        FusedRow,
        [data.items.names[item] for item in items.tolist()],
        [fuser.events[event] for event in events.tolist()],
        fused[items, events].tolist(),
        probabilities.tolist(),
        (probabilities >= limits[events]).tolist(),
    )
    return FusedRows(list(rows), inputs=[data.table.path.absolute()])


def compare_on_table(
    table: TableSource,
    methods: str | Sequence[str] = "all",
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
) -> Scorecard:
    """Return the summaries of `detectors`, each alone, and of `fusions`, on the same rounds.

    The rounds follow the table's `split` or `fold`, or else are five grouped, stratified folds.

    Args:
        table: A file or a DataFrame, as for `train_fusion`.
        methods: The fusions' names, or "all".
        label: The column of labels, if it is not called so.
        id: The column that names the items, likewise.
        ignore: Columns that hold no scores.
        seed: Of folds and of the bootstrap.
        jobs: How many cores to use.

    Raises:
        MedsysError: The table is wrong or ambiguous, or has too few examples.

    Examples:
        >>> list(medsys.compare_on_table("scores.csv", ["mean", "maximum"])["fusions"])
        ['mean', 'maximum']
    """
    if not (names := fusion_names(methods)):
        raise UsageError('name at least one fusion to compare, or "all"')
    run = Run(jobs=jobs, seed=seed)
    data = ScoreTable(table, Columns(label, id, _listed(ignore)))
    truth, groups = data.truth(), data.groups()
    _check_learnable(data, truth, np.ones(len(truth), bool))
    split, fold = (
        np.zeros(len(truth), str) if one is None else one for one in (data.splits(), data.folds())
    )
    description, sides = choose_protocol(split, fold, truth, groups, seed)
    log.info("Rounds: %s.", description)
    if not any((learnable(truth[a]) & learnable(truth[b])).any() for a, b in sides):
        raise MedsysError(
            f"{data.table.path}: too few examples to compare; an event needs positives and "
            "negatives both in the rows fitted on and in the rows tested on, in separate groups"
        )

    def rounds(scores: np.ndarray) -> list[Round]:
        whole = TrainingSet(scores, truth, groups)
        return [Round(whole.select(train), whole.select(test)) for train, test in sides]

    events, detectors = data.events, data.detectors
    unweighted = role("unweighted fusion")
    alone = {
        name: run_fusion(
            unweighted, rounds(data.scores[..., [place]]), events, [name], seed
        ).summary
        for place, name in enumerate(detectors)
    }
    with run:
        fusions = compare_fusions(
            names, rounds(data.scores), events=events, detectors=detectors, seed=seed, run=run
        )
    return Scorecard({"detectors": alone, "fusions": fusions}, [data.table.path])


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _check_learnable(data: ScoreTable, truth: np.ndarray, rows: np.ndarray) -> None:
    path = data.table.path
    if not rows.any():
        raise MedsysError(f"{path}: every row is in the test split, so none is left to fit on")
    if not (learned := learnable(truth[rows])).all():
        event = learned.argmin()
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

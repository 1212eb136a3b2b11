"""Runs several fusions on the same rounds of training and testing."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from medsys import messages, registry
from medsys.errors import MediaError, MedsysError, UnsupportedInputError, unknown_name
from medsys.execution.run import Run
from medsys.fitting.events import TrainingSet
from medsys.fusing.fuser import Fuser, assess_fused
from medsys.scoring.comparison import add_intervals
from medsys.scoring.measures import Quality
from medsys.scoring.metrics import average

_ACTIVITY = "Comparing fusions"
_WORTH_STARTING_WORKERS = 4

log = logging.getLogger(__name__)


class Round(NamedTuple):
    """One fold or split, whose sides hold scores (items, events, detectors)."""

    train: TrainingSet
    test: TrainingSet


@dataclass(frozen=True)
class Outcome:
    """A method's summary over all rounds, and its test scores (items, events) in each."""

    summary: Quality
    scores: Sequence[np.ndarray]


class _Setting(NamedTuple):
    rounds: Sequence[Round]
    events: Sequence[str]
    detectors: Sequence[str]
    seed: int


def fusion_names(names: str | Sequence[str]) -> list[str]:
    """Check names, given as a list or with commas. "all" is every registered fusion."""
    known = registry.current().names("fusion")
    texts = [names] if isinstance(names, str) else names
    chosen = []
    for name in map(str.strip, chain.from_iterable(text.split(",") for text in texts)):
        if name != "all" and name not in known:
            raise unknown_name("fusion", name, known)
        chosen += known if name == "all" else [name]
    return list(dict.fromkeys(chosen))


def compare_fusions(
    names: str | Sequence[str],
    rounds: Sequence[Round],
    *,
    events: Sequence[str],
    detectors: Sequence[str],
    seed: int = 0,
    others: Mapping[str, Outcome] | None = None,
    run: Run | None = None,
) -> dict[str, Quality]:
    """Return each fusion's summary, with a paired interval against the best.

    A fusion that cannot take the input, or that fails, is reported and left out. `others` are
    methods already run on the same rounds, which join the ranking. A `run` lends its workers.
    """
    chosen = fusion_names(names)
    setting = _Setting(rounds, events, detectors, seed)
    outcomes = {}
    for name, result in zip(chosen, _attempt_all(chosen, setting, run), strict=True):
        if isinstance(result, Outcome):
            outcomes[name] = result
        else:
            log.warning("fusion %s %s", name, result)
    outcomes |= others or {}
    if chosen and not outcomes:
        raise MedsysError(f"no fusion could take these scores; tried {', '.join(chosen)}")
    return add_intervals(
        {name: outcome.summary for name, outcome in outcomes.items()},
        {name: outcome.scores for name, outcome in outcomes.items()},
        [one.test.truth for one in rounds],
        [one.test.groups for one in rounds],
        seed,
    )


def run_fusion(
    spec: registry.Spec,
    rounds: Sequence[Round],
    events: Sequence[str],
    detectors: Sequence[str],
    seed: int = 0,
) -> Outcome:
    summaries, scores = [], []
    for train, test in rounds:
        fuser = Fuser.fit(spec, train, events, detectors, seed)
        scores.append(fuser.score(test.X, test.features))
        summaries.append(assess_fused(fuser, scores[-1], test.truth))
    return Outcome(average(summaries), scores)


def _attempt_all(names: list[str], setting: _Setting, run: Run | None) -> Iterator[object]:
    entries = registry.current().entries["fusion"]
    # Workers do not know the parts that the calling program registered by hand.
    portable = all(entries[name].origin != registry.BY_HAND for name in names)
    if run and run.jobs > 1 and portable and len(names) >= _WORTH_STARTING_WORKERS:
        for result in run.map(_ACTIVITY, _attempt, setting, names):
            yield "failed: its process crashed" if isinstance(result, MediaError) else result
        return
    with messages.progress(_ACTIVITY, len(names)) as advance, threadpool_limits(1):
        for name in names:
            yield _attempt(setting, name)
            advance(1)


def _attempt(setting: _Setting, name: str) -> Outcome | str:
    try:
        return run_fusion(name, *setting)
    except UnsupportedInputError as error:
        return f"is left out: {error}"
    except Exception as error:  # one plugin's fault must not cost the whole comparison
        return f"failed: {type(error).__name__}: {error}"

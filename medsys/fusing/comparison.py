"""Runs several fusions on the same rounds of training and testing."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medsys import messages, registry
from medsys.errors import MedsysError, UnsupportedInputError, unknown_name
from medsys.fusing.fuser import Features, Fuser, assess_fused
from medsys.scoring.comparison import add_intervals
from medsys.scoring.metrics import Summary, average

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Round:
    """One fold or split: scores (items, events, detectors), truth (items, events) and groups."""

    train_scores: np.ndarray
    train_truth: np.ndarray
    train_groups: np.ndarray | None = None
    train_features: Features = None
    test_scores: np.ndarray
    test_truth: np.ndarray
    test_groups: np.ndarray | None = None
    test_features: Features = None


@dataclass(frozen=True)
class Outcome:
    """A method's summary over all rounds, and its test scores (items, events) in each."""

    summary: Summary
    scores: Sequence[np.ndarray]


def fusion_names(names: str | Sequence[str]) -> list[str]:
    """Check names, given as a list or with commas. "all" is every registered fusion."""
    known = registry.current().names("fusion")
    chosen = []
    for name in map(str.strip, names.split(",") if isinstance(names, str) else names):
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
) -> dict[str, Summary]:
    """Return each fusion's summary, with a paired interval against the best.

    A fusion that cannot take the input, or that fails, is reported and left out. `others` are
    methods already run on the same rounds, which join the ranking.
    """
    chosen = fusion_names(names)
    outcomes = {}
    with messages.progress("Comparing fusions", len(chosen)) as advance:
        for name in chosen:
            try:
                outcomes[name] = run_fusion(name, rounds, events, detectors, seed)
            except UnsupportedInputError as error:
                log.warning("fusion %s is left out: %s", name, error)
            except Exception as error:  # one plugin's fault must not cost the whole comparison
                log.warning("fusion %s failed: %s: %s", name, type(error).__name__, error)
            advance(1)
    outcomes |= others or {}
    if chosen and not outcomes:
        raise MedsysError(f"no fusion could take these scores; tried {', '.join(chosen)}")
    return add_intervals(
        {name: outcome.summary for name, outcome in outcomes.items()},
        {name: outcome.scores for name, outcome in outcomes.items()},
        [split.test_truth for split in rounds],
        [split.test_groups for split in rounds],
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
    for split in rounds:
        fuser = Fuser.fit(
            spec,
            split.train_scores,
            split.train_truth,
            events=events,
            detectors=detectors,
            groups=split.train_groups,
            seed=seed,
            features=split.train_features,
        )
        scores.append(fuser.score(split.test_scores, split.test_features))
        summaries.append(assess_fused(fuser, scores[-1], split.test_truth))
    return Outcome(average(summaries), scores)

"""Measures when events are found, in the time that each trial tests."""

from collections.abc import Sequence

import numpy as np

from medsys.data.dataset import Item
from medsys.evaluation.trials import Trial
from medsys.execution.run import Run
from medsys.inference.rules import Rules
from medsys.inference.scanning import scan
from medsys.scoring.intervals import Segment, summarise_segments
from medsys.scoring.metrics import Summary
from medsys.training.background import by_content, spans_of
from medsys.training.corpus import Corpus


def measure_segments(
    run: Run, corpus: Corpus, held_back: Sequence[Item], trials: Sequence[Trial], complete: bool
) -> Summary:
    """Return `segments`, pooled over the trials; nothing unless the truth has intervals.

    In a file that trials share, each moment goes to the trial that tests the nearest item.
    """
    shown = corpus.select((corpus.truth == 1).any(axis=1)).dataset.items
    views = [view for one in trials for view in one.model.views(one.model.needed)]
    if all(item.is_whole for item in shown) or not all(view.decodes for view in views):
        return {}
    sources = {item.path: s for item, s in zip(corpus.dataset.items, corpus.sources, strict=True)}
    files = by_content([*corpus.select(corpus.testable).dataset.items, *held_back], sources)
    found, true, duration_s = [], [], 0.0
    for trial in trials:
        model, tested = trial.model, set(trial.tested.dataset.items)
        rules, ends_s = Rules.of(model), {}
        distinct = {one.digest: one for one in trial.tested.sources if one.declared_s != 0}
        owned = {one: _tested_spans(files[content], tested) for content, one in distinct.items()}
        margin_s = 2 * max(float(model.durations_s[90]), 1.0)
        wanted = {one: np.add(own, [-margin_s, margin_s]).tolist() for one, own in owned.items()}
        for one in scan(run, model, list(owned), model.needed, wanted):
            content, spans_s = one.source.digest, owned[one.source]
            duration_s += float(np.diff(np.minimum(spans_s, one.duration_s)).sum())
            ends_s[content] = one.duration_s
            found += [
                Segment(content, row.event, row.start, row.end, row.score)
                for row in rules.apply(one)
                if np.searchsorted(spans_s.ravel(), (row.start + row.end) / 2) % 2
            ]
        for row, event in np.argwhere(trial.tested.truth == 1):
            content, item = trial.tested.sources[row].digest, trial.tested.dataset.items[row]
            if content in ends_s:
                end_s = min(item.end_s, ends_s[content])
                true.append(Segment(content, model.events[event], item.start_s, end_s))
    summary = summarise_segments(found, set(true), {"": duration_s}, trials[0].model.events)
    return {"segments": summary | {"complete": complete}}


def _tested_spans(items: Sequence[Item], tested: set[Item]) -> np.ndarray:
    """Cut a file halfway between its items, and return the tested parts (spans, 2) in order."""
    items = sorted(items, key=lambda item: item.start_s)
    starts_s, ends_s = spans_of(items).T
    halfway_s = (np.minimum(np.maximum.accumulate(ends_s[:-1]), starts_s[1:]) + starts_s[1:]) / 2
    changes = np.diff([False, *(item in tested for item in items), False])
    return np.r_[0, halfway_s, np.inf][changes].reshape(-1, 2)

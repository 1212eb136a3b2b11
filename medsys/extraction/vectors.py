"""One pass over many files, which gives each item's vectors and a sample of its descriptors."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from medsys.contracts.features import Feature, Lookup
from medsys.contracts.tracks import WHOLE, Interval
from medsys.errors import MediaError, MedsysError
from medsys.execution.run import Run
from medsys.extraction.plan import Plan, Reduced
from medsys.extraction.reducers import merge_samples
from medsys.extraction.reduction import reduce_shard
from medsys.extraction.sources import Excerpt, Shard, Source
from medsys.extraction.views import View
from medsys.storage.archive import using


class Vectors(dict[str, np.ndarray]):
    """Matrices (rows, length) by view key, with NaN where a view is missing.

    A view that is missing from every row has no matrix.
    """

    def __init__(self, rows: int) -> None:
        self.rows = rows

    def put(self, view: View, row: int, vector: np.ndarray) -> None:
        if view.key not in self:
            self[view.key] = np.full((self.rows, len(vector)), np.nan, np.float32)
        if len(vector) != self[view.key].shape[1]:
            raise MedsysError(f"{type(view.feature).__name__} gave vectors of different lengths")
        self[view.key][row] = vector

    def select(self, rows: np.ndarray, keys: Iterable[str]) -> "Vectors":
        chosen = Vectors(len(rows))
        everything = np.array_equal(rows, np.arange(self.rows))
        for key in self.keys() & keys:
            chosen[key] = self[key] if everything else self[key][rows]
        return chosen


@dataclass
class Extracted:
    vectors: Vectors
    readable: np.ndarray
    durations_s: np.ndarray
    samples: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)
    """By feature key and item."""


def make_plan(
    run: Run,
    sources: Sequence[Source],
    summarised: Iterable[View] = (),
    others: Iterable[View] = (),
    **wanted: Any,
) -> Plan:
    """Plan for the views that some source can serve, and fetch their weights.

    The features of `others` are computed for what `wanted` asks, which are fields of the plan.
    """
    summarised = list(summarised)
    features = {
        view.feature_key: view.feature
        for view in [*summarised, *others]
        if isinstance(view.feature, Feature) and any(map(view.fits, sources))
    }
    for feature in features.values():
        feature.prepare()
    encoders = {view.key: (view.feature_key, view.encoder) for view in summarised}
    return Plan(run.cache, run.seed, features, encoders, **wanted)


def shards_of(
    sources: Iterable[Source],
    wanted: Mapping[Source, Sequence[Interval]] | None = None,
    shortest_s: float = 0.0,
) -> list[Shard]:
    """Return the files' shards; given `wanted`, only those that reach into its intervals."""
    return [
        Shard(source, start_s, end_s)
        for source in sources
        for start_s, end_s in source.shards(shortest_s)
        if wanted is None or any(one.overlaps(start_s, end_s) for one in wanted[source])
    ]


def _by_feature(quotas: Mapping[View, int]) -> dict[str, int]:
    """Return the largest quota that any view asks of each feature."""
    return {view.feature_key: quotas[view] for view in sorted(quotas, key=quotas.__getitem__)}


def reduce_all(
    run: Run, activity: str, plan: Plan, shards: Sequence[Shard]
) -> Iterator[tuple[Shard, Reduced | None]]:
    """Yield each shard with what the workers made of it; None, once reported, if nothing."""
    costs = [1 + max(0, min(one.end_s, one.source.declared_s or 0) - one.start_s) for one in shards]
    results = run.map(activity, reduce_shard, plan, shards, costs)
    for result, shard in zip(results, shards, strict=True):
        if isinstance(result, MediaError):
            whole = (shard.start_s, shard.end_s) == WHOLE
            where = "" if whole else f" (from {shard.start_s:g} s)"
            run.report(shard.source.path, f"{result}{where}", skipped=whole)
            yield shard, None
        else:
            if result.problems:
                run.report(shard.source.path, "; ".join(result.problems), skipped=False)
            yield shard, result


def extract(
    run: Run,
    activity: str,
    items: Sequence[Excerpt],
    views: Iterable[View],
    quotas: Mapping[View, int] | None = None,
    *,
    rate_hz: int = 0,
) -> Extracted:
    """Decode each file at most once. `quotas` asks for so many of a view's descriptors per item.

    Sound that was recorded at less than `rate_hz` is widened to it.
    """
    distinct = {view.key: view for view in views}
    quotas = quotas or {}
    rows_of: dict[Source, list[int]] = {}
    for row, (source, _) in enumerate(items):
        rows_of.setdefault(source, []).append(row)
    plan = make_plan(
        run, list(rows_of), distinct.values(), quotas, quotas=_by_feature(quotas), rate_hz=rate_hz
    )
    found = Extracted(Vectors(len(items)), np.ones(len(items), bool), np.zeros(len(items)))
    for view in distinct.values():
        if isinstance(view.feature, Lookup):
            lookup = copy.copy(view.feature)  # whatever it loads is freed with the copy
            for row, (source, _) in enumerate(items):
                if (vector := lookup.vector(source.location)) is not None:
                    found.vectors.put(view, row, vector)

    rows_in: dict[Shard, list[int]] = {}
    for source, rows in rows_of.items() if plan.features else []:
        for start_s, end_s in source.shards():
            if inside := [row for row in rows if items[row].interval.overlaps(start_s, end_s)]:
                rows_in[
                    Shard(source, start_s, end_s, tuple(items[row].interval for row in inside))
                ] = inside
        found.readable[rows] = False
    results = reduce_all(run, activity, plan, list(rows_in))
    for _, parts in groupby(results, key=lambda pair: pair[0].source):
        merged: dict[tuple[str, int], np.ndarray] = {}
        for shard, reduced in parts:
            if reduced is not None:
                _collect(found, merged, rows_in[shard], shard, reduced, distinct, plan.quotas)
        for (key, row), summary in merged.items():
            with using(type(distinct[key].encoder).__name__):
                found.vectors.put(distinct[key], row, distinct[key].encoder.finish(summary))
    return found


def _collect(
    found: Extracted,
    merged: dict[tuple[str, int], np.ndarray],
    rows: list[int],
    shard: Shard,
    reduced: Reduced,
    views: Mapping[str, View],
    quotas: Mapping[str, int],
) -> None:
    """Add what one shard gave to what the same items got from earlier ones."""
    found.readable[rows] = True
    for row, (start_s, end_s) in zip(rows, shard.intervals, strict=True):
        length_s = min(end_s, reduced.duration_s) - start_s
        found.durations_s[row] = max(found.durations_s[row], length_s)
    for key, by_interval in reduced.summaries.items():
        for number, summary in by_interval.items():
            before = merged.get((key, rows[number]))
            merged[key, rows[number]] = (
                summary if before is None else views[key].encoder.merge(before, summary)
            )
    for key, by_interval in reduced.samples.items():
        samples = found.samples.setdefault(key, {})
        for number, sample in by_interval.items():
            before = samples.get(rows[number], sample[:0])
            samples[rows[number]] = merge_samples(before, sample, quotas[key])

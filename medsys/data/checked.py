"""Stretches that someone has checked: whatever is not labelled in them is background."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from medsys.contracts.tracks import Interval
from medsys.data.entries import Entry
from medsys.data.labels import mark_events, name_events

_SLIVER_S = 1e-3  # a gap so short is rounding


def union(intervals: Iterable[Sequence[float]]) -> list[Interval]:
    """Return the time that some `intervals` cover, in order, with those that touch joined."""
    joined: list[Interval] = []
    for start_s, end_s in sorted(map(tuple, intervals)):
        if joined and start_s <= joined[-1].end_s:
            start_s, end_s = joined[-1].start_s, max(end_s, joined.pop().end_s)
        joined.append(Interval(start_s, end_s))
    return joined


def gaps(within: Interval, taken: Sequence[Interval]) -> Iterator[Interval]:
    """Yield the parts of the interval `within` that are not in `taken`, which is a union."""
    start_s = within.start_s
    for other in taken:
        if other.overlaps(*within):
            if other.start_s - start_s > _SLIVER_S:
                yield Interval(start_s, other.start_s)
            start_s = other.end_s
    if within.end_s - start_s > _SLIVER_S:
        yield Interval(start_s, within.end_s)


def spell_out(entries: Sequence[Entry]) -> list[Entry]:
    """Replace each checked entry by what it implies, as entries that say which events are absent.

    Those are the gaps between the occurrences in it, and the occurrences themselves: of an
    item's entries, one that says that an event is present counts most.
    """
    if not any(entry.checked for entry in entries):
        return list(entries)
    events = name_events(entry.label for entry in entries)
    spelled = [entry for entry in entries if not entry.checked]
    occurrences = defaultdict(list)
    for entry in spelled:
        if entry.label and entry.present is not False:
            occurrences[os.path.normpath(entry.path)].append(entry)
    checked = [entry for entry in entries if entry.checked]
    for entry, named in zip(checked, mark_events([e.label for e in checked], events), strict=True):
        label = tuple(e for e, is_named in zip(events, named, strict=True) if is_named)
        absent = entry._replace(label=label or tuple(events), present=False)
        stretch = Interval(entry.start_s, entry.end_s)
        shown = occurrences[os.path.normpath(entry.path)]
        inside = [one for one in shown if stretch.overlaps(one.start_s, one.end_s)]
        spelled += [one._replace(label=absent.label, present=False, checked=True) for one in inside]
        taken = union((one.start_s, one.end_s) for one in inside)
        spelled += [absent._replace(start_s=gap[0], end_s=gap[1]) for gap in gaps(stretch, taken)]
    return spelled

"""Watches several sources at once, each in a thread."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Unpack

from threadpoolctl import threadpool_limits

from medsys.data.focus import ZoneSource, read_focus
from medsys.data.outputs import check_outputs
from medsys.errors import UsageError
from medsys.execution.run import Run, RunOptions
from medsys.extraction.sources import listed
from medsys.inference.clock import ClockReader, parse_time_zone
from medsys.inference.rules import Rules, Thresholds
from medsys.media.streams import STANDARD_INPUT, is_device
from medsys.messages import is_address, log, without_secrets
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.storage.files import as_path
from medsys.watching.folders import follow_folder
from medsys.watching.sightings import Report, Sighting, Watch
from medsys.watching.streams import follow_stream

_MOST_UNREAD = 1000


def watch(
    model: Model | str | Path,
    sources: str | Path | Iterable[str | Path],
    *,
    thresholds: Thresholds = (),
    false_alarms_per_hour: float | None = None,
    min_duration_s: float = 0.0,
    clips: str | Path | None = None,
    zone: ZoneSource | None = None,
    channel: int | None = None,
    clock: str | None = None,
    time_zone: str | None = None,
    stop: threading.Event | None = None,
    **options: Unpack[RunOptions],
) -> Iterator[Sighting]:
    """Yield each occurrence soon after it ends, until every source has ended or `stop` is set.

    A lost connection is tried again and logged as a gap. On `stop` or Ctrl-C, events that are
    still going on are yielded before the end.

    Args:
        model: A model, or its file.
        sources: Addresses of streams, "-" for standard input, capture devices, or folders.
        thresholds: Probabilities in place of the model's: one for all events, or some by name.
        false_alarms_per_hour: Set the other thresholds so that each source gives about so many.
        min_duration_s: Leave out shorter occurrences.
        clips: A folder in which to keep each occurrence, with a few seconds before it.
        zone: In place of the model's: left, top, width and height, a mask picture, or "all".
        channel: In place of the model's, counted from 1; 0 mixes them.
        clock: Where a folder's files have their times of day, as for `locate`.
        time_zone: In which to give times; for streams, by default this machine's.
        stop: Set it, from any thread, to end the watch.
        **options: `jobs`, `cache` and `device`.

    Raises:
        MedsysError: The model cannot be loaded, or a source is nothing that it can use.

    Examples:
        >>> next(medsys.watch("events.medsys", "night.wav")).event
        'dog-bark'
    """
    model = as_model(model)
    if not all(view.decodes for view in model.views(model.locator.detectors)):
        raise UsageError("this model looks up one vector per file, so it cannot tell times")
    rules = Rules.of(model, thresholds, false_alarms_per_hour, 0, min_duration_s)
    check_outputs([], folders=[clips])
    ClockReader.of(clock, None)
    run = Run(**options)
    run.focus = read_focus(zone, channel, otherwise=model.focus)
    folder = None if clips is None else as_path(clips)
    shared = Watch(run, model, rules, folder, parse_time_zone(time_zone), stop or threading.Event())
    for_files = {
        "thresholds": dict(zip(model.events, rules.thresholds.tolist(), strict=True)),
        "min_duration_s": min_duration_s, "zone": zone, "channel": channel, "clock": clock,
        "time_zone": clock and time_zone, **options,
    }  # fmt: skip
    followers: list[Callable[[], Iterator[Report]]] = []
    for source in dict.fromkeys(map(os.fspath, listed(sources))):
        if is_address(source) or is_device(source) or source == STANDARD_INPUT:
            followers.append(partial(follow_stream, shared, source))
        elif as_path(source).is_dir():
            followers.append(partial(follow_folder, shared, as_path(source), **for_files))
        elif as_path(source).exists():
            followers.append(partial(follow_stream, shared, str(as_path(source))))
        else:
            shown = without_secrets(source).rpartition("@")[2]
            raise UsageError(f"{shown} is no stream's address, device, folder or file")
    if not followers:
        raise UsageError("give at least one source; the list is empty")
    return _merged(shared, followers)


def _merged(
    shared: Watch, followers: Sequence[Callable[[], Iterator[Report]]]
) -> Iterator[Sighting]:
    """One source's failure leaves the others running, and is raised when they have ended."""
    reports, abandoned = queue.Queue[Report](_MOST_UNREAD), threading.Event()
    failures: list[BaseException] = []

    def follow(follower: Callable[[], Iterator[Report]]) -> None:
        try:
            for report in follower():
                while not abandoned.is_set():
                    with suppress(queue.Full):
                        reports.put(report, timeout=0.2)
                        break
        except Exception as error:
            failures.append(error)
            if len(followers) > 1:
                log.error("%s; that source is no longer watched", error)

    threads = [threading.Thread(target=follow, args=[one], daemon=True) for one in followers]
    with shared.run, threadpool_limits(1):
        for thread in threads:
            thread.start()
        try:
            while any(thread.is_alive() for thread in threads) or not reports.empty():
                try:
                    report = reports.get(timeout=0.1)
                except queue.Empty:
                    continue
                except KeyboardInterrupt as interrupt:
                    if shared.stop.is_set():
                        raise
                    shared.stop.set()
                    failures.insert(0, interrupt)
                    continue
                if isinstance(report, Sighting):
                    yield report
                else:
                    report()
        finally:
            abandoned.set()
            shared.stop.set()
    if failures:
        raise failures[0]

"""Follows one stream through lost connections, and through times when we cannot keep up."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, takewhile
from pathlib import Path

from medsys.contracts.tracks import Segment
from medsys.errors import MediaError, MedsysError
from medsys.extraction.sources import Source
from medsys.inference.cutting import free_clip_path
from medsys.inference.scanning import warn_of_low_rate
from medsys.media.streams import (
    STANDARD_INPUT,
    Arrival,
    Decoder,
    Receiver,
    Recent,
    Stream,
    is_device,
)
from medsys.messages import is_address, without_secrets
from medsys.storage.files import replacing
from medsys.watching.live import LiveDetector, look_ahead_s
from medsys.watching.sightings import Sighting, Watch

log = logging.getLogger(__name__)

MOST_BEHIND_S = 30.0

_FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 30.0
_CAUGHT_UP_S = 1.0
_BEFORE_S, _AFTER_S, _LONGEST_CLIP_S = 3.0, 1.0, 60.0


def follow_stream(watch: Watch, address: str) -> Iterator[Sighting]:
    """Yield a stream's occurrences until it ends for good, or the watch is stopped."""
    name, began_s = without_secrets(address), None
    comes_back, retry_s, lost = is_address(address) or is_device(address), _FIRST_RETRY_S, None
    while not watch.stop.is_set():
        opened_s = time.time()
        try:
            stream = Stream(address)
        except MediaError as error:
            if not comes_back:
                raise MedsysError(f"{name}: {error}") from None
            cause = str(error)
        else:
            began_s = began_s or opened_s
            if lost:
                log.warning(
                    "%s: gap from %s to %s", name, _text(watch, lost), _text(watch, opened_s)
                )
            log.info("Watching %s", name)
            connection = _Connection(watch, stream, name, opened_s, opened_s - began_s)
            yield from connection.sightings(
                may_skip=(comes_back and not stream.duration_s) or address == STANDARD_INPUT
            )
            if not comes_back or (stream.duration_s and not connection.receiver.cause):
                if connection.receiver.cause:
                    raise MedsysError(f"{name}: {connection.receiver.cause}")
                return
            cause, lost = connection.receiver.cause or "the stream ended", time.time()
            retry_s = _FIRST_RETRY_S if lost - opened_s > _LAST_RETRY_S else retry_s
        lost = lost or opened_s
        if not watch.stop.is_set():
            log.warning("%s: %s; trying again in %g s", name, cause, retry_s)
        watch.stop.wait(retry_s)
        retry_s = min(2 * retry_s, _LAST_RETRY_S)


def _text(watch: Watch, clock_s: float) -> str:
    return (
        datetime.fromtimestamp(clock_s, UTC)
        .astimezone(watch.time_zone)
        .isoformat(timespec="milliseconds")
    )


@dataclass
class _Connection:
    watch: Watch
    stream: Stream
    name: str
    clock_s: float
    """The time of day of the stream's start, in seconds since 1970."""
    offset_s: float

    def __post_init__(self) -> None:
        self.receiver = Receiver(self.stream)
        span_s = look_ahead_s(self.watch.model) + _LONGEST_CLIP_S
        self._recent = Recent(self.stream, span_s) if self.watch.clips else None
        self._started_s = time.monotonic() - (time.time() - self.clock_s)
        self._lead_s = math.inf

    def sightings(self, *, may_skip: bool) -> Iterator[Sighting]:
        arrivals = self.receiver.arrivals(self.watch.stop)
        try:
            resumed: Arrival | None = next(arrivals, None)
            while resumed:
                rest = chain([resumed], arrivals)
                yield from self._detect(self._until_behind(rest) if may_skip else rest)
                resumed = self._catch_up(arrivals)
        except MediaError as error:
            raise MedsysError(f"{self.name}: {error}") from None
        finally:
            self.receiver.release()

    def _behind_s(self, arrival: Arrival) -> float:
        """Return how much later than usual a packet is handled, if that is our own doing."""
        now_s = time.monotonic()
        lead_s = now_s - self._started_s - arrival.time_s
        has_waited = now_s - arrival.clock_s > _CAUGHT_UP_S
        self._lead_s = min(self._lead_s, max(lead_s, 0)) if has_waited else max(lead_s, 0)
        return lead_s - self._lead_s

    def _until_behind(self, arrivals: Iterator[Arrival]) -> Iterator[Arrival]:
        return takewhile(lambda arrival: self._behind_s(arrival) <= MOST_BEHIND_S, arrivals)

    def _catch_up(self, arrivals: Iterator[Arrival]) -> Arrival | None:
        """Pass over what has piled up, and return the packet to go on from."""
        first = last = next(arrivals, None)
        if not (first and last):
            return None
        resumed = None
        for last in arrivals:
            if self._behind_s(last) <= _CAUGHT_UP_S and last.is_entry:
                resumed = last
                break
        times = (_text(self.watch, self.clock_s + one.time_s) for one in (first, last))
        log.warning("%s: skipped from %s to %s, as this machine cannot keep up", self.name, *times)
        return resumed

    def _detect(self, arrivals: Iterable[Arrival]) -> Iterator[Sighting]:
        watch, stream = self.watch, self.stream
        source = Source(
            Path(self.name), Path(), "", None, stream.video is not None, stream.sample_rate_hz
        )
        warn_of_low_rate(watch.model, source)
        detector = LiveDetector(watch.run, watch.model, watch.rules, source)
        if not detector.needs:
            raise MediaError("it has nothing that this model uses")
        decoder = Decoder(stream, detector.needs, watch.run.focus)
        for arrival in arrivals:
            if self._recent:
                self._recent.add(arrival)
            for served in decoder.feed(arrival.packet):
                yield from map(self._sighting, detector.add(*served))
        rest = list(decoder.finish())
        for row in detector.finish(rest, decoder.reached_s):
            yield self._sighting(row._replace(end=min(row.end, decoder.reached_s)))

    def _sighting(self, row: Segment) -> Sighting:
        start, end = (round(self.offset_s + t, self.watch.rules.decimals) for t in row[2:4])
        start_time, end_time = (_text(self.watch, self.clock_s + t) for t in row[2:4])
        clip = self._clip(row, start_time)
        return Sighting(
            self.name, row.event, start, end, *row[4:], start_time, end_time, self.name, clip
        )

    def _clip(self, row: Segment, start_time: str) -> str | None:
        if not (self._recent and self.watch.clips):
            return None
        try:
            path = free_clip_path(
                self.watch.clips, row.event, f"{start_time[:23]}_{self.name}", self._recent.ending
            )
            with replacing(path) as draft:
                self._recent.write(row.start - _BEFORE_S, row.end + _AFTER_S, draft)
        except (MediaError, OSError) as error:  # a full disk must not cost the event too
            log.warning("%s: no clip of %s: %s", self.name, start_time, error)
            return None
        return str(path)

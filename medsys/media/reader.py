"""One streaming pass over a video, a sound or a picture, which serves every feature."""

import math
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Self

import av
import numpy as np

from medsys.contracts.features import CHUNK_S, FrameNeed, Sound, SoundNeed
from medsys.contracts.focus import EVERYTHING, Focus
from medsys.contracts.tracks import Interval
from medsys.errors import MediaError
from medsys.media import seeking
from medsys.media.chunking import FrameChunker
from medsys.media.container import Container
from medsys.media.pictures import is_animated, open_picture, read_pictures, scale_picture
from medsys.media.tracks import Served, Track, open_tracks

Need = FrameNeed | SoundNeed

_WARM_UP_S = 0.5  # decoders of sound need what came just before
_EARLY_END_S = 0.5
_SLOW_SEEK_S = 60.0  # decoding this much from the start of a file is still quick
_INTERLEAVING_S = 30  # how far one track's packets may run ahead of another's


@dataclass
class Reading:
    """How far decoding of the picture, or of the sound, got, and what was lost."""

    duration_s: float = 0.0
    problems: list[str] = field(default_factory=list)


class Media:
    """An open file, whose `chunks` can be read once. Times are seconds from its start.

    `declared_s` is the header's duration: 0 for a photo, None if unknown. After reading,
    `duration_s` is how far decoding got and `problems` says what was lost; `readings` has both
    by the kind of need. Whatever goes wrong with the file is raised as a MediaError.
    `note` says how times were settled where the file does not state them plainly.
    `header_only` opens it faster, for a caller that reads no chunks. `focus` narrows the chunks.
    """

    def __init__(
        self, path: str | Path, *, header_only: bool = False, focus: Focus = EVERYTHING
    ) -> None:
        self.path, self._focus = Path(path), focus
        self.readings: dict[type, Reading] = {FrameNeed: Reading(), SoundNeed: Reading()}
        self._container: Container | None = None
        check_file(self.path)
        with _blaming_the_file(), ExitStack() as opened:
            self._image = open_picture(self.path)
            if self._image:
                opened.callback(self._image.close)
                self.declared_s = None if is_animated(self._image) else 0.0
                self.has_picture, self.sample_rate_hz, self.note = True, 0, ""
            else:
                container = opened.enter_context(Container(self.path, header_only=header_only))
                self._container = container
                self.declared_s, self.note = container.duration_s, container.note
                self.has_picture = container.video is not None
                self.sample_rate_hz = (
                    container.sound.codec_context.sample_rate if container.sound else 0
                )
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @property
    def duration_s(self) -> float:
        return max(reading.duration_s for reading in self.readings.values())

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(chain(*(one.problems for one in self.readings.values()))))

    def measure_sample_rate_hz(self, heartbeat: Callable[[], None]) -> int:
        """Return `sample_rate_hz`, or search for it: TS and MPG state it only with the sound."""
        if self.sample_rate_hz or not (self._container and self._container.sound):
            return self.sample_rate_hz
        with _blaming_the_file():
            return self._container.find_sample_rate_hz(heartbeat)

    def measure_run_up_s(self, heartbeat: Callable[[], None]) -> float:
        """Return how much is read in vain before a stretch. No chunks can be read after this."""
        with _blaming_the_file():
            return seeking.run_up_s(self._container, heartbeat) if self._container else math.inf

    def chunks(
        self,
        needs: Collection[Need],
        start_s: float = 0.0,
        end_s: float = math.inf,
        heartbeat: Callable[[], None] = lambda: None,
        run_up_s: float = math.inf,
    ) -> Iterator[Served]:
        """Yield each need with each of its chunks in [start_s, end_s), multiples of CHUNK_S.

        `heartbeat` is called for every packet or picture, to show that decoding is alive. In a
        file whose seeks are not exact, reading starts `run_up_s` early.
        """
        frames = [need for need in dict.fromkeys(needs) if isinstance(need, FrameNeed)]
        with _blaming_the_file():
            if (container := self._container) is None:
                yield from self._picture_chunks(frames, start_s, end_s, heartbeat)
                return
            tracks = open_tracks(container, needs, Interval(start_s, end_s), self._focus)
            if not tracks:
                self.readings[FrameNeed].duration_s = self.declared_s or 0.0
                return
            _seek_before(container, start_s - _lead_s(needs), run_up_s)
            yield from _demux(container, tracks.values(), heartbeat)
        if start_s == 0 and all(track.first_s is None for track in tracks.values()):
            if container.video is None and not tracks[SoundNeed].damaged_at_s:
                raise MediaError("it has a valid header but no samples")
            if len(tracks) == len(container.tracks):
                raise MediaError("it is cut short or damaged: nothing decodes")
        for kind, track in tracks.items():
            problems = list(_losses(container, track, start_s, end_s))
            self.readings[kind] = Reading(min(end_s, track.reached_s), problems)

    def _picture_chunks(
        self, needs: list[FrameNeed], start_s: float, end_s: float, heartbeat: Callable[[], None]
    ) -> Iterator[Served]:
        assert self._image is not None
        reading = self.readings[FrameNeed]
        chunkers = [FrameChunker(need, start_s, end_s) for need in needs]
        zone = self._focus.zone
        pictures = read_pictures(self._image, self.path, reading.problems, full_size=bool(zone))
        for time_s, until_s, picture in pictures:
            heartbeat()
            reading.duration_s = until_s
            for chunker in chunkers:
                if chunker.claim(time_s):
                    for chunk in chunker.add(time_s, scale_picture(picture, chunker.need, zone)):
                        yield chunker.need, chunk
        for chunker in chunkers:
            for chunk in chunker.flush():
                yield chunker.need, chunk


class JoinedMedia(Media):
    """Files that follow each other, each with its start, read as one recording."""

    def __init__(self, pieces: Sequence[tuple[Path, float]], focus: Focus) -> None:
        self._pieces, self._focus, self._opened = pieces, focus, ExitStack()
        self.readings = {FrameNeed: Reading(), SoundNeed: Reading()}

    def chunks(
        self,
        needs: Collection[Need],
        start_s: float = 0.0,
        end_s: float = math.inf,
        heartbeat: Callable[[], None] = lambda: None,
        run_up_s: float = math.inf,
    ) -> Iterator[Served]:
        from_s, until_s = start_s - _lead_s(needs), end_s + max(n.context_s for n in needs) + 1
        ends_s = [offset_s for _, offset_s in self._pieces[1:]] + [math.inf]
        before: dict[type, Track] = {}
        for (path, offset_s), piece_end_s in zip(self._pieces, ends_s, strict=True):
            if offset_s >= until_s or piece_end_s <= from_s:
                continue
            with _blaming_the_file(), Container(path) as container:
                container.origin_s -= offset_s
                tracks = open_tracks(container, needs, Interval(start_s, end_s), self._focus)
                for kind in tracks.keys() & before:
                    tracks[kind].carry_on(before[kind])
                if from_s > offset_s:
                    _seek_before(container, from_s, run_up_s, offset_s)
                if before := tracks:
                    yield from _demux(container, tracks.values(), heartbeat, piece_end_s >= until_s)
                for kind, track in tracks.items():
                    lost = _losses(container, track, start_s, end_s)
                    self.readings[kind].problems += [f"{path.name}: {loss}" for loss in lost]
                    self.readings[kind].duration_s = min(end_s, track.reached_s)


def _lead_s(needs: Collection[Need]) -> float:
    return _WARM_UP_S + max((n.context_s for n in needs if isinstance(n, SoundNeed)), default=0)


def _seek_before(container: Container, time_s: float, run_up_s: float, first_s: float = 0) -> None:
    time_s -= 0 if container.seeks_exactly else run_up_s
    if time_s > first_s and container.seeks:
        # Past the end of a file that is cut short, reading on finds where it ends.
        with suppress(av.FFmpegError):
            container.seek(time_s)


def fill_samples(samples: np.ndarray, first: int, chunks: Iterable[Sound]) -> int:
    """Copy `chunks` into `samples`, which begin at index `first`; return how far they reach."""
    filled = 0
    for chunk in chunks:
        offset = chunk.first_sample - first
        heard = chunk.samples[max(0, -offset) : max(0, len(samples) - offset)]
        if len(heard):
            filled = max(0, offset) + len(heard)
            samples[max(0, offset) : filled] = heard
    return filled


def read_stretch(path: Path, need: Need, from_s: float, to_s: float) -> list:
    """Return the chunks of an interval for display, seeking even where that is not exact."""
    if from_s > _SLOW_SEEK_S:
        with suppress(MediaError), Media(path) as media:
            if served := list(media.chunks([need], from_s, to_s, run_up_s=CHUNK_S)):
                return [chunk for _, chunk in served]
    with Media(path) as media:
        return [chunk for _, chunk in media.chunks([need], from_s, to_s)]


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """Decoders raise all kinds of error on a damaged file, and it must cost that file alone."""
    try:
        yield
    except MediaError:
        raise
    except MemoryError as error:
        raise MediaError("there is too little memory to decode it") from error
    except Exception as error:
        raise MediaError(f"it is damaged ({str(error).strip()})") from error


def _demux(
    container: Container,
    tracks: Collection[Track],
    heartbeat: Callable[[], None],
    last: bool = True,
) -> Iterator[Served]:
    reading = {track.stream.index: track for track in tracks}
    last_s = container.origin_s + max(track.until_s for track in tracks) + _INTERLEAVING_S
    if container.clock_offsets_s:  # a muxer may have stored one track after the other
        last_s = math.inf
    try:
        # The other track's packets tell the time, so that a track which ended early does not
        # keep us reading to the end of the file.
        for packet in container.file.demux(container.tracks):
            heartbeat()
            if packet.size and (track := reading.get(packet.stream_index)):
                yield from track.feed(packet)
                if track.done:
                    del reading[track.stream.index]
            elif packet.pts and packet.pts * packet.time_base > last_s:
                break
            if not reading:
                break
    except (av.FFmpegError, IndexError):  # PyAV raises IndexError for a track added midway
        for track in reading.values():
            track.damaged_at_s.append(track.reached_s)
    for track in reading.values():
        yield from track.feed(None)
    for track in tracks:
        yield from track.finish(last=last)


def _losses(container: Container, track: Track, start_s: float, end_s: float) -> Iterator[str]:
    what, reached_s = track.what, track.reached_s
    promised_s = container.promised_end_s(track.stream) or 0.0
    damaged = [time_s for time_s in track.damaged_at_s if start_s <= time_s < end_s]
    if start_s <= reached_s < min(end_s, promised_s - _EARLY_END_S):
        yield f"the {what} ends at {reached_s:.1f} s; its header says {promised_s:.1f} s"
    elif damaged and damaged[0] >= reached_s - _EARLY_END_S:
        if not container.header.unfinished:  # which may stop in the middle of a sample
            yield f"the {what} is cut short at {reached_s:.1f} s"
    elif damaged:
        yield f"{len(damaged)} damaged packets of {what}, from {damaged[0]:.1f} s"
    if container.header.has_sequel:
        yield "another file is appended to it, and was not read"
    if track.bad_samples:
        yield f"{track.bad_samples} non-finite samples were set to zero"
    yield from (f"the {other}'s codec is unknown" for other in container.undecodable)


def check_file(path: Path) -> None:
    """Refuse what is no readable file with content, before a decoder can hang on it."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise MediaError("it is a folder, or one that cannot be listed")
        if not stat.S_ISREG(status.st_mode):
            raise MediaError("it is not a regular file")
        path.open("rb").close()
    except OSError as error:
        raise MediaError((error.strerror or str(error)).lower()) from error
    if not status.st_size:
        raise MediaError("it is empty")

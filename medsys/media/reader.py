"""One streaming pass over a video, a sound or a picture, which serves every feature."""

import math
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Self

import av

from medsys.contracts.features import FrameNeed, Frames, Sound, SoundNeed
from medsys.errors import MediaError
from medsys.media.chunking import FrameChunker
from medsys.media.container import Container
from medsys.media.pictures import is_animated, open_picture, read_pictures, scale_picture
from medsys.media.tracks import Served, SoundTrack, Track, VideoTrack

Need = FrameNeed | SoundNeed

_WARM_UP_S = 0.5  # decoders of sound need what came just before
_EARLY_END_S = 0.5


class Media:
    """An open file, whose `chunks` can be read once. Times are seconds from its start.

    `declared_s` is the header's duration: 0 for a photo, None if unknown. After reading,
    `duration_s` is how far decoding got and `problems` says what was lost.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.problems: list[str] = []
        self.duration_s = 0.0
        self._container: Container | None = None
        check_file(self.path)
        self._image = open_picture(self.path)
        if self._image:
            self.declared_s = None if is_animated(self._image) else 0.0
            self.has_picture, self.sample_rate_hz, self.seeks_exactly = True, 0, False
        else:
            self._container = container = Container(self.path)
            self.declared_s = container.duration_s
            self.has_picture = container.video is not None
            self.sample_rate_hz = (
                container.sound.codec_context.sample_rate if container.sound else 0
            )
            self.seeks_exactly = container.seeks_exactly

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._image:
            self._image.close()
        if self._container:
            self._container.file.close()

    def chunks(
        self,
        needs: Collection[Need],
        start_s: float = 0.0,
        end_s: float = math.inf,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> Iterator[Served]:
        """Yield each need with each of its chunks in [start_s, end_s), multiples of CHUNK_S.

        `heartbeat` is called for every packet or picture, to show that decoding is alive.
        """
        frames = [need for need in dict.fromkeys(needs) if isinstance(need, FrameNeed)]
        sounds = [need for need in dict.fromkeys(needs) if isinstance(need, SoundNeed)]
        if self._container is None:
            yield from self._picture_chunks(frames, start_s, end_s, heartbeat)
            return
        container = self._container
        tracks: list[Track] = []
        if frames and container.video:
            tracks.append(VideoTrack(container.video, container.origin_s, frames, start_s, end_s))
        if sounds and container.sound:
            tracks.append(SoundTrack(container.sound, container.origin_s, sounds, start_s, end_s))
        if not tracks:
            self.duration_s = self.declared_s or 0.0
            return
        lead_s = _WARM_UP_S + max((need.context_s for need in sounds), default=0)
        if start_s > lead_s and self.seeks_exactly:
            container.seek(start_s - lead_s)
        yield from self._demux(container, tracks, heartbeat)
        self._review(container, tracks, start_s, end_s)

    def _picture_chunks(
        self, needs: list[FrameNeed], start_s: float, end_s: float, heartbeat: Callable[[], None]
    ) -> Iterator[Served]:
        assert self._image is not None
        chunkers = [FrameChunker(need, start_s, end_s) for need in needs]
        for time_s, shown_until_s, picture in read_pictures(self._image, self.path, self.problems):
            heartbeat()
            self.duration_s = shown_until_s
            for chunker in chunkers:
                if chunker.claim(time_s):
                    for chunk in chunker.add(time_s, scale_picture(picture, chunker.need)):
                        yield chunker.need, chunk
        for chunker in chunkers:
            for chunk in chunker.flush():
                yield chunker.need, chunk

    def _demux(
        self, container: Container, tracks: list[Track], heartbeat: Callable[[], None]
    ) -> Iterator[Served]:
        reading = {track.stream.index: track for track in tracks}
        try:
            for packet in container.file.demux([track.stream for track in tracks]):
                heartbeat()
                if track := reading.get(packet.stream.index):
                    yield from track.feed(packet)
                    if track.done:
                        del reading[packet.stream.index]
                # A track that ended early must not keep us reading to the end of the file.
                elif packet.pts and all(
                    packet.pts * packet.time_base - container.origin_s > track.until_s + 30
                    for track in reading.values()
                ):
                    break
                if not reading:
                    break
        except (av.FFmpegError, IndexError):  # PyAV raises IndexError for a track added midway
            for track in reading.values():
                track.damaged_at_s.append(track.reached_s)
        for track in tracks:
            yield from track.finish()

    def _review(
        self, container: Container, tracks: list[Track], start_s: float, end_s: float
    ) -> None:
        if start_s == 0 and all(track.first_s is None for track in tracks):
            if container.video is None and not any(track.damaged_at_s for track in tracks):
                raise MediaError("it has a valid header but no samples")
            if len(tracks) == bool(container.video) + bool(container.sound):
                raise MediaError("it is cut short or damaged: nothing decodes")
        self.duration_s = min(end_s, max(track.reached_s for track in tracks))
        for track in tracks:
            what = "picture" if isinstance(track, VideoTrack) else "sound"
            promised_s = container.promised_end_s(track.stream) or 0.0
            damaged = [time_s for time_s in track.damaged_at_s if start_s <= time_s < end_s]
            if start_s <= track.reached_s < min(end_s, promised_s - _EARLY_END_S):
                self.problems.append(
                    f"the {what} ends at {track.reached_s:.1f} s; "
                    f"its header says {promised_s:.1f} s"
                )
            elif damaged and damaged[0] >= track.reached_s - _EARLY_END_S:
                self.problems.append(f"the {what} is cut short at {track.reached_s:.1f} s")
            elif damaged:
                self.problems.append(
                    f"{len(damaged)} damaged packets of {what}, from {damaged[0]:.1f} s"
                )
            if track.bad_samples:
                self.problems.append(f"{track.bad_samples} non-finite samples were set to zero")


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


def read_chunks(path: str | Path, needs: Collection[Need]) -> Iterator[dict[Need, Frames | Sound]]:
    """Read a whole short file, and yield what each need gets for one chunk after another."""
    by_start: dict[float, dict[Need, Frames | Sound]] = {}
    with Media(path) as media:
        for need, chunk in media.chunks(needs):
            by_start.setdefault(chunk.start_s, {})[need] = chunk
    yield from (by_start[start_s] for start_s in sorted(by_start))

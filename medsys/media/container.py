"""Opens video and sound files with PyAV, and says why when that fails."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self, cast

import av
from av.container import InputContainer

from medsys.errors import MediaError
from medsys.media import clocks
from medsys.media.geometry import MAX_PIXELS, check_size
from medsys.media.headers import PatchedFile, check_header

# FFmpeg would render text as video, and follow playlists to other files.
_NOT_MEDIA = {"tty", "bin", "xbin", "idf", "adf", "concat", "hls", "dash", "imf", "sdp"}
_EXACT_SEEKING = ("mov", "matroska", "wav", "w64", "aiff", "flac", "mp3", "ogg")
_STATED_ENDS = ("mov", "flac", "aiff", "au", "mp3")
_ASSUMED_FRAME_RATE = 25
_TICK_RATE = 1000  # a "frame rate" from here up is the resolution of the encoder's clock


class Container:
    """An open file with its main video track and its main sound track, where it has them.

    `note` says how its times were settled where the file does not state them plainly.
    """

    is_live = False

    def __init__(self, path: Path, *, header_only: bool = False) -> None:
        self._path = path
        self.header = check_header(path)
        self._options = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
        if path.suffix.lower() == ".wav":
            # FFmpeg would test 32 packets for a disguised codec, which takes longer than decoding.
            self._options["max_probe_packets"] = "1"
        if header_only and path.suffix.lower() in (".mp4", ".mov"):
            self._options["skip_frame"] = "all"  # or FFmpeg decodes a frame for its pixel format
        with ExitStack() as opened:
            self.file = self._open(opened)
            self._choose_tracks()
            self.origin_s = (self.file.start_time or 0) / av.time_base
            self.clock_offsets_s = clocks.clock_offsets_s(self.tracks, self._first_time_s)
            self.duration_s = self._duration_s()
            self.assumed_frame_rate = _ASSUMED_FRAME_RATE if self._lacks_frame_rate() else None
            self._opened = opened.pop_all()
        # A seek takes all tracks to one timestamp, which is not one moment on two clocks.
        self.seeks = not self.clock_offsets_s
        self.seeks_exactly = self.seeks and self.file.format.name.startswith(_EXACT_SEEKING)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _open(self, opened: ExitStack) -> InputContainer:
        source: str | PatchedFile = f"file:{self._path.absolute()}"
        if self.header.patches:
            source = opened.enter_context(PatchedFile(self._path, self.header.patches))
        try:
            return opened.enter_context(av.open(source, "r", options=self._options))
        except av.FFmpegError as error:
            raise MediaError(_cause(self._path)) from error

    def _is_media(self) -> bool:
        return self.file.format.name not in _NOT_MEDIA

    def _choose_tracks(self) -> None:
        if not self._is_media():
            raise MediaError("not a known media format")
        still = av.stream.Disposition.attached_pic
        videos = [stream for stream in self.file.streams.video if not stream.disposition & still]
        sounds = list(self.file.streams.audio)
        self.video, self.sound = _main(videos), _main(sounds)
        self.tracks = [stream for stream in (self.video, self.sound) if stream]
        kinds = (("picture", videos, self.video), ("sound", sounds, self.sound))
        self.undecodable = [what for what, streams, main in kinds if streams and not main]
        if not self.tracks:
            raise MediaError(
                "it ends inside its header, or its codec is unknown: nothing decodes"
                if self.undecodable
                else "it has neither picture nor sound"
            )
        if self.video:
            check_size(self.video.codec_context.width, self.video.codec_context.height)

    def _first_time_s(self, index: int) -> float:
        with ExitStack() as opened, suppress(av.FFmpegError, IndexError):
            file = self._open(opened)
            for packet in file.demux(file.streams[index]):
                if packet.pts is not None:
                    return float(packet.pts * packet.time_base)
        return self.origin_s

    def _duration_s(self) -> float | None:
        if self.header.unfinished:
            return self._playing_time_s(self.header.sample_bytes)
        if self.clock_offsets_s:
            ends_s = [(clocks.end_s(track) or 0) - self.origin_of(track) for track in self.tracks]
            return max(ends_s) if min(ends_s) > 0 else None
        return self.file.duration / av.time_base if self.file.duration else None

    def _playing_time_s(self, sample_bytes: int) -> float | None:
        bit_rate = self.sound and self.sound.codec_context.bit_rate
        return 8 * sample_bytes / bit_rate if bit_rate else None

    def _lacks_frame_rate(self) -> bool:
        """Say whether it is a raw stream with no timestamps, and no rate to make them from."""
        raw = av.format.Flags.no_timestamps.value & self.file.format.flags
        return bool(raw and self.video) and not 0 < self.video.codec_context.framerate < _TICK_RATE

    @property
    def frame_rate(self) -> Fraction:
        """The video track's usual number of frames a second."""
        rate = self.assumed_frame_rate or self.video.guessed_rate or _ASSUMED_FRAME_RATE
        return Fraction(rate.numerator, rate.denominator)

    @property
    def note(self) -> str:
        if self.assumed_frame_rate:
            return f"no frame rate is stated, so times assume {self.frame_rate} frames a second"
        if self.clock_offsets_s:
            return "picture and sound are on different clocks, and are taken to start together"
        if (factor := self.header.time_expansion) > 1:
            return f"time-expanded {factor} times; times are in real seconds, not those of playback"
        return ""

    def find_sample_rate_hz(self, heartbeat: Callable[[], None]) -> int:
        """Read on to the first sound that decodes, and return its rate; 0 if there is none."""
        with ExitStack() as opened, suppress(av.FFmpegError, IndexError):
            for packet in self._open(opened).demux():
                heartbeat()
                if packet.stream_index == self.sound.index:
                    with suppress(av.InvalidDataError):
                        for frame in cast(list[av.AudioFrame], packet.decode()):
                            return frame.sample_rate
        return 0

    def origin_of(self, stream: Any) -> float:
        """Return the timestamp, in seconds, that is time 0 for a track."""
        return self.origin_s + self.clock_offsets_s.get(stream.index, 0.0)

    def seek(self, time_s: float) -> None:
        """Go to the last keyframe before `time_s`."""
        self.file.seek(round((self.origin_s + time_s) * av.time_base))

    def promised_end_s(self, stream: Any) -> float | None:
        """Return where the header says that a track ends, if it knows rather than guesses."""
        name = self.file.format.name
        if self.header.missing_bytes:
            return self._playing_time_s(self.header.sample_bytes + self.header.missing_bytes)
        if name == "avi" and stream.type == "video" and stream.frames:
            return float(stream.frames * stream.time_base)
        guessed = self.file.duration_estimation_method == "bitrate"
        stated = name.startswith("matroska") or (name.startswith(_STATED_ENDS) and not guessed)
        end_s = clocks.end_s(stream) if stated else None
        return None if end_s is None else end_s - self.origin_of(stream)


def _main(streams: list[Any]) -> Any:
    """Return the track that a player would choose."""
    usable = [stream for stream in streams if stream.codec_context is not None]
    default = av.stream.Disposition.default
    return max(usable, key=lambda stream: bool(stream.disposition & default), default=None)


def _cause(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(12)
    if start[4:8] == b"ftyp":
        return "incomplete MP4: the index (moov) is missing or damaged"
    return "not a known media format"

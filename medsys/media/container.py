"""Opens video and sound files with PyAV, and says why when that fails."""

from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from medsys.errors import MediaError
from medsys.media.geometry import MAX_PIXELS, check_size

# FFmpeg would render text as video, and follow playlists to other files.
_NOT_MEDIA = {"tty", "bin", "xbin", "idf", "adf", "concat", "hls", "dash", "imf", "sdp"}
_EXACT_SEEKING = ("mov", "matroska", "wav", "w64", "aiff", "flac", "mp3", "ogg")


class Container:
    """An open file with its main video track and its main sound track, where it has them."""

    def __init__(self, path: Path, *, header_only: bool = False) -> None:
        options = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
        if path.suffix.lower() == ".wav":
            # FFmpeg would test 32 packets for a disguised codec, which takes longer than decoding.
            options["max_probe_packets"] = "1"
        if header_only and path.suffix.lower() in (".mp4", ".mov"):
            options["skip_frame"] = "all"  # or FFmpeg decodes a frame to learn its pixel format
        try:
            self.file: InputContainer = av.open(f"file:{path.absolute()}", options=options)
        except av.FFmpegError as error:
            raise MediaError(_cause(path)) from error
        try:
            self._choose_tracks()
        except MediaError:
            self.file.close()
            raise
        self.origin_s = (self.file.start_time or 0) / av.time_base
        self.duration_s = self.file.duration / av.time_base if self.file.duration else None
        self.seeks_exactly = self.file.format.name.startswith(_EXACT_SEEKING)

    def _choose_tracks(self) -> None:
        if self.file.format.name in _NOT_MEDIA:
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

    def seek(self, time_s: float) -> None:
        """Go to the last keyframe before `time_s`."""
        self.file.seek(round((self.origin_s + time_s) * av.time_base))

    def promised_end_s(self, stream: Any) -> float | None:
        """Return where the header says that a track ends, if it knows rather than guesses."""
        name = self.file.format.name
        guessed = self.file.duration_estimation_method == "bitrate"
        if name.startswith(("mov", "flac", "aiff", "mp3")) and stream.duration and not guessed:
            end = (stream.start_time or 0) + stream.duration
            return float(end * stream.time_base) - self.origin_s
        if name.startswith("matroska") and (tag := stream.metadata.get("DURATION", "")):
            hours, minutes, seconds = [*tag.split(":"), "", ""][:3]
            if f"{hours}{minutes}{seconds}".replace(".", "", 1).isdecimal() and seconds:
                return int(hours) * 3600 + int(minutes) * 60 + float(seconds) - self.origin_s
        if name == "avi" and stream.type == "video" and stream.frames:
            return float(stream.frames * stream.time_base)
        return None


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

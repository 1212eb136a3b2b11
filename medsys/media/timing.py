"""Times that only the media itself can tell: where it ends, and when each frame is shown."""

from collections import deque
from pathlib import Path

import av

from medsys.contracts.features import FrameNeed, SoundNeed
from medsys.errors import MediaError
from medsys.media.container import Container
from medsys.media.reader import Media, check_file


def declared_duration_s(path: Path) -> float | None:
    """Return the length that the header of `path` states: 0 for a photo, None if it states none."""
    with Media(path, header_only=True) as media:
        return media.declared_s


def decoded_duration_s(path: Path) -> float:
    """Return how far `path` decodes, which may be past what its header states."""
    with Media(path) as media:
        deque(media.chunks([FrameNeed(every_s=10, size=16), SoundNeed(rate_hz=1000)]), maxlen=0)
        return media.duration_s


def frame_bounds_s(path: Path) -> list[float]:
    """Return when each frame of the video at `path` appears, and then when the last one ends."""
    check_file(path)
    container = Container(path)
    with container.file:
        if not container.video:
            raise MediaError("it has no picture")
        try:
            stamps = [
                (packet.pts, packet.duration or 0)
                for packet in container.file.demux(container.video)
                if packet.size and not packet.is_discard
            ]
        except av.FFmpegError as error:
            raise MediaError(f"it is damaged ({error})") from error
        starts = sorted(start for start, _ in stamps if start is not None)
        if not (starts and len(starts) == len(stamps) and container.video.time_base):
            raise MediaError("its frames have no timestamps")
        ticks = [*starts, starts[-1] + stamps[-1][1]]
        return [float(tick * container.video.time_base) - container.origin_s for tick in ticks]

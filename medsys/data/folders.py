"""Finds the media in folders as they really are."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

log = logging.getLogger(__name__)

_VIDEO = "263 264 265 266 3g2 3gp 3gpp asf avc avi dav divx dv dvr-ms f4v flv h263 h264 h265 h266 \
    hevc ivf m1v m2p m2t m2ts m2v m4v mj2 mjpeg mjpg mkv mod mov mp4 mpe mpeg mpg mpv mts mxf nut \
    obu ogm ogv qt rm rmvb tod trp ts vc1 vob vro vvc webm wmv wtv y4m"
_SOUND = "3ga aac ac3 adts aif aifc aiff amr ape au awb bwf caf dff dsf dss dts eac3 ec3 flac gsm \
    m4a m4b mka mp2 mp3 mpa mpc oga ogg opus rf64 shn snd sph spx tak tta voc w64 wav wave weba \
    wma wv"
# Recorders' own compressions. FFmpeg has no decoder for them, so each is named as skipped.
_PROPRIETARY_SOUND = "sud w4v wac"
_PICTURE = "apng avif bmp gif heic heif hif jfif jp2 jpe jpeg jpg mpo pbm pgm png pnm ppm tif tiff \
    webp"
_TEXT = "cfg csv htm html ini json jsonl log md ods pdf toml tsv txt xls xlsx xml yaml yml"
_ANNOTATIONS = "ass boris cue eaf lab pfsx rttm srt textgrid vtt"
_DEVICE_FILES = "aae asd bdm cpi db gpx lrf lrv md5 mpl nfo pkf reapeaks sfk sha256 thm xmp"
_OWN_FILES = "fusion index medsys npy npz"


def _suffixes(*endings: str) -> frozenset[str]:
    return frozenset(f".{ending}" for ending in " ".join(endings).split())


MEDIA_SUFFIXES = _suffixes(_VIDEO, _SOUND, _PROPRIETARY_SOUND, _PICTURE)
_SIDECAR_SUFFIXES = _suffixes(_TEXT, _ANNOTATIONS, _DEVICE_FILES, _OWN_FILES)
_SIDECAR_NAMES = {"license", "licence", "readme"}
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"}
_MOST_ENDINGS_SHOWN = 10


def find_media(paths: Iterable[str | Path], *, quiet: bool = False) -> list[Path]:
    """Return the named files and the media below the named folders, each once.

    A named file is taken whatever its ending. A folder that cannot be listed is returned
    itself, so that reading it fails and the user is told. One warning counts the files that are
    neither media nor sidecars, unless `quiet`, which is for a look ahead of the real listing.
    """
    found: dict[Path, Path] = {}
    unknown: set[Path] = set()
    for path in map(Path, paths):
        for file in _walk(path, frozenset(), None) if _is_folder(path) else [path]:
            if file == path or is_media(file) or _is_folder(file):
                found.setdefault(file.absolute(), file)
            elif not _is_sidecar(file):
                unknown.add(file.absolute())
    if (passed_over := unknown - found.keys()) and not quiet:
        log.warning("passed over, as not known to be media: %s", _count_by_ending(passed_over))
    return list(found.values())


def is_media(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_FOLDERS


def _is_sidecar(path: Path) -> bool:
    return path.suffix.lower() in _SIDECAR_SUFFIXES or path.name.lower() in _SIDECAR_NAMES


def _count_by_ending(files: Iterable[Path]) -> str:
    counts = Counter(sorted(file.suffix.lower() or "with no ending" for file in files))
    shown = counts.most_common(_MOST_ENDINGS_SHOWN)
    if others := counts.total() - sum(count for _, count in shown):
        shown.append(("with other endings", others))
    return ", ".join(f"{count} {ending}" for ending, count in shown)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - unlike Path.is_dir, it never raises


def _walk(folder: Path, ancestors: frozenset[Path], linked: set[Path] | None) -> Iterator[Path]:
    """`linked` holds the folders seen below the outermost link, so each is entered once there."""
    real = folder.resolve()
    if linked is None and ancestors and folder.is_symlink():
        linked = set()
    if linked is not None:
        if real in linked:
            return
        linked.add(real)
    # A link to a folder above would bring in that folder's other branches too.
    if any(ancestor.is_relative_to(real) for ancestor in ancestors):
        return
    try:
        children = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    for child in children:
        if is_hidden(child):
            continue
        if _is_folder(child):
            yield from _walk(child, ancestors | {real}, linked)
        else:
            yield child

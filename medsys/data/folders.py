"""Finds the media in folders as they really are."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_VIDEO = "3g2 3gp asf avi dav divx dv f4v flv h264 h265 hevc m2t m2ts m2v m4v mj2 mjpeg mjpg mkv \
    mod mov mp4 mpe mpeg mpg mts mxf nut ogv qt rm rmvb tod ts vob webm wmv y4m"
_SOUND = "3ga aac ac3 aif aifc aiff amr ape au bwf caf dts eac3 flac m4a m4b mka mp2 mp3 oga ogg \
    opus rf64 snd sph spx tta w64 wav wave weba wma wv"
_PICTURE = "apng avif bmp gif heic heif hif jfif jp2 jpe jpeg jpg mpo pbm pgm png pnm ppm tif tiff \
    webp"
MEDIA_SUFFIXES = frozenset(f".{ending}" for ending in f"{_VIDEO} {_SOUND} {_PICTURE}".split())
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"}


def find_media(paths: Iterable[str | Path]) -> list[Path]:
    """Return the named files and the media below the named folders, each once.

    A named file is taken whatever its ending. A folder that cannot be listed is returned
    itself, so that reading it fails and the user is told.
    """
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        for file in _walk(path, frozenset(), None) if _is_folder(path) else [path]:
            found.setdefault(file.absolute(), file)
    return list(found.values())


def is_media(path: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_FOLDERS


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
        elif is_media(child):
            yield child

"""Tells what kind of file is at a path, from its ending and its first bytes."""

import codecs
import re
import zipfile
from pathlib import Path

CONTENTS = "medsys.json"
"""The member that describes a model or a fusion."""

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
PHOTO_SUFFIXES = _suffixes(_PICTURE) - _suffixes("apng gif")  # those two often move
SIDECAR_SUFFIXES = _suffixes(_TEXT, _ANNOTATIONS, _DEVICE_FILES, _OWN_FILES)
_DOCUMENT_SUFFIXES = _suffixes(_TEXT, _ANNOTATIONS)

_KIND_BY_SUFFIX = dict.fromkeys(MEDIA_SUFFIXES, "media") | {".toml": "config", ".py": "program"}
_USUAL_SUFFIX = {"model": ".medsys", "fusion": ".fusion", "features": ".npz"}
_DESCRIPTIONS = {
    "media": "a media file",
    "index": "an index",
    "features": "a file of features",
    "text": "a table or a text",
    "other": "another kind of file",
}
_HEAD_BYTES = 8192
_CONFIG_LINE = re.compile(rb"^(\xef\xbb\xbf)?(\[detectors[.\]]|extends *= *[\"'])", re.MULTILINE)
_STORED_KIND = re.compile(rb'"kind": *"(\w+)"')


def describe_other_kind(path: Path, kind: str | None) -> str | None:
    """Say what the file at `path` is, as in "a model", unless one of `kind` may replace it.

    With None for `kind`, only media is told apart.
    """
    found = _kind_by_name(path) or (kind and _kind_by_content(path, kind))
    return None if found in (None, kind) else _DESCRIPTIONS.get(str(found), f"a {found}")


def _kind_by_name(path: Path) -> str | None:
    named, real = (_KIND_BY_SUFFIX.get(one.suffix.lower()) for one in (path, path.resolve()))
    return named or real


def _kind_by_content(path: Path, expected: str) -> str | None:
    """Return None for an empty file, and for what may be the remains of the `expected` kind."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    suffix = path.suffix.lower()
    if head.startswith(b"SQLite format 3\0"):
        return "index"
    if head.startswith(b"PK") and (kind := _kind_of_zip(path)):
        return kind
    if not head or suffix == _USUAL_SUFFIX.get(expected):
        return None
    if b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "other"
    if _CONFIG_LINE.search(head):
        return "config"
    return "text" if suffix in _DOCUMENT_SUFFIXES else None


def _kind_of_zip(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if CONTENTS not in (names := archive.namelist()):
                return "features" if "paths.npy" in names else "other"
            with archive.open(CONTENTS) as member:
                stated = _STORED_KIND.search(member.read(_HEAD_BYTES))
    except Exception:  # zipfile has many ways to say that a file is damaged
        return None
    return stated[1].decode() if stated else None

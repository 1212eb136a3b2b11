"""The contracts of features and of lookups."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from medsys.contracts.features import CHUNK_S, Descriptors, FrameNeed, Frames, Sound, SoundNeed
from medsys.errors import UsageError
from medsys.media.geometry import target_size
from medsys.testing.subject import (
    BreachError,
    Subject,
    require,
    require_close,
    require_finite,
    require_savable,
    require_untouched,
)

_SHORT_S = 1.5  # keeps the checks quick; a feature that needs more gets a whole chunk


def gives_timed_descriptors(subject: Subject) -> None:
    _, chunk, found = _ordinary(subject)
    require(isinstance(found, Descriptors), "describe must return medsys.Descriptors or None")
    require(
        found.values.ndim == 2 and found.values.dtype == np.float32,
        f"values must be float32 (n, length), not {found.values.dtype} {found.values.shape}",
    )
    require_finite(found.values, found.values.shape, "values")
    require_finite(found.times_s, (len(found),), "times_s")
    require((np.diff(found.times_s) >= 0).all(), "times_s must be in rising order")
    require(
        found.between(chunk.start_s, chunk.end_s),
        "times_s must count from the start of the file, not of the chunk",
    )
    if found.positions is not None:
        require_finite(found.positions, (len(found), 2), "positions")
        require(
            found.positions.min() >= 0 and found.positions.max() <= 1,
            "positions must be fractions of the picture, from 0 to 1",
        )


def copes_with_blank_input(subject: Subject) -> None:
    feature, chunk, found = _ordinary(subject)
    blank = _with_data(chunk, np.zeros_like(_data(chunk)))
    _require_alike(feature.describe(blank), found, "silence or a black picture")


def copes_with_one_frame_or_sample(subject: Subject) -> None:
    feature, _, found = _ordinary(subject)
    _require_alike(feature.describe(_chunk(feature.need, 0)), found, "a single frame or sample")


def keeps_its_length(subject: Subject) -> None:
    feature, chunk, found = _ordinary(subject)
    other = _chunk(feature.need, 0.6 * _duration_s(feature.need, chunk), aspect=9 / 16)
    _require_alike(feature.describe(other), found, "a shorter chunk, or a picture of another shape")


def describes_a_chunk_from_it_alone(subject: Subject) -> None:
    _, chunk, found = _ordinary(subject)
    feature = _prepared(subject)
    feature.describe(_with_data(chunk, (_data(chunk)[::-1] / 2).astype(_data(chunk).dtype)))
    require_close(
        found.values,
        feature.describe(chunk).values,
        "the same chunk gave other values; keep nothing between calls, and seed any randomness",
    )


def leaves_the_chunk_alone(subject: Subject) -> None:
    feature, chunk, _ = _ordinary(subject)
    fresh = _chunk(feature.need, _duration_s(feature.need, chunk))
    require_untouched(
        _data(fresh), lambda data: feature.describe(_with_data(fresh, data)), "describe"
    )


def survives_saving(subject: Subject) -> None:
    feature, chunk, _ = _ordinary(subject)
    require_savable(feature, lambda one: one.describe(chunk).values)


def finds_its_example(subject: Subject) -> None:
    if subject.example is None:
        raise UsageError("to check a lookup, give example=, a path that it has a vector for")
    lookup, path = subject.new(), Path(subject.example).absolute()
    vector = lookup.vector(path)
    require(vector is not None, f"vector returned None for the example, {path}")
    require_finite(vector, (np.size(vector),), "the vector")
    require_savable(lookup, lambda one: one.vector(path))


def lacks_an_unknown_path(subject: Subject) -> None:
    vector = subject.new().vector(Path("no such folder", "no such file.mp4").absolute())
    require(vector is None, "vector must return None for a path that it does not know")


def _prepared(subject: Subject) -> Any:
    feature = subject.new()
    require(
        isinstance(feature.need, FrameNeed | SoundNeed),
        "need must be a medsys.FrameNeed or a medsys.SoundNeed, as an attribute or a property",
    )
    feature.prepare()
    return feature


def _ordinary(subject: Subject) -> tuple[Any, Any, Descriptors]:
    """Return the feature, a chunk that it describes, and what it says."""
    feature = _prepared(subject)
    for duration_s in (_SHORT_S, CHUNK_S + feature.need.context_s):
        if found := feature.describe(_chunk(feature.need, duration_s)):
            return feature, _chunk(feature.need, duration_s), found
    raise BreachError("describe found nothing in ten seconds of moving texture, or of noisy tones")


def _chunk(need: FrameNeed | SoundNeed, duration_s: float, aspect: float = 4 / 3) -> Frames | Sound:
    """Return the start of a file's second chunk: a drifting texture, or a sweep in noise."""
    random = np.random.default_rng(0)
    if isinstance(need, SoundNeed):
        before = round(min(need.context_s, CHUNK_S) * need.rate_hz)
        times_s = np.arange(before + max(1, round(duration_s * need.rate_hz))) / need.rate_hz
        samples = 0.3 * np.sin(2000 * times_s**2) + random.normal(0, 0.05, len(times_s))
        first = round(CHUNK_S * need.rate_hz) - before
        return Sound(samples.astype(np.float32), need.rate_hz, first, CHUNK_S, 2 * CHUNK_S)
    width, height = target_size(need, aspect)
    tiles = random.integers(256, size=(height // 8 + 1, width // 8 + 1, 3), dtype=np.uint8)
    texture = tiles.repeat(8, axis=0).repeat(8, axis=1)[:height, :width]
    steps = np.arange(max(1, math.ceil(duration_s / need.every_s - 1e-6)))
    pixels = np.stack([np.roll(texture, 2 * step, axis=1) for step in steps])
    pixels = pixels[..., 0].copy() if need.color == "gray" else pixels
    return Frames(pixels, CHUNK_S + steps * need.every_s, CHUNK_S, 2 * CHUNK_S)


def _duration_s(need: Any, chunk: Frames | Sound) -> float:
    if isinstance(chunk, Frames):
        return len(chunk.pixels) * need.every_s
    return (chunk.first_sample + len(chunk.samples)) / chunk.rate_hz - chunk.start_s


def _data(chunk: Frames | Sound) -> np.ndarray:
    return chunk.pixels if isinstance(chunk, Frames) else chunk.samples


def _with_data(chunk: Frames | Sound, data: np.ndarray) -> Frames | Sound:
    return (
        replace(chunk, pixels=data) if isinstance(chunk, Frames) else replace(chunk, samples=data)
    )


def _require_alike(found: Descriptors | None, usual: Descriptors, given: str) -> None:
    if found:
        require_finite(found.values, (len(found), usual.values.shape[1]), f"values for {given}")


CHECKS = (
    gives_timed_descriptors,
    copes_with_blank_input,
    copes_with_one_frame_or_sample,
    keeps_its_length,
    describes_a_chunk_from_it_alone,
    leaves_the_chunk_alone,
    survives_saving,
)
LOOKUP_CHECKS = (finds_its_example, lacks_an_unknown_path)

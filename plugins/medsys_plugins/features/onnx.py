"""A user's own picture or sound model."""

import glob
import hashlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Interval

from medsys.contracts.features import (
    DatasetStatistics,
    Descriptors,
    Feature,
    FrameNeed,
    Frames,
    Sound,
    SoundNeed,
)
from medsys.contracts.parameters import Count, Positive
from medsys.errors import MedsysError, UsageError, unknown_name
from medsys_plugins.features.spectra import mel_decibels, spans
from medsys_plugins.networks.catalogue import Weights
from medsys_plugins.networks.sessions import open_session, version_of
from medsys_plugins.networks.store import download, stored

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


@dataclass
class OnnxFeature(Feature[Any]):
    """Any ONNX model of pictures or sound, from a local `file` or a `hub` repository.

    The model takes one tensor: (values - mean) / std, where values are pixels or samples in [0, 1]
    and [-1, 1], or mel levels in decibels. Its output is reduced by `pool` over all axes but
    `feature_axis`. The manual describes each parameter.
    """

    keep = True

    file: str | None = None
    hub: str | None = None
    hub_file: str = "onnx/model.onnx"
    revision: str = "main"

    input: Literal["picture", "waveform", "log-mel"] = "picture"
    every_s: Annotated[float, Interval(ge=0.01)] = 1.0
    mean: float | Sequence[float] = 0.0
    std: Positive | Sequence[Positive] = 1.0
    channels_last: bool = False

    size: Annotated[int, Interval(ge=1, le=4096)] = 224
    fit: Literal["square", "crop", "area"] = "square"
    color: Literal["rgb", "bgr", "gray"] = "rgb"

    rate_hz: Annotated[int, Interval(ge=1000, le=768_000)] = 16000
    window_s: Annotated[float, Interval(ge=0.01, le=60)] = 1.0
    standardise: bool = False
    window_samples: Annotated[int, Interval(ge=16, le=65536)] = 400
    hop_samples: Count = 160
    bands: Annotated[int, Interval(ge=1, le=512)] = 64

    output: str | None = None
    pool: Literal["mean", "max", "first", "flatten"] = "mean"
    feature_axis: int | None = None

    @property
    def need(self) -> FrameNeed | SoundNeed:
        if self.input != "picture":
            return SoundNeed(self.rate_hz, context_s=self.window_s)
        color: Literal["gray", "rgb"] = "gray" if self.color == "gray" else "rgb"
        return FrameNeed(
            self.every_s, self.size, "short" if self.fit == "crop" else self.fit, color
        )

    def adapt(self, statistics: DatasetStatistics) -> Self:
        """Fix the path, so that a saved model works from any folder."""
        return replace(self, file=str(self._path())) if self.file else self

    def prepare(self) -> None:
        """Try a blank input, so that wrong settings are refused before any file is read."""
        if self.input == "picture":
            shape = (1, self.size, self.size, *(() if self.color == "gray" else (3,)))
            self.describe(Frames(np.zeros(shape, np.uint8), np.zeros(1), 0, 1))
        else:
            noise = np.random.default_rng(0).normal(0, 0.1, round(self.window_s * self.rate_hz))
            self.describe(Sound(noise.astype(np.float32), self.rate_hz, 0, 0, self.every_s))

    def fingerprint(self) -> str:
        path = self._path()
        external = sorted(path.parent.glob(f"{glob.escape(path.stem)}*[._]data"))
        return " ".join(_digest(each, version_of(each)) for each in (path, *external))

    def describe(self, chunk: Frames | Sound) -> Descriptors:
        path = self._path()
        session = open_session(path)
        if isinstance(chunk, Frames):
            times_s, items = chunk.times_s, self._pictures(chunk)
        else:
            times_s = np.mean(spans(chunk, self.every_s), axis=1)
            items = self._windows(chunk, times_s)
        values = np.stack([self._reduce(self._run(session, item)) for item in items])
        if not np.isfinite(values).all():
            raise MedsysError(f"the network {path} gave values that are not finite")
        return Descriptors(values, times_s)

    def _path(self) -> Path:
        if self.hub and not self.file:
            weights = Weights(self.hub, self.revision)
            key = hashlib.sha256(f"{weights}/{self.hub_file}".encode()).hexdigest()[:16]
            return stored(
                f"hub-{key}.onnx", lambda to: shutil.copyfile(download(weights, self.hub_file), to)
            )
        if self.hub or not self.file:
            raise UsageError("feature onnx needs either file or hub, and not both")
        path = Path(self.file).expanduser().absolute()
        if not path.is_file():
            raise MedsysError(f"feature onnx: there is no file {path}")
        return path

    def _pictures(self, chunk: Frames) -> Iterator[np.ndarray]:
        for frame in map(np.atleast_3d, chunk.pixels):
            if self.fit == "crop":
                top, left = ((side - self.size) // 2 for side in frame.shape[:2])
                frame = frame[top : top + self.size, left : left + self.size]
            yield (frame[..., ::-1] if self.color == "bgr" else frame) / np.float32(255)

    def _windows(self, chunk: Sound, times_s: np.ndarray) -> Iterator[np.ndarray]:
        """Centre a window on each time, but within the sound; pad a shorter sound with silence."""
        length = round(self.window_s * self.rate_hz)
        for time_s in times_s:
            first = round(time_s * self.rate_hz) - length // 2 - chunk.first_sample
            first = max(min(first, len(chunk.samples) - length), 0)
            samples = chunk.samples[first : first + length]
            if self.standardise:
                samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
            samples = np.pad(samples, (0, length - len(samples)))
            if self.input == "waveform":
                yield samples
            else:
                window = Sound(samples, self.rate_hz, 0, 0, self.window_s)
                yield mel_decibels(window, self.window_samples, self.hop_samples, self.bands).values

    def _run(self, session: "InferenceSession", item: np.ndarray) -> np.ndarray:
        """Run one item, whose last axis is its colours or bands if it has any."""
        inputs, outputs = session.get_inputs(), [each.name for each in session.get_outputs()]
        if len(inputs) != 1 or inputs[0].type not in _DTYPES:
            found = ", ".join(f"{each.name}: {each.type}" for each in inputs)
            raise self._misfit(f"must take one tensor of floats or bytes, but takes {found}")
        if self.output is not None and self.output not in outputs:
            raise unknown_name("output of the ONNX model", self.output, outputs)
        channels = item.shape[-1] if item.ndim > 1 else 1
        if not {np.size(self.mean), np.size(self.std)} <= {1, channels}:
            raise self._misfit(f"needs one value of mean and std, or one per channel ({channels})")

        wanted, dtype = inputs[0], _DTYPES[inputs[0].type]
        if dtype is np.uint8 and self.input == "picture":
            item = np.rint(item * 255)
        else:
            item = (item - np.asarray(self.mean, np.float32)) / np.asarray(self.std, np.float32)
        if not self.channels_last:
            item = np.moveaxis(item, -1, 0)
        rank = len(wanted.shape) or item.ndim + 1
        item = np.array(item, dtype, order="C", ndmin=rank)
        try:
            return np.asarray(
                session.run([self.output or outputs[0]], {wanted.name: item})[0], "f4"
            )
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            cause = " ".join(str(error).split())
            raise self._misfit(
                f"takes {wanted.shape} and failed on {list(item.shape)}: {cause}"
            ) from error

    def _reduce(self, result: np.ndarray) -> np.ndarray:
        if self.pool == "flatten" or result.ndim < 2:
            return result.ravel()
        axis = self.feature_axis
        if axis is None:
            axis = 1 if result.ndim == 4 and not self.channels_last else -1
        if not -result.ndim <= axis < result.ndim:
            raise self._misfit(f"gives {list(result.shape)}, which has no feature_axis {axis}")
        rows = np.moveaxis(result, axis, -1).reshape(-1, result.shape[axis])
        if self.pool == "first":
            return rows[0]
        return rows.max(axis=0) if self.pool == "max" else rows.mean(axis=0)

    def _misfit(self, cause: str) -> UsageError:
        return UsageError(f"feature onnx: {self.file or self.hub} {cause}")


@cache
def _digest(path: Path, version: tuple[int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

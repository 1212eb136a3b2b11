"""The compact vectors of an index. They depend on no statistic, so they never go out of date."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from medsys.contracts.features import TextFeature
from medsys.errors import MedsysError
from medsys.extraction.vectors import Vectors
from medsys.extraction.views import View
from medsys.extraction.windows import Windowing
from medsys.retrieval.database import seal, unseal

WINDOWING = Windowing(step_s=1.0, lengths=(3,))
WINDOW_S = WINDOWING.step_s * WINDOWING.lengths[0]
ONE_MOMENT_S = 6.0
"""A file up to this long is a single window."""

_VALUES_PER_WINDOW = 2000
_WIDEST = 512
_BYTE_STEPS = 127


@dataclass(frozen=True)
class Layout:
    """Compact vectors are float32 (rows, views, width), with NaN where a view is missing.

    Hashing would drown the faint likeness of a picture to a text. So one view that reads text
    comes last, whole, in as many columns as it fills, each of which counts as a view.
    """

    views: dict[str, View]
    width: int
    text_columns: int = 0

    @classmethod
    def of(cls, views: Mapping[str, View]) -> Self:
        """Keep the distinct views that read the media, and share a window's room among them."""
        names = {view.key: name for name, view in views.items() if view.decodes}
        if not names:
            raise MedsysError(
                "an index needs a detector of clips whose feature reads the media; precomputed "
                "features and frame detectors give it no windows"
            )
        kept = {name: view for name, view in views.items() if name in names.values()}
        reader = next((name for name, view in kept.items() if view.reads_text), None)
        hashed = {name: view for name, view in kept.items() if name != reader}
        layout = cls(hashed, min(_WIDEST, max(1, _VALUES_PER_WINDOW // max(len(hashed), 1))))
        return layout if reader is None else layout.with_text(reader, kept[reader])

    def with_text(self, name: str, view: View) -> Self:
        assert isinstance(view.feature, TextFeature)
        count = math.ceil(view.feature.length / self.width)
        added = {f"{name}, part {part + 1}" if part else name: view for part in range(count)}
        return replace(self, views=self.views | added, text_columns=count)

    @property
    def text_feature(self) -> TextFeature | None:
        feature = list(self.views.values())[-1].feature
        return feature if self.text_columns and isinstance(feature, TextFeature) else None

    def text_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Return the mean descriptors of the text view, from compact `vectors`; NaN if missing."""
        assert self.text_feature is not None
        rows = vectors[:, -self.text_columns :].reshape(len(vectors), -1)
        return rows[:, : self.text_feature.length]

    def text_columns_of(self, matrix: np.ndarray) -> np.ndarray:
        """Undo `text_vectors`, for those columns alone."""
        padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % self.width)))
        padded[np.isnan(matrix[:, 0])] = np.nan
        return padded.reshape(len(matrix), self.text_columns, self.width)

    def to_state(self) -> dict[str, Any]:
        views = {name: [v.feature, v.encoder, v.fingerprint] for name, v in self.views.items()}
        return {"views": views, "width": self.width, "text_columns": self.text_columns}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        views = {name: View(*parts[:2]) for name, parts in state["views"].items()}
        for name, (*_, fingerprint) in state["views"].items():
            if views[name].fingerprint != fingerprint:
                raise MedsysError(f"the weights of {name} are no longer those that made it")
        text_columns = int(state.get("text_columns", 0))
        if not (views and 1 <= state["width"] <= _WIDEST and 0 <= text_columns <= len(views)):
            raise ValueError("its layout is impossible")
        return cls(views, state["width"], text_columns)

    def compact(self, vectors: Vectors) -> np.ndarray:
        result = np.full((vectors.rows, len(self.views), self.width), np.nan, np.float32)
        hashed = len(self.views) - self.text_columns
        for column, view in enumerate(self.views.values()):
            if view.key in vectors and column < hashed:
                result[:, column] = hash_features(vectors[view.key], self.width)
            elif view.key in vectors and column == hashed:
                result[:, hashed:] = self.text_columns_of(vectors[view.key])
        return result

    def pack(self, span_s: Sequence[float], vector: np.ndarray) -> bytes:
        """Return a span, each view's scale, and the present views in 16 bits, or text's in 8."""
        scales = np.abs(vector).max(axis=1)
        has = np.isfinite(scales)
        values = vector[has] / np.where(scales > 0, scales, 1)[has, None]
        halves, small = np.split(values, [has[: len(has) - self.text_columns].sum()])
        head = np.array([*span_s, *scales], "<f4")
        parts = (head, halves.astype("<f2"), np.rint(small * _BYTE_STEPS).astype("i1"))
        return seal(b"".join(part.tobytes() for part in parts))

    def unpack(self, packed: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """Return spans (rows, 2) and compact vectors."""
        rows, views = [unseal(one) for one in packed], len(self.views)
        cut, hashed = 4 * (2 + views), views - self.text_columns
        heads = np.frombuffer(b"".join(row[:cut] for row in rows), "<f4").reshape(-1, 2 + views)
        has = np.isfinite(heads[:, 2:])
        parts = list(
            zip(rows, (cut + 2 * self.width * has[:, :hashed].sum(axis=1)).tolist(), strict=True)
        )
        halves = np.frombuffer(b"".join(row[cut:end] for row, end in parts), "<f2")
        small = np.frombuffer(b"".join(row[end:] for row, end in parts), "i1")
        vectors = np.full((len(rows), views, self.width), np.nan, np.float32)
        vectors[:, :hashed][has[:, :hashed]] = halves.reshape(-1, self.width)
        vectors[:, hashed:][has[:, hashed:]] = small.reshape(-1, self.width) / np.float32(
            _BYTE_STEPS
        )
        vectors *= heads[:, 2:, None]
        return heads[:, :2], vectors


def fills_a_hit(duration_s: float, length_s: float) -> bool:
    """Say whether a file is one hit: no longer than a hit, or a clip with no room for a second."""
    return duration_s <= max(length_s, min(2 * length_s, ONE_MOMENT_S))


def fixed_noise(*shape: int) -> np.ndarray:
    """Return values spread evenly about zero that, unlike NumPy's, no release will change."""
    stream = hashlib.shake_128(b"medsys").digest(int(np.prod(shape)))
    return np.frombuffer(stream, np.uint8).reshape(shape) - np.float32(127.5)


def hash_features(matrix: np.ndarray, width: int) -> np.ndarray:
    """Add up columns with random signs, which keeps distances (Weinberger et al. 2009)."""
    missing = np.isnan(matrix).any(axis=1)
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % width)))
    signed = padded * np.sign(fixed_noise(padded.shape[1]))
    folded = signed.reshape(len(matrix), -1, width).sum(axis=1)
    folded[missing] = np.nan
    return folded

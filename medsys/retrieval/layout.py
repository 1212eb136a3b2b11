"""The compact vectors of an index. They depend on no statistic, so they never go out of date."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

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


@dataclass(frozen=True)
class Layout:
    """Compact vectors are float32 (rows, views, width), with NaN where a view is missing."""

    views: dict[str, View]
    width: int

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
        return cls(kept, min(_WIDEST, max(1, _VALUES_PER_WINDOW // len(kept))))

    def to_state(self) -> dict[str, Any]:
        views = {name: [v.feature, v.encoder, v.fingerprint] for name, v in self.views.items()}
        return {"views": views, "width": self.width}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        views = {name: View(*parts[:2]) for name, parts in state["views"].items()}
        for name, (*_, fingerprint) in state["views"].items():
            if views[name].fingerprint != fingerprint:
                raise MedsysError(f"the weights of {name} are no longer those that made it")
        if not (views and 1 <= state["width"] <= _WIDEST):
            raise ValueError("its layout is impossible")
        return cls(views, state["width"])

    def compact(self, vectors: Vectors) -> np.ndarray:
        result = np.full((vectors.rows, len(self.views), self.width), np.nan, np.float32)
        for column, view in enumerate(self.views.values()):
            if view.key in vectors:
                result[:, column] = hash_features(vectors[view.key], self.width)
        return result

    def pack(self, span_s: Sequence[float], vector: np.ndarray) -> bytes:
        """Return a span, each view's scale, and the present views as half-precision values."""
        scales = np.abs(vector).max(axis=1)
        has = np.isfinite(scales)
        values = vector[has] / np.where(scales > 0, scales, 1)[has, None]
        head = np.array([*span_s, *scales], "<f4")
        return seal(head.tobytes() + values.astype("<f2").tobytes())

    def unpack(self, packed: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """Return spans (rows, 2) and compact vectors."""
        rows, views = [unseal(one) for one in packed], len(self.views)
        cut = 4 * (2 + views)
        heads = np.frombuffer(b"".join(row[:cut] for row in rows), "<f4").reshape(-1, 2 + views)
        values = np.frombuffer(b"".join(row[cut:] for row in rows), "<f2")
        has = np.isfinite(heads[:, 2:])
        vectors = np.full((len(rows), views, self.width), np.nan, np.float32)
        vectors[has] = values.reshape(-1, self.width)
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

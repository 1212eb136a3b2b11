"""Statistics of each descriptor value over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import MinLen

from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Descriptors
from medsys_plugins.encoders.norms import unit_length


@dataclass(eq=False)
class PoolEncoder(Encoder):
    """Mean, maximum and spread (standard deviation) of the descriptors; learns nothing.

    The statistics are joined in the order given; `unit` scales each to length one. Spreads merge
    by the update of Chan, Golub and LeVeque (1979), which a large mean does not disturb.
    """

    statistics: Annotated[Sequence[Literal["mean", "max", "spread"]], MinLen(1)] = (
        "mean",
        "spread",
    )
    unit: bool = False

    def summarise(self, descriptors: Descriptors) -> np.ndarray:
        values = descriptors.values
        rows = {}
        if "max" in self._kept:
            rows["max"] = values.max(axis=0)
        if "mean" in self._kept:
            rows["mean"] = values.mean(axis=0, dtype=np.float64)
        if "variance" in self._kept:
            rows["variance"] = np.square(values - rows["mean"]).mean(axis=0)
        return self._pack(len(values), rows)

    def merge(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        count = float(first[0]) + float(second[0])
        share = float(second[0]) / count
        old, new = self._unpack(first), self._unpack(second)
        rows = {}
        if "max" in old:
            rows["max"] = np.maximum(old["max"], new["max"])
        if "mean" in old:
            shift = new["mean"] - old["mean"]
            rows["mean"] = old["mean"] + share * shift
        if "variance" in old:
            within = (1 - share) * old["variance"] + share * new["variance"]
            rows["variance"] = within + share * (1 - share) * shift**2
        return self._pack(count, rows)

    def finish(self, summary: np.ndarray) -> np.ndarray:
        rows = self._unpack(summary)
        if "variance" in rows:
            rows["spread"] = np.sqrt(rows["variance"])
        pooled = np.stack([rows[name] for name in self.statistics])
        return (unit_length(pooled) if self.unit else pooled).astype(np.float32).ravel()

    @property
    def _kept(self) -> list[str]:
        needs = {"max": ["max"], "mean": ["mean"], "spread": ["mean", "variance"]}
        return sorted({row for name in self.statistics for row in needs[name]})

    def _pack(self, count: float, rows: dict[str, np.ndarray]) -> np.ndarray:
        # A variance depends on small differences between means, which float32 would lose.
        dtype = np.float64 if "variance" in rows else np.float32
        return np.concatenate([[count], *(rows[name] for name in self._kept)], dtype=dtype)

    def _unpack(self, summary: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._kept, summary[1:].reshape(len(self._kept), -1), strict=True))

"""The part under test, and the few assertions that all checks are made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from medsys import registry
from medsys.errors import MedsysError
from medsys.training.savable import check_round_trip


class BreachError(AssertionError):
    """One check failed; the message says what to mend."""


@dataclass(frozen=True)
class Subject:
    kind: str
    spec: dict[str, Any]
    example: Any = None

    def new(self) -> Any:
        return registry.create_seeded(self.kind, self.spec, 0)

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return vectors and the truth of three events, of which items show one or none.

        Unless there is an example, they are histograms whose first bins give the event away.
        """
        count = 80 if self.example is None else len(self.example)
        truth = np.eye(4, 3, dtype=np.int8)[np.arange(count) % 4]
        if self.example is not None:
            return np.array(self.example, np.float32), truth
        vectors = np.random.default_rng(0).random((count, 12), np.float32)
        vectors[:, :3] += 2 * truth
        return vectors, truth


Check = Callable[[Subject], None]


def require(holds: object, advice: str) -> None:
    if not holds:
        raise BreachError(advice)


def require_close(first: np.ndarray, second: np.ndarray, advice: str) -> None:
    """Require equal arrays, but for the rounding of float32 sums."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    slack = 1e-4 * np.abs(first[np.isfinite(first)]).max(initial=0)
    require(first.shape == second.shape and np.allclose(first, second, 0, slack, True), advice)


def require_finite(values: np.ndarray, shape: tuple[int, ...], what: str) -> None:
    require(np.shape(values) == shape, f"{what} must have shape {shape}, not {np.shape(values)}")
    require(np.isfinite(values).all(), f"{what} must be finite, but there is NaN or infinity")


def require_untouched(array: np.ndarray, use: Callable[[np.ndarray], object], what: str) -> None:
    given = array.copy()
    use(given)
    require(
        np.array_equal(given, array, equal_nan=True),
        f"{what} changes its input, which other parts share; work on a copy",
    )


def require_savable(part: Any, use: Callable[[Any], np.ndarray]) -> None:
    output = use(part)
    try:
        check_round_trip(part, use, output)
    except MedsysError as error:
        raise BreachError(str(error)) from None


SEED_IT = "two runs differ; draw all randomness from a `random_state` parameter"

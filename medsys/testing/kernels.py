"""The contracts of kernels and of their combiners."""

from functools import partial
from typing import Any

import numpy as np

from medsys.contracts.truth import UNKNOWN
from medsys.testing.subject import (
    SEED_IT,
    Subject,
    require,
    require_close,
    require_finite,
    require_savable,
    require_untouched,
)


def computes_any_block(subject: Subject) -> None:
    kernel, vectors = _fitted(subject)
    block = kernel(vectors[:3], vectors[5:])
    require_finite(block, (3, len(vectors) - 5), "a block")
    require_close(
        kernel(vectors, vectors)[:3, 5:],
        block,
        "a similarity depends on the rest of its block; learn any scale in fit",
    )


def is_positive_semi_definite(subject: Subject) -> None:
    kernel, vectors = _fitted(subject)
    gram = np.asarray(kernel(vectors, vectors), float)
    require_close(gram, gram.T, "k(a, b) must equal k(b, a)")
    require(
        _is_definite(gram),
        "the matrix has a negative eigenvalue; turn a distance d into a kernel by exp(-d)",
    )
    if kernel.divisible:
        require(
            gram.min() >= 0 and _is_definite(gram**0.1),
            "its entry-wise roots are no kernels, so it must not set divisible",
        )


def shares_no_array(subject: Subject) -> None:
    kernel, vectors = _fitted(subject)
    require_untouched(vectors, lambda given: kernel(given, given), "the kernel")
    require(
        not np.shares_memory(kernel(vectors, vectors), kernel(vectors, vectors)),
        "return a new array each time, since callers overwrite it",
    )


def survives_saving(subject: Subject) -> None:
    kernel, vectors = _fitted(subject)
    require_savable(kernel, lambda one: one(vectors, vectors))


def gives_a_weight_per_kernel(subject: Subject) -> None:
    _require_weights(_weights(subject, gaps=False))


def copes_with_gaps(subject: Subject) -> None:
    _require_weights(_weights(subject, gaps=True))


def is_repeatable(subject: Subject) -> None:
    require_close(_weights(subject, gaps=False), _weights(subject, gaps=False), SEED_IT)


def _fitted(subject: Subject) -> tuple[Any, np.ndarray]:
    kernel = subject.new()
    kernel.fit(*subject.vectors())
    return kernel, subject.vectors()[0]


def _is_definite(gram: np.ndarray) -> bool:
    eigenvalues = np.linalg.eigvalsh(gram)
    return eigenvalues[0] >= -1e-5 * abs(eigenvalues[-1])


def _weights(subject: Subject, *, gaps: bool) -> np.ndarray:
    """Weigh three views. With gaps, one lacks a third of the items and some labels are unknown."""
    vectors, truth = subject.vectors()
    rows = [np.arange(len(truth))] * 3
    if gaps:
        rows[1], truth[::7, 0] = rows[1][len(truth) // 3 :], UNKNOWN
    views = np.array_split(vectors, 3, axis=1)
    grams = [partial(_gram, view, items) for view, items in zip(views, rows, strict=True)]
    return np.asarray(subject.new().weigh(grams, truth))


def _gram(view: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gram = view[rows].astype(float) @ view[rows].T
    return gram / (gram.diagonal().mean() - gram.mean()), rows


def _require_weights(weights: np.ndarray) -> None:
    require_finite(weights, (3,), "the weights of three kernels")
    require(weights.min() >= 0 and weights.any(), "no weight may be negative, nor all of them zero")


CHECKS = (computes_any_block, is_positive_semi_definite, shares_no_array, survives_saving)
COMBINER_CHECKS = (gives_a_weight_per_kernel, copes_with_gaps, is_repeatable)

"""The contract of encoders."""

from dataclasses import replace
from typing import Any

import numpy as np

from medsys.contracts.features import Descriptors
from medsys.testing.subject import (
    SEED_IT,
    Subject,
    require,
    require_close,
    require_finite,
    require_savable,
    require_untouched,
)


def gives_one_vector_of_one_length(subject: Subject) -> None:
    encoder, found = _fitted(subject)
    summaries = [encoder.summarise(given) for given in (found, found.between(0, 1))]
    require(
        np.ndim(summaries[0]) > 0 and summaries[0].shape == summaries[1].shape,
        "a summary must be an array of one shape, however many descriptors it holds",
    )
    first, second = map(encoder.finish, summaries)
    require(first.dtype == np.float32, f"finish must return float32, not {first.dtype}")
    for vector in (first, second):
        require_finite(vector, (first.size,), "the vector")


def merges_as_if_summarised_together(subject: Subject) -> None:
    encoder, found = _fitted(subject)
    early, late = found.between(0, len(found) // 5), found.between(len(found) // 5, np.inf)
    require_close(
        _vector(encoder, found),
        encoder.finish(encoder.merge(encoder.summarise(early), encoder.summarise(late))),
        "merging two summaries must equal summarising both stretches together; "
        "keep sums and counts in the summary, and divide in finish",
    )


def leaves_its_input_alone(subject: Subject) -> None:
    encoder, found = _fitted(subject)
    require_untouched(
        found.values, lambda values: encoder.summarise(replace(found, values=values)), "summarise"
    )
    summary = encoder.summarise(found)
    require_untouched(summary, lambda given: encoder.merge(given, given), "merge")
    require_untouched(summary, encoder.finish, "finish")


def copes_with_one_blank_descriptor(subject: Subject) -> None:
    found = _descriptors(subject).between(0, 1)
    blank = replace(found, values=np.zeros_like(found.values))
    vector = _vector(_fit(subject, blank), blank)
    require_finite(vector, (vector.size,), "the vector of one descriptor of zeros")


def is_repeatable(subject: Subject) -> None:
    require_close(_vector(*_fitted(subject)), _vector(*_fitted(subject)), SEED_IT)


def survives_saving(subject: Subject) -> None:
    encoder, found = _fitted(subject)
    require_savable(encoder, lambda one: _vector(one, found))


def _descriptors(subject: Subject) -> Descriptors:
    values, _ = subject.vectors()
    positions = np.random.default_rng(1).random((len(values), 2), np.float32)
    return Descriptors(values, np.arange(len(values), dtype=float), positions)


def _fit(subject: Subject, found: Descriptors) -> Any:
    encoder = subject.new()
    if encoder.sample_size:
        encoder.fit(found.values.copy())
    return encoder


def _fitted(subject: Subject) -> tuple[Any, Descriptors]:
    """Return an encoder fitted on half of the descriptors, and the other half."""
    found = _descriptors(subject)
    half = len(found) // 2
    return _fit(subject, found.between(half, np.inf)), found.between(0, half)


def _vector(encoder: Any, found: Descriptors) -> np.ndarray:
    return encoder.finish(encoder.summarise(found))


CHECKS = (
    gives_one_vector_of_one_length,
    merges_as_if_summarised_together,
    leaves_its_input_alone,
    copes_with_one_blank_descriptor,
    is_repeatable,
    survives_saving,
)

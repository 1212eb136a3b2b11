"""Tries outside plugins on noise, so that one that cannot be saved is refused before long work."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from medsys import registry
from medsys.config import Config
from medsys.contracts.features import Descriptors
from medsys.contracts.tracks import ACTIVITY, OFFSET, ONSET, ScoreTrack
from medsys.errors import MedsysError
from medsys.extraction.vectors import Vectors
from medsys.fitting.events import TrainingSet, fit_events, score_events
from medsys.model.model import Model
from medsys.model.schema import State, model_from, model_state
from medsys.registry import Spec
from medsys.storage.state import copy_through_state

_ITEMS, _LENGTH = 60, 8
_CHECKED_ITEMS = 8


def check_savable(config: Config) -> None:
    for kind, spec in _parts(config):
        if not _holds_outsider(kind, spec):
            continue
        try:
            part, use = _rehearse(kind, spec)
            output = use(part)
        except Exception:  # it may need real data; the finished model is checked too
            continue
        try:
            check_round_trip(part, use, output)
        except MedsysError as error:
            raise MedsysError(f"{kind} {registry.name_of(spec)}: {error}") from None


def check_round_trip(part: Any, use: Callable[[Any], np.ndarray], output: np.ndarray) -> None:
    """Refuse a part unless a saved and loaded copy gives the same output."""
    copy, cause = copy_through_state(part), ""
    try:
        if np.allclose(output, use(copy), rtol=1e-4, atol=1e-6, equal_nan=True):
            return
    except Exception as error:
        cause = f" ({type(error).__name__}: {error})"
    raise MedsysError(
        f"it would score differently once saved{cause}: a plugin must keep all that it learns in "
        "attributes that end in an underscore, or define get_state and set_state"
    )


def check_model_round_trip(model: Model, vectors: Vectors) -> None:
    """Refuse a model of clips unless a saved and loaded copy scores some of them the same."""
    sample = vectors.select(np.arange(min(vectors.rows, _CHECKED_ITEMS)), vectors)

    def score(state: State) -> np.ndarray:
        restored = model_from(state)
        return restored.fuser.score(restored.clip_scores(sample))

    try:
        check_round_trip(model_state(model), score, score(model_state(model)))
    except MedsysError as error:
        raise MedsysError(f"the model: {error}") from None


def example_recording() -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Return made-up descriptors, their labels, and two events' intervals in steps."""
    occurrences = [np.arange(first, 600, 60)[:, None] + np.array([0.0, 10]) for first in (10, 40)]
    labels = np.zeros((600, 2, 3), np.int8)
    for event, intervals in enumerate(occurrences):
        for first, end in intervals.astype(int):
            labels[first:end, event, ACTIVITY] = 1
            labels[first - 1 : first + 1, event, ONSET] = labels[
                end - 1 : end + 1, event, OFFSET
            ] = 1
    descriptors = np.random.default_rng(0).normal(size=(600, _LENGTH)).astype(np.float32)
    descriptors[:, :4] += 4 * labels[..., ACTIVITY].repeat(2, axis=1)
    return descriptors, labels, occurrences


def example_track(labels: np.ndarray) -> ScoreTrack:
    noise = np.random.default_rng(0).normal(0, 0.5, labels.shape)
    return ScoreTrack.of((8 * labels - 4 + noise).astype(np.float32), 1.0, ["a", "b"])


def _parts(config: Config) -> Iterator[tuple[str, Spec]]:
    yield "fusion", config.fusion
    yield from (("segmenter", spec) for spec in config.segmenters)
    for framewise in config.frame_detectors.values():
        yield from (("feature", framewise.feature), ("frame-detector", framewise.detector))
    for detector in config.detectors.values():
        yield "classifier", detector.classifier
        for view in detector.views.values():
            yield from (("feature", view.feature), ("encoder", view.encoder))
            if detector.combines:
                yield "kernel", view.kernel


def _holds_outsider(kind: str, spec: Spec) -> bool:
    if registry.current().entries[kind][registry.name_of(spec)].origin != registry.BUILT_IN:
        return True
    nested = spec.items() if isinstance(spec, Mapping) else ()
    return any(
        _holds_outsider(key, inner) for key, inner in nested if key in registry.KINDS and inner
    )


def _rehearse(kind: str, spec: Spec) -> tuple[Any, Callable[[Any], np.ndarray]]:
    """Return the part fitted to noise, and a way to use it."""
    noise = np.random.default_rng(0).random((_ITEMS, _LENGTH), np.float32)
    truth = np.eye(2, dtype=np.int8)[np.arange(_ITEMS) % 2]
    if kind in ("classifier", "fusion"):
        X = noise if kind == "classifier" else noise.astype(float).reshape(_ITEMS, 2, -1)
        return fit_events(kind, spec, TrainingSet(X, truth)), partial(score_events, X=X)
    part = registry.create(kind, spec)
    descriptors, labels, occurrences = example_recording()
    if kind == "frame-detector":
        part.fit(descriptors, labels, np.full(2, 10.0))
        return part, lambda detector: detector.decision_function(descriptors)
    if kind == "segmenter":
        part.fit(example_track(labels), occurrences)
        return part, lambda segmenter: segmenter.predict(example_track(labels), 0)
    if kind == "kernel":
        part.fit(noise, truth)
        return part, lambda kernel: kernel(noise, noise)
    if kind == "encoder":
        found = Descriptors(noise, np.zeros(_ITEMS), noise[:, :2])
        if part.sample_size:
            part.fit(noise)
        return part, lambda encoder: encoder.finish(encoder.summarise(found))
    return part, lambda _: np.empty(0)  # a feature learns nothing

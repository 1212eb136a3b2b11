"""Tries outside plugins on noise, so that one that cannot be saved is refused before long work."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from medsys import registry
from medsys.config import Config
from medsys.contracts.features import Descriptors
from medsys.errors import MedsysError
from medsys.fitting import fit_events, score_events
from medsys.registry import Spec
from medsys.storage.state import copy_through_state

_ITEMS, _LENGTH = 60, 8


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


def _parts(config: Config) -> Iterator[tuple[str, Spec]]:
    yield "fusion", config.fusion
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
    return any(_holds_outsider(key, own) for key, own in nested if key in registry.KINDS and own)


def _rehearse(kind: str, spec: Spec) -> tuple[Any, Callable[[Any], np.ndarray]]:
    """Return the part fitted to noise, and a way to use it."""
    noise = np.random.default_rng(0).random((_ITEMS, _LENGTH), np.float32)
    truth = np.eye(2, dtype=np.int8)[np.arange(_ITEMS) % 2]
    if kind in ("classifier", "fusion"):
        X = noise if kind == "classifier" else noise.astype(float).reshape(_ITEMS, 2, -1)
        return fit_events(kind, spec, X, truth), partial(score_events, X=X)
    part = registry.create(kind, spec)
    if kind == "kernel":
        part.fit(noise, truth)
        return part, lambda kernel: kernel(noise, noise)
    if kind == "encoder":
        found = Descriptors(noise, np.zeros(_ITEMS), noise[:, :2])
        if part.sample_size:
            part.fit(noise)
        return part, lambda encoder: encoder.finish(encoder.summarise(found))
    return part, lambda _: np.empty(0)  # a feature learns nothing

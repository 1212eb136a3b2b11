"""Turns parts and what they learned into JSON and arrays, and back. Nothing is pickled."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from medsys import registry
from medsys.errors import MedsysError

# Trusted on top of skops' own list, which has scikit-learn's estimators and NumPy's arrays.
_TRUSTED_TYPES = [
    "numpy.dtype",
    "sklearn._loss._loss.CyHalfBinomialLoss",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",  # only because check_trees follows
]


def flatten(value: Any, keep_array: Callable[[np.ndarray], Any]) -> Any:
    """Return `value` as JSON, in which each array is replaced by what `keep_array` returns."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise MedsysError("an array of Python objects cannot be saved")
        return {"array": keep_array(value)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [flatten(item, keep_array) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"dict": {key: flatten(item, keep_array) for key, item in value.items()}}
    if type(value).__module__.startswith("sklearn."):
        return {"skops": keep_array(_dump_estimator(value)), **_identity(value)}
    if identity := _identity(value):
        return {
            **identity,
            "version": getattr(value, "version", 1),
            "parameters": flatten(registry.parameters(value), keep_array),
            "state": flatten(_state_of(value), keep_array),
        }
    raise MedsysError(
        f"a {type(value).__name__} cannot be saved: a plugin's state must be arrays, JSON values "
        "or scikit-learn estimators, or it must define get_state and set_state"
    )


def restore(node: Any, fetch_array: Callable[[Any], np.ndarray]) -> Any:
    """Undo `flatten`. Classes come only from the registry and from skops' trusted types."""
    match node:
        case list():
            return [restore(item, fetch_array) for item in node]
        case {"array": name}:
            return fetch_array(name)
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(restore(items, fetch_array))
        case {"dict": items}:
            return {key: restore(item, fetch_array) for key, item in items.items()}
        case {"skops": name}:
            return _load_estimator(fetch_array(name))
        case {"kind": kind, "name": name, "version": version}:
            settings = restore(node["parameters"], fetch_array)
            return _rebuild(kind, name, version, settings, restore(node["state"], fetch_array))
        case dict():
            raise ValueError("unknown kind of entry")
    return node


def digest(value: Any) -> str:
    """Return a hash of anything that can be saved, parts' versions and state included."""

    def hash_array(array: np.ndarray) -> Any:
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(flatten(value, hash_array)).encode()).hexdigest()


def copy_through_state(value: Any) -> Any:
    """Return what saving and loading `value` would give."""
    return restore(flatten(value, lambda array: array), lambda array: array)


def _identity(part: object) -> dict[str, str]:
    found = registry.current().identify(part)
    return {"kind": found[0], "name": found[1]} if found else {}


def _state_of(part: Any) -> dict[str, Any]:
    if hasattr(part, "get_state"):
        return part.get_state()
    return {key: value for key, value in vars(part).items() if _is_learned(key)}


def _is_learned(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")


def _dump_estimator(estimator: object) -> np.ndarray:
    import skops.io

    data = skops.io.dumps(estimator)
    if untrusted := set(skops.io.get_untrusted_types(data=data)) - set(_TRUSTED_TYPES):
        raise MedsysError(
            f"{type(estimator).__name__} cannot be saved: it holds {', '.join(sorted(untrusted))}"
        )
    return np.frombuffer(data, np.uint8)


def _load_estimator(data: np.ndarray) -> object:
    import skops.io

    from medsys.storage.old_estimators import is_outdated, load_outdated
    from medsys.storage.trees import check_trees

    load = load_outdated if is_outdated(content := data.tobytes()) else skops.io.loads
    estimator = load(content, _TRUSTED_TYPES)
    check_trees(estimator)
    return estimator


def _rebuild(kind: str, name: str, version: int, settings: dict, state: dict) -> Any:
    if name not in registry.current().entries[kind]:
        raise MedsysError(
            f"it needs the {kind} plugin {name!r}; install that, or give its file with --plugin"
        )
    cls = registry.current().load(kind, name)
    installed = getattr(cls, "version", 1)
    if version < installed and hasattr(cls, "migrate"):
        settings, state = cls.migrate(version, settings, state)
    elif version != installed:
        raise MedsysError(
            f"it was made with version {version} of the {kind} {name!r}, and version {installed} "
            "is installed; install the version that made it, or train again"
        )
    part = registry.create(kind, name, **settings)
    if hasattr(part, "set_state"):
        part.set_state(state)
    else:
        vars(part).update({key: value for key, value in state.items() if _is_learned(key)})
    return part

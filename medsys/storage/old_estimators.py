"""Converts estimators that were stored under scikit-learn 1.9 or earlier.

1.10 cannot read their trees, since it added categorical splits. And its sigmoid calibration takes
log odds where theirs took probabilities.
"""

import io
import json
import re
import warnings
import zipfile
from typing import Any

import numpy as np
import skops.io
from sklearn.calibration import _CalibratedClassifier
from sklearn.ensemble._forest import BaseForest
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.isotonic import IsotonicRegression
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF

from medsys.storage.trees import parts_of

_NOT_CATEGORICAL, _SPLIT_LEAF = -1, -1
_MOST_FEATURES = 2**24
_KNOTS = 2001
_ADDED = (
    "categorical_features",
    "is_categorical_",
    "_categorical_encoder",
    "_categorical_counts",
    "_preprocessor",
)


def is_outdated(data: bytes) -> bool:
    """Say whether a skops file holds an estimator from before 1.10."""
    outdated = []

    def note(node: dict[str, Any]) -> dict[str, Any]:
        match node:
            case {"_sklearn_version": {"content": str(version)}}:
                outdated.append(re.match(r'"1\.\d\.', version))
        return node

    with zipfile.ZipFile(io.BytesIO(data)) as file:
        json.loads(file.read("schema.json"), object_hook=note)
    return any(outdated)


def load_outdated(data: bytes, trusted: list[str]) -> object:
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        estimator = skops.io.loads(_with_trees_converted(data), trusted=trusted)
    for part in list(parts_of(estimator)):
        if isinstance(part, BaseDecisionTree | BaseForest):
            vars(part).update(dict.fromkeys(_ADDED) | vars(part))
        elif isinstance(part, _CalibratedClassifier) and part.method == "sigmoid":
            _convert_sigmoid(part)
    return estimator


def _convert_sigmoid(calibrated: _CalibratedClassifier) -> None:
    """Trace each curve by an isotonic one, which still takes probabilities."""
    if not hasattr(calibrated.estimator, "decision_function"):
        knots = np.linspace(0, 1, _KNOTS)
        calibrated.method = "isotonic"
        calibrated.calibrators = [
            IsotonicRegression(increasing=bool(one.a_ < 0)).fit(knots, one.predict(knots))
            for one in calibrated.calibrators
        ]


def _with_trees_converted(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as old:
        arrays: dict[str, np.ndarray] = {}

        def convert(node: dict[str, Any]) -> dict[str, Any]:
            is_tree = node.get("__loader__") == "TreeNode"
            if is_tree and len(arguments := node["__reduce__"]["args"]["content"]) == 3:
                if (width := int(arguments[0]["content"])) > _MOST_FEATURES:
                    raise ValueError("a decision tree has too many features")
                name = f"categories-{width}.npy"
                arrays[name] = np.broadcast_to(np.intp(_NOT_CATEGORICAL), width)
                arguments.append(arguments[1] | {"file": name, "__id__": -width})
                name = node["content"]["content"]["nodes"]["file"]
                arrays[name] = _widened(np.load(io.BytesIO(old.read(name)), allow_pickle=False))
            return node

        schema = json.loads(old.read("schema.json"), object_hook=convert)
        with zipfile.ZipFile(converted := io.BytesIO(), "w") as new:
            new.writestr("schema.json", json.dumps(schema))
            for name in set(old.namelist()) - {"schema.json", *arrays}:
                new.writestr(name, old.read(name))
            for name, array in arrays.items():
                with new.open(name, "w") as file:
                    np.save(file, array)
    return converted.getvalue()


def _widened(old: np.ndarray) -> np.ndarray:
    nodes = np.zeros(len(old), NODE_DTYPE)
    for field in old.dtype.names or ():
        nodes[field] = old[field]
    nodes["split_kind"][nodes["left_child"] == TREE_LEAF] = _SPLIT_LEAF
    return nodes

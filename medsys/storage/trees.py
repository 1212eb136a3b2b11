"""Checks loaded decision trees, whose indices scikit-learn follows without bounds checks."""

from collections.abc import Iterator
from functools import partial
from types import MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.tree._tree import TREE_LEAF, Tree


def check_trees(estimator: object) -> None:
    """Raise ValueError if a tree anywhere in `estimator` would read outside itself or its input."""
    for part in parts_of(estimator):
        if isinstance(part, Tree):
            _check_nodes(part)
        else:
            _check_widths(part)


def parts_of(root: object) -> Iterator[Any]:
    """Yield, once each, all objects that can be reached from one that skops has built."""
    seen: dict[int, object] = {}  # keeping each object keeps its id from being used again
    waiting = [root]
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, type | ModuleType):
            continue
        seen[id(part)] = part
        yield part
        waiting += getattr(part, "__dict__", {}).values()
        match part:
            case dict():
                waiting += [*part, *part.values()]
            case list() | tuple() | set() | frozenset():
                waiting += part
            case np.ndarray() if part.dtype.hasobject:
                waiting += part.ravel().tolist()
            case MethodType():
                waiting.append(part.__self__)
            case partial():
                waiting += [part.func, part.args, part.keywords]


def _check_nodes(tree: Tree) -> None:
    if not 0 < tree.node_count <= tree.capacity:  # before any array of that length is viewed
        raise ValueError("a decision tree has a wrong number of nodes")
    splits = np.flatnonzero(tree.children_left != TREE_LEAF)
    children = np.stack([tree.children_left[splits], tree.children_right[splits]])
    # Children are stored after their parent, which also rules out a loop.
    if not ((splits < children) & (children < tree.node_count)).all():
        raise ValueError("a decision tree points outside its nodes")
    if len(np.unique(children)) < children.size:
        raise ValueError("a decision tree has a node with two parents")
    if not ((tree.feature[splits] >= 0) & (tree.feature[splits] < tree.n_features)).all():
        raise ValueError("a decision tree splits on a feature that it does not have")
    if tree.compute_node_depths().max() - 1 > tree.max_depth:  # which sizes decision_path's buffer
        raise ValueError("a decision tree is deeper than it states")


def _check_widths(owner: object) -> None:
    """An ensemble checks its input's width once, and then has its trees skip that check."""
    attributes = getattr(owner, "__dict__", {})
    members = attributes.get("estimators_", [])
    members = members.ravel() if isinstance(members, np.ndarray) else members
    width = attributes.get("n_features_in_", 0)
    subsets = attributes.get("estimators_features_")
    widths = [width] * len(members) if subsets is None else [len(subset) for subset in subsets]
    for member, given in [(owner, width), *zip(members, widths, strict=True)]:
        tree = getattr(member, "__dict__", {}).get("tree_")
        if isinstance(tree, Tree) and not tree.n_features <= min(given, width):
            raise ValueError("a decision tree takes more features than its estimator is given")

"""Scores candidates from a few right and wrong examples, by kernel ridge regression.

The kernel adds two kinds of likeness: the cosine, and how far two items spread to the same places
along a graph of nearest neighbours (Zhou et al. 2003), which finds an event's less typical cases.
"""

import numpy as np

GRAPH_NODES = 1000

_NEIGHBOURS = 10
_ONE_SIDED = 0.1  # the weight of a link that only one of its ends chose
_SHARPNESS = 3
_SPREADING = 0.9
_COSINE_SHARE = 0.25
_RIDGE = 0.08


def direction(examples: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the vector whose product with a candidate scores it by the cosine alone."""
    return _weights(examples @ examples.T, right) @ examples


def relevance(
    examples: np.ndarray, right: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates' scores, and the vector that scores others on the same scale.

    All rows have length one. A score is near 1 for a right example and near 0 for the unrelated.
    """
    count = len(examples)
    nodes = np.concatenate([examples, candidates])
    cosines = nodes @ nodes.T
    diffusion = _diffusion(cosines)
    kernel = (
        _COSINE_SHARE * cosines[:, :count] + (1 - _COSINE_SHARE) * diffusion @ diffusion[:count].T
    )
    weights = _weights(kernel[:count], right)
    return kernel[count:] @ weights, _COSINE_SHARE * weights @ examples


def score_all(
    examples: np.ndarray, right: np.ndarray, candidates: np.ndarray
) -> tuple[list[float], np.ndarray]:
    """Do as `relevance` for any number of candidates, best first; the first form the graph."""
    close, beyond = relevance(examples, right, candidates[:GRAPH_NODES])
    return [*close.tolist(), *(candidates[GRAPH_NODES:] @ beyond).tolist()], beyond


def _weights(kernel: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(kernel + _RIDGE * np.eye(len(kernel)), right).astype(np.float32)


def _diffusion(cosines: np.ndarray) -> np.ndarray:
    """Return, as rows of length one, where a random walk from each node spends its time."""
    identity = np.eye(len(cosines), dtype=np.float32)
    others = (cosines - 2 * identity).clip(0)
    neighbours = min(_NEIGHBOURS, int(len(cosines) ** 0.5))
    chosen = others >= np.partition(others, -neighbours, axis=1)[:, -neighbours, None]
    links = others**_SHARPNESS * (
        (chosen & chosen.T) + np.float32(_ONE_SIDED) * (chosen | chosen.T)
    )
    scales = (links.sum(axis=1) + 1e-9) ** -0.5
    diffusion = np.linalg.inv(identity - _SPREADING * links * scales * scales[:, None])
    return diffusion / np.linalg.norm(diffusion, axis=1, keepdims=True)

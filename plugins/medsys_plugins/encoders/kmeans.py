"""k-means, and the search for nearest centres. Centres are (k, dimensions)."""

import numba
import numpy as np

LEAST_PER_CENTRE = 10
_ROUNDS = 8


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the index of each point's nearest centre."""
    return nearest_few(points, centres, 1)[:, 0]


def nearest_among(
    points: np.ndarray, centres: np.ndarray, groups: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Search only each point's row of `groups`; group g owns centres starts[g]:starts[g + 1]."""
    # Compiled code checks no bounds, and these arrays may come from a file.
    inside = starts.min() >= 0 and starts.max() <= len(centres)
    if not inside or groups.max(initial=0) + 2 > len(starts) or points.shape[1] != centres.shape[1]:
        raise ValueError("the centres do not fit the points or their groups")
    return _nearest_in_groups(points, centres, _half_squares(centres), groups, starts)


def nearest_few(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """Return the indices (points, count) of each point's nearest centres, nearest first."""
    closeness = points @ centres.T
    closeness -= _half_squares(centres)
    found = np.empty((len(points), min(count, len(centres))), np.intp)
    for rank in range(found.shape[1]):
        if rank:
            closeness[np.arange(len(points)), found[:, rank - 1]] = -np.inf
        found[:, rank] = closeness.argmax(axis=1)
    return found


def _half_squares(centres: np.ndarray) -> np.ndarray:
    return 0.5 * np.einsum("ij,ij->i", centres, centres)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _nearest_in_groups(
    points: np.ndarray,
    centres: np.ndarray,
    half_squares: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    found = np.empty(len(points), np.intp)
    for row in range(len(points)):
        # Unsigned indices spare the check for negative ones.
        best, least = np.uintp(0), np.float32(np.inf)
        for probe in range(groups.shape[1]):
            group = groups[row, probe]
            for centre in range(np.uintp(starts[group]), np.uintp(starts[group + 1])):
                distance = half_squares[centre]
                for axis in range(points.shape[1]):
                    distance -= points[row, axis] * centres[centre, axis]
                if distance < least:
                    best, least = np.uintp(centre), distance
        found[row] = best
    return found


def distinct(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shuffle the points and drop repeats, so that still or flat footage wastes no centres."""
    keys = np.einsum("ij,j->i", points, random.standard_normal(points.shape[1]))
    return points[random.permutation(np.unique(keys, return_index=True)[1])]


def refine(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the centres after Lloyd's rounds. One that attracts no point stays where it is."""
    centres = centres.copy()
    for _ in range(_ROUNDS):
        owners = nearest(points, centres)
        counts = np.bincount(owners, minlength=len(centres))[:, None]
        np.divide(sum_by(owners, points, len(centres)), counts, out=centres, where=counts > 0)
    return centres


def cluster(points: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Return up to `most` centres, with no more than one per `LEAST_PER_CENTRE` distinct points."""
    points = distinct(points, random)
    return refine(points, points[: affordable(most, len(points))])


def affordable(centres: int, points: int) -> int:
    return max(1, min(centres, points // LEAST_PER_CENTRE))


@numba.njit(cache=True, nogil=True)
def sum_by(owners: np.ndarray, points: np.ndarray, n_owners: int) -> np.ndarray:
    """Return the sum of each owner's points."""
    sums = np.zeros((n_owners, points.shape[1]), np.float32)
    for row in range(len(points)):
        total, point = sums[owners[row]], points[row]
        for axis in range(len(point)):
            total[axis] += point[axis]
    return sums

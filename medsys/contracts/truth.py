"""A truth matrix (items, events) holds 1, 0 or UNKNOWN."""

import numpy as np

UNKNOWN = -1
"""Nobody said whether this item shows this event."""

BACKGROUND = "background"
"""What an item with no event is called."""

SOMEWHERE = 2
"""For the steps of a tagged recording: the event is going on in some of them."""

_KNOWN_TO_EXCLUDE = 0.9


def learnable(truth: np.ndarray) -> np.ndarray:
    """Say for each event whether some rows show it and some do not."""
    return (truth > 0).any(axis=0) & (truth == 0).any(axis=0)


def fewest_examples(truth: np.ndarray) -> int:
    """Return the size of the smallest class of any event."""
    return int(min((truth == label).sum(axis=0).min() for label in (0, 1)))


def are_exclusive(truth: np.ndarray) -> bool:
    """Say whether no item shows two events, and enough labels are known to rely on that."""
    labelled = truth[(truth != UNKNOWN).any(axis=1)]
    return bool(
        truth.shape[1] > 1
        and len(labelled)
        and (labelled == 1).sum(axis=1).max() <= 1
        and (labelled != UNKNOWN).mean() >= _KNOWN_TO_EXCLUDE
    )

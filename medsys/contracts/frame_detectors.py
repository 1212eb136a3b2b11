"""Frame detectors score each step of a recording from its descriptors and their neighbours."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np


class FrameDetector(ABC):
    """Takes one descriptor per step, and scores activity, onsets and offsets.

    medsys chooses the step from the events' lengths. It fits one copy for each fold, and
    averages the copies' scores.
    """

    version: ClassVar[int] = 1

    learns_from_tags: ClassVar[bool] = False
    """Whether `fit` understands SOMEWHERE. The others get the times that such a one finds."""

    @property
    def context_steps(self) -> int:
        """Once fitted, how many steps to either side can change a step's score."""
        return 0

    def draft(self) -> Self:
        """Return a copy that is fitted several times faster, for a model that will be redone."""
        return self

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray, lengths: np.ndarray) -> Self:
        """Learn from all training recordings, laid end to end.

        Args:
            X: Finite float32 descriptors (steps, length). It is read-only, and may be on disk.
            y: (steps, events, 3) for ACTIVITY, ONSET and OFFSET, holding 1, 0 or UNKNOWN. Nothing
                may be learned from an UNKNOWN: held-out steps are marked so. An event may have
                no 1 at all.
            lengths: Each event's usual length, in steps.
        """

    @abstractmethod
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return finite scores (steps, events, 3) for consecutive steps; higher is likelier."""

"""The geometric mean of kernels."""

from dataclasses import dataclass
from typing import ClassVar

from medsys_plugins.combiners.average import AverageCombiner


@dataclass
class KernelProductCombiner(AverageCombiner):
    """Entry-wise geometric mean of the kernels (Gehler and Nowozin 2009).

    A kernel that is not of the form exp(-distance) is first made so, from the squared distances
    in its feature space, which keeps the result positive semi-definite.
    """

    multiplies: ClassVar[bool] = True

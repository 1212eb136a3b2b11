import numpy as np
from scipy.special import expit

from medsys_plugins.normalisers.z_score import ZScoreNormaliser


class SigmoidNormaliser(ZScoreNormaliser):
    """The logistic function of the z-score, which bounds outliers."""

    def _transform_column(self, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return expit(super()._transform_column(scores, parameters))

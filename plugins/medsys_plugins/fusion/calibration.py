"""The default fusion."""

from dataclasses import dataclass

from medsys_plugins.fusion.calibration_paper import CalibrationPaperFusion


@dataclass(eq=False, repr=False)
class CalibrationFusion(CalibrationPaperFusion):
    """Monotone curves per event; for now the paper's method with fewer bins."""

    bins: int = 12

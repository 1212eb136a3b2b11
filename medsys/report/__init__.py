"""An evaluation as one HTML page that opens with no network."""

from medsys.report.page import write_report

__all__ = ["write_report"]

"""Results → figures → HTML → PDF. It formats and draws; the wording is in templates/."""

from jmreport.report.calibration import CalibrationReport
from jmreport.report.document import Report

__all__ = ["CalibrationReport", "Report"]

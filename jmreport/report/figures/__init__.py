"""One plot a file. Each returns a Picture; the templates add its title, axis label and alt text."""

from jmreport.report.figures.answers import forest, tipping
from jmreport.report.figures.conditional_against_full import conditional_against_full
from jmreport.report.figures.envelope import envelope
from jmreport.report.figures.intervals import intervals
from jmreport.report.figures.martingale import martingale
from jmreport.report.figures.one_step_against_exact import one_step_against_exact
from jmreport.report.figures.rates import rates
from jmreport.report.figures.replicates import replicates
from jmreport.report.figures.risk_calibration import risk_calibration
from jmreport.report.figures.risk_contrast import risk_contrast
from jmreport.report.figures.risk_curve import risk_curve
from jmreport.report.figures.risk_sets import risk_sets
from jmreport.report.figures.scatter import scatter
from jmreport.report.figures.score_parts import score_parts
from jmreport.report.figures.shifts_against import shifts_against
from jmreport.report.figures.shifts_by_unit import shifts_by_unit
from jmreport.report.figures.traces import traces
from jmreport.report.figures.trajectory import trajectory
from jmreport.report.figures.visual.courses import predictive, predictive_once, trajectories
from jmreport.report.figures.visual.curves import event_curves
from jmreport.report.figures.visual.fitted import agreement, shrinkage

__all__ = [
    "agreement",
    "conditional_against_full",
    "envelope",
    "event_curves",
    "forest",
    "intervals",
    "martingale",
    "one_step_against_exact",
    "predictive",
    "predictive_once",
    "rates",
    "replicates",
    "risk_calibration",
    "risk_contrast",
    "risk_curve",
    "risk_sets",
    "scatter",
    "score_parts",
    "shifts_against",
    "shifts_by_unit",
    "shrinkage",
    "tipping",
    "traces",
    "trajectories",
    "trajectory",
]

"""Checks of joint models, from a study spec to a validation report."""

from jmreport.errors import Altered, InputError, RunFailed

# So that `jmreport --help` and the workers start quickly.
lazy from jmreport.audit.calibration import calibrate
lazy from jmreport.audit.differences import diff
lazy from jmreport.audit.replaying import replay
lazy from jmreport.audit.verification import verify
lazy from jmreport.engine import Run, render, resume, run
lazy from jmreport.engine.answer.improving import improve
lazy from jmreport.engine.fitted import FittedModel, fit
lazy from jmreport.engine.notebook import show

__all__ = [
    "Altered",
    "FittedModel",
    "InputError",
    "Run",
    "RunFailed",
    "calibrate",
    "diff",
    "fit",
    "improve",
    "render",
    "replay",
    "resume",
    "run",
    "show",
    "verify",
]

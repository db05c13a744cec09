"""Checks of joint models, from a study spec to a validation report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jmreport.errors import Altered, InputError, RunFailed

if TYPE_CHECKING:
    from jmreport.audit.calibration import calibrate
    from jmreport.audit.differences import diff
    from jmreport.audit.replaying import replay
    from jmreport.audit.verification import verify
    from jmreport.engine import Run, render, resume, run
    from jmreport.engine.fitted import FittedModel, fit
    from jmreport.engine.notebook import show

__all__ = [
    "Altered",
    "FittedModel",
    "InputError",
    "Run",
    "RunFailed",
    "calibrate",
    "diff",
    "fit",
    "render",
    "replay",
    "resume",
    "run",
    "show",
    "verify",
]
_HOMES = {
    "FittedModel": "engine.fitted",
    "calibrate": "audit.calibration",
    "diff": "audit.differences",
    "fit": "engine.fitted",
    "replay": "audit.replaying",
    "show": "engine.notebook",
    "verify": "audit.verification",
}


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `jmreport --help` and the workers start quickly.
    if name in __all__:
        return getattr(import_module(f"jmreport.{_HOMES.get(name, 'engine')}"), name)
    raise AttributeError(f"module 'jmreport' has no attribute {name!r}")

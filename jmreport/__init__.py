"""Checks of joint models, from a study spec to a validation report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jmreport.errors import Altered, InputError, RunFailed

if TYPE_CHECKING:
    from jmreport.audit.calibration import calibrate
    from jmreport.engine import Run, render, run

__all__ = ["Altered", "InputError", "Run", "RunFailed", "calibrate", "render", "run"]


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `jmreport --help` and the workers start quickly.
    if name in __all__:
        home = "jmreport.audit.calibration" if name == "calibrate" else "jmreport.engine"
        return getattr(import_module(home), name)
    raise AttributeError(f"module 'jmreport' has no attribute {name!r}")

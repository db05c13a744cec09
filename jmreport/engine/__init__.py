"""The straight line from a spec to a run folder."""

from jmreport.engine.analysis import Plan, plan
from jmreport.engine.running import Run, render, run

__all__ = ["Plan", "Run", "plan", "render", "run"]

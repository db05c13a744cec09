"""The straight line from a spec to a run folder."""

from jmreport.engine.analysis import Plan, plan
from jmreport.engine.rendering import render
from jmreport.engine.running import Run, run

__all__ = ["Plan", "Run", "plan", "render", "run"]

"""The straight line from a spec to a run folder."""

from jmreport.engine.planning import Plan, plan
from jmreport.engine.rendering import render
from jmreport.engine.resuming import resume
from jmreport.engine.running import Run, run

__all__ = ["Plan", "Run", "plan", "render", "resume", "run"]

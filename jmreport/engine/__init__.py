"""The straight line from a spec to a run folder."""

from jmreport.engine.cost import estimate_cost
from jmreport.engine.planning import Plan, plan
from jmreport.engine.rendering import render
from jmreport.engine.resuming import resume
from jmreport.engine.running import Run, run

__all__ = ["Plan", "Run", "estimate_cost", "plan", "render", "resume", "run"]

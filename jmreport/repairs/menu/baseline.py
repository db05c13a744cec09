"""A baseline hazard of another shape."""

from collections.abc import Iterator
from dataclasses import replace

from jmreport.repairs.edits import Edit, Repairable


def edits(model: Repairable) -> Iterator[Edit]:
    for part, cause in zip(model.hazard_parts, model.hazards, strict=True):
        if cause.baseline == "exponential":
            yield part.edit("use a Weibull baseline", baseline="weibull")
        # The old shape's parameters, beyond its level.
        beyond = max(len(cause.knots) - 1, int(cause.baseline == "weibull"))
        for kind in ("spline", "piecewise"):
            if kind != cause.baseline:
                yield replace(part.edit(f"use a {kind} baseline", baseline=kind), beyond=beyond)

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
        # BIC charges the usual spline so much that it would pass over a plain bend.
        if cause.baseline != "spline":
            few = {"kind": "spline", "knots": 1}
            yield replace(
                part.edit("use a spline baseline with one knot", baseline=few), beyond=beyond
            )

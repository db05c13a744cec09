"""Measures integration error: what a finer rule, in each direction, does to a fit."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from jmreport.inference.optimize import Point
from jmreport.model.arrays import Floats

ESTIMATE_TOLERANCE = 0.02
SE_TOLERANCE = 0.01


def log_likelihood_tolerance(n_subjects: int) -> float:
    """The log-likelihood's error is a sum over subjects."""
    return 0.02 + 2e-4 * n_subjects


@dataclass(frozen=True)
class IntegrationError:
    """What a finer rule did to estimates (in SE), SEs (as a share) and the log-likelihood."""

    estimates: float
    standard_errors: float
    log_likelihood: float

    @property
    def acceptable(self) -> bool:
        """Where a finer rule would take minutes, or there is none."""
        return self.estimates < ESTIMATE_TOLERANCE and self.standard_errors < 2 * SE_TOLERANCE

    def excess(self, n_subjects: int) -> float:
        """As a multiple of the tolerances."""
        return max(
            self.estimates / ESTIMATE_TOLERANCE,
            self.standard_errors / SE_TOLERANCE,
            self.log_likelihood / log_likelihood_tolerance(n_subjects),
        )


@dataclass(frozen=True)
class Refinement:
    """The changes that several finer rules make at one point, added up: (18) in docs/algorithm.md.

    `gain` and `gradient` are the changes in the log-likelihood and its gradient, `move` is the
    change in θ that follows, and `information` is the refined information.
    """

    gain: float
    gradient: Floats
    move: Floats
    information: Floats
    change: IntegrationError

    @staticmethod
    def of(base: Point, finer: list[Point], slopes: Floats, free: Floats) -> Refinement:
        """`slopes` is the Jacobian of the reported parameters that are to hold still. The
        points' gradients are along the columns of `free`, and they may lack their information."""
        coarse = base.evaluation.information
        gain = sum(point.value - base.value for point in finer)
        gradient = sum((point.gradient - base.gradient for point in finer), 0 * base.gradient)
        found = (point.evaluation.information for point in finer)
        information = coarse + sum(each - coarse for each in found if each.size)
        before, after = (free.T @ each @ free for each in (coarse, information))
        move = free @ np.asarray(np.linalg.lstsq(before, gradient)[0], float)
        errors = delta_method(slopes @ free, before)
        change = IntegrationError(
            float(np.max(np.abs(slopes @ move) / errors, initial=0)),
            float(np.max(np.abs(delta_method(slopes @ free, after) / errors - 1), initial=0)),
            abs(gain),
        )
        return Refinement(gain, gradient, move, information, change)


def steady_directions(changes: dict[int, float]) -> dict[int, float]:
    """Of the directions' changes in standard errors, the least, up to half the tolerance in all."""
    order = sorted(changes, key=changes.__getitem__)
    totals = accumulate(changes[k] for k in order)
    return {
        k: changes[k] for k, total in zip(order, totals, strict=True) if total < SE_TOLERANCE / 2
    }


def delta_method(slopes: Floats, information: Floats) -> Floats:
    """Standard errors by (15) in docs/algorithm.md. `slopes` is the Jacobian: (reported,
    parameters)."""
    curvatures, axes = np.linalg.eigh(information)
    return np.asarray(np.sqrt((slopes @ axes) ** 2 @ (1 / np.maximum(np.abs(curvatures), 1e-200))))

"""Measures integration error: what a finer rule, in each direction, does to a fit."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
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
class Difference:
    """What one more rung in one direction adds to a pass at θ. `information` may be empty."""

    theta: Floats
    log_likelihoods: Floats
    scores: Floats
    information: Floats

    @staticmethod
    def of(base: Point, finer: Point) -> Difference:
        coarse, fine = base.evaluation, finer.evaluation
        information = (
            fine.information - coarse.information if fine.information.size else np.empty(0)
        )
        gains, scores = fine.log_likelihoods - coarse.log_likelihoods, fine.scores - coarse.scores
        return Difference(base.theta, gains, scores, information)


@dataclass(frozen=True)
class Refinement:
    """The differences that several finer rules make, added up: (18) in docs/algorithm.md.

    `gain` and `gradient` are the changes in the log-likelihood and its gradient, `move` is the
    change in θ that follows, and `information` is the refined information.
    """

    gain: float
    gradient: Floats
    move: Floats
    information: Floats
    change: IntegrationError


@dataclass(frozen=True)
class Yardstick:
    """The information by which changes are judged.

    `slopes` is the Jacobian of the reported parameters that are to hold still. Gradients are along
    the columns of `free`.
    """

    information: Floats
    slopes: Floats
    free: Floats

    def step(self, gradient: Floats) -> Floats:
        return np.asarray(self._inverse @ gradient)

    def refinement(self, differences: Collection[Difference]) -> Refinement:
        gain = float(sum(each.log_likelihoods.sum() for each in differences))
        scores = sum((each.scores.sum(axis=0) for each in differences), np.zeros(len(self.free)))
        added = [each.information for each in differences if each.information.size]
        information, move = sum(added, self.information), self.step(gradient := scores @ self.free)
        errors = self._errors_under(information) if added else self._errors
        change = IntegrationError(
            float(np.max(np.abs(self.slopes @ move) / self._errors, initial=0)),
            float(np.max(np.abs(errors / self._errors - 1), initial=0)),
            abs(gain),
        )
        return Refinement(gain, gradient, move, information, change)

    @cached_property
    def _inverse(self) -> Floats:
        projected = self.free.T @ self.information @ self.free
        return np.asarray(self.free @ np.linalg.pinv(projected, 1e-14, hermitian=True))

    @cached_property
    def _errors(self) -> Floats:
        return self._errors_under(self.information)

    def _errors_under(self, information: Floats) -> Floats:
        return delta_method(self.slopes @ self.free, self.free.T @ information @ self.free)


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

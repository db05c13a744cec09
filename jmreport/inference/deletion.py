"""Estimates without one unit (a subject, or a group of them), on the joint likelihood.

Deleting is giving a weight of zero. With only the survival parameters free, that removes just the
event record: the rest of the subject's likelihood does not depend on them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.inference.fit import Fit, boundaries_at
from jmreport.inference.optimize import (
    TOLERANCE,
    NotConverged,
    Point,
    Problem,
    newton,
    quasi_newton,
)
from jmreport.model.arrays import Floats, Ints
from jmreport.model.jacobian import jacobian, reported_values

SUBJECTS_AT_ONCE = 4000
# A share of the full data's information, in the direction that keeps least of it.
NO_INFORMATION = 1e-7
BOUNDARY_WORDS = {
    "infinite": "runs off to infinity",
    "zero_variance": "falls to zero",
    "perfect_correlation": "reaches ±1",
}


@dataclass(frozen=True)
class LikelihoodDeletion:
    fit: Fit
    directions: Floats
    units: Ints
    """Each subject's unit."""
    base: Point
    """The full data's maximum under the rule that the refits use, so that its error cancels."""

    @staticmethod
    def of(fit: Fit, directions: Floats, units: Ints) -> "LikelihoodDeletion":
        likelihood = fit.model.likelihood(fit.data, fit.subject_rule)
        problem = Problem(likelihood, np.ones(len(fit.data)), directions)
        tolerance = TOLERANCE if fit.boundaries else TOLERANCE / 50
        base = newton(problem, problem.start(fit.theta, 2), tolerance).last
        return LikelihoodDeletion(fit, directions, units, base)

    def one_step(self) -> Floats:
        """(units, reported parameters); NaN where the information left is not positive definite."""
        slopes = jacobian(self.fit.model.reported, self.base.theta) @ self.directions
        changes = np.empty((self.units.max() + 1, len(slopes)))
        for units, score, information in self._removed(np.arange(len(changes))):
            left = self._left(information)
            solvable = np.linalg.eigvalsh(left)[:, 0] > NO_INFORMATION
            left[~solvable] = np.eye(left.shape[1])
            step = np.linalg.solve(left, (score @ self.directions @ self._white)[:, :, None])
            changes[units] = (
                np.where(solvable[:, None], -step[:, :, 0], np.nan) @ (slopes @ self._white).T
            )
        return changes

    def __call__(self, units: Sequence[int]) -> list[Floats | str]:
        """For each unit, the exact change in the reported parameters, or why there is none."""
        likelihood = self.fit.model.likelihood(self.fit.data, self.fit.subject_rule)
        outcomes: list[Floats | str] = []
        for unit in units:
            # One unit at a time, so that its numbers do not depend on the rest of the batch.
            ((_, _, information),) = self._removed(np.array([unit]))
            problem = Problem(likelihood, (self.units != unit).astype(float), self.directions)
            try:
                outcomes.append(self._refit(problem, information))
            except NotConverged as stopped:
                outcomes.append(stopped.cause)
        return outcomes

    def _refit(self, problem: Problem, removed: Floats) -> Floats:
        model, base = self.fit.model, self.base
        if np.abs(np.linalg.eigvalsh(self._left(removed))).min() < NO_INFORMATION:
            raise NotConverged("the other units hold no information on a parameter", base.theta)
        start = problem.point(base.theta, base.evaluation)
        optimum = quasi_newton(problem, start, base.evaluation.information - removed[0])
        reached = set(boundaries_at(model, optimum)) - set(self.fit.boundaries)
        if causes := sorted(f"{b.parameter} {BOUNDARY_WORDS[b.kind]}" for b in reached):
            raise NotConverged("; ".join(causes), optimum.theta)
        return np.asarray(reported_values(model.reported, optimum.theta) - self._reported)

    @cached_property
    def _reported(self) -> Floats:
        return reported_values(self.fit.model.reported, self.base.theta)

    @cached_property
    def _white(self) -> Floats:
        """Coordinates along `directions` in which the full data's information is the identity."""
        information = self.directions.T @ self.base.evaluation.information @ self.directions
        curvatures, axes = np.linalg.eigh(information)
        return np.asarray(axes / np.sqrt(curvatures))

    def _left(self, removed: Floats) -> Floats:
        axes = self.directions @ self._white
        return np.asarray(np.eye(axes.shape[1]) - axes.T @ removed @ axes)

    def _removed(self, units: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """The score and information of these sorted units, a part at a time."""
        members = np.flatnonzero(np.isin(self.units, units))
        members = members[np.argsort(self.units[members], kind="stable")]
        owners = self.units[members]
        cuts = np.unique(np.searchsorted(owners, owners[::SUBJECTS_AT_ONCE]))
        for part in np.split(members, cuts[1:]):
            likelihood = self.fit.model.likelihood(self.fit.data.take(part), self.fit.subject_rule)
            information = likelihood.evaluate(self.base.theta, 2).information
            these, starts = np.unique(self.units[part], return_index=True)
            score = np.add.reduceat(self.base.evaluation.scores[part], starts)
            yield these, score, np.add.reduceat(information, starts)

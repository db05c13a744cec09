"""Estimates without one unit (a subject, or a group of them), on the joint likelihood.

Deleting is giving a weight of zero. With only the survival parameters free, that removes just the
event record: the rest of the subject's likelihood does not depend on them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Protocol, cast

import numpy as np

from jmreport.inference.boundaries import boundaries_at
from jmreport.inference.fit import WALD_95, Fit, objective_of
from jmreport.inference.optimize import (
    TOLERANCE,
    NotConverged,
    Objective,
    Point,
    newton,
    quasi_newton,
)
from jmreport.inference.refinement import delta_method
from jmreport.model.arrays import Floats, Ints
from jmreport.model.parameters.jacobian import jacobian, reported_values, running_off
from jmreport.parallel import Mapper

VALUES_AT_ONCE = 2_000_000
# A share of the full data's information, in the direction that keeps least of it.
NO_INFORMATION = 1e-7
SMALL_MOVE, NEAR_THE_EDGE = 0.3, 0.05
BOUNDARY_WORDS = {
    "infinite": "runs off to infinity",
    "zero_variance": "falls to zero",
    "perfect_correlation": "reaches ±1",
    "singular_covariance": "makes the covariance singular",
}


class Derived(Protocol):
    """Functions of θ that a deletion follows after the parameters, such as estimands."""

    @property
    def estimates(self) -> Floats: ...

    @property
    def standard_errors(self) -> Floats: ...

    def at(self, theta: Floats, kept: Floats) -> tuple[Floats, Floats]:
        """Their values, and their derivatives by θ. `kept` is 1 or 0 for each subject."""

    def unaveraged(self, units: Ints) -> Floats:
        """(units, functions): how they change with θ held, for want of each unit's covariates."""


@dataclass(frozen=True)
class LikelihoodDeletion:
    """Deletions from one fit, in which θ moves along the columns of `directions`."""

    fit: Fit
    directions: Floats
    units: Ints
    """Each subject's unit."""
    base: Point
    """The full data's maximum under the rule that the refits use, so that its error cancels."""
    derived: Derived

    @staticmethod
    def of(fit: Fit, directions: Floats, units: Ints, derived: Derived) -> LikelihoodDeletion:
        objective = objective_of(fit.model, fit.data, fit.subject_rule, directions)
        tolerance = TOLERANCE if fit.boundaries else TOLERANCE / 50
        base = newton(objective, objective.start(fit.theta, 2), tolerance).last
        return LikelihoodDeletion(fit, directions, units, base, derived)

    def one_step(self) -> Floats:
        """One Newton step without each unit: (20) in docs/algorithm.md.

        The result is (2, units, parameters and derived): the changes, and the factors by which
        standard errors grow. It is NaN where the information left is not positive definite.
        """
        found = np.empty((2, self.units.max() + 1, len(self._slopes)))
        for units, score, information in self._removed(np.arange(found.shape[1])):
            left = self._left(information)
            solvable = np.linalg.eigvalsh(left)[:, 0] > NO_INFORMATION
            left[~solvable] = np.eye(left.shape[1])
            spread = self._slopes @ np.linalg.inv(left)
            changes = -np.vecdot(spread, (score @ self._axes)[:, None])
            changes[:, len(self.fit.names) :] += self._unaveraged[units]
            both = [changes, self._growth(np.vecdot(spread, self._slopes))]
            found[:, units] = np.where(solvable[:, None], both, np.nan)
        return found

    def exact(self, units: Ints, each: Mapper) -> list[Floats | str]:
        """For these sorted units, the exact changes and growths, or why there are none."""
        parts = (
            zip(these, information, strict=True) for these, _, information in self._removed(units)
        )
        return each(self._refits, list(chain.from_iterable(parts)))

    def _refits(self, removed: Sequence[tuple[int, Floats]]) -> list[Floats | str]:
        whole = objective_of(self.fit.model, self.fit.data, self.fit.subject_rule, self.directions)
        outcomes: list[Floats | str] = []
        for unit, information in removed:
            objective = replace(whole, weights=1.0 * (self.units != unit))
            try:
                outcomes.append(self._refit(objective, unit, information))
            except NotConverged as stopped:
                outcomes.append(stopped.cause)
        return outcomes

    def _refit(self, objective: Objective, unit: int, removed: Floats) -> Floats:
        model, base = self.fit.model, self.base
        shares, axes = np.linalg.eigh(self._left(removed))
        if (lost := np.abs(shares) < NO_INFORMATION).any():
            names = sorted(running_off(model.reported, base.theta, *axes.T[lost] @ self._axes.T))
            raise NotConverged(f"the other data cannot estimate {', '.join(names)}", base.theta)
        information = base.evaluation.information - removed
        optimum = quasi_newton(objective, objective.point(base.theta, base.evaluation), information)
        reached = set(boundaries_at(model, optimum)) - set(self.fit.boundaries)
        if causes := sorted(f"{b.parameter} {BOUNDARY_WORDS[b.kind]}" for b in reached):
            raise NotConverged("; ".join(causes), optimum.theta)
        (values, slopes), count = self._at_base, len(self.fit.names)
        changes = np.append(
            reported_values(model.reported, optimum.theta) - values[:count],
            slopes[count:] @ (optimum.theta - base.theta) + self._unaveraged[unit],
        )
        growth = self._growth_under(self._slopes, information)
        if self._may_cross(changes, growth):
            final = objective.start(optimum.theta, 2, optimum.last.evaluation)
            moved, slopes = self._at(optimum.theta, objective.weights)
            changes = moved - values
            growth = self._growth_under(slopes @ self._axes, final.evaluation.information)
        return np.array([changes, growth])

    def _may_cross(self, changes: Floats, growth: Floats) -> bool:
        """Whether the refit's own standard errors, which cost another pass, could matter: after a
        small move they are within a few percent of those at the full estimates, and what is derived
        from θ moves in a straight line."""
        fit = self.fit
        estimates = np.append(fit.estimates, self.derived.estimates)
        errors = np.append(fit.standard_errors, self.derived.standard_errors)
        before, after = np.abs(estimates) / errors, np.abs(estimates + changes) / errors / growth
        crosses = (after > WALD_95) != (before > WALD_95)
        near = crosses | (np.abs(after / WALD_95 - 1) < NEAR_THE_EDGE)
        near[: len(fit.names)] &= np.isin(fit.names, fit.model.structure.coefficient_names)
        large = np.abs(changes) > SMALL_MOVE * errors
        return bool(large.any() or (near & np.isfinite(after)).any())

    def _growth_under(self, slopes: Floats, information: Floats) -> Floats:
        return self._growth(delta_method(slopes, self._axes.T @ information @ self._axes) ** 2)

    def _growth(self, variances: Floats) -> Floats:
        """The factors by which standard errors grow; NaN for a parameter that is held fixed."""
        before = np.vecdot(self._slopes, self._slopes)
        return np.asarray(np.sqrt(variances / np.where(before > 0, before, np.nan)))

    @cached_property
    def _slopes(self) -> Floats:
        return cast(Floats, self._at_base[1] @ self._axes)

    @cached_property
    def _at_base(self) -> tuple[Floats, Floats]:
        return self._at(self.base.theta, np.ones(len(self.units)))

    @cached_property
    def _unaveraged(self) -> Floats:
        return self.derived.unaveraged(self.units)

    def _at(self, theta: Floats, kept: Floats) -> tuple[Floats, Floats]:
        """The parameters and what is derived from them, with their derivatives by θ."""
        reported, (values, slopes) = self.fit.model.reported, self.derived.at(theta, kept)
        values = np.append(reported_values(reported, theta), values)
        return values, np.vstack([jacobian(reported, theta), slopes])

    @cached_property
    def _axes(self) -> Floats:
        """Coordinates along `directions` in which the full data's information is the identity."""
        information = self.directions.T @ self.base.evaluation.information @ self.directions
        curvatures, axes = np.linalg.eigh(information)
        return np.asarray(self.directions @ axes / np.sqrt(np.abs(curvatures)))

    def _left(self, removed: Floats) -> Floats:
        """The full information less `removed`, in the coordinates of `_axes`."""
        return np.asarray(np.eye(self._axes.shape[1]) - self._axes.T @ removed @ self._axes)

    def _removed(self, units: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """The score and information of these sorted units, a part at a time."""
        members = np.flatnonzero(np.isin(self.units, units))
        members = members[np.argsort(self.units[members], kind="stable")]
        owners, at_once = self.units[members], max(1, VALUES_AT_ONCE // len(self.base.theta) ** 2)
        cuts = np.unique(np.searchsorted(owners, owners[::at_once]))
        for part in np.split(members, cuts[1:]) if len(members) else ():
            likelihood = self.fit.model.likelihood(self.fit.data.take(part), self.fit.subject_rule)
            information = likelihood.evaluate(self.base.theta, 2).information
            these, starts = np.unique(self.units[part], return_index=True)
            score = np.add.reduceat(self.base.evaluation.scores[part], starts)
            yield these, score, np.add.reduceat(information, starts)

"""How differently one arm's leavers would have to fare for an interval to reach zero:
(32) in docs/algorithm.md.

A shift is added to the predictor of a leaver's unseen value, or to its log hazard after censoring.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.interpolate import CubicSpline

from jmreport.estimands.counts import Counting
from jmreport.estimands.event_curves import EventCurves, Stretch, hazard_masses
from jmreport.estimands.intervals import SIDES
from jmreport.estimands.leavers import Leavers
from jmreport.estimands.running import Estimated
from jmreport.inference.fit import WALD_95, Fit
from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.likelihood.posterior_means import posteriors
from jmreport.results.answer.estimands import EstimandRow, TippingResult, TippingRow

STEP = 0.01
STEPS_A_SIDE, STEPS_TO_TIP = 10, 7
# On a log or logit scale. No claim about leavers that goes further would be believed.
FARTHEST = 5.0
FACTORS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8, 1, 1.25, 1.5, 2, 3, 5, 10, 20, 50, 100)
NUMBERS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Tipping:
    fit: Fit
    estimated: Estimated
    leavers: Leavers

    def result(self) -> TippingResult:
        leavers, given = self.leavers, np.array(self.leavers.settings.shifts)
        plan = tipping_plan(leavers).model_copy(update={"category": self._category})
        if self._row.p_value is None:
            held = self.estimated.result.held
            cause = "is held by design" if held else "has no interval to tip"
            return plan.model_copy(update={"failure": f"the estimand {cause}"})
        if not leavers.left.any():
            return plan.model_copy(update={"rows": self._rows(np.zeros(1), self._base[:, None])})
        shifts = self._grid()
        numbers = self._shifted(shifts)
        tips = self._crossings(shifts, numbers)
        if len(given):
            shifts = np.union1d(np.log(given) if self.leavers.on == "hazard" else given, 0.0)
            numbers = self._shifted(shifts)
        rows = self._rows(shifts, numbers)
        points = self._rows(tips, self._shifted(tips)) if len(tips) else ()
        rows = tuple(sorted({*rows, *points}, key=lambda row: row.shift))
        found = dict(zip(("tipping_point", "opposite_point"), points, strict=False))
        return plan.model_copy(update={"rows": rows, **found})

    @cached_property
    def _category(self) -> str:
        return self.estimated.result.rows[self.estimated.result.lead].category

    @cached_property
    def _row(self) -> EstimandRow:
        leavers = self.leavers
        return self.estimated.result.difference(leavers.compared, leavers.time, self._category)

    @cached_property
    def _jet(self) -> Floats:
        place = self.estimated.result.rows.index(self._row)
        return np.asarray(self.estimated.jets[place, : 1 + len(self.fit.theta)])

    @cached_property
    def _base(self) -> Floats:
        return np.array([self._jet[0], np.linalg.norm(self._jet[1:] @ self.fit.covariance_root)])

    def _grid(self) -> Floats:
        """Round steps, on both sides of zero, that reach past any crossings."""
        if self.leavers.on == "hazard":
            return cast(Floats, np.log(FACTORS))
        endpoint = self.fit.model.structure.endpoints[self.estimated.estimand.design.part]
        scale = endpoint.unit * 2**10 if self.leavers.on == "values" else FARTHEST
        trials = np.outer(scale * 0.5 ** np.arange(18, -0.5, -0.5), [1, -1]).ravel()
        crossed = self._nearest(trials[self._gaps(self._shifted(trials, False)).min(axis=0) <= 0])
        step = abs(crossed[-1]) / STEPS_TO_TIP if len(crossed) else scale / STEPS_A_SIDE
        rounded = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(step))
        steps = np.arange(-STEPS_A_SIDE, STEPS_A_SIDE + 1)
        return np.asarray(steps * rounded[rounded >= step][0])

    def _gaps(self, numbers: Floats) -> Floats:
        """(2, shifts): how far the lower and the upper end have still to move to reach zero."""
        value, error = self._base
        return np.asarray(
            (numbers[0] + SIDES[:, None] * numbers[1]) * np.sign(value + SIDES * error)[:, None]
        )

    def _crossings(self, shifts: Floats, numbers: Floats) -> Floats:
        ends = (CubicSpline(shifts, gaps) for gaps in self._gaps(numbers))
        return self._nearest(np.concatenate([end.roots(extrapolate=False) for end in ends]))

    def _nearest(self, shifts: Floats) -> Floats:
        """The one nearest to zero. An interval that holds zero can leave it on either side, so
        the nearest of the other sign then follows."""
        shifts = shifts[np.argsort(np.abs(shifts), kind="stable")]
        first = np.sort(np.unique(np.sign(shifts), return_index=True)[1])
        return np.asarray(shifts[first[: 1 if self._row.excludes_zero else 2]])

    def _rows(self, shifts: Floats, numbers: Floats) -> tuple[TippingRow, ...]:
        shown = np.exp(shifts) if self.leavers.on == "hazard" else shifts
        return tuple(
            TippingRow(shift=float(f"{s:.12g}"), estimate=x, lower=x - m, upper=x + m)
            for s, x, m in zip(shown, numbers[0], WALD_95 * numbers[1], strict=True)
        )

    def _shifted(self, shifts: Floats, with_slopes: bool = True) -> Floats:
        """(2, shifts): the difference and its standard error.

        Who left is itself a sample, so the error has a part from the spread of the members'
        changes, which is correlated with the part from θ.
        """
        fit, members = self.fit, self.leavers.members
        changes = self._changes(fit.theta, shifts)
        mean, slopes = changes.mean(axis=0), np.tile(self._jet[1:], (len(shifts), 1))
        if with_slopes and self.leavers.on != "values":
            moved = [self._changes(fit.theta + STEP * way, shifts).mean(0) for way in fit.free.T]
            slopes += (moved - mean).T / STEP @ np.linalg.pinv(fit.free)
        through_theta, own = fit.influences @ slopes.T, (changes - mean) / len(members)
        of_theta = np.linalg.norm(slopes @ fit.covariance_root, axis=1)
        crossed = np.sum(through_theta[members] * own, axis=0)
        crossed *= of_theta / np.linalg.norm(through_theta, axis=0)
        variance = of_theta**2 + np.sum(own**2, axis=0) + 2 * crossed
        return np.array([self._jet[0] + mean, np.sqrt(variance)])

    def _changes(self, theta: Floats, shifts: Floats) -> Floats:
        """(members, shifts): what each shift adds to a member's own outcome, given its data."""
        leavers = self.leavers
        changes, left = np.zeros((len(leavers.members), len(shifts))), np.flatnonzero(leavers.left)
        outcomes = self._risks if self.leavers.on == "hazard" else self._means
        outcomes = self._counts if self.estimated.estimand.is_count else outcomes
        for some, effects, weights in self._posteriors(theta, leavers.members[left]):
            found = outcomes(theta, leavers.members[left[some]], effects, np.append(0.0, shifts))
            means = np.array([np.vecdot(each, weights) for each in found])
            changes[left[some]] = (means[1:] - means[0]).T
        return changes if leavers.level == leavers.compared else -changes

    def _posteriors(self, theta: Floats, subjects: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """A few subjects' places, their nodes (1, b) and their weights."""
        structure, data = self.fit.model.structure, self.fit.data.take(subjects)
        if not structure.n_effects:
            yield np.arange(len(data)), np.ones((len(data), 1, 1)), np.ones((len(data), 1))
            return
        nodes = quadrature_of(structure, self.fit.subject_rule)
        for block, posterior in posteriors(structure, theta, data, nodes):
            count = min(-(-20 * posterior.weights.size // NUMBERS_AT_ONCE), len(block.units))
            for some in np.array_split(np.arange(len(block.units)), count):
                yield block.units[some], posterior.nodes.values[some], posterior.weights[some]

    def _means(
        self, theta: Floats, subjects: Ints, effects: Floats, shifts: Floats
    ) -> Iterator[Floats]:
        estimand = self.estimated.estimand
        response = estimand.response(subjects, self.leavers.time or 0.0)
        eta, category = response.predictor(theta, effects), max(estimand.design.category - 1, 0)
        for shift in shifts:
            yield response.means(eta + shift, theta[response.endpoint.ancillary])[:, category]

    def _counts(
        self, theta: Floats, subjects: Ints, effects: Floats, shifts: Floats
    ) -> Iterator[Floats]:
        """On total time, the count to come is in proportion to the event's hazard."""
        estimand, structure = self.estimated.estimand, self.fit.model.structure
        assert self.fit.data.follow_up is not None
        start, time = self.fit.data.follow_up.time[subjects], self.leavers.time or 0.0
        cause = structure.hazards[estimand.design.part]
        counting = Counting.of(
            structure, cause, subjects, start, time, estimand.cells, theta, self.fit.theta
        )
        masses = hazard_masses([hazard.at(theta) for hazard in counting.stretch.hazards], effects)
        to_come = counting.counted(np.arange(len(subjects)), masses, effects[:, 0]).values
        for shift in shifts:
            yield to_come * np.exp(shift)

    def _risks(
        self, theta: Floats, subjects: Ints, effects: Floats, shifts: Floats
    ) -> Iterator[Floats]:
        """For a risk the shift is of that event's hazard, and for event-free time of all."""
        estimand, structure = self.estimated.estimand, self.fit.model.structure
        assert self.fit.data.follow_up is not None
        start, times = self.fit.data.follow_up.time[subjects], np.array([self.leavers.time], float)
        stretch = Stretch.of(structure, subjects, start, times, estimand.cells, self.fit.theta)
        masses = hazard_masses([hazard.at(theta) for hazard in stretch.hazards], effects)
        curves = EventCurves(start, stretch.nodes, masses, times)
        if estimand.settings.kind == "risk" and len(masses) == 1:
            # With nothing to compete, it does not matter when the hazard came.
            whole = masses.sum(axis=2, keepdims=True)
            masses, curves = whole, replace(curves, nodes=start[:, None])
        shifted = np.arange(len(masses)) == estimand.design.part
        shifted |= estimand.settings.kind == "rmst"
        for shift in shifts:
            factors = np.exp(shift * shifted)[:, None, None, None]
            yield estimand.curve(replace(curves, masses=masses * factors)).values[:, 0]


def tipping_plan(leavers: Leavers) -> TippingResult:
    """The result, less everything that needs the fit."""
    return TippingResult(
        name=leavers.name,
        estimand=leavers.settings.estimand,
        level=leavers.level,
        compared=leavers.compared,
        on=leavers.on,
        time=leavers.time,
        window=leavers.window,
        leavers=int(leavers.left.sum()),
        subjects=len(leavers.members),
    )

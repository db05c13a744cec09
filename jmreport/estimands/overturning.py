"""The fewest units whose removal carries the primary interval across zero.

One-step shifts choose the units (Broderick, Giordano and Meager 2020), and refits confirm them. The
count is an upper bound: a smaller set may exist.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jmreport.estimands.intervals import estimated_rows
from jmreport.estimands.running import Estimated
from jmreport.inference.fit import WALD_95, Fit, node_count, objective_of
from jmreport.inference.fitting import fit_from
from jmreport.inference.optimize import NotConverged
from jmreport.inference.refinement import Difference, Yardstick
from jmreport.inference.refit import refitted
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme
from jmreport.model.quadrature.rules import Rule
from jmreport.parallel import Workers
from jmreport.results.answer.estimands import EstimandRow, Overturning
from jmreport.seeds import Stream

SIMULATIONS = range(1, 40)
LARGEST_SHARE = 0.5
# In SE. A quick refit may be out by this much at the interval's end.
TOO_CLOSE = 0.03
# Beyond so many nodes, the search may take a rule that moves the interval's ends by so many SE.
SEARCH_NODES, NEARLY = 1500, 0.3


def simulation_stream(study: Study) -> Stream:
    return Stream(study.master_seed, "overturning", "simulated data set")


@dataclass(frozen=True)
class _State:
    """The leading row without some units."""

    row: EstimandRow
    gap: float
    """How far the interval's end has still to move. At zero or less it has crossed."""
    gains: Floats
    """By unit: how far one step says that its removal would move that end."""
    inner_theta: Floats | None
    """The estimates, unless they are on a boundary, which is no place for a fit to start."""


def _leading_slopes(primary: Estimated, jets: Floats, size: int) -> Floats:
    return np.asarray(jets[primary.result.lead, 1 : 1 + size])


def _affordable_rule(fit: Fit, primary: Estimated) -> Rule:
    """In place of a dear rule, the coarsest that barely moves the leading row's interval."""
    if fit.information is None or node_count(fit.model, fit.rule) <= SEARCH_NODES:
        return fit.rule
    slopes = _leading_slopes(primary, primary.jets, len(fit.theta))
    yardstick = Yardstick(fit.information, slopes[None], fit.free)
    for rule in map(fit.with_own_time, reversed(list(fit.coarser_rules(SEARCH_NODES)))):
        if point := objective_of(fit.model, fit.data, rule).evaluate(fit.theta, 2, None):
            found = point.evaluation
            added = Difference(
                fit.theta, np.empty(0), found.scores, found.information - fit.information
            )
            change = yardstick.refinement([added]).change
            if change.estimates + WALD_95 * change.standard_errors < NEARLY:
                return rule
    return fit.rule


@dataclass
class _Search:
    """Quick refits guide it. Only where it could matter is the integration error measured afresh,
    which takes most of a fit's time."""

    study: Study
    primary: Estimated
    units: Ints
    failures: list[str] = field(default_factory=list)
    fitted: dict[frozenset[int], _State | None] = field(default_factory=dict)
    guessed: dict[frozenset[int], _State | None] = field(default_factory=dict)
    quick: bool = True
    offset: float = 0.0
    """What a full fit added to a quick one's gap, where they were last compared."""

    def first(self) -> _State:
        state = self._state(self.study.fit, self.primary.jets, np.ones(len(self.units)))
        if self.is_coarse:
            self._compare(np.empty(0, np.intp), state)
        return state

    def without(self, removed: Ints) -> _State | None:
        """None where the refit gives no interval."""
        is_new = frozenset(removed.tolist()) not in self.fitted
        if self.quick and is_new and (state := self._guess(removed)):
            state = replace(state, gap=state.gap + self.offset)
            if abs(state.gap) > TOO_CLOSE * (state.row.se or 0):
                return state
        return self.in_full(removed)

    def in_full(self, removed: Ints) -> _State | None:
        if (key := frozenset(removed.tolist())) not in self.fitted:
            self.fitted[key] = self._fitted(removed)
            self._compare(removed, self.fitted[key])
        return self.fitted[key]

    @property
    def is_coarse(self) -> bool:
        return self._guide.rule is not self.study.fit.rule

    @cached_property
    def _guide(self) -> Fit:
        return replace(self.study.fit, rule=_affordable_rule(self.study.fit, self.primary))

    def _compare(self, removed: Ints, full: _State | None) -> None:
        if self.quick and full and (guess := self._guess(removed)):
            self.offset = full.gap - guess.gap

    def _guess(self, removed: Ints) -> _State | None:
        if (key := frozenset(removed.tolist())) not in self.guessed:
            self.guessed[key], (kept, data) = None, self._left(removed)
            with suppress(NotConverged):
                refit = refitted(self._guide, data).as_fit()
                state = self._state(refit, self.primary.estimand.jets(refit.theta, kept), kept)
                if np.isfinite(state.gap) and not refit.is_irregular:
                    self.guessed[key] = state
        return self.guessed[key]

    def _left(self, removed: Ints) -> tuple[Floats, Dataset]:
        kept = np.isin(self.units, removed, invert=True)
        return kept.astype(float), self.study.fit.data.take(np.flatnonzero(kept))

    def _fitted(self, removed: Ints) -> _State | None:
        fit, (kept, data) = self.study.fit, self._left(removed)
        guess = self.guessed.get(frozenset(removed.tolist()))
        start = guess.inner_theta if guess and guess.inner_theta is not None else fit.theta
        refit = fit_from(fit.model, data, start, fit.rule)
        if refit.failure is not None:
            self.failures.append(refit.failure)
            return None
        state = self._state(refit, self.primary.estimand.jets(refit.theta, kept), kept)
        # An interval of a model that has lost its maximum takes in zero for no good reason.
        if not np.isfinite(state.gap) or (refit.is_irregular and not fit.is_irregular):
            self.failures.append("the other data cannot estimate every parameter")
            return None
        return state

    def gains(self, influences: Floats, jets: Floats, kept: Floats) -> Floats:
        """`influences` holds each kept subject's pull on the leading row, through θ."""
        shifts = -self.primary.estimand.pulls(jets[[self.primary.result.lead]], len(kept))[:, 0]
        shifts *= kept
        shifts[kept > 0] -= influences
        return np.asarray(self._direction * np.bincount(self.units, shifts))

    @property
    def _leading(self) -> EstimandRow:
        return self.primary.result.rows[self.primary.result.lead]

    @property
    def _direction(self) -> float:
        """Toward zero if the interval leaves it out, and otherwise away from it."""
        row = self._leading
        return float(np.copysign(1, row.estimate or 0) * (-1 if row.excludes_zero else 1))

    def _state(self, fit: Fit, jets: Floats, kept: Floats) -> _State:
        row = estimated_rows(self.primary.estimand, fit, jets)[self.primary.result.lead]
        end = row.lower if (self._leading.estimate or 0) >= 0 else row.upper
        gap = np.nan if end is None else -self._direction * end
        slopes = _leading_slopes(self.primary, jets, len(fit.theta))
        return _State(
            row,
            gap,
            self.gains(fit.influences @ slopes, jets, kept),
            None if fit.boundaries else fit.theta,
        )


def one_step_count(gains: Floats, gap: float, most: int) -> int | None:
    """The fewest of the largest gains that add up to the gap."""
    reached = np.flatnonzero(np.cumsum(-np.sort(-gains)[:most]) >= gap)
    return int(reached[0]) + 1 if len(reached) else None


def overturning(
    study: Study, primary: Estimated, unit: str, simulated: Iterable[Floats]
) -> Overturning:
    """`simulated` holds the subjects' influences in each study simulated from the fit. It is
    read only after the search, during which the workers can finish other work."""
    units, labels = study.cohort.units(unit)
    search, most = _Search(study, primary, units), max(int(LARGEST_SHARE * len(labels)), 1)
    first, everyone = search.first(), np.ones(len(units))
    order, state = _confirmed_set(search, first, most)
    counts = [
        one_step_count(search.gains(each, primary.jets, everyone), first.gap, most) or np.inf
        for each in simulated
    ]
    usual = np.quantile(counts, [0.05, 0.5, 0.95], method="inverted_cdf") if counts else ()
    return Overturning(
        unit=unit,
        units=len(labels),
        searched=most if state else len(order),
        failure=search.failures[0] if search.failures and not state else None,
        removed=tuple(labels[u] for u in order) if state else (),
        after=state.row if state else None,
        one_step=one_step_count(first.gains, first.gap, most),
        right_model=tuple(int(count) if count <= most else None for count in usual),
    )


def _confirmed_set(search: _Search, first: _State, most: int) -> tuple[Ints, _State | None]:
    """As `_smallest_set`, with the state of a full fit. If that shows the quick refits to have been
    out, they search again with its offset, and failing that full fits do."""
    for is_second in (False, True):
        order, state = _smallest_set(search, first, most)
        full = search.in_full(order) if state or search.is_coarse else None
        if full is None or full.gap > 0:
            if state is None:
                return order, None
        elif state and (is_second or abs(full.gap - state.gap) <= TOO_CLOSE * (full.row.se or 0)):
            return order, full
    return _smallest_set(replace(search, quick=False), first, most)


def _smallest_set(search: _Search, first: _State, most: int) -> tuple[Ints, _State | None]:
    """The units in the order of their removal, and the state without them if that has crossed.

    Each round ranks the remaining units afresh. Once the interval has crossed, or a refit has
    failed, the last round is cut back to the shortest stretch that does so.
    """
    order, before = np.empty(0, np.intp), first
    while True:
        ranked = np.argsort(-before.gains, kind="stable")[: np.sum(before.gains > 0)]
        ranked = ranked[: most - (low := len(order))]
        if not len(ranked):
            return order, None
        count = one_step_count(before.gains, before.gap, len(ranked)) or -(-len(ranked) // 2)
        order = np.append(order, ranked[:count])
        after = search.without(order)
        if after is None or after.gap <= 0:
            break
        before = after
    high = len(order)
    while high - low > 1:
        share = 0.5 if after is None else before.gap / (before.gap - after.gap)
        count = int(np.clip(np.ceil(low + share * (high - low)), low + 1, high - 1))
        state = search.without(order[:count])
        if state is None and after is not None:
            low = count
        elif state is None or state.gap <= 0:
            high, after = count, state
        else:
            low, before = count, state
    return order[: high if after else low], after


@dataclass(frozen=True)
class _Simulation:
    study: Study
    rule: Rule
    per_score: Floats

    def __call__(self, indices: Sequence[int]) -> list[Floats]:
        study, fit, found = self.study, self.study.fit, []
        for index in indices:
            rng = simulation_stream(study).generator(index)
            data = study.simulated(fit.theta, Scheme.SIMULATED, rng)
            scores = fit.model.likelihood(data, self.rule).evaluate(fit.theta, 1).scores
            found.append((scores - scores.mean(axis=0)) @ self.per_score)
        return found


def simulated_influences(study: Study, primary: Estimated, workers: Workers) -> list[Floats]:
    """On the leading row, at the parameters that made each study, which spares its refit."""
    root = study.fit.covariance_root
    slopes = _leading_slopes(primary, primary.jets, len(root))
    task = _Simulation(study, _affordable_rule(study.fit, primary), root @ (slopes @ root))
    return workers.map("Overturning a right model", task, SIMULATIONS)

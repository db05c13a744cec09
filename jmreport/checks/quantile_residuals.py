"""Randomized quantile residuals, for each of the three prediction targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from jmreport.checks.sample import INNER_SIMULATIONS, Memo, Sample
from jmreport.inference.summaries import in_parts, randomization_parts
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.predictive.conditioning_set import ConditioningSet
from jmreport.model.predictive.distributions import KnownPredictor, UncertainPredictor, normal_score
from jmreport.model.protocol import Predictive, Scheme


@dataclass(frozen=True)
class CdfJump:
    """F(y⁻) and F(y), each with its complement, which keeps the digits of the upper tail."""

    lower: Floats
    upper: Floats
    above_lower: Floats
    above_upper: Floats
    discrete: bool

    @staticmethod
    def of(predictive: Predictive, family: Family, y: Floats) -> "CdfJump":
        """`y` has as many axes as the predictive's rows and draws together."""
        below, above = predictive.tails(np.array([y - 1, y]) if family.discrete else y[None])
        return CdfJump(
            np.minimum(below[0], below[-1]), below[-1], above[0], above[-1], family.discrete
        )

    def randomized(self, count: int, rng: np.random.Generator) -> Floats:
        """(randomizations, rows). With no jump and no draw of b, one stands for them all."""
        if not self.discrete:
            return normal_score(*np.atleast_2d(self.upper, self.above_upper))
        ends = self.lower, self.upper, self.above_lower, self.above_upper
        return _within_jump(rng.random((count, self.upper.shape[-1])), *ends)


@in_parts
def _within_jump(
    share: Floats, lower: Floats, upper: Floats, above_lower: Floats, above_upper: Floats
) -> Floats:
    return normal_score(
        lower + share * (upper - lower), above_lower + share * (above_upper - above_lower)
    )


@dataclass(frozen=True)
class Residuals:
    """One endpoint's residuals. Arrays are (randomizations, rows), or (rows) if they never vary."""

    rows: Measurements
    values: Floats
    jump: CdfJump
    """For the conditional target, that of the first few draws of b."""
    fitted: Floats
    """The linear predictor: at b = 0, or for the conditional target at each draw of b."""
    predictive: Predictive | None

    @cached_property
    def successive(self) -> Ints:
        """The rows that are followed by another of the same subject."""
        return np.flatnonzero(np.diff(self.rows.unit) == 0)


def residuals(
    sample: Sample, target: str, endpoints: tuple[int, ...], rng: np.random.Generator
) -> dict[int, Residuals]:
    fit, count = sample.study.fit, sample.study.randomizations
    if target == "population" or not fit.model.structure.n_effects:
        return {j: _population(sample, j, rng) for j in endpoints}
    effects = fit.model.effects(sample.theta, sample.data, fit.rule, count, rng)
    return {j: _conditional(sample, j, effects, rng) for j in endpoints}


def simulated_residuals(
    sample: Sample, own: dict[int, Residuals], rng: np.random.Generator
) -> Iterator[dict[int, Residuals]]:
    """Population residuals of the inner simulations, which take the randomizations' place."""
    for stacked, copies in sample.simulations(Scheme.HELD):
        # With follow-up held, the simulations share the sample's own predictive distributions.
        memo, part = sample.memo if copies == INNER_SIMULATIONS else Memo(), {}
        for j, found in own.items():
            assert found.predictive is not None
            y, family = (
                stacked.measurements[j].y,
                sample.study.fit.model.structure.endpoints[j].family,
            )
            many_cuts = found.predictive
            if family.normal_errors and isinstance(many_cuts, UncertainPredictor):
                many_cuts = many_cuts.interpolated
            make = partial(CdfJump.of, many_cuts, family, y.reshape(copies, -1))
            jump = memo.once(("simulated", j), make)
            part[j] = replace(found, values=jump.randomized(copies, rng), jump=jump)
        yield part


def sequential_residuals(
    sample: Sample, orderings: Sequence[tuple[int, ...]], rng: np.random.Generator
) -> Iterator[dict[int, Residuals]]:
    """For each ordering: given earlier visits of its endpoints, and this visit of those before."""
    fit, data = sample.study.fit, sample.data
    wanted = [
        ConditioningSet(j, order[k:], order[:k]) for order in orderings for k, j in enumerate(order)
    ]
    predictives = iter(fit.model.predictives(sample.theta, data, fit.rule, wanted))
    for ordering in orderings:
        found = {}
        for j in ordering:
            rows, family = data.measurements[j], fit.model.structure.endpoints[j].family
            jump = CdfJump.of(next(predictives), family, rows.y)
            values = jump.randomized(sample.study.randomizations, rng)
            found[j] = Residuals(rows, values, jump, _predictor(sample, j), None)
        yield found


def _predictor(sample: Sample, j: int, effects: Floats | None = None) -> Floats:
    endpoint, rows = sample.study.fit.model.structure.endpoints[j], sample.data.measurements[j]
    return endpoint.predictor(sample.theta, sample.data, rows, effects)


def _conditional(sample: Sample, j: int, effects: Floats, rng: np.random.Generator) -> Residuals:
    endpoint, rows = sample.study.fit.model.structure.endpoints[j], sample.data.measurements[j]
    family, eta = endpoint.family_of(sample.data, rows), _predictor(sample, j, effects)
    predictive = KnownPredictor(family, sample.theta[endpoint.ancillary], eta)
    values, jumps = np.empty_like(eta), list[CdfJump]()
    for part in randomization_parts(*eta.shape):
        jumps[1:] = [CdfJump.of(replace(predictive, eta=eta[part]), family, rows.y[None])]
        values[part] = jumps[-1].randomized(len(eta[part]), rng)
    return Residuals(rows, values, jumps[0], eta, predictive)


def _population(sample: Sample, j: int, rng: np.random.Generator) -> Residuals:
    fit, rows = sample.study.fit, sample.data.measurements[j]

    def predict() -> Predictive:
        return fit.model.predictives(sample.theta, sample.data, fit.rule, [ConditioningSet(j)])[0]

    predictive = sample.by_schedule.once(("population", j), predict)
    family = fit.model.structure.endpoints[j].family
    jump = sample.memo.once(("population", j), lambda: CdfJump.of(predictive, family, rows.y))
    values = jump.randomized(sample.study.randomizations, rng)
    return Residuals(rows, values, jump, _predictor(sample, j), predictive)

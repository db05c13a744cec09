"""Randomized quantile residuals, for each of the three prediction targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from jmreport.checks.sample import INNER_SIMULATIONS, Memo, Sample
from jmreport.inference.summaries import in_parts, randomization_parts
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.observation.decisions import by_completeness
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
    jumps: bool
    """False for a continuous endpoint with no limits, whose two ends are always one."""

    @staticmethod
    def of(predictive: Predictive, family: Family, y: Floats) -> CdfJump:
        """`y` has as many axes as the predictive's rows and draws together, and `family` is
        that of its rows. A censored value spans the whole tail beyond its limit."""
        below, above = predictive.tails(np.array([y - 1, y]) if family.discrete else y[None])
        if (sides := family.sides(y)) is not None:
            low, high = sides < 0, sides > 0
            lower, upper = np.where(low, 0.0, below[0]), np.where(high, 1.0, below[0])
            return CdfJump(
                lower, upper, np.where(low, 1.0, above[0]), np.where(high, 0.0, above[0]), True
            )
        return CdfJump(
            np.minimum(below[0], below[-1]), below[-1], above[0], above[-1], family.discrete
        )

    def randomized(self, count: int, rng: np.random.Generator) -> Floats:
        """(randomizations, rows). With no jump and no draw of b, one stands for them all."""
        if not self.jumps:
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
    """The linear predictor: at b = 0, at each draw of b, or at its likeliest given the past.
    The last two include what earlier errors carry over, where they are correlated."""
    predictive: Predictive

    @cached_property
    def successive(self) -> Ints:
        """The rows that are followed by another of the same subject."""
        return np.flatnonzero(np.diff(self.rows.unit) == 0)


def residuals(
    sample: Sample, target: str, endpoints: tuple[int, ...], rng: np.random.Generator
) -> dict[int, Residuals]:
    if target == "sequential":
        order = by_completeness(sample.study.cohort.endpoints, sample.study.cohort.dataset)
        found = next(sequential_residuals(sample, [order], rng, endpoints))
        return {j: found[j] for j in endpoints}
    structure = sample.study.fit.model.structure
    return {
        j: conditional_residuals(sample, j, rng)
        if target == "conditional" and (structure.n_effects or structure.endpoints[j].family.serial)
        else _population(sample, j, rng)
        for j in endpoints
    }


def simulated_residuals(
    sample: Sample, own: dict[int, Residuals], rng: np.random.Generator
) -> Iterator[dict[int, Residuals]]:
    """Population residuals of the inner simulations, which take the randomizations' place."""
    for stacked, copies in sample.simulations(Scheme.HELD):
        # With follow-up held, the simulations share the sample's own predictive distributions.
        memo, part = sample.memo if copies == INNER_SIMULATIONS else Memo(), {}
        for j, found in own.items():
            y = stacked.measurements[j].y
            family = sample.study.fit.model.structure.endpoints[j].family_of(
                sample.data, found.rows
            )
            many_cuts = found.predictive
            if family.uncensored.normal_errors and isinstance(many_cuts, UncertainPredictor):
                many_cuts = many_cuts.interpolated
            make = partial(CdfJump.of, many_cuts, family, y.reshape(copies, -1))
            jump = memo.once(("simulated", j), make)
            part[j] = replace(found, values=jump.randomized(copies, rng), jump=jump)
        yield part


def sequential_residuals(
    sample: Sample,
    orderings: Sequence[tuple[int, ...]],
    rng: np.random.Generator,
    only: tuple[int, ...] | None = None,
) -> Iterator[dict[int, Residuals]]:
    """For each ordering: given earlier visits of its endpoints, and this visit of those before."""
    fit, data = sample.study.fit, sample.data
    wanted = tuple(
        ConditioningSet(j, order[k:], order[:k])
        for order in orderings
        for k, j in enumerate(order)
        if only is None or j in only
    )
    predictives = sample.memo.once(
        wanted, lambda: fit.model.predictives(sample.theta, data, fit.rule, wanted)
    )
    each = zip(wanted, predictives, strict=True)
    for ordering in orderings:
        found = {}
        for given, predictive in islice(each, len(only or ordering)):
            rows = data.measurements[given.endpoint]
            endpoint = fit.model.structure.endpoints[given.endpoint]
            jump = CdfJump.of(predictive, endpoint.family_of(data, rows), rows.y)
            values = jump.randomized(sample.study.randomizations, rng)
            if isinstance(predictive, UncertainPredictor):
                fitted = predictive.density.centre
            elif isinstance(predictive, KnownPredictor):
                fitted = predictive.eta
            else:
                fitted = endpoint.predictor(sample.theta, data, rows)
            found[given.endpoint] = Residuals(rows, values, jump, fitted, predictive)
        yield found


def conditional_residuals(
    sample: Sample, j: int, rng: np.random.Generator, only: Bools | None = None
) -> Residuals:
    """Of endpoint j, or `only` some of its rows, with one draw of b for each randomization."""
    endpoint, data, theta = sample.study.fit.model.structure.endpoints[j], sample.data, sample.theta
    every = data.measurements[j]
    rows = every if only is None else every.where(only)
    family, ancillary = endpoint.family_of(data, rows), theta[endpoint.ancillary]
    if earlier := endpoint.source.measurement.given_earlier(endpoint, theta, data, every):
        kept = slice(None) if only is None else only
        family, ancillary = earlier.family.take(kept), earlier.ancillary
        eta = earlier.moved(endpoint.predictor(theta, data, every, sample.effects), every.y)[
            :, kept
        ]
    else:
        eta = endpoint.predictor(theta, data, rows, sample.effects)
    predictive = KnownPredictor(family, ancillary, eta)
    values, jumps = np.empty_like(eta), list[CdfJump]()
    parts = randomization_parts(*eta.shape)
    for part in parts:
        # Checks share the jumps, unless they are too large to keep.
        memo = sample.memo if len(parts) == 1 and only is None else Memo()
        make = partial(CdfJump.of, replace(predictive, eta=eta[part]), family, rows.y[None])
        jumps[1:] = [memo.once(("conditional", j), make)]
        values[part] = jumps[-1].randomized(len(eta[part]), rng)
    return Residuals(rows, values, jumps[0], eta, predictive)


def _population(sample: Sample, j: int, rng: np.random.Generator) -> Residuals:
    fit, rows = sample.study.fit, sample.data.measurements[j]

    # All together, since most of the work is on survival, which the endpoints share.
    every = [ConditioningSet(k) for k in range(len(sample.data.measurements))]
    predict = partial(fit.model.predictives, sample.theta, sample.data, fit.rule, every)
    predictive = sample.by_schedule.once("population", predict)[j]
    endpoint = fit.model.structure.endpoints[j]
    jump = sample.memo.once(
        ("population", j),
        lambda: CdfJump.of(predictive, endpoint.family_of(sample.data, rows), rows.y),
    )
    values = jump.randomized(sample.study.randomizations, rng)
    return Residuals(
        rows, values, jump, endpoint.predictor(sample.theta, sample.data, rows), predictive
    )

"""The terms of each hazard: whether they hold over time, have the right form, and are all there."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import Check, GivenEffectsCheck, Value, Values
from jmreport.checks.martingales import Martingales
from jmreport.checks.quantile_residuals import conditional_residuals
from jmreport.checks.sample import Sample
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.design import FRAILTY, Association, Cause, Endpoint, moments_at_risk
from jmreport.model.parameters.scaled_cause import links_of
from jmreport.results.checks import Label


@dataclass(frozen=True)
class HazardCheck(GivenEffectsCheck):
    """Each statistic is a score of the likelihood, so it has mean zero however visits are made."""

    @abstractmethod
    def statistics(self, sample: Sample, found: Martingales) -> Iterator[tuple[str, str, Value]]:
        """Each with its kind and its term."""

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        causes = (
            Martingales.of(sample, cause) for cause in sample.study.fit.model.structure.hazards
        )
        return {
            Label(kind=kind, of=(found.cause.source.name,), against=term): value
            for found in filter(None, causes)
            for kind, term, value in self.statistics(sample, found)
        }


class ProportionalHazardsCheck(HazardCheck):
    def statistics(self, sample: Sample, found: Martingales) -> Iterator[tuple[str, str, Value]]:
        for term, x in found.terms.items():
            matched = found.is_matched(x, over_time=True)
            value = Value(found.score_over_time(x), found.ends, matched=matched)
            yield "proportional_hazards", term, value


@dataclass(frozen=True)
class FormCheck(HazardCheck):
    covariates: tuple[list[int], ...]
    """For each cause, those that have a form."""

    def statistics(self, sample: Sample, found: Martingales) -> Iterator[tuple[str, str, Value]]:
        names = found.cause.source.covariate_names
        terms = {names[k]: found.covariate(k) for k in self.covariates[found.cause.index]}
        terms |= {link.label.stem: found.trajectory(link) for link in found.cause.links}
        for term, x in terms.items():
            (sums, cuts), bend = found.against(x), found.bend(x)
            has_bend = found.is_matched(bend)
            has_steps = (found.is_matched(1.0 * (x <= cut)) for cut in cuts if cut < x.max())
            yield "form", term, Value(sums, cuts, matched=has_bend and all(has_steps))
            yield "curvature", term, Value(found.standardized_score(bend), matched=has_bend)


def with_a_form(cause: Cause, follow_up: FollowUp) -> list[int]:
    """The covariates with more than two values, since any line fits two. The shape of a function
    of time is left to the check of proportional hazards."""
    columns = cause.columns_at(*moments_at_risk(cause.design.breaks, follow_up)).covariates.T
    return [
        k
        for k, (name, x) in enumerate(zip(cause.covariate_names, columns, strict=True))
        if name not in cause.with_time and ((x > x.min()) & (x < x.max())).any()
    ]


@dataclass(frozen=True)
class MissingAssociationCheck(HazardCheck):
    candidates: tuple[tuple[Association, ...], ...]
    """For each cause."""

    def statistics(self, sample: Sample, found: Martingales) -> Iterator[tuple[str, str, Value]]:
        owners = sample.study.fit.model.structure.owners
        for link in links_of(self.candidates[found.cause.index], owners):
            x = found.trajectory(link)
            value = Value(found.standardized_score(x), matched=found.is_matched(x))
            yield "missing_association", link.label.term, value


def absent_associations(
    cause: Cause, endpoints: Sequence[Endpoint], data: Dataset, frailties: int = 0
) -> tuple[Association, ...]:
    """The value and the slope of each endpoint that differs between subjects in them, unless the
    hazard has that term already, or the endpoint's random effects themselves. A term that lags, or
    that acts only through a function of time, leaves the plain one to be tested. So are that many
    recurrent events' `frailties`."""
    current = (a for a in cause.associations if not a.lag and a.by not in cause.with_time)
    present, absent = {(a.owner, a.form) for a in current}, []
    for j, (endpoint, rows) in enumerate(zip(endpoints, data.measurements, strict=True)):
        if not endpoint.trajectory.random_names or (j, "random_effects") in present:
            continue
        forms = ["random_effects"]
        if endpoint.repeated and endpoint.between_visits:
            late = rows.time > 0
            slopes = endpoint.trajectory.slope(data.subjects[rows.unit[late]], rows.time[late])
            forms = ["value", *["slope"] * bool(slopes.random.any())]
        absent += [Association(j, form) for form in forms if (j, form) not in present]
    owners = range(len(endpoints), len(endpoints) + frailties)
    return (*absent, *(Association(j, FRAILTY) for j in owners if (j, FRAILTY) not in present))


@dataclass(frozen=True)
class LastVisitCheck(Check):
    """The mean conditional residual at the last visit before each event. The hazard follows the
    trajectory, so a value that jumps shortly before an event is beyond the model."""

    endpoints: tuple[int, ...]

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        follow_up, values = sample.data.follow_up, Values()
        assert follow_up is not None
        for j in self.endpoints:
            rows = sample.data.measurements[j]
            is_last = np.diff(rows.unit, append=len(sample.data)) > 0
            found = conditional_residuals(sample, j, rng, is_last & ~follow_up.censored[rows.unit])
            rows, residuals = found.rows, found.values
            for k, cause in enumerate(sample.study.cohort.causes):
                if (own := follow_up.counts(k)[rows.unit] > 0).any():
                    label = Label(kind="last_residual", of=(cause.name,), against=sample.name(j))
                    values[label] = Value.averaged(residuals[:, own].mean(axis=1), int(own.sum()))
        return values

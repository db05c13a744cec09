"""One model in a comparison, and whether two of them describe the same data."""

from dataclasses import dataclass

import numpy as np

from jmreport.data import Cohort
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import CENSORED
from jmreport.model.design import Cause
from jmreport.model.hazards.associations import ASSOCIATIONS, AssociationKind
from jmreport.spec import Spec


@dataclass(frozen=True)
class Candidate:
    spec: Spec
    cohort: Cohort

    def place(self, endpoint: str) -> int:
        return list(self.spec.endpoints).index(endpoint)

    @property
    def hazards(self) -> tuple[Cause, ...]:
        return *self.cohort.causes, *self.cohort.recurrent

    def associations_with(self, endpoint: str) -> list[AssociationKind]:
        """In any hazard."""
        every = (each for cause in self.hazards for each in cause.associations)
        return [ASSOCIATIONS[each.form] for each in every if each.owner == self.place(endpoint)]

    @property
    def n_with_effects(self) -> int:
        """How many endpoints and recurrent events have random effects."""
        return sum(bool(e.random) for e in self.spec.endpoints.values()) + len(
            self.cohort.recurrent
        )

    def order(self, endpoint: str) -> Ints:
        """Of its rows. Those at one time are kept by their response, which a minus sign turns."""
        j = self.place(endpoint)
        rows = self.cohort.dataset.measurements[j]
        return np.lexsort((self.cohort.raw_responses[j].values, rows.time, rows.unit))

    @property
    def log_jacobian(self) -> float:
        """Σ log |g′(y)|, which puts the log-likelihood on the raw columns' scale. A probability
        mass needs none, and nor does a censored value."""
        pairs = zip(self.cohort.endpoints, self.cohort.raw_responses, strict=True)
        slopes = (raw.slopes[raw.exact] for endpoint, raw in pairs if not endpoint.family.discrete)
        return float(sum(np.log(np.abs(each)).sum() for each in slopes))


def why_not_comparable(primary: Candidate, other: Candidate) -> str | None:
    """None if both likelihoods are of the same rows and events, and in the same measure."""
    for part, ours, theirs in (
        ("endpoint", list(primary.spec.endpoints), list(other.spec.endpoints)),
        ("event", *([cause.name for cause in m.cohort.causes] for m in (primary, other))),
        ("recurrent event", *([c.name for c in m.cohort.recurrent] for m in (primary, other))),
    ):
        if lacking := [name for name in ours if name not in theirs]:
            return f"it lacks the {part} {lacking[0]}"
        if added := [name for name in theirs if name not in ours]:
            return f"it adds the {part} {added[0]}"
    if primary.cohort.subject_ids != other.cohort.subject_ids:
        if set(primary.cohort.subject_ids) == set(other.cohort.subject_ids):
            return "its subjects stand in another order"
        return "it has other subjects"
    reasons = (_other_measurements(primary, other, name) for name in primary.spec.endpoints)
    return _other_follow_up(primary.cohort, other.cohort) or next(filter(None, reasons), None)


def _other_follow_up(primary: Cohort, other: Cohort) -> str | None:
    ours, theirs = primary.dataset.follow_up, other.dataset.follow_up
    if ours is None or theirs is None:
        return None
    if not (_same(ours.time, theirs.time) and _same(ours.entry, theirs.entry)):
        return "its follow-up has other times, or another unit of time"
    names = [cause.name for cause in primary.causes]
    codes = np.array([*(names.index(cause.name) for cause in other.causes), CENSORED])
    if (codes[theirs.cause] != ours.cause).any():
        return "other subjects have its events"
    if not np.array_equal(ours.in_interval, theirs.in_interval):
        return "only one of them takes some event times as exact, which then have a density"
    if not _same(ours.last_free, theirs.last_free):
        return "its events lie within other intervals"
    places = {cause.name: k for k, cause in enumerate(other.recurrent, len(names))}
    for k, cause in enumerate(primary.recurrent, len(names)):
        first, second = ours.occurrences(k), theirs.occurrences(places[cause.name])
        if not (np.array_equal(first.unit, second.unit) and _same(first.time, second.time)):
            return f"it has other occurrences of {cause.name}"
    return None


def _other_measurements(primary: Candidate, other: Candidate, name: str) -> str | None:
    j, k = primary.place(name), other.place(name)
    ours, theirs = primary.cohort.dataset.measurements[j], other.cohort.dataset.measurements[k]
    if not np.array_equal(ours.unit, theirs.unit):
        return f"it has other rows of {name}"
    if not _same(ours.time, theirs.time):
        return f"it has other times of {name}, or another unit of time"
    first, second = primary.cohort.raw_responses[j], other.cohort.raw_responses[k]
    first, second = first.take(primary.order(name)), second.take(other.order(name))
    if first.exact.all() != second.exact.all():
        return f"only one of them censors values of {name}, which then have no density"
    if not np.array_equal(first.censoring, second.censoring):
        return f"it censors other values of {name}"
    if not _same(first.values, second.values):
        for raw in (second, first):
            if raw.singular_value is not None:
                where = f"{raw.column} is {raw.singular_value:g} in some rows"
                return f"{where}, and there the slope of {raw.label} is zero or infinite"
            if not raw.is_column:
                return f"{raw.label} is no smooth, monotone function of one measured column"
        if _same(first.values[first.exact], second.values[first.exact]):
            return f"it censors {name} at other limits"
        return f"it has other values of {name}"
    families = primary.cohort.endpoints[j].family, other.cohort.endpoints[k].family
    if families[0].discrete != families[1].discrete:
        density, mass = sorted(families, key=lambda family: family.discrete)
        return f"{density.name} gives {name} a density, and {mass.name} a probability"
    return None


def _same(first: Floats, second: Floats) -> bool:
    """Up to the rounding of two ways to compute one number."""
    return bool(np.allclose(first, second, rtol=1e-13, atol=0))

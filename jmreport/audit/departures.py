"""Ways in which simulated studies can depart from the fitted model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri, stdtr

from jmreport.data import Cohort
from jmreport.errors import RefusalError, quoted, suggest
from jmreport.inference.fit import Fit
from jmreport.inference.summaries import midranks
from jmreport.model.arrays import Floats, Ints
from jmreport.model.simulation.courses import Unmeasured

NONE = "none"


@dataclass(frozen=True)
class Draft:
    """A study about to be measured. Standard normal `scores` set its measurements' quantiles."""

    fit: Fit
    visits: Unmeasured
    scores: list[Floats]
    rng: np.random.Generator

    def same_visits(self, j: int, k: int) -> tuple[Ints, Ints]:
        rows = self.visits.schedule.measurements
        return rows[j].same_visits(rows[k])


def _dependence(draft: Draft, endpoints: tuple[int, ...], size: float) -> None:
    """Correlates two endpoints' noise at each visit, and leaves both margins as they are."""
    (j, k), (mine, theirs) = endpoints, draft.same_visits(*endpoints)
    first, second = draft.scores[j][mine], draft.scores[k][theirs]
    already = 0.0 if draft.visits.scores[j] is None else np.mean(first * second)
    own = np.sqrt(1 - size**2)
    draft.scores[k][theirs] = (size * first + own * second) / np.sqrt(1 + 2 * size * own * already)


def _tail_dependence(draft: Draft, endpoints: tuple[int, ...], size: float) -> None:
    """A t copula: the two are extreme together, in either direction."""
    paired = draft.same_visits(*endpoints)
    scale = np.sqrt(size / draft.rng.chisquare(size, len(paired[0])))
    for j, rows in zip(endpoints, paired, strict=True):
        draft.scores[j][rows] = ndtri(stdtr(size, scale * draft.scores[j][rows]))


def _overdispersion(draft: Draft, endpoints: tuple[int, ...], size: float) -> None:
    """The extra variance differs by measurement, or a scale parameter would absorb it."""
    scores = draft.scores[endpoints[0]]
    scores *= np.sqrt(1 + size * draft.rng.standard_exponential(len(scores)))


def _trend(draft: Draft, endpoints: tuple[int, ...], size: float) -> None:
    """A bend, which neither a constant nor a line in time can follow."""
    (j,), fit = endpoints, draft.fit
    endpoint = fit.model.structure.endpoints[j]
    observed = fit.data.measurements[j]
    # A fixed function of time, since a study may be simulated a visit at a time.
    times, bend = np.sort(observed.time), (midranks(np.sort(observed.time)) - 0.5) ** 2
    bend = np.interp(
        draft.visits.schedule.measurements[j].time, times, (bend - bend.mean()) / bend.std()
    )
    family = endpoint.family_of(fit.data, observed)
    widths = family.transition(observed.y, fit.theta[endpoint.ancillary])[1]
    draft.visits.predictors[j] += size * np.median(widths) * bend


@dataclass(frozen=True)
class DepartureKind:
    apply: Callable[[Draft, tuple[int, ...], float], None]
    endpoints: int
    default: float
    least: float
    greatest: float


KINDS = {
    "dependence": DepartureKind(_dependence, 2, 0.3, -0.95, 0.95),
    "tail_dependence": DepartureKind(_tail_dependence, 2, 2.0, 0.5, 100),
    "overdispersion": DepartureKind(_overdispersion, 1, 0.5, 0, 20),
    "trend": DepartureKind(_trend, 1, 0.2, -5, 5),
}


@dataclass(frozen=True)
class Departure:
    kind: str = NONE
    endpoints: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    size: float | None = None

    def __str__(self) -> str:
        return NONE if self.size is None else f"{self.kind}:{','.join(self.names)}={self.size:g}"

    def plant(self, fit: Fit, visits: Unmeasured, rng: np.random.Generator) -> None:
        scores = [
            rng.standard_normal(len(eta)) if given is None else given
            for eta, given in zip(visits.predictors, visits.scores, strict=True)
        ]
        if self.size is not None:
            KINDS[self.kind].apply(Draft(fit, visits, scores, rng), self.endpoints, self.size)
        visits.scores[:] = scores


def parse_departure(text: str, cohort: Cohort) -> Departure:
    """KIND[:ENDPOINT[,ENDPOINT]][=SIZE]. Raises RefusalError."""
    what, _, number = text.replace(" ", "").partition("=")
    name, _, listed = what.partition(":")
    if name not in KINDS:
        raise RefusalError(f"There is no departure {quoted(name)}.", suggest(name, KINDS))
    kind, names = KINDS[name], [endpoint.name for endpoint in cohort.endpoints]
    try:
        size = float(number or kind.default)
    except ValueError:
        size = np.nan
    if not kind.least <= size <= kind.greatest:
        remedy = f"Give a number from {kind.least:g} to {kind.greatest:g}."
        raise RefusalError(f"{quoted(number)} cannot be the size of {name}.", remedy)
    given = listed.split(",") if listed else []
    for endpoint in given:
        if endpoint not in names:
            raise RefusalError(
                f"There is no endpoint {quoted(endpoint)}.", suggest(endpoint, names)
            )
    wanted = tuple(map(names.index, given))
    for places in _candidates(name, cohort):
        if not wanted or sorted(wanted) == list(places):
            return Departure(name, places, tuple(names[j] for j in places), size)
    needs = {
        "trend": "one endpoint with three or more visit times",
        "overdispersion": "one endpoint",
    }
    cause = f"{name} needs {needs.get(name, 'two endpoints that share visits')}."
    raise RefusalError(cause, "Name other endpoints, or choose another departure.")


def default_departures(cohort: Cohort, dependence: str) -> list[Departure]:
    """Each of the usual three that the design allows, on the first endpoints that suit it."""
    # A copula would absorb more correlation, which is then no departure.
    usual = (
        "tail_dependence" if dependence == "copula" else "dependence",
        "overdispersion",
        "trend",
    )
    return [parse_departure(name, cohort) for name in usual if any(_candidates(name, cohort))]


def _candidates(kind: str, cohort: Cohort) -> Iterator[tuple[int, ...]]:
    rows = cohort.dataset.measurements
    for places in combinations(range(len(rows)), KINDS[kind].endpoints):
        shared = rows[places[0]].same_visits(rows[places[-1]])[0]
        if len(np.unique(rows[places[0]].time[shared])) >= (3 if kind == "trend" else 1):
            yield places

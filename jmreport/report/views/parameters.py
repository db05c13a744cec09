"""Sorts the estimates into the parts of the model's equations."""

from collections.abc import Sequence
from dataclasses import dataclass

from jmreport.results.fit import AssociationRecord, Estimate
from jmreport.results.study import DataRecord

# Each letter has its own subscripts. An own parameter multiplies no column.
ROLE_IN_EQUATION = {
    "intercept": "coefficient",
    "coefficient": "coefficient",
    "association": "association",
    "ancillary": "own",
    "baseline": "own",
}
MOST_LISTED_CORRELATIONS = 10


@dataclass(frozen=True)
class EquationTerm:
    role: str
    """coefficient, association or own. A coefficient of the spread is an own one."""
    name: str
    estimate: Estimate
    stratum: str
    link: AssociationRecord | None
    index: int
    """Its subscript: 0 for an intercept, and else its place among those of its role."""
    beside_spread: bool = False
    """Its endpoint has a `spread` formula, so a scale is that at covariates of zero."""


@dataclass(frozen=True)
class Correlations:
    """A lower triangle; None where the model holds a correlation at zero."""

    names: list[str]
    rows: list[list[Estimate | None]]


@dataclass(frozen=True)
class Visit:
    """One row of an unstructured covariance."""

    time: float
    sd: Estimate
    correlations: list[Estimate]
    """With each earlier visit."""


@dataclass(frozen=True)
class Blocks:
    terms: dict[str, list[EquationTerm]]
    """By endpoint or event."""
    effects: dict[str, list[str]]
    """By endpoint, the columns that carry a random effect. A recurrent event has its frailty."""
    others: list[Estimate]
    """The standard deviations and correlations that join the parts."""
    matrix: Correlations | None
    """The correlations, in place of their rows in `others`, where there are many."""
    visits: dict[str, list[Visit]]
    """By endpoint, an unstructured covariance, which is not among its `terms`."""


def blocks(estimates: Sequence[Estimate], data: DataRecord) -> Blocks:
    visits = {part.name: _visits(estimates, part.name) for part in data.endpoints}
    estimates = [e for e in estimates if not e.visits]
    sds = [e for e in estimates if e.role == "sd"]
    owners = data.endpoints + data.recurrent
    effects = {part.name: [e.term for e in sds if e.part == part.name] for part in owners}
    terms = {
        part.name: _terms([e for e in estimates if e.part == part.name and e.role != "sd"])
        for part in data.endpoints + data.hazards
    }
    others = [e for e in estimates if e.role not in ROLE_IN_EQUATION]
    joined = [f"{name}.{column}" for name, columns in effects.items() for column in columns]
    matrix = _matrix(joined or list(effects), others)
    placed = {e.parameter for row in matrix.rows for e in row if e}
    if len(placed) <= MOST_LISTED_CORRELATIONS:
        return Blocks(terms, effects, others, None, visits)
    return Blocks(terms, effects, [e for e in others if e.parameter not in placed], matrix, visits)


def main_estimates(estimates: Sequence[Estimate], data: DataRecord) -> list[Estimate]:
    """The hazards' coefficients and associations or, with none, the endpoints' coefficients."""
    effects = [e for e in estimates if e.role in ("coefficient", "association") and not e.held]
    events = {event.name for event in data.hazards}
    return [e for e in effects if e.part in events] or [e for e in effects if not e.of_spread]


def foremost(estimates: Sequence[Estimate]) -> list[Estimate]:
    """Each part's first term, which is often the treatment, then the associations, then the rest.
    The order owes nothing to their p-values."""
    first = {e.part: e for e in reversed(estimates)}
    return sorted(estimates, key=lambda e: (e is not first[e.part], e.role != "association"))


def _visits(estimates: Sequence[Estimate], endpoint: str) -> list[Visit]:
    known = {e.visits: e for e in estimates if e.visits and e.part == endpoint}
    times = sorted({time for visits in known for time in visits})
    return [Visit(t, known[t,], [known[s, t] for s in times[:k]]) for k, t in enumerate(times)]


def _terms(estimates: list[Estimate]) -> list[EquationTerm]:
    """A parameter keeps its subscript in every stratum."""
    terms: list[EquationTerm] = []
    seen: dict[str, dict[str, int]] = {}
    has_spread = any(e.of_spread for e in estimates)
    for e in estimates:
        role = ROLE_IN_EQUATION[e.role]
        places = seen.setdefault("spread" if e.of_spread else role, {})
        index = 0 if e.role == "intercept" else places.setdefault(e.term, len(places) + 1)
        terms.append(EquationTerm(role, e.term, e, e.stratum, e.association, index, has_spread))
    return terms


def _matrix(names: list[str], estimates: list[Estimate]) -> Correlations:
    known = {e.term: e for e in estimates if e.role == "correlation"}
    rows = [
        [known.get(f"{a},{b}") or known.get(f"{b},{a}") for a in names[:k]]
        for k, b in enumerate(names)
    ]
    return Correlations(names, rows)

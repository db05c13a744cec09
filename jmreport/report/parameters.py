"""Sorts the estimates, by their names, into the parts of the model's equations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jmreport.results.fit import Estimate
from jmreport.results.study import DataRecord, EndpointRecord, EventRecord

# By family or baseline: the parameters that multiply no column.
OWN = {
    "gaussian": "sigma",
    "student_t": "sigma|df",
    "gamma": "shape",
    "beta": "phi",
    "ordinal": r"threshold\d+",
    "negative_binomial": "size",
    "zero_inflated_poisson": "zero_logit",
    "zero_inflated_negative_binomial": "size|zero_logit",
    "weibull": "shape",
    "piecewise": r"baseline\d+",
    "spline": r"baseline\d+",
} | dict.fromkeys(("bernoulli", "binomial", "poisson", "exponential"), "")
INTERCEPT = "Intercept"
MOST_LISTED_CORRELATIONS = 10


@dataclass(frozen=True)
class EquationAssociation:
    """What an association multiplies."""

    form: str
    endpoint: str
    effect: str
    """The column of one random effect, or empty."""
    by: str
    """The covariate by which it differs, or empty."""


@dataclass(frozen=True)
class EquationTerm:
    role: str
    """coefficient, association or own."""
    name: str
    """The parameter's name, less its endpoint or event, and its stratum."""
    estimate: Estimate
    stratum: str = ""
    link: EquationAssociation | None = None
    index: int = 0
    """Its subscript: 0 for an intercept, and else its place among those of its role."""


@dataclass(frozen=True)
class Correlations:
    """A lower triangle; None where the model holds a correlation at zero."""

    names: list[str]
    rows: list[list[Estimate | None]]


@dataclass(frozen=True)
class Blocks:
    terms: dict[str, list[EquationTerm]]
    """By endpoint or event."""
    effects: dict[str, list[str]]
    """By endpoint, the columns that carry a random effect."""
    others: list[Estimate]
    """The standard deviations and correlations that join the parts."""
    matrix: Correlations | None
    """The correlations, in place of their rows in `others`, where there are many."""


def blocks(estimates: Sequence[Estimate], data: DataRecord) -> Blocks:
    parts = data.endpoints + data.events
    effects = {e.name: list(_after(f"sd({e.name}.", estimates, ")")) for e in data.endpoints}
    terms = {}
    for part in parts:
        own = _after(f"{part.name}.", estimates)
        terms[part.name] = _numbered([_term(*each, part, effects) for each in own.items()])
    others = [e for e in estimates if e.parameter.partition(".")[0] not in terms]
    joined = [f"{name}.{column}" for name, columns in effects.items() for column in columns]
    matrix = _matrix(joined or list(effects), others)
    placed = {e.parameter for row in matrix.rows for e in row if e}
    if len(placed) <= MOST_LISTED_CORRELATIONS:
        return Blocks(terms, effects, others, None)
    return Blocks(terms, effects, [e for e in others if e.parameter not in placed], matrix)


def _after(prefix: str, estimates: Sequence[Estimate], suffix: str = "") -> dict[str, Estimate]:
    chosen = (e for e in estimates if e.parameter.startswith(prefix))
    return {e.parameter.removeprefix(prefix).removesuffix(suffix): e for e in chosen}


def _term(
    name: str, estimate: Estimate, part: EndpointRecord | EventRecord, effects: dict[str, list[str]]
) -> EquationTerm:
    kind, stratum = part.family if isinstance(part, EndpointRecord) else part.baseline, ""
    if isinstance(part, EventRecord):
        for link in _links(name, part, effects):
            return EquationTerm("association", name, estimate, link=link)
        pattern = rf"({INTERCEPT}|{OWN.get(kind, '')})\[(.*)\]"
        if part.strata and (found := re.fullmatch(pattern, name, re.DOTALL)):
            name, stratum = found.groups()
    if kind in OWN:
        is_own = bool(re.fullmatch(OWN[kind], name))
    else:
        # Of a kind unknown here, the coefficients are still those that have intervals.
        is_own = name != INTERCEPT and estimate.se is not None and estimate.lower is None
    return EquationTerm("own" if is_own else "coefficient", name, estimate, stratum)


def _links(
    name: str, event: EventRecord, effects: dict[str, list[str]]
) -> Iterator[EquationAssociation]:
    for endpoint, forms in event.association.items():
        for form in (form.partition(":")[0] for form in forms):
            for effect in ("", *effects.get(endpoint, ())):
                stem = f"{form}({endpoint}{'.' * bool(effect)}{effect})"
                if name == stem or name.startswith(f"{stem}:"):
                    yield EquationAssociation(form, endpoint, effect, name[len(stem) + 1 :])


def _numbered(terms: list[EquationTerm]) -> list[EquationTerm]:
    """A parameter keeps its subscript in every stratum."""
    seen: dict[str, list[str]] = {term.role: [INTERCEPT] for term in terms}
    for term in terms:
        if term.name not in seen[term.role]:
            seen[term.role].append(term.name)
    return [replace(term, index=seen[term.role].index(term.name)) for term in terms]


def _matrix(names: list[str], estimates: list[Estimate]) -> Correlations:
    known = {estimate.parameter: estimate for estimate in estimates}
    rows = [
        [known.get(f"cor({a},{b})") or known.get(f"cor({b},{a})") for a in names[:k]]
        for k, b in enumerate(names)
    ]
    return Correlations(names, rows)

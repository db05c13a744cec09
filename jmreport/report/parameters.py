"""Sorts the estimates, by their names, into the parts of the model's equations."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from jmreport.results.fit import Estimate
from jmreport.results.study import DataRecord

# By family or baseline: the parameters that multiply no column.
OWN = {
    "gaussian": "sigma",
    "negative_binomial": "size",
    "ordinal": r"threshold\d+",
    "weibull": "shape",
}


@dataclass(frozen=True)
class Term:
    role: str
    """coefficient, association or own."""
    name: str
    """The parameter's name, less its endpoint or event."""
    index: int
    """Its subscript: 0 for an intercept, and else its place among those of its role."""
    estimate: Estimate


@dataclass(frozen=True)
class Blocks:
    terms: dict[str, list[Term]]
    """By endpoint or event."""
    effects: dict[str, list[str]]
    """By endpoint, the columns that carry a random effect."""
    others: list[Estimate]
    """The standard deviations and correlations that join the parts."""


def blocks(estimates: Iterable[Estimate], data: DataRecord) -> Blocks:
    kinds = {e.name: e.family for e in data.endpoints} | {e.name: e.baseline for e in data.events}
    links = {
        f"{event.name}.{kind}({endpoint})"
        for event in data.events
        for endpoint, associations in event.association.items()
        for kind in associations
    }
    found = Blocks({name: [] for name in kinds}, {name: [] for name in kinds}, [])
    counts: Counter[tuple[str, str]] = Counter()
    for estimate in estimates:
        owner, _, name = estimate.parameter.partition(".")
        if owner not in kinds:
            found.others.append(estimate)
            if owner.startswith("sd(") and owner[3:] in kinds:
                found.effects[owner[3:]].append(name.removesuffix(")"))
            continue
        role = "association" if estimate.parameter in links else "coefficient"
        if re.fullmatch(OWN.get(kinds[owner], ""), name):
            role = "own"
        counts[owner, role] += name != "Intercept"
        index = counts[owner, role] * (name != "Intercept")
        found.terms[owner].append(Term(role, name, index, estimate))
    return found

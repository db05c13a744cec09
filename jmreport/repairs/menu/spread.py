"""Errors whose size changes with time or with a covariate."""

from collections.abc import Iterator

from jmreport.repairs.edits import Edit, Repairable, plus
from jmreport.spec.syntax.formula import parse_formula


def edits(model: Repairable) -> Iterator[Edit]:
    for part in model.endpoint_parts:
        spread = model.spec.endpoints[part.name].spread
        taken = set(map(str.casefold, parse_formula(spread).columns))
        terms = [v.text for v in model.known_covariates if v.columns[0].casefold() not in taken]
        if part.time and part.time.strip("`").casefold() not in taken:
            terms = [part.time] * (model.n_times(part.name) > 1) + terms
        for term in terms:
            yield part.edit(f"let its spread depend on {term}", spread=plus(spread, term))

"""Visits at which a response is no measurement, since it is zero or a covariate by definition.

Such rows have no error. A model that gives them one makes up for it with too wide a random slope.
"""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Steps
from jmreport.data.formulas.design import TermColumns
from jmreport.data.readers.values import NUMBER, as_numbers, level_label
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.times import time_in_where
from jmreport.errors import RefusalError, listed
from jmreport.model.arrays import Bools, Floats
from jmreport.spec import Spec
from jmreport.spec.syntax.expression import Call, parse_condition
from jmreport.spec.syntax.formula import Variable

FEWEST_ROWS = 10
_MOST_DECIMALS = 6


def refuse_baseline_rows(
    spec: Spec,
    response: Variable,
    y: Floats,
    rows: Selection,
    scope: Scope,
    blocks: Iterable[tuple[Variable, TermColumns]],
) -> None:
    """`rows` are those at which the continuous response `y` was measured."""
    times, visit, counts = np.unique(rows.times, return_inverse=True, return_counts=True)
    if rows.source.time is None or counts.max(initial=0) < FEWEST_ROWS:
        return
    is_first = np.diff(rows.subjects, prepend=-1) > 0
    for claim, holds in _identities(response, y, rows, scope, blocks, is_first):
        always = np.bincount(visit, holds) == counts
        if not (found := always & (counts >= FEWEST_ROWS)).any():
            continue
        if always.all():
            raise RefusalError(f"{claim} in every row.", "Check the formula and `where`.")
        # Baseline days are often scattered, with only a few rows on some of them.
        leading = np.logical_and.accumulate(always)
        leading &= found | (np.bincount(visit, is_first) == counts)
        last = times[leading].max() if (leading & found).any() else -np.inf
        bounds = [f"> {_shown(last)}"] if np.isfinite(last) else []
        bounds += [f"!= {_shown(time)}" for time in times[found & (times > last)]]
        raise RefusalError(
            f"{claim} in all {counts[found].sum():,} rows at time "
            f"{listed(map(_shown, times[found]), 5)}. Rows that have no error of measurement, as "
            "at baseline, bias the variances and the intervals.",
            _remedy(spec, rows, bounds),
        )


def _identities(
    response: Variable,
    y: Floats,
    rows: Selection,
    scope: Scope,
    blocks: Iterable[tuple[Variable, TermColumns]],
    is_first: Bools,
) -> Iterator[tuple[str, Bools]]:
    """Each way in which a response can be fixed, with the rows in which it is."""
    own, covariates = {response.label: y}, {}
    for name in response.columns:
        if name.casefold() in scope.outcomes and rows.has_column(name):
            own[name] = covariates[name] = as_numbers(rows.cells(name))
        elif isinstance(column := scope.covariate(name), Steps) and not column.kind.labels:
            covariates[name] = column.at(rows.subjects, rows.times)
    for variable, block in blocks:
        for name, steps in block.columns:
            if not steps.kind.labels:
                covariates[name] = steps.at(rows.subjects, rows.times)
        if block.basis is None and block.columns:
            covariates[variable.label] = block.value.at(rows.subjects, rows.times)
    for name, values in own.items():
        # A change carries the rounding of both its parts. A positive value may truly be tiny.
        noise = 1e-3 if values.min() < 0 < values.max() else 1e-9
        yield f"{name} is 0", np.abs(values) <= noise * np.abs(values).mean()
        for other, theirs in covariates.items():
            # A response and its own column, as I(y) and y, are rightly equal.
            if other != name and (name in response.columns or other not in own):
                yield f"{name} equals {other}", _equal_but_for_rounding(values, theirs)
        if not (values == np.round(values)).all():
            for whole in (1, 100):  # A ratio to baseline, or a percentage of it.
                yield f"{name} is {whole}", is_first & np.isclose(values, whole, rtol=1e-9)


def _equal_but_for_rounding(a: Floats, b: Floats) -> Bools:
    half_step = max(_last_digit(a), _last_digit(b)) / 2
    # Rounding as coarse as the values' own spread would make anything equal.
    allowed = half_step if half_step <= 0.1 * b.std() else 0.0
    return np.isclose(a, b, rtol=1e-6, atol=allowed)


def _last_digit(values: Floats) -> float:
    exact = (d for d in range(_MOST_DECIMALS + 1) if (np.round(values, d) == values).all())
    return 10.0 ** -next(exact, np.inf)


def _shown(time: float) -> str:
    return level_label(time, NUMBER)


def _remedy(spec: Spec, rows: Selection, bounds: list[str]) -> str:
    source, parts = rows.source, [f"{time_in_where(rows)} {bound}" for bound in bounds]
    if source.where:
        tree, old = parse_condition(source.where), " ".join(source.where.splitlines())
        parts.insert(0, f"({old})" if isinstance(tree, Call) and tree.function == "or" else old)
    where = " and ".join(parts)
    users = [each.data for each in (*spec.endpoints.values(), spec.survival) if each]
    if users.count(source) == 1:
        place = "in place of its present one" if source.where else "to remove them"
        return f"Give this endpoint's source the following, {place}. where: {_yaml(where)}"
    own = source.model_dump(exclude_none=True) | {"where": where}
    keys = ", ".join(f"{key}: {_yaml(value)}" for key, value in own.items())
    return f"Others need those rows, so give this endpoint a source without them. data: {{{keys}}}"


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

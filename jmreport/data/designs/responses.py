"""An endpoint's modelled response: the left side of its formula."""

from collections.abc import Mapping

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.interpreter import Expression, bind, evaluate, input_of, number
from jmreport.data.readers.values import NUMBER
from jmreport.data.sources.selection import Selection
from jmreport.errors import RefusalError, listed, quoted
from jmreport.model.arrays import Bools, Floats
from jmreport.model.families import Family
from jmreport.spec.syntax.expression import Call, Name
from jmreport.spec.syntax.formula import Variable

_FLAGS = ("n", "y")


def read_response(
    name: str, response: Variable, family: Family, levels: tuple[str, ...], scope: Scope
) -> tuple[Selection, Floats]:
    """The rows at which the endpoint was measured, and its values there."""
    rows = scope.selections[0]
    if levels:
        if not isinstance(response.node, Name) or rows.is_time(response.node.name):
            raise RefusalError("An ordinal response is a plain column.", "Name the column alone.")
        remedy = "Correct the value, or add it to `levels`."
        y = rows.declared_levels(response.node.name, levels, remedy)
        missing = rows.cells(response.node.name).is_missing()
    else:
        bound, missing, unread = bind_response(response, family, scope, {})
        y = evaluate(bound, lambda values: values)
        column = next(c for c in response.columns if rows.has(c) and not rows.is_time(c))
        require_possible(response, column, family, rows, y, ~missing & ~unread)
    return measured_rows(name, rows, missing), y[~missing]


def measured_rows(name: str, rows: Selection, missing: Bools) -> Selection:
    rows.build_log.missing_cells += rows.exclusions(
        rows.rows[missing], f"{name} is missing in this row"
    )
    return rows.take(~missing)


def bind_response(
    response: Variable, family: Family, scope: Scope, read: Mapping[str, Floats]
) -> tuple[Expression, Bools, Bools]:
    """The response on the source's rows, the rows in which it is missing, and those in which a
    problem has been noted. `read` holds, by folded name, any columns that are read already."""
    rows = scope.selections[0]
    missing, unread = np.full(len(rows), False), np.full(len(rows), False)

    def resolve(node: Name | Call) -> Expression:
        assert isinstance(node, Name)
        if scope.owner(node.name) is not rows or rows.is_time(node.name):
            covariate = scope.covariate(node.name)
            values, kind = covariate.at(rows.subjects, rows.times), covariate.kind
            missing[np.isnan(values)] = True
            return input_of(values, kind, node.name)
        absent = rows.cells(node.name).is_missing()
        missing[absent] = True
        if node.name.casefold() in read:
            return input_of(read[node.name.casefold()], NUMBER, node.name)
        if node != response.node:
            return input_of(*scope.column(rows, node.name), node.name)
        values = _plain_column(rows, node.name, family)
        unread[np.isnan(values) & ~absent] = True
        return input_of(values, NUMBER, node.name)

    if not any(rows.has(name) and not rows.is_time(name) for name in response.columns):
        raise not_measured(response, scope)
    return number(bind(response.node, resolve)), missing, unread


def not_measured(response: Variable, scope: Scope) -> RefusalError:
    scope.owner(response.columns[0])
    file = scope.selections[0].table.file
    return RefusalError(
        f"{response.label} is not measured in the endpoint's own source, {file}.",
        "For an endpoint measured once, give it its own `data` with no `time`.",
    )


def require_possible(
    response: Variable, column: str, family: Family, rows: Selection, y: Floats, checked: Bools
) -> bool:
    """Notes the `checked` rows whose value the family cannot take, and says if there is none."""
    if (infinite := checked & ~np.isfinite(y)).any():
        cause = (
            f"{response.label} is not finite where {column} is {rows.examples(column, infinite)}."
        )
        rows.refuse(infinite, cause, "Correct the value, or use another transformation.")
    if (outside := checked & ~infinite & family.outside_support(y)).any():
        found = listed((f"{value:.10g}" for value in np.unique(y[outside])), 5)
        cause = f"{response.label} is {found}, but a {family.name} endpoint takes {family.support}."
        rows.refuse(outside, cause, family.remedy)
    return not (infinite | outside).any()


def _plain_column(rows: Selection, name: str, family: Family) -> Floats:
    cells = rows.cells(name)
    if takes_zero_or_one(family) and any(text.casefold() in _FLAGS for text in cells.texts):
        return rows.declared_levels(name, _FLAGS, "Write the whole column as Y and N, or 1 and 0.")
    return rows.numbers(name)


def takes_zero_or_one(family: Family) -> bool:
    return family.discrete and family.limits == (0, 1)


def require_variation(y: Floats, levels: tuple[str, ...]) -> None:
    if not len(y):
        raise RefusalError("The endpoint has no measurement.", "Check its column and `where`.")
    if absent := [level for k, level in enumerate(levels) if not (y == k).any()]:
        cause = f"No measurement has the level {listed(map(quoted, absent))}."
        raise RefusalError(cause, "Its threshold cannot be estimated, so remove it from `levels`.")
    if (y == y[0]).all():
        cause = f"The response is {y[0]:g} in every row, so there is nothing to model."
        raise RefusalError(cause, "Check its column and `where`.")

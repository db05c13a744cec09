"""One variable of a formula, checked against the data and frozen."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.designs.patient_scope import unseen_level
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Column, Steps, Time
from jmreport.data.formulas.design import Indicators, TermColumns
from jmreport.data.formulas.interpreter import Expression, bind, input_of, number
from jmreport.data.formulas.polynomials import freeze_polynomials
from jmreport.data.formulas.splines import freeze_spline
from jmreport.data.readers.values import NUMBER, level_label, meant_as_numbers
from jmreport.data.sources.selection import Selection
from jmreport.errors import InputError, RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Floats, Ints
from jmreport.spec import limits
from jmreport.spec.syntax.expression import CURRENT_TIME, Call, Constant, Name, names_in, walk
from jmreport.spec.syntax.formula import TERM_FUNCTIONS, Variable
from jmreport.spec.syntax.levels import level_key
from jmreport.spec.syntax.times import TIME


@dataclass(frozen=True)
class Domain:
    """Where a design must have a value."""

    rows: Selection
    """The rows that it is fitted on."""
    everyone: bool
    """Simulated follow-up can give a visit to any subject, even one with no measurement."""
    horizon: float | None = None
    """The longest follow-up, if the design enters a hazard and so is needed at every time."""
    entry: Floats | None = None
    """Each subject's, if the design is a hazard's own. Its visits may then have gaps."""


def freeze_block(variable: Variable, scope: Scope, domain: Domain) -> TermColumns:
    call = variable.node if isinstance(variable.node, Call) else None
    call = call if call is not None and call.function in TERM_FUNCTIONS else None
    value = _bound(variable, call, scope, domain)
    label = variable.label
    if call is None and value.kind.labels:
        _refuse_spoilt_numbers(value)
    is_factor = call.function == "C" if call else bool(value.kind.labels)
    value = value if is_factor else number(value)
    fitted = _values_at_rows(variable, value, scope, domain.rows)
    _, elsewhere = _values_elsewhere(variable, value, scope, domain, is_factor)
    if is_factor:
        return _factor(variable, call, value, np.unique(np.append(fitted, elsewhere)))
    if call is None or call.function == "offset":
        return TermColumns(
            value, None, (label,), value.kind.words * isinstance(variable.node, Name)
        )
    basis = (freeze_polynomials if call.function == "poly" else freeze_spline)(call, fitted)
    return TermColumns(value, basis, tuple(f"{label}[{k + 1}]" for k in range(basis.width)))


def reuse_block(
    variable: Variable, block: TermColumns, scope: Scope, domain: Domain
) -> TermColumns:
    """The study's block, with its knots and levels, on other subjects' covariates."""

    def swap(part: Expression) -> Expression:
        if isinstance(part.payload, Time):
            return part
        return _input(part.label, variable, scope, domain)

    value, rows = block.value.with_inputs(swap), domain.rows
    at_rows = _values_at_rows(variable, value, scope, rows)
    is_factor = isinstance(block.basis, Indicators)
    subjects, elsewhere = _values_elsewhere(variable, value, scope, domain, is_factor)
    if isinstance(block.basis, Indicators):
        # Such a level would have no indicator, and so pass for the reference level.
        levels = block.basis.levels
        if len(unseen := np.setdiff1d(np.append(at_rows, elsewhere), levels)):
            found = listed((quoted(level_label(level, value.kind)) for level in unseen), 5)
            labels = [level_label(level, value.kind) for level in levels]
            refusal = unseen_level(variable.label, found, labels)
            if (bad := np.isin(at_rows, unseen)).any():
                raise InputError([scope.problem(variable.columns[0], rows, bad, *refusal)])
            owner = scope.owner(variable.columns[0])
            bad = np.isin(owner.subjects, subjects[np.isin(elsewhere, unseen)])
            raise InputError([owner.problem(bad, *refusal)])
    return replace(block, value=value)


def require_defined(variable: Variable, block: TermColumns, subjects: Ints, times: Floats) -> None:
    """A donor's value and the subject's own may combine as they do in no row of the data."""
    if not block.has_value(subjects, times).all():
        raise RefusalError(
            f"{variable.label} is not finite, or has a new level, where simulated follow-up "
            "continues a subject with the changing values of another.",
            "Compute it in the visits table, and use that column.",
        )


def _values_at_rows(variable: Variable, value: Expression, scope: Scope, rows: Selection) -> Floats:
    values = value.at(rows.subjects, rows.times)
    if (bad := ~np.isfinite(values)).any():
        remedy = "Correct the value, or use a transformation that is defined there."
        cause = f"{variable.label} is not finite."
        if not variable.columns:
            raise RefusalError(cause, "Use a transformation that is defined at every time.")
        raise InputError([scope.problem(variable.columns[0], rows, bad, cause, remedy)])
    return values


def _bound(variable: Variable, call: Call | None, scope: Scope, domain: Domain) -> Expression:
    def resolve(node: Name | Call) -> Expression:
        assert isinstance(node, Name)
        return _input(node.name, variable, scope, domain)

    nodes = call.arguments[:1] if call else (variable.node,)
    if not any(map(names_in, nodes)):
        raise RefusalError(f"{variable.label} names no column.", "Give the column first.")
    return bind(nodes[0], resolve)


def _input(name: str, variable: Variable, scope: Scope, domain: Domain) -> Expression:
    if name == CURRENT_TIME:
        return input_of(Time(), NUMBER, TIME)
    covariate = scope.covariate(name)
    _require_present(name, covariate, variable, scope, domain)
    return input_of(covariate, covariate.kind, name)


def _is_switch_time(name: str, variable: Variable) -> bool:
    """As w is in I(time > w)."""
    tests = (n for n in walk(variable.node) if isinstance(n, Call))
    return any(
        test.function in ("<", "<=", ">", ">=") and {name, CURRENT_TIME} <= {*names_in(test)}
        for test in tests
    )


def _require_present(
    name: str, covariate: Column, variable: Variable, scope: Scope, domain: Domain
) -> None:
    """A missing covariate is neither imputed nor a silent reason to drop a measurement."""
    if isinstance(covariate, Time):
        return
    owner, rows = scope.owner(name), domain.rows
    if domain.entry is not None and owner.source.time is not None:
        if scope.is_dated(name):
            scope.require_by_entry(name, domain.entry)
            return
        scope.require_constant(name, covariate, "the study has one value a subject")
        rows = owner.firsts
    elif domain.entry is not None:
        rows = owner
    elif owner is not scope.selections[0]:
        rows = owner.take(np.isin(owner.subjects, rows.subjects))
    if (missing := rows.cells(name).is_missing()).any():
        remedy = f"Fill it in, or add `where: not missing({name})` to that source."
        if _is_switch_time(name, variable):
            remedy = (
                "For a subject who never reaches it, fill in a time beyond all follow-up. To "
                "remove such subjects would select on the future."
            )
        # NA may be North America, which that `where` would remove.
        if words := [text for text in rows.take(missing).cells(name).texts if text.isalpha()]:
            remedy += f" {quoted(words[0])} counts as missing: if it is a level, rename it."
        raise InputError([rows.problem(missing, f"The covariate {name} is missing.", remedy)])
    if domain.everyone:
        scope.require_everyone(
            name, covariate, "the survival model, or a simulated visit, needs it for everyone"
        )


def _refuse_spoilt_numbers(value: Expression) -> None:
    """One stray entry must not turn a numeric covariate into a factor."""
    if (fault := value.kind.not_numbers) and meant_as_numbers(value.kind.labels):
        remedy = f"{fault.remedy} If these are categories, write C({value.label})."
        raise replace(fault, remedy=remedy).error()


def _values_elsewhere(
    variable: Variable, value: Expression, scope: Scope, domain: Domain, is_factor: bool
) -> tuple[Ints, Floats]:
    """The subjects and values that simulation and the hazard meet away from the fitted rows."""
    if not domain.everyone or (value.uses_time and domain.horizon is None):
        return np.empty(0, np.intp), np.empty(0)
    everyone = np.arange(len(scope.subject_ids))
    horizon = domain.horizon or 0.0
    steps = [covariate for covariate in value.inputs() if isinstance(covariate, Steps)]
    subjects = np.concatenate([everyone, everyone, *(each.subjects for each in steps)])
    times = np.concatenate([np.repeat([0, horizon], len(everyone)), *(s.starts for s in steps)])
    # A hazard is integrated over times above 0, so log(time) is usable.
    values = value.at(subjects, np.maximum(times, horizon * 1e-9))
    if value.uses_time and is_factor:
        cause = f"{variable.label} has no value between visits, where the hazard needs one."
        raise RefusalError(cause, "Use a spline of time, or steps such as I(time >= 2).")
    if not np.isfinite(values).all():
        who = scope.named(subjects[~np.isfinite(values)])
        cause = f"{variable.label} is not finite throughout follow-up for subject {who}."
        raise RefusalError(cause, "Use a transformation that is defined at every time.")
    return subjects, values


def _factor(
    variable: Variable, call: Call | None, value: Expression, levels: Floats
) -> TermColumns:
    """All the indicators, with the reference level first."""
    if not 2 <= len(levels) <= limits.DESIGN_COLUMNS:
        cause = (
            f"{variable.label} has {len(levels):,} level{'s' * (len(levels) > 1)} in these rows."
        )
        raise RefusalError(cause, f"A factor needs from 2 to {limits.DESIGN_COLUMNS}.")
    labels = [level_label(level, value.kind) for level in levels]
    first, stem = 0, variable.label
    if call is not None and (call.options or len(call.arguments) > 1):
        first = _reference_level(call, labels)
        stem = f"{stem.rpartition(',')[0]})"
    order = [first, *(k for k in range(len(labels)) if k != first)]
    return TermColumns(
        value, Indicators(levels[order]), tuple(f"{stem}[{labels[k]}]" for k in order)
    )


def _reference_level(call: Call, labels: list[str]) -> int:
    match call:
        case Call(_, (_,), (("ref", Constant(level)),)):
            keys = [level_key(label) for label in labels]
            if level_key(str(level)) not in keys:
                cause = f"There is no level {quoted(str(level))} to be the reference."
                raise RefusalError(cause, suggest(str(level), labels))
            return keys.index(level_key(str(level)))
    raise RefusalError("C() takes a column and at most `ref`.", "Write C(arm, ref = 'placebo').")

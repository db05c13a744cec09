"""A response with `limits`: each row's limits, from the measured column's units to the model's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.designs.outcomes import response_columns
from jmreport.data.designs.raw_responses import RawResponse, changing_columns, smooth_slopes
from jmreport.data.designs.responses import (
    bind_response,
    measured_rows,
    not_measured,
    require_possible,
)
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Column, Steps
from jmreport.data.formulas.interpreter import evaluate
from jmreport.data.readers.limit_cells import read_limit_cells
from jmreport.data.readers.values import NUMBER
from jmreport.data.sources.selection import Selection
from jmreport.errors import InputError, RefusalError, listed
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.families import Family
from jmreport.model.families.extended.censored import NO_LIMITS, sides_of
from jmreport.spec.endpoints import EndpointSettings

SIDES = (-1, 1)
JUST_PAST = 1e-7


@dataclass(frozen=True, eq=False)
class Censoring:
    """Of the rows at which an endpoint was measured."""

    raw: RawResponse
    """The measured column, with each censored value at its limit."""
    rises: bool
    """The response rises with that column. If it falls, a lower limit becomes an upper one."""
    limits: Floats
    """(2, rows): the response's lower and upper limit, which is infinite where there is none."""
    by_subject: Floats
    """(2, subjects): where they are `lent`, those that a column gives at time 0, and else NaN."""
    lent: bool
    """A borrowed visit brings its limits: a column gives them, and they mean the same for every
    subject, as they do not under y − base."""

    def take(self, order: Ints) -> Censoring:
        return replace(self, raw=self.raw.take(order), limits=self.limits[:, order])


def read_censored(
    name: str, settings: EndpointSettings, family: Family, scope: Scope, study: Censoring | None
) -> tuple[Selection, Floats, Censoring]:
    """The rows at which the endpoint was measured, and its values, held at their limits. New
    patients take the measured column and the response's direction from the `study`."""
    assert settings.limits is not None
    source, response = scope.selections[0], settings.response
    column = study.raw.label if study else _measured_column(settings, scope)
    read, stated = _cells(source, column)
    bound, missing, _ = bind_response(response, family, scope, {column.casefold(): read})
    rows, given = (
        measured_rows(name, source, missing),
        (settings.limits.lower, settings.limits.upper),
    )
    values, raw_limits = _raw_limits(given, read[~missing], stated[~missing], scope, rows)
    sides = sides_of(values, raw_limits)
    if study is None and len(rows) and sides.all():
        raise RefusalError(
            f"All {len(rows):,} values of {column} are at or beyond a limit, so nothing was "
            "measured.",
            f"Check `limits`, which are in the units of {column} itself.",
        )

    def at(raw: Floats) -> Callable[[Floats], Floats]:
        return lambda payload: raw if payload is read else payload[~missing]

    y = evaluate(bound, at(values))
    if not require_possible(response, column, family, rows, y, np.full(len(rows), True)):
        source.build_log.problems.raise_any()
    slopes = smooth_slopes(bound, at(values), lambda payload: payload is read)
    if slopes is None:
        raise _not_monotone(response.label, column)
    slopes = slopes + np.zeros(len(rows))
    rises = study.rises if study else bool((slopes[sides == 0] >= 0).all())
    turned = slice(None, None, 1 if rises else -1)
    limits = np.array([evaluate(bound, at(each)) for each in raw_limits])
    for limit, found in zip(given, limits, strict=True):
        if limit is not None and np.isnan(found).any():
            raise RefusalError(
                f"{response.label} has no value where {column} is at the limit {_shown(limit)}.",
                f"Give the limit in the units of {column} itself, or remove it.",
            )
    limits = np.where((np.isinf(raw_limits) | np.isnan(limits))[turned], NO_LIMITS, limits[turned])
    y = np.choose(1 + sides * (1 if rises else -1), [limits[0], y, limits[1]])
    steep = slopes[sides == 0] * (1 if rises else -1)
    if not (np.all((steep > 0) & (steep < np.inf)) and np.all((limits[0] <= y) & (y <= limits[1]))):
        raise _not_monotone(response.label, column)

    everyone = np.arange(len(scope.subject_ids))
    by_subject = np.full((2, len(everyone)), np.nan)
    lent = bool(settings.limits.columns) and all(each is read for each in bound.inputs())
    for k, limit in enumerate(given):
        if lent and isinstance(limit, str):
            first = _column(limit, scope).at(everyone, np.zeros(len(everyone)))
            by_subject[k] = evaluate(bound, at(first))
    raw = RawResponse(column, values, slopes, sides=sides)
    return rows, y, Censoring(raw, rises, limits, by_subject[turned], lent)


def _measured_column(settings: EndpointSettings, scope: Scope) -> str:
    rows = scope.selections[0]
    columns = response_columns(settings, rows)
    if not columns:
        raise not_measured(settings.response, scope)
    found = columns if len(columns) == 1 else changing_columns(columns, rows)
    if len(found) != 1:
        raise RefusalError(
            f"`limits` are of one measured column, and {settings.response.label} has "
            f"{listed(columns)}.",
            "Name the others right of the `~` too, which makes them covariates.",
        )
    return found[0]


def _cells(rows: Selection, column: str) -> tuple[Floats, Ints]:
    cells = rows.cells(column)
    values, stated = read_limit_cells(cells)
    if (unread := np.isnan(values) & ~cells.is_missing()).any():
        if (unclear := unread & (stated != 0)).any():
            cause = (
                f"{column} holds {rows.examples(column, unclear)}, where the sign is not followed "
                "by a plain number, or its mark may separate either thousands or decimals."
            )
            rows.refuse(unclear, cause, "Write the limit as in <0.7, >1000 or >1.2500.")
        rows.refuse_as_numbers(column, np.flatnonzero(unread & ~unclear))
        rows.build_log.problems.raise_any()
    return values, stated


def _raw_limits(
    given: tuple[float | str | None, ...],
    values: Floats,
    stated: Ints,
    scope: Scope,
    rows: Selection,
) -> tuple[Floats, Floats]:
    """The values held at their limits, and those limits, (2, rows)."""
    limits = NO_LIMITS.repeat(len(rows), axis=1)
    for k, (side, limit) in enumerate(zip(SIDES, given, strict=True)):
        if limit is not None:
            limits[k] = _from_spec(limit, stated != side, scope, rows)
        limits[k, stated == side] = values[stated == side]
    if (crossed := limits[0] >= limits[1]).any():
        pairs = (f"{lower:g} and {upper:g}" for lower, upper in limits[:, crossed].T)
        cause = f"The lower limit is not below the upper: {listed(dict.fromkeys(pairs), 5)}."
        raise InputError([rows.problem(crossed, cause, "Correct the row, or `limits`.")])
    values = np.clip(values, limits[0], limits[1])
    for k, (side, limit) in enumerate(zip(SIDES, given, strict=True)):
        if limit is None and (stated == side).any():
            limits[k] = side * _from_cells(side * values, stated == side, rows)
        limits[k] = side * _shared_by_ties(side * values, side * limits[k], rows)
    return values, limits


def _column(name: str, scope: Scope) -> Column:
    column = scope.covariate(name, carry_over_gaps=False)
    if column.kind.not_numbers is not None:
        raise column.kind.not_numbers.error()
    return column


def _from_spec(limit: float | str, needed: Bools, scope: Scope, rows: Selection) -> Floats | float:
    if not isinstance(limit, str):
        return limit
    values = _column(limit, scope).at(rows.subjects, rows.times)
    if (missing := np.isnan(values) & needed).any():
        cause = f"The limit, {limit}, is missing where there is a response."
        remedy = "Fill it in. Where no limit applied, give one beyond any possible value."
        raise InputError([scope.problem(limit, rows, missing, cause, remedy)])
    return values


def _from_cells(values: Floats, stated: Bools, rows: Selection) -> Floats:
    """Upper limits for all rows, where only the cells of censored rows give any.

    A measured value was subject to a limit too, and its replicates must be. It takes its subject's
    latest, or else the commonest. A value past that limit was measured under a wider one. A value
    at a limit was rounded to it, as when a lab prints both 0.5 and <0.5, so its own lies just past.
    """
    known, counts = np.unique(values[stated], return_counts=True)
    n = int(rows.subjects.max()) + 1
    own = Steps.of(NUMBER, rows.subjects[stated], rows.times[stated], values[stated], n)
    usual = np.nan_to_num(own.at(rows.subjects, rows.times), nan=known[counts.argmax()])
    wider = np.append(known, np.inf)[np.searchsorted(known, values, "right")]
    at_a_limit = np.isin(values, known)
    wider[at_a_limit] = (values + JUST_PAST * np.maximum(np.abs(values), JUST_PAST))[at_a_limit]
    return np.where(stated, values, np.where(values < usual, usual, wider))


def _shared_by_ties(values: Floats, limits: Floats, rows: Selection) -> Floats:
    """One upper limit for a subject's rows at one time: a censored row's, or else the widest."""
    is_new = (np.diff(rows.subjects, prepend=-1) != 0) | (np.diff(rows.times, prepend=0) != 0)
    if is_new.all():
        return limits
    starts, visit, censored = np.flatnonzero(is_new), np.cumsum(is_new) - 1, values >= limits
    reached = np.minimum.reduceat(np.where(censored, limits, np.inf), starts)
    shared = np.where(np.isinf(reached), np.maximum.reduceat(limits, starts), reached)[visit]
    if (differs := np.where(censored, limits != shared, values >= shared)).any():
        cause = "A subject's rows at one time have different limits, but a visit has one."
        remedy = (
            "Censor them at the same limit, or make each assay an endpoint with its own `where`."
        )
        raise InputError([rows.problem(np.isin(visit, visit[differs]), cause, remedy)])
    return np.asarray(shared)


def _shown(limit: float | str) -> str:
    return limit if isinstance(limit, str) else f"{limit:g}"


def _not_monotone(label: str, column: str) -> RefusalError:
    return RefusalError(
        f"{label} does not steadily rise or steadily fall with {column}, so a limit of {column} "
        "is no limit of the response.",
        "Use a monotone transformation, or remove `limits`.",
    )

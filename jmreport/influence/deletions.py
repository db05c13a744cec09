"""Runs one deletion definition: one-step shifts for all units, and exact ones as asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from jmreport.estimands.running import Estimated
from jmreport.inference.fit import WALD_95
from jmreport.inference.optimize import NotConverged
from jmreport.inference.study import Study
from jmreport.influence import definitions, risk_sets
from jmreport.influence.definitions import CaseDeletion
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.parallel import Workers
from jmreport.results.influence import Crossing, DeletionResult, FailedRefit, Shifts
from jmreport.spec.deletions import DeletionSettings

LEADERS = 5
COLUMNS = ["parameter", "shift", "shift_one_step", "converged", "failure"]


@dataclass(frozen=True)
class _UnitShifts:
    """Shifts in standard errors: (units, parameters)."""

    deleter: CaseDeletion
    labels: tuple[str, ...]
    one_step: Floats
    exact: Floats
    growth: Floats
    """Of the standard errors: exact where refitted."""
    refitted: Bools
    failures: dict[int, str]

    @property
    def best(self) -> Floats:
        """Exact where refitted. A failed refit is never replaced by its approximation."""
        return np.where(self.refitted[:, None], self.exact, self.one_step)


def run_deletion(
    study: Study,
    name: str,
    settings: DeletionSettings,
    workers: Workers,
    estimands: Sequence[Estimated] = (),
) -> tuple[DeletionResult, pd.DataFrame]:
    plan = DeletionResult(
        id=f"deletions.{name}", kind=settings.kind, ties=settings.ties, unit=settings.unit
    )
    units, labels = study.cohort.units(settings.unit)
    try:
        deleter = _deleter(study, settings, units, estimands)
    except NotConverged as stopped:
        empty = pd.DataFrame(columns=[settings.unit, *COLUMNS])
        return plan.model_copy(update={"failure": stopped.cause}), empty
    structure = study.fit.model.structure
    shown = np.isin(deleter.names, structure.survival_names or structure.coefficient_names)
    is_coefficient = np.isin(deleter.names, structure.coefficient_names)
    shown[: len(deleter.estimands)] = is_coefficient[: len(deleter.estimands)] = True
    found = _shifts(deleter, labels, settings, plan.id, workers)
    distances = np.nan_to_num(np.abs(found.best))
    sizes = distances[:, 0] if deleter.estimands else distances.max(axis=1)
    by_parameter = distances.max(axis=0)
    shown[
        [by_parameter.argmax(), (by_parameter + is_coefficient * by_parameter.max()).argmax()]
    ] = True
    result = {
        "units": labels,
        "left_out": deleter.left_out,
        "refitted": int(found.refitted.sum()),
        "shifts": tuple(_by_parameter(found, shown, is_coefficient)),
        "failed_refits": tuple(
            FailedRefit(unit=labels[u], cause=c) for u, c in found.failures.items()
        ),
        "crossings": tuple(_crossings(found, is_coefficient)),
        "leaders": tuple(
            labels[u] for u in np.argsort(-sizes, kind="stable")[:LEADERS] if sizes[u]
        ),
    }
    return plan.model_copy(update=result), _table(found, settings.unit)


def _deleter(
    study: Study, settings: DeletionSettings, units: Ints, estimands: Sequence[Estimated]
) -> CaseDeletion:
    fit = study.fit
    if fit.failure is not None:
        raise NotConverged("the model's own fit did not converge", fit.theta)
    if settings.kind == "risk_set":
        return risk_sets.risk_set(fit, units, settings.ties)
    definition = definitions.full if settings.kind == "full" else definitions.conditional
    return definition(fit, units, estimands)


def _shifts(
    deleter: CaseDeletion,
    labels: tuple[str, ...],
    settings: DeletionSettings,
    check_id: str,
    workers: Workers,
) -> _UnitShifts:
    changes, growth = deleter.one_step.copy()
    one_step = changes / deleter.standard_errors
    # A unit with no one-step value has taken all the information on something, so it goes first.
    sizes = np.where(np.isnan(changes), np.inf, np.nan_to_num(np.abs(one_step))).max(axis=1)
    count = len(labels) if settings.refit == "all" else settings.refit
    order = np.argsort(-sizes, kind="stable")
    if deleter.estimands:
        # The leaders in the first estimand and those in anything take turns.
        leaders = np.argsort(-np.abs(one_step[:, 0]), kind="stable")
        order = np.array(list(dict.fromkeys(np.column_stack([leaders, order]).ravel())))
    chosen = np.sort(order[:count])
    outcomes = deleter.exact(chosen, partial(workers.map, check_id))
    exact, failures = np.full_like(one_step, np.nan), {}
    for unit, outcome in zip(chosen.tolist(), outcomes, strict=True):
        if isinstance(outcome, str):
            failures[unit] = outcome
        else:
            exact[unit], growth[unit] = outcome[0] / deleter.standard_errors, outcome[1]
    refitted = np.isin(np.arange(len(labels)), chosen)
    return _UnitShifts(deleter, labels, one_step, exact, growth, refitted, failures)


def _by_parameter(found: _UnitShifts, shown: Bools, is_coefficient: Bools) -> Iterator[Shifts]:
    deleter, best = found.deleter, found.best
    for k, name in enumerate(deleter.names):
        largest = int(np.nan_to_num(np.abs(best[:, k]), nan=-1).argmax())
        columns = {"exact": found.exact, "one_step": found.one_step}
        if deleter.score_parts is not None:
            columns |= zip(("score_own_event", "score_at_risk"), deleter.score_parts, strict=True)
        yield Shifts(
            parameter=name,
            estimand=deleter.estimands[k] if k < len(deleter.estimands) else "",
            estimate=deleter.estimates[k],
            se=deleter.standard_errors[k],
            is_coefficient=bool(is_coefficient[k]),
            largest_unit=found.labels[largest] if np.isfinite(best[largest, k]) else None,
            largest_shift=best[largest, k],
            largest_is_exact=bool(found.refitted[largest]),
            **{key: tuple(values[:, k]) for key, values in columns.items() if shown[k]},
        )


def _crossings(found: _UnitShifts, is_coefficient: Bools) -> Iterator[Crossing]:
    deleter, errors = found.deleter, found.deleter.standard_errors
    before = deleter.estimates / errors
    after, margin = before + found.best, WALD_95 * found.growth
    crossed = np.sign(after) * (np.abs(after) > margin) != np.sign(before) * (
        np.abs(before) > WALD_95
    )
    for k, unit in np.argwhere((crossed & np.isfinite(after + margin) & is_coefficient).T):
        yield Crossing(
            unit=found.labels[unit],
            parameter=deleter.names[k],
            exact=bool(found.refitted[unit]),
            estimate=after[unit, k] * errors[k],
            lower=(after[unit, k] - margin[unit, k]) * errors[k],
            upper=(after[unit, k] + margin[unit, k]) * errors[k],
        )


def _table(found: _UnitShifts, unit: str) -> pd.DataFrame:
    """`converged` is empty for a unit that was not refitted."""
    names, units = found.deleter.names, range(len(found.labels))
    causes = np.array([found.failures.get(u, "") for u in units], object)
    converged = pd.array(causes == "", dtype="boolean")
    converged[~found.refitted] = pd.NA
    columns = (
        np.tile(names, len(units)),
        found.exact.ravel(),
        found.one_step.ravel(),
        converged.repeat(len(names)),
        causes.repeat(len(names)),
    )
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    table.insert(0, unit, np.repeat(found.labels, len(names)), allow_duplicates=True)
    if found.deleter.score_parts is not None:
        own, at_risk = (part.ravel() for part in found.deleter.score_parts)
        table = table.assign(
            score_residual=own + at_risk, score_own_event=own, score_at_risk=at_risk
        )
    return table

"""The data, the fit and the seeds, as the results hold them."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import ndtr

from jmreport.data import Cohort
from jmreport.data.designs.raw_responses import RawResponse
from jmreport.data.formulas.polynomials import Polynomials
from jmreport.data.formulas.splines import Spline
from jmreport.data.storage.records import rows_by_reason
from jmreport.inference.fit import WALD_95, Fit
from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import CENSORED, Dataset, FollowUp, Measurements, Occurrences
from jmreport.model.design import Cause
from jmreport.results.fit import BoundaryRecord, Estimate, FitResult, Integration
from jmreport.results.study import (
    DataRecord,
    EndpointRecord,
    EventRecord,
    ExclusionCount,
    HiddenColumnRecord,
    IntervalsRecord,
    KnotsRecord,
    LimitsRecord,
    PolynomialsRecord,
    RecurrentRecord,
    SeedRecords,
    StreamRecord,
)
from jmreport.seeds import GENERATOR, Stream
from jmreport.spec import Spec
from jmreport.spec.endpoints import Limits
from jmreport.spec.study import Seeds
from jmreport.spec.survival import HazardSettings
from jmreport.spec.syntax.formula import parse_formula


def data_record(spec: Spec, cohort: Cohort) -> DataRecord:
    data = cohort.dataset
    follow_up = data.follow_up or FollowUp.event_free(np.empty(0))
    endpoints = tuple(
        EndpointRecord(
            name=endpoint.name,
            levels=cohort.levels.get(endpoint.name, ()),
            discrete=endpoint.family.discrete,
            repeated=endpoint.repeated,
            computed_time=cohort.computed_times.get(endpoint.name, ()),
            measurements=len(rows),
            subjects=len(rows.units),
            limits=_limits(settings.limits, rows, raw) if settings.limits else None,
            offsets=_offsets(settings.formula),
            **settings.model_dump(
                include={
                    "label",
                    "family",
                    "link",
                    "formula",
                    "random",
                    "trials",
                    "serial",
                    "spread",
                }
            ),
        )
        for endpoint, rows, raw, settings in zip(
            cohort.endpoints,
            data.measurements,
            cohort.raw_responses,
            spec.endpoints.values(),
            strict=True,
        )
    )
    events = tuple(
        _event(cause, spec.hazards[cause.name], follow_up.occurrences(k)).model_copy(
            update=_unconfirmed(cohort.unconfirmed.get(cause.name), follow_up)
        )
        for k, cause in enumerate(cohort.causes)
    )
    recurrent = tuple(
        _recurrent(cause, spec.recurrent[cause.name], follow_up.occurrences(k))
        for k, cause in enumerate(cohort.recurrent, len(events))
    )
    counts = data.visit_counts
    reasons = rows_by_reason(cohort.exclusions)
    return DataRecord(
        time_unit=spec.data.time_unit,
        subjects=len(data),
        subjects_without_measurements=int(np.sum(~counts.any(axis=0))) if endpoints else 0,
        dependence=spec.dependence,
        endpoints=endpoints,
        events=events,
        censored=int(follow_up.censored.sum()),
        late_entries=int(np.count_nonzero(follow_up.entry)),
        longest_follow_up=follow_up.time.max() if data.follow_up else None,
        carried_forward=tuple(cohort.carried_forward),
        exclusions=tuple(ExclusionCount(reason=r, rows=n) for r, n in reasons),
        factor_levels=cohort.factor_levels,
        knots=knot_records(cohort),
        polynomials=polynomial_records(cohort),
        recurrent=recurrent,
        hidden_columns=tuple(
            HiddenColumnRecord.model_validate(each, from_attributes=True)
            for each in cohort.hidden_columns
        ),
    )


def _unconfirmed(who: Bools | None, follow_up: FollowUp) -> dict[str, int]:
    if who is None:
        return {}
    competing = who & ~follow_up.censored
    return {"unconfirmed": int(who.sum()), "unconfirmed_competing": int(competing.sum())}


def _event(cause: Cause, settings: HazardSettings, seen: Occurrences) -> EventRecord:
    widths = (seen.time - seen.after)[seen.after < seen.time]
    return EventRecord(
        name=cause.name,
        events=len(seen.unit),
        baseline=settings.baseline.kind,
        knots=cause.knots[1:-1],
        with_time=cause.with_time,
        time_alone=cause.time_alone,
        carried_forward=cause.carried_forward,
        offsets=_offsets(settings.formula),
        intervals=_intervals(widths) if len(widths) else None,
        **settings.model_dump(include={"formula", "strata", "association"}),
    )


def _intervals(widths: Floats) -> IntervalsRecord:
    least, median, most = np.quantile(widths, [0, 0.5, 1])
    return IntervalsRecord(events=len(widths), narrowest=least, median_width=median, widest=most)


def _recurrent(cause: Cause, settings: HazardSettings, seen: Occurrences) -> RecurrentRecord:
    counts = np.bincount(seen.unit)
    return RecurrentRecord(
        **dict(_event(cause, settings, seen)),
        subjects=int(np.count_nonzero(counts)),
        most=int(counts.max(initial=0)),
        timescale="gap" if cause.on_gap_time else "total",
    )


def knot_records(cohort: Cohort) -> tuple[KnotsRecord, ...]:
    splines = {key: basis for key, basis in cohort.bases.items() if isinstance(basis, Spline)}
    knots = {key: tuple(map(float, np.unique(spline.curve.t))) for key, spline in splines.items()}
    hazards = (*cohort.causes, *cohort.recurrent)
    knots |= {(cause.name, "baseline"): cause.knots for cause in hazards if cause.knots}
    return tuple(
        KnotsRecord(part=part, term=term, inner=own[1:-1], boundary=(own[0], own[-1]))
        for (part, term), own in knots.items()
    )


def _limits(given: Limits, rows: Measurements, raw: RawResponse) -> LimitsRecord:
    return LimitsRecord(
        lower=given.lower,
        upper=given.upper,
        censored_below=int(np.sum(raw.censoring < 0)),
        censored_above=int(np.sum(raw.censoring > 0)),
        subjects_all_censored=len(rows.units) - len(rows.where(raw.exact).units),
    )


def polynomial_records(cohort: Cohort) -> tuple[PolynomialsRecord, ...]:
    return tuple(
        PolynomialsRecord(
            part=part, term=term, alpha=tuple(basis.centres), norm2=tuple(basis.squared_norms)
        )
        for (part, term), basis in cohort.bases.items()
        if isinstance(basis, Polynomials) and not basis.raw
    )


def _offsets(formula: str) -> tuple[str, ...]:
    return tuple(offset.label for offset in parse_formula(formula).offsets)


def exclusions_table(cohort: Cohort) -> pd.DataFrame:
    rows = [(e.file, e.runs or e.row, e.subject, e.reason) for e in cohort.exclusions]
    return pd.DataFrame(rows, columns=["file", "row", "subject", "reason"])


def data_tables(cohort: Cohort, data: Dataset) -> dict[str, pd.DataFrame]:
    ids, tables, parts = np.array(cohort.subject_ids, object)[data.subjects], {}, []
    for endpoint, rows in zip(cohort.endpoints, data.measurements, strict=True):
        levels = np.array(cohort.levels.get(endpoint.name, ()), object)
        columns = {"subject": ids[rows.unit], "time": rows.time, "endpoint": endpoint.name}
        level = levels[rows.y.astype(int)] if len(levels) else ""
        parts.append(pd.DataFrame(columns | {"value": rows.y, "level": level}))
    if parts:
        tables["measurements"] = pd.concat(parts, ignore_index=True)
    if (own := data.follow_up) is not None:
        events = ["" if k == CENSORED else cohort.causes[k].name for k in own.cause]
        tables["follow_up"] = pd.DataFrame(
            {"subject": ids, "entry": own.entry, "time": own.time, "event": events}
        )
        if any(cause.in_intervals for cause in cohort.causes):
            tables["follow_up"].insert(2, "after", own.last_free)
        occurrences = [
            pd.DataFrame({"subject": ids[seen.unit], "time": seen.time, "event": cause.name})
            for k, cause in enumerate(cohort.recurrent, len(cohort.causes))
            for seen in [own.occurrences(k)]
        ]
        if occurrences:
            tables["occurrences"] = pd.concat(occurrences, ignore_index=True)
    return tables


def covariance_table(fit: Fit) -> pd.DataFrame:
    """J I⁻¹ J' by the delta method. A parameter with no standard error has no covariances."""
    errors = np.where(np.isfinite(fit.standard_errors), fit.standard_errors, np.nan)
    matrix, known = np.full((len(errors),) * 2, np.nan), np.flatnonzero(~np.isnan(errors))
    if fit.information is not None and len(known):
        root = fit.reported_root(fit.covariance_root)[known]
        matrix[np.ix_(known, known)] = root @ root.T
    np.fill_diagonal(matrix, errors**2)
    return pd.DataFrame(matrix, fit.names, fit.names).reset_index(names="parameter")


def fit_result(fit: Fit) -> FitResult:
    method, nodes, time_nodes = fit.model.describe(fit.rule)
    change = fit.last_change
    return FitResult(
        log_likelihood=fit.log_likelihood,
        converged=fit.failure is None,
        imported=fit.imported_errors is not None,
        failure=fit.failure,
        boundaries=tuple(
            BoundaryRecord(kind=b.kind, parameter=b.parameter) for b in fit.boundaries
        ),
        integration=Integration(
            method=method,
            nodes=nodes,
            time_nodes=time_nodes,
            estimate_change=change.estimates if change else None,
            se_change=change.standard_errors if change else None,
            log_likelihood_change=change.log_likelihood if change else None,
        ),
        estimates=tuple(_estimates(fit)),
    )


def _estimates(fit: Fit) -> Iterator[Estimate]:
    structure, values = fit.model.structure, fit.estimates
    is_coefficient = np.isin(fit.names, structure.coefficient_names)
    errors = np.where(is_coefficient, fit.standard_errors, np.nan)
    lower, upper = values - WALD_95 * errors, values + WALD_95 * errors
    has_ratio = is_coefficient & np.isin(fit.names, structure.survival_names)
    # Where a search merely stopped is no estimate of a ratio.
    is_inner = ~np.isin(fit.names, [b.parameter for b in fit.boundaries]) & (fit.failure is None)
    with np.errstate(over="ignore"):
        ratios = np.exp(np.where(has_ratio & is_inner, [values, lower, upper], np.nan))
    decays = np.array([each.decay for each in fit.model.parameters]) & is_inner
    halves = _half_lives(np.where(decays, values, np.nan), fit.standard_errors)
    columns = {
        "estimate": values,
        "se": fit.standard_errors,
        "se_robust": fit.robust_errors,
        "lower": lower,
        "upper": upper,
        "p_value": 2 * ndtr(-np.abs(values) / np.where(errors > 0, errors, np.nan)),
        "hazard_ratio": ratios[0],
        "hazard_ratio_lower": ratios[1],
        "hazard_ratio_upper": ratios[2],
        "half_life": halves[0],
        "half_life_lower": halves[1],
        "half_life_upper": halves[2],
        "held": fit.is_held.tolist(),
    }
    for k, each in enumerate(fit.model.parameters):
        numbers = {name: column[k] for name, column in columns.items()}
        yield Estimate(parameter=each.name, **numbers, **asdict(each))


def _half_lives(rho: Floats, errors: Floats) -> Floats:
    """h = log ½ / log ρ, and the ends of its interval. The SE of log h is SE(ρ) / |ρ log ρ|."""
    with np.errstate(all="ignore"):
        half = np.where(rho > 0, np.log(0.5) / np.log(rho), np.nan)
        factor = np.exp(WALD_95 * errors / np.abs(rho * np.log(rho)))
        return np.array([half, half / factor, half * factor])


def seed_records(seeds: Seeds, streams: dict[Stream, range]) -> SeedRecords:
    records = (
        StreamRecord(
            stream=stream.name,
            purpose=stream.purpose,
            key=stream.spawn_key(0)[:-1],
            first=indices[0],
            last=indices[-1],
        )
        for stream, indices in streams.items()
    )
    return SeedRecords(
        master=seeds.master,
        randomizations=seeds.randomizations,
        generator=GENERATOR,
        streams=tuple(sorted(records, key=lambda record: record.stream)),
    )

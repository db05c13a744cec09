"""The numbers behind those of the report's tables and figures that tables/ does not hold."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from jmreport.results.base import Record
from jmreport.results.influence import TrajectoryRecord
from jmreport.results.predictions import Forecast
from jmreport.results.provenance import Provenance
from jmreport.results.study import Results
from jmreport.results.visual.tables import Rows, visual_rows


class Setting(Record):
    section: str
    """The keys above it, as in `residuals.population`; empty at the top of the spec."""
    key: str
    value: str
    default: bool


def exhibits_of(
    results: Results, provenance: Provenance, settings: Sequence[Setting]
) -> dict[str, pd.DataFrame]:
    """By their names in a run folder. One with no rows is left out."""
    listed: dict[str, Sequence[Record]] = {
        "endpoints": results.data.endpoints,
        "events": results.data.events,
        "recurrent": results.data.recurrent,
        "estimates": results.fit.estimates,
        "priors": results.posterior.priors if results.posterior else (),
        "observation": results.observation.dependences if results.observation else (),
        "inputs": provenance.inputs,
        "settings": settings,
    }
    rows = {name: [_flat(record) for record in records] for name, records in listed.items()}
    rows |= {build.__name__.lstrip("_"): list(build(results)) for build in _BUILDERS}
    visual = visual_rows(results.description, results.visual)
    rows |= {name: list(found) for name, found in visual.items()}
    return {f"report/{name}.csv": _table(found) for name, found in rows.items() if found}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    # Left to infer types, pandas would print a count beside a missing one as 312.0.
    return pd.DataFrame(rows, dtype=object)


def _flat(record: Record) -> dict[str, Any]:
    return {name: _cell(value) for name, value in record}


def _cell(value: Any) -> Any:
    if isinstance(value, dict | Record):
        return "; ".join(f"{key}: {_cell(item)}" for key, item in dict(value).items())
    return ", ".join(map(str, value)) if isinstance(value, tuple) else value


def _pick(record: Record, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


def _spread(labels: dict[str, Any], **columns: Sequence[Any]) -> Rows:
    """A row for each place in the columns."""
    for values in zip(*columns.values(), strict=True):
        yield labels | dict(zip(columns, values, strict=True))


def _levels(results: Results) -> Rows:
    for column, levels in results.data.factor_levels.items():
        yield from _spread({"column": column}, level=list(levels), subjects=list(levels.values()))


def _scatters(results: Results) -> Rows:
    for check in results.checks:
        for points in check.scatters:
            labels = {"check": check.id, "of": _cell(points.of), "against": points.against}
            yield from _spread(labels, x=points.x, y=points.y)


def _replicates(results: Results) -> Rows:
    for check in results.checks:
        for statistic in check.statistics:
            labels = {"check": check.id, "group": statistic.label.group}
            yield from _spread(labels, value=statistic.replicate_values)


def _follow_up(results: Results) -> Rows:
    if (records := results.follow_up) is not None:
        columns: dict[str, Sequence[Any]] = {"entry": records.entry}
        columns |= {"after": records.after} if records.after else {}
        columns |= {"time": records.time, "ending": records.event}
        for event, residuals in records.martingale.items():
            labels = {"event": event}
            if records.occurrences:
                columns["occurrences"] = records.occurrences.get(event) or [
                    int(had) for had in records.had(event)
                ]
            yield from _spread(labels, subject=records.subjects, **columns, martingale=residuals)


def _largest_shifts(results: Results) -> Rows:
    names = "parameter estimate se largest_shift largest_unit largest_is_exact"
    for deletion in results.deletions:
        yield from ({"check": deletion.id} | _pick(shifts, names) for shifts in deletion.shifts)


def _crossings(results: Results) -> Rows:
    for deletion in results.deletions:
        yield from ({"check": deletion.id} | _flat(crossing) for crossing in deletion.crossings)


def _risk_sets(results: Results) -> Rows:
    for card in results.cases:
        for held in card.risk_sets:
            labels = {"subject": card.subject, "event": held.event}
            yield from _spread(labels, time=held.times, size=held.sizes)


def _courses(labels: dict[str, Any], records: Sequence[TrajectoryRecord]) -> Rows:
    for record in records:
        own = labels | {"endpoint": record.endpoint}
        yield from _spread(own | {"series": "observed"}, time=record.times, value=record.observed)
        yield from _spread(own | {"series": "fitted"}, time=record.grid, value=record.fitted)


def _cases(results: Results) -> Rows:
    for card in results.cases:
        yield from _courses({"subject": card.subject}, card.trajectories)


def _chains(labels: dict[str, Any], traces: Sequence[Sequence[float | None]]) -> Rows:
    for chain, values in enumerate(traces, 1):
        places = range(1, len(values) + 1)
        yield from _spread(labels | {"chain": chain}, place=places, value=values)


def _traces(results: Results) -> Rows:
    for found in results.posterior.parameters if results.posterior else ():
        yield from _chains({"parameter": found.parameter}, found.traces)


def _landmarks(results: Results) -> Rows:
    names = "not_at_risk extrapolated least_draw greatest_draw grid_change"
    for prediction in results.predictions:
        for at in prediction.landmarks:
            errors = [error for risks in at.events for error in risks.mcse]
            yield {
                "check": prediction.id,
                "landmark": at.landmark,
                "at_risk": len(at.subjects),
                **_pick(at, f"{names} effects_r_hat effects_ess"),
                "largest_mcse": _largest(errors),
                "largest_pareto_k": _largest(at.pareto_k),
                "refits": len(at.refitted),
            }


def _largest(values: Sequence[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _outcomes(results: Results) -> Rows:
    names = "events other_events censored event_free null_brier"
    for prediction in results.predictions:
        for at in prediction.landmarks:
            labels = {"check": prediction.id, "landmark": at.landmark}
            for risks in at.events:
                if risks.accuracy:
                    yield labels | {"event": risks.event} | _pick(risks.accuracy, names)


def _validation(results: Results) -> Rows:
    for prediction in results.predictions:
        for at in prediction.landmarks:
            if at.validation:
                yield {"check": prediction.id, "landmark": at.landmark} | _flat(at.validation)


def _each_forecast(results: Results) -> Iterator[tuple[dict[str, Any], Forecast]]:
    for prediction in results.predictions:
        for forecast in prediction.forecasts:
            yield {"check": prediction.id} | _pick(forecast, "subject landmark"), forecast


def _histories(results: Results) -> Rows:
    for labels, forecast in _each_forecast(results):
        yield from _courses(labels, forecast.trajectories)


def _risk_curves(results: Results) -> Rows:
    for labels, forecast in _each_forecast(results):
        for curve in forecast.curves:
            columns = _pick(curve, "risk lower upper")
            yield from _spread(labels | {"event": curve.event}, time=curve.times, **columns)


def _effect_traces(results: Results) -> Rows:
    for labels, forecast in _each_forecast(results):
        for effect in forecast.effects:
            yield from _chains(labels | {"effect": effect.effect}, effect.traces)


_BUILDERS: tuple[Callable[[Results], Rows], ...] = (
    *(_traces, _scatters, _replicates, _follow_up, _largest_shifts, _crossings, _cases),
    *(_levels, _risk_sets, _landmarks, _outcomes, _histories, _risk_curves, _effect_traces),
    _validation,
)

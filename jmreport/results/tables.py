"""The CSV forms of the results."""

import re
from io import BytesIO

import pandas as pd

from jmreport.results.answer.accuracy import accuracy_tables
from jmreport.results.answer.alternatives import alternatives_table
from jmreport.results.answer.repairs import repairs_table
from jmreport.results.answer.tables import estimands_table, overturning_table, tipping_table
from jmreport.results.calibration import Calibration
from jmreport.results.overview import checks_table, estimates_table
from jmreport.results.study import Results, SeedRecords

# A signed number is no formula. One that has apostrophes gets another, or `'=2` would read as `=2`.
_FORMULA = re.compile(r"'*(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)( *[=+\-@]|[\t\r\n])")


def tables_of(results: Results) -> dict[str, pd.DataFrame]:
    """The tables that results.json holds in full."""
    tables = {
        "estimates": estimates_table(results.fit),
        "checks": checks_table(results.checks),
        "curves": _curves(results),
        "seeds": seeds_table(results.seeds),
    }
    if results.follow_up is not None and results.follow_up.martingale:
        rows = [
            (subject, event, residual)
            for event, residuals in results.follow_up.martingale.items()
            for subject, residual in zip(results.follow_up.subjects, residuals, strict=True)
        ]
        tables["martingale"] = pd.DataFrame(rows, columns=["subject", "event", "martingale"])
    if results.posterior is not None:
        columns = ["parameter", "mean", "sd", "ess_bulk", "ess_tail", "r_hat", "lower", "upper"]
        summaries = [parameter.model_dump() for parameter in results.posterior.parameters]
        tables["posterior"] = pd.DataFrame(summaries, columns=columns)
    if results.estimands:
        others = {model.name: model.estimands for model in results.alternatives}
        tables["estimands"] = estimands_table(others | {"primary": results.estimands})
    if results.replicated_estimates:
        tables["bias"] = pd.DataFrame([dict(each) for each in results.replicated_estimates])
    if results.overturning:
        tables["overturning"] = overturning_table(results.overturning)
    if results.tipping_points:
        tables["tipping_points"] = tipping_table(results.tipping_points)
    if results.alternatives:
        tables["alternatives"] = alternatives_table(results.alternatives)
    if results.repairs:
        tables["repairs"] = repairs_table(results.repairs)
    if results.predictions:
        tables |= accuracy_tables(results.predictions)
    return tables


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded, header = table.copy(deep=False), [as_text(str(name)) for name in table.columns]
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            column = table.iloc[:, place]
            texts = [cell for cell in column.unique().tolist() if isinstance(cell, str)]
            if any(map(_FORMULA.match, texts)):
                guarded.isetitem(place, column.map(as_text).to_numpy())
    content = BytesIO()
    guarded.to_csv(content, header=header, index=False, lineterminator="\n")
    return content.getvalue()


def as_text[T](cell: T) -> T | str:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_given[T](cell: T) -> T | str:
    """Undoes `as_text`."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell) else cell


def _curves(results: Results) -> pd.DataFrame:
    numbers = ["x", "observed", "expected", "lower", "upper"]
    rows = [
        (check.id, statistic.label.name, statistic.label.group, *point)
        for check in results.checks
        for statistic in check.statistics
        if statistic.curve
        for point in zip(*(getattr(statistic.curve, name) for name in numbers), strict=True)
    ]
    return pd.DataFrame(rows, columns=["check", "statistic", "group", *numbers])


def calibration_table(calibration: Calibration) -> pd.DataFrame:
    numbers = ["level", "flagged", "error", "inconclusive", "reason"]
    rows = [
        (
            *(scenario.name, rate.check, rate.label.name, rate.label.group),
            *(getattr(rate, name) for name in numbers),
        )
        for scenario in calibration.scenarios
        for rate in scenario.rates
    ]
    return pd.DataFrame(rows, columns=["departure", "check", "statistic", "group", *numbers])


def seeds_table(seeds: SeedRecords) -> pd.DataFrame:
    rows = [
        (
            *(f"{stream.stream}/{index}", stream.purpose, seeds.generator, str(seeds.master)),
            " ".join(map(str, (*stream.key, index))),
        )
        for stream in seeds.streams
        for index in range(stream.first, stream.last + 1)
    ]
    return pd.DataFrame(rows, columns=["stream", "purpose", "generator", "entropy", "spawn_key"])

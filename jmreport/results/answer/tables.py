"""The CSV forms of the estimands, and of the attempts to overturn them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from jmreport.results.answer.estimands import (
    EstimandResult,
    EstimandRow,
    Overturning,
    TippingResult,
    TippingRow,
)


def estimands_table(by_model: Mapping[str, Sequence[EstimandResult]]) -> pd.DataFrame:
    """An estimand with no value has one row, which says why."""
    rows = [
        {"model": model, "estimand": estimand.name, **dict(row)}
        | {"response": estimand.response, "failure": estimand.failure}
        | {"not_comparable": estimand.not_comparable}
        for model, estimands in by_model.items()
        for estimand in estimands
        for row in estimand.rows or [EstimandRow()]
    ]
    return _with_numbers(pd.DataFrame(rows))


def tipping_table(results: Sequence[TippingResult]) -> pd.DataFrame:
    rows = [
        {"name": each.name, **dict.fromkeys(TippingRow.model_fields), **dict(row or {})}
        | {"is_tipping_point": row in each.points, "failure": each.failure}
        for each in results
        for row in each.rows or [None]
    ]
    return _with_numbers(pd.DataFrame(rows))


def overturning_table(results: Sequence[Overturning]) -> pd.DataFrame:
    rows = []
    for each in results:
        after = each.after or EstimandRow()
        usual = zip((5, 50, 95), each.right_model or [None] * 3, strict=True)
        rows.append(
            each.model_dump(include={"unit", "units", "searched"})
            | {"fewest": len(each.removed) or None}
            | after.model_dump(include={"estimate", "lower", "upper"})
            | {"one_step": each.one_step, **{f"right_model_{p}": count for p, count in usual}}
            | {"removed": "; ".join(each.removed), "failure": each.failure}
        )
    return pd.DataFrame(rows, dtype=object)


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A column in which no number exists would otherwise hold objects."""
    names = ["time", "shift", "estimate", "se", "se_robust", "lower", "upper", "p_value"]
    return table.astype(dict.fromkeys(table.columns.intersection(names), float))

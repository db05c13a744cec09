"""The tables of the predictions' accuracy."""

from collections.abc import Iterator, Sequence

import pandas as pd

from jmreport.results.predictions import AccuracyDifference, PredictionResult


def accuracy_tables(predictions: Sequence[PredictionResult]) -> dict[str, pd.DataFrame]:
    """Each holds all the predictions, so no one stage can write it."""
    tables = {"accuracy": _accuracy(predictions)}
    if rows := [
        {"check": p.id} | row for p in predictions for d in p.differences for row in _of(d)
    ]:
        columns = ["check", "landmark", "event", "model", "measure", "value", "difference"]
        columns += ["lower", "upper", "subjects", "on_boundary", "failure"]
        table = pd.DataFrame(rows, columns=columns)
        tables["accuracy_differences"] = table.astype({"subjects": "Int64"})
    return tables


def _accuracy(predictions: Sequence[PredictionResult]) -> pd.DataFrame:
    rows = [
        (prediction.id, at.landmark, risks.event, measure, *dict(interval).values(), predicted)
        for prediction in predictions
        for at in prediction.landmarks
        for risks in at.events
        if risks.accuracy
        for measure, interval, predicted in (
            ("auc", risks.accuracy.auc, None),
            ("brier", risks.accuracy.brier, None),
            *(("observed_risk", g.observed, g.predicted) for g in risks.accuracy.groups),
            ("calibration_slope", risks.accuracy.calibration_slope, None),
            ("observed_over_expected", risks.accuracy.observed_over_expected, None),
        )
        if interval
    ]
    columns = ["check", "landmark", "event", "measure", "value", "lower", "upper", "predicted"]
    return pd.DataFrame(rows, columns=columns)


def _of(found: AccuracyDifference) -> Iterator[dict[str, object]]:
    for measure, value, gap in (
        ("auc", found.auc, found.auc_difference),
        ("brier", found.brier, found.brier_difference),
    ):
        ends = {"difference": gap.value, "lower": gap.lower, "upper": gap.upper} if gap else {}
        yield dict(found) | {"measure": measure, "value": value} | ends

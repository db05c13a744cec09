"""The tables of the predictions' accuracy."""

from collections.abc import Sequence

import pandas as pd

from jmreport.results.predictions import PredictionResult


def accuracy_table(predictions: Sequence[PredictionResult]) -> pd.DataFrame:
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
        )
    ]
    columns = ["check", "landmark", "event", "measure", "value", "lower", "upper", "predicted"]
    return pd.DataFrame(rows, columns=columns)

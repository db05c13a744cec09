"""The prespecified model beside its alternatives."""

import pandas as pd

from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.base import Record


class ModelResult(Record):
    name: str
    estimands: tuple[EstimandResult, ...] = ()
    """Empty for the primary model, whose own stand in the results."""


def alternatives_table(models: tuple[ModelResult, ...]) -> pd.DataFrame:
    raise NotImplementedError

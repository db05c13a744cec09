"""The prespecified model beside its alternatives."""

from typing import Literal

import pandas as pd

from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.base import Number, Record

DIFFERENCE_TOLERANCE = 0.05
"""For the integration error of a difference of two log-likelihoods."""


class ModelChange(Record):
    key: str
    before: str
    after: str
    """Empty where a model has no such key."""


class RatioTest(Record):
    """Of an alternative against the primary model."""

    relation: Literal["smaller", "larger"] | None = None
    """What the alternative is, where one model is nested in the other."""
    statistic: Number = None
    df: int | None = None
    on_boundary: bool = False
    """The reference is then an even mixture of χ² on df − 1 and on df."""
    p_value: Number = None
    no_test: str | None = None
    """Why there is no p."""
    below_smaller: bool = False
    """The larger model has the lower likelihood, so its fit missed the maximum."""


class ModelResult(Record):
    name: str
    estimands: tuple[EstimandResult, ...] = ()
    """Empty for the primary model, whose own stand in the results."""
    changes: tuple[ModelChange, ...] = ()
    subjects: int = 0
    excluded_rows: int = 0
    predictions_not_made: tuple[str, ...] = ()
    failure: str | None = None
    not_comparable: str | None = None
    """Why its likelihood is of other data than the primary model's."""
    log_likelihood: Number = None
    """On the raw columns' scale, so with `log_jacobian` in it."""
    log_jacobian: Number = None
    integration_error: Number = None
    parameters: int | None = None
    """Those that are free."""
    boundaries: tuple[str, ...] = ()
    """The parameters that ended on one."""
    aic: Number = None
    bic: Number = None
    test: RatioTest = RatioTest()

    @property
    def is_precise(self) -> bool:
        error = self.integration_error
        return error is not None and error < DIFFERENCE_TOLERANCE / 2

    @property
    def warning(self) -> str | None:
        """What puts this row's own numbers in doubt."""
        if self.test.below_smaller:
            return self.test.no_test
        if self.log_likelihood is not None and not self.is_precise:
            return f"no rule within reach has an integration error under {DIFFERENCE_TOLERANCE / 2}"
        return None


def alternatives_table(models: tuple[ModelResult, ...]) -> pd.DataFrame:
    rows = [
        {
            "model": m.name,
            "log_likelihood": m.log_likelihood,
            "parameters": m.parameters,
            "aic": m.aic,
            "bic": m.bic,
            "p_value": m.test.p_value,
            "statistic": m.test.statistic,
            "df": m.test.df,
            "nested": m.test.relation,
            "reference": _reference(m.test),
            "log_jacobian": m.log_jacobian,
            "integration_error": m.integration_error,
            "subjects": m.subjects,
            "boundaries": "; ".join(m.boundaries) or None,
            "failure": m.failure,
            "not_comparable": m.not_comparable,
            "no_test": m.test.no_test,
            "warning": m.warning,
        }
        for m in models
    ]
    numbers = ("log_likelihood", "aic", "bic", "p_value", "statistic", "integration_error")
    kinds = dict.fromkeys((*numbers, "log_jacobian"), "float64")
    return pd.DataFrame(rows).astype(kinds | {"parameters": "Int64", "df": "Int64"})


def _reference(test: RatioTest) -> str | None:
    if test.df is None:
        return None
    return f"chi2({test.df - 1}):chi2({test.df})" if test.on_boundary else f"chi2({test.df})"

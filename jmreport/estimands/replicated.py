"""The bias and coverage of the estimates, in the studies that the checks simulate and refit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.estimands.intervals import estimated_rows
from jmreport.estimands.running import Estimated
from jmreport.failures import Failure, attempt
from jmreport.inference.fit import WALD_95, Fit
from jmreport.inference.refit import Refit
from jmreport.model.arrays import Bools, Floats
from jmreport.results.answer.estimands import ReplicatedEstimate

LEAST_REPLICATES = 20


@dataclass(frozen=True)
class Reestimation:
    """Every row of the estimands, and then every coefficient that has a standard error."""

    fit: Fit
    estimands: tuple[Estimated, ...]

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Each one's name, and its estimand's."""
        results = [each.result for each in self.estimands]
        rows = [(row.name(result.name), result.name) for result in results for row in result.rows]
        return rows + [(str(name), "") for name in np.array(self.fit.names)[self._coefficients]]

    @cached_property
    def observed(self) -> Floats:
        return self._numbers(self.fit, [each.jets for each in self.estimands])

    def __call__(self, refit: Refit) -> Floats:
        """The estimates, their standard errors, and the two ends of their intervals, end to end."""

        def numbers() -> Floats:
            jets = [each.estimand.jets(refit.theta) for each in self.estimands]
            return self._numbers(refit.as_fit(), jets)

        with np.errstate(all="ignore"):  # a refit may have run off, and then has no numbers
            found = attempt(numbers)
        return np.nan * self.observed if isinstance(found, Failure) else found

    def summaries(self, replicates: Sequence[Floats]) -> Iterator[ReplicatedEstimate]:
        """The studies were simulated from the fit, so its estimates are their truth."""
        truths, errors = self.observed.reshape(4, -1)[:2]
        table = np.reshape(replicates, (len(replicates), 4, len(self.labels)))
        results = [each.result for each in self.estimands]
        withheld = {row.name(e.name) for e in results for row in e.rows if row.rests_on}
        for k, (name, estimand) in enumerate(self.labels):
            own = table[np.isfinite(table[:, :2, k]).all(axis=1), :, k]
            if errors[k] > 0 and name not in withheld and len(own) >= LEAST_REPLICATES:
                values, se, lower, upper = own.T
                yield ReplicatedEstimate(
                    name=name,
                    estimand=estimand,
                    truth=truths[k],
                    bias=values.mean() - truths[k],
                    bias_error=values.std(ddof=1) / len(own) ** 0.5,
                    sd=values.std(ddof=1),
                    median_se=np.median(se),
                    coverage=np.mean((lower <= truths[k]) & (truths[k] <= upper)),
                    replicates=len(own),
                )

    @cached_property
    def _coefficients(self) -> Bools:
        fit = self.fit
        return np.isin(fit.names, fit.model.structure.coefficient_names) & (fit.standard_errors > 0)

    def _numbers(self, fit: Fit, jets: list[Floats]) -> Floats:
        rows = [
            (row.estimate, row.se, row.lower, row.upper)
            for each, own in zip(self.estimands, jets, strict=True)
            for row in estimated_rows(each.estimand, fit, own, robust=False)
        ]
        values, errors = fit.estimates[self._coefficients], fit.standard_errors[self._coefficients]
        ends = values - WALD_95 * errors, values + WALD_95 * errors
        return np.hstack([np.array(rows, float).T, np.array([values, errors, *ends])]).ravel()

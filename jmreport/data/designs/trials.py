"""A binomial endpoint's number of trials, at its own rows and at any that are simulated."""

from dataclasses import replace

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Steps
from jmreport.data.readers.values import NUMBER
from jmreport.data.sources.selection import Selection
from jmreport.errors import Problems, listed
from jmreport.model.arrays import Bools, Floats
from jmreport.spec.endpoints import MOST_TRIALS


def read_trials(trials: str, scope: Scope, rows: Selection, y: Floats) -> Steps:
    """`trials` is a column or a whole number, and `rows` are those with a response."""
    everyone = np.arange(len(scope.subject_ids))
    if trials.isascii() and trials.isdigit():
        at_rows, at_start = np.full(len(rows), float(trials)), np.full(len(everyone), float(trials))
    else:
        column = scope.covariate(trials, carry_over_gaps=False)
        if column.kind.not_numbers is not None:
            raise column.kind.not_numbers.error()
        at_rows = column.at(rows.subjects, rows.times)
        at_start = column.at(everyone, np.zeros(len(everyone)))
        _require_counts(trials, at_rows, scope, rows)
    if (beyond := y > at_rows).any():
        pairs = (f"{a:g} of {n:g}" for a, n in zip(y[beyond], at_rows[beyond], strict=True))
        cause = f"There are more successes than trials: {listed(dict.fromkeys(pairs), 5)}."
        remedy = "Correct the row. `trials` counts the successes and the failures together."
        rows.refuse(beyond, cause, remedy)
    steps = Steps.of(NUMBER, rows.subjects, rows.times, at_rows, len(everyone))
    # Simulated follow-up can give a visit to a subject who has no measurement.
    typical = np.sort(at_rows)[len(rows) // 2]
    otherwise = np.where(_is_count(at_start), at_start, typical)[steps.subjects]
    return replace(steps, values=np.where(np.isnan(steps.values), otherwise, steps.values))


def _is_count(values: Floats) -> Bools:
    return np.asarray((values >= 1) & (values <= MOST_TRIALS) & (values == np.round(values)))


def _require_counts(name: str, values: Floats, scope: Scope, rows: Selection) -> None:
    missing = np.isnan(values)
    wrong = ~missing & ~_is_count(values)
    found = listed((f"{value:.10g}" for value in np.unique(values[wrong])), 5)
    faults = (
        (missing, f"The number of trials, {name}, is missing where there is a response."),
        (wrong, f"{name} is {found}, but trials are whole numbers from 1 to {MOST_TRIALS:,}."),
    )
    remedy = "Correct it, or leave the response empty if nothing was measured."
    Problems(
        scope.problem(name, rows, bad, cause, remedy) for bad, cause in faults if bad.any()
    ).raise_any()

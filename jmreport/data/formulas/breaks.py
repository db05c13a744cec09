"""The times at which a design jumps, where the integral of a hazard must be split."""

from collections.abc import Iterable, Iterator

import numpy as np

from jmreport.data.formulas.covariates import Steps, Time
from jmreport.data.formulas.interpreter import COMPARISONS, Expression, evaluate
from jmreport.data.formulas.subject_times import distinct_moments
from jmreport.errors import RefusalError
from jmreport.model.arrays import Floats, Ints


def find_breaks(
    values: Iterable[Expression], n_subjects: int, *, in_hazard: bool, shared: Iterable[float] = ()
) -> Floats:
    """(subjects, B) sorted times, padded with inf. Everyone has the `shared` ones too."""
    found = [(np.arange(n_subjects), np.full(n_subjects, t)) for t in set(shared) if t > 0]
    for value in values:
        for subjects, times in _jumps(value, n_subjects, in_hazard):
            keep = np.isfinite(times) & (times > 0)
            found.append((subjects[keep], times[keep]))
    subjects, times = distinct_moments(found)
    counts = np.bincount(subjects, minlength=n_subjects)
    breaks = np.full((n_subjects, counts.max(initial=0)), np.inf)
    breaks[np.arange(breaks.shape[1]) < counts[:, None]] = times
    return breaks


def _jumps(value: Expression, n_subjects: int, in_hazard: bool) -> Iterator[tuple[Ints, Floats]]:
    for covariate in value.inputs():
        if isinstance(covariate, Steps):
            yield covariate.subjects, covariate.starts
    everyone = np.arange(n_subjects)
    for part in value.parts():
        if part.operation in COMPARISONS and part.uses_time:
            time, other = sorted(part.arguments, key=lambda a: not isinstance(a.payload, Time))
            if isinstance(time.payload, Time) and not any(c.varies for c in other.inputs()):
                moment = evaluate(other, lambda covariate: covariate.values)
                yield everyone, np.broadcast_to(moment, n_subjects)
            elif in_hazard:
                raise RefusalError(
                    "The hazard needs to know when a comparison with time changes its value.",
                    "Put the time column alone on one side, as in I(year > 2) or I(year > onset).",
                )

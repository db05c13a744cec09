"""The times at which a design jumps, where the integral of a hazard must be split."""

from collections.abc import Iterable, Iterator

import numpy as np

from jmreport.data.covariates import Steps, Time
from jmreport.data.interpreter import COMPARISONS, Bound, evaluate
from jmreport.errors import RefusalError
from jmreport.model.arrays import Floats, Ints


def find_breaks(values: Iterable[Bound], n_subjects: int, *, in_hazard: bool) -> Floats:
    """(subjects, B) sorted times, padded with inf."""
    found = [pair for value in values for pair in _jumps(value, n_subjects, in_hazard)]
    subjects = np.concatenate([np.empty(0, np.intp), *(subjects for subjects, _ in found)])
    times = np.concatenate([np.empty(0), *(times for _, times in found)])
    keep = np.isfinite(times) & (times > 0)
    pairs = np.unique(subjects[keep] + 1j * times[keep])
    subjects = pairs.real.astype(np.intp)
    position = np.arange(len(pairs)) - np.searchsorted(subjects, subjects)
    breaks = np.full((n_subjects, position.max(initial=-1) + 1), np.inf)
    breaks[subjects, position] = pairs.imag
    return breaks


def _jumps(value: Bound, n_subjects: int, in_hazard: bool) -> Iterator[tuple[Ints, Floats]]:
    for covariate in value.inputs():
        if isinstance(covariate, Steps):
            yield covariate.subjects, covariate.starts
    everyone = np.arange(n_subjects)
    for part in value.parts():
        if part.operation in COMPARISONS and any(isinstance(c, Time) for c in part.inputs()):
            time, other = sorted(part.arguments, key=lambda a: not isinstance(a.payload, Time))
            if isinstance(time.payload, Time) and not any(c.varies for c in other.inputs()):
                moment = evaluate(other, lambda covariate: covariate.values)
                yield everyone, np.broadcast_to(moment, n_subjects)
            elif in_hazard:
                raise RefusalError(
                    "The hazard needs to know when a comparison with time changes its value.",
                    "Put the time column alone on one side, as in I(year > 2) or I(year > onset).",
                )

"""An endpoint's serial correlation and spread, and whether its rows can bear them."""

from itertools import combinations

import numpy as np

from jmreport.data.formulas.design import DesignMatrix
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.ties import tied
from jmreport.errors import InputError, RefusalError, listed
from jmreport.model.arrays import Floats
from jmreport.model.families import Family
from jmreport.model.families.base import RowFacts
from jmreport.model.families.extended.exponential import ExponentialErrors
from jmreport.model.families.extended.spread import Spread
from jmreport.model.families.extended.unstructured import UnstructuredErrors
from jmreport.spec import limits

# With fewer subjects, a visit's error follows exactly from its mean and from one other visit.
FEWEST_AT_A_VISIT = 3
NOMINAL_TIME = (
    "Give the source the nominal time of each visit as its `time`, such as AVISITN, or use "
    "`serial: exponential`."
)


def with_serial(family: Family, serial: str, rows: Selection) -> Family:
    """Raises RefusalError where these rows cannot tell the correlation."""
    if serial == "none":
        return family
    if not np.any((np.diff(rows.subjects) == 0) & (np.diff(rows.times) > 0)):
        cause = "No subject is measured at two times, so there is no correlation to estimate."
        raise RefusalError(cause, "Remove `serial`, or give the endpoint a source with a `time`.")
    if serial == "unstructured":
        return UnstructuredErrors(family.link, inner=family, visits=_shared_visits(rows))
    return ExponentialErrors(family.link, inner=family, noisy=serial != "exponential")


def refuse_tied_rows(serial: str, rows: Selection, y: Floats, is_study: bool) -> None:
    """Only noise can part two values at one time. If it parts none, the likelihood grows without
    end as the noise falls to zero."""
    if serial == "none" or not (ties := tied(rows.subjects, rows.times)).any():
        return
    parted = np.any((np.diff(rows.subjects) == 0) & (np.diff(rows.times) == 0) & (np.diff(y) != 0))
    if is_study and not parted:
        cause = (
            "Wherever a subject has several rows at one time, their values are equal. Under "
            "`serial`, that would prove that there is no measurement error."
        )
        rows.refuse(ties, cause, "Keep one row a visit.")
    elif serial != "exponential_with_noise":
        cause = f"`serial: {serial}` has no noise, so a subject cannot have two rows at one time."
        rows.refuse(ties, cause, "Use `serial: exponential_with_noise`, or keep one row a visit.")


def with_spread(family: Family, design: DesignMatrix, rows: Selection) -> Family:
    """Raises InputError where one or two rows would have a scale of their own, since a mean can
    pass through them, and the likelihood then grows without end."""
    columns = design.at(rows.subjects, rows.times)
    spread = Spread.of(family, design.names, columns)
    standardized = spread.facts(RowFacts(rows.times, spread=columns))
    leverages = (1 + np.sum(standardized**2, axis=0)) / len(rows)
    if (alone := leverages > 0.5 - 1e-9).any():
        cause = "A level or an extreme value of `spread` would give these few rows their own scale."
        remedy = "Merge that level with another, or use a smoother formula."
        raise InputError([rows.problem(alone, cause, remedy)])
    return spread


def _shared_visits(rows: Selection) -> tuple[float, ...]:
    times, visit, counts = np.unique(rows.times, return_inverse=True, return_counts=True)
    names = [f"{time:g}" for time in times]
    rare = np.flatnonzero(counts < FEWEST_AT_A_VISIT)
    if len(rare) or len(set(names)) < len(names):
        cause = f"`unstructured` needs visit times that subjects share, but of the {len(times):,} "
        if len(rare):
            cause += f"times here, fewer than {FEWEST_AT_A_VISIT} subjects have "
            raise RefusalError(f"{cause}{listed((names[k] for k in rare), 5)}.", NOMINAL_TIME)
        raise RefusalError(f"{cause}times here, some differ only by rounding.", NOMINAL_TIME)
    if len(times) > limits.UNSTRUCTURED_VISITS:
        cause = (
            f"`unstructured` takes at most {limits.UNSTRUCTURED_VISITS} visit times that subjects "
            f"share, and there are {len(times):,} distinct times."
        )
        raise RefusalError(cause, NOMINAL_TIME)
    seen = np.zeros((rows.subjects.max() + 1, len(times)))
    seen[rows.subjects, visit] = 1
    both = seen.T @ seen
    # A regression on the other visits that all of a visit's subjects have must leave some error.
    needed = FEWEST_AT_A_VISIT + np.sum(both == counts[:, None], axis=1) - 1
    pairs = combinations(range(len(times)), 2)
    if unseen := [f"at both {names[v]} and {names[w]}" for v, w in pairs if not both[v, w]]:
        cause = f"Nobody is measured {listed(unseen, 5)}, so that correlation cannot be estimated."
        raise RefusalError(cause, f"Leave one of the two out with `where`. {NOMINAL_TIME}")
    for k in np.flatnonzero(counts < needed)[-1:]:
        cause = (
            f"Only {counts[k]} subjects are measured at time {names[k]}. Its variance and "
            f"correlations need at least {needed[k]}."
        )
        raise RefusalError(cause, "Leave that time out with `where`, or use `serial: exponential`.")
    return tuple(map(float, times))

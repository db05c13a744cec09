"""How well risks at a landmark foretold what happened, weighted for censoring."""

import numpy as np

from jmreport.checks.summaries import midranks, ratio
from jmreport.model.arrays import Floats
from jmreport.model.dataset import CENSORED, FollowUp
from jmreport.results.predictions import Accuracy, CalibrationGroup, Interval

RESAMPLES = 400
MOST_GROUPS, SUBJECTS_A_GROUP = 10, 30


class Outcomes:
    """Subjects at risk at the landmark. An event exactly at the horizon is within the window."""

    def __init__(self, follow_up: FollowUp, cause: int, horizon: float, risks: Floats) -> None:
        within = follow_up.time <= horizon
        self.ended = within & (follow_up.cause != CENSORED)
        self.case = self.ended & (follow_up.cause == cause)
        self.lost = ~self.ended & (follow_up.time < horizon)
        self.time_rank = np.unique(np.minimum(follow_up.time, horizon), return_inverse=True)[1]
        self.risks, self.risk_rank = risks, np.unique(risks, return_inverse=True)[1]
        count = min(max(len(risks) // SUBJECTS_A_GROUP, 2), MOST_GROUPS)
        self.group = np.unique((midranks(risks) * count).astype(np.intp), return_inverse=True)[1]

    def weights(self, copies: Floats) -> Floats:
        """One over the chance of being followed this far. At a tie, events come before losses."""
        losses = np.bincount(self.time_rank, copies * self.lost)
        leaving = np.bincount(self.time_rank, copies)
        exposed = leaving.sum() - np.cumsum(leaving) + losses
        followed = np.cumprod(1 - losses / np.maximum(exposed, 1))
        before = np.append(1.0, followed)[self.time_rank]
        return np.asarray(copies * ~self.lost / np.maximum(before, 1e-300))

    def measures(self, copies: Floats) -> Floats:
        """AUC, Brier score, the observed risk, and the observed risk in each group."""
        weights = self.weights(copies)
        cases, controls = (
            np.bincount(self.risk_rank, weights * kind) for kind in (self.case, ~self.case)
        )
        concordant = cases @ (np.cumsum(controls) - controls / 2)
        above = [concordant, weights @ (self.case - self.risks) ** 2, cases.sum()]
        below = [cases.sum() * controls.sum(), weights.sum(), weights.sum()]
        return ratio(
            np.append(above, np.bincount(self.group, weights * self.case)),
            np.append(below, np.bincount(self.group, weights)),
        )


def accuracy(outcomes: Outcomes, rng: np.random.Generator) -> Accuracy | None:
    event_free = int(np.sum(~outcomes.ended & ~outcomes.lost))
    if not outcomes.case.any() or not event_free:
        return None
    size = len(outcomes.risks)
    values = outcomes.measures(np.ones(size))
    copies = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    resampled = np.array([outcomes.measures(each.astype(float)) for each in copies])
    auc, brier, overall, *observed = map(_interval, values, resampled.T)
    sizes = np.bincount(outcomes.group)
    predicted = np.bincount(outcomes.group, outcomes.risks) / sizes
    return Accuracy(
        events=int(outcomes.case.sum()),
        other_events=int(np.sum(outcomes.ended & ~outcomes.case)),
        censored=int(outcomes.lost.sum()),
        event_free=event_free,
        auc=auc,
        brier=brier,
        null_brier=overall.value and overall.value * (1 - overall.value),
        groups=tuple(
            CalibrationGroup(subjects=int(n), predicted=p, observed=o)
            for n, p, o in zip(sizes, predicted, observed, strict=True)
        ),
    )


def _interval(value: float, resampled: Floats) -> Interval:
    """None where the resamples cannot vary, as in a group with no event: that is no certainty."""
    defined = resampled[np.isfinite(resampled)]
    varies = len(defined) > RESAMPLES / 2 and np.ptp(defined) > 1e-12
    lower, upper = np.quantile(defined, [0.025, 0.975]) if varies else (None, None)
    return Interval(value=value, lower=lower, upper=upper)

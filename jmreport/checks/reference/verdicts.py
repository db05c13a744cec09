"""From a statistic and its replicates to a verdict, or the reason why there is none."""

from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import Value
from jmreport.checks.reference.ranking import Ranking, rank_curve, rank_number
from jmreport.model.arrays import Floats, Ints
from jmreport.results.checks import CheckResult, Curve, Label, Reason, Statistic, at_most

MOST_FAILURES = 0.05
MATCHED_VARIANCE = 1.5
# The working estimator stops further from its maximum than `Value.resolution` allows for.
WORKING_RESOLUTION = 3
REPLICATES_SHOWN = 1000


@dataclass(frozen=True)
class Judged:
    statistic: Statistic
    ranking: Ranking | None
    defined: Ints
    """The rows behind the ranking: 0 for the observed data, k for replicate k."""


def judge(
    plan: CheckResult,
    label: Label,
    own: Value,
    replicates: Floats,
    noise: Floats,
    doubt: Reason | None,
) -> Judged:
    """`replicates` is (replicates, points), centred where `own` is, and NaN where missing.

    `doubt` is what is wrong with the parameters. A flag stands on a boundary, but nothing stands
    on chains that have not mixed.
    """
    values, alpha = np.vstack([own.centred, replicates]), 1 - plan.level
    defined = np.flatnonzero(np.isfinite(values).all(axis=1))
    used = int(np.sum(defined > 0))
    undefined = plan.replicates - used - sum(plan.failed_replicates.values())
    base = Statistic(
        label=label,
        verdict="inconclusive",
        observed=own.values[0] if own.x is None else None,
        randomization_sd=own.randomization_sd,
        replicates_used=used,
        replicates_undefined=undefined,
    )
    if 0 not in defined or not used:
        reason: Reason | None = "too_many_failures" if 0 in defined else "undefined"
        return Judged(base.model_copy(update={"reason": reason}), None, defined)
    values = values[defined]
    if own.x is None:
        ranking = rank_number(values[:, 0], plan.alternative, alpha)
    else:
        ranking = rank_curve(values, alpha)
    flagged = ranking.p_values[0] <= at_most(alpha)
    reason = None
    if doubt == "chain_not_mixed":
        reason = doubt
    elif used < (1 - at_most(MOST_FAILURES)) * plan.replicates:
        reason = "too_many_failures"
    elif ranking.least_p > at_most(alpha):
        reason = "too_few_replicates"
    elif (own.matched and not flagged) or (
        plan.reference == "refit" and _matched(plan, own, values, noise[defined[1:] - 1], flagged)
    ):
        reason = "matched_by_fit"
    elif not ranking.can_flag:
        reason = "too_sparse"
    elif not flagged:
        reason = doubt
    found = {
        "verdict": "inconclusive" if reason else "flagged" if flagged else "not flagged",
        "reason": reason,
        "p_value": ranking.p_values[0],
        "p_error": ranking.p_error,
        "distance": ranking.distances[0],
    }
    shown = _on_own_scale(label, own, values[1:], ranking)
    return Judged(Statistic.model_validate(dict(base) | found | shown), ranking, defined)


def _matched(plan: CheckResult, own: Value, values: Floats, noise: Floats, flagged: bool) -> bool:
    """Whether each fit reproduces the statistic by construction, the observed one included."""
    observed, replicates = values[0], values[1:]
    resolution = own.resolution * (WORKING_RESOLUTION if plan.working_estimator else 1)
    if replicates.std(axis=0).max() < resolution:
        return bool(np.abs(observed - replicates.mean(axis=0)).max() < 5 * resolution)
    beyond = (observed < replicates.min(axis=0)) | (observed > replicates.max(axis=0))
    only_noise = replicates.var(axis=0).mean() < MATCHED_VARIANCE * noise.mean()
    return bool(only_noise and not (flagged and beyond.any()))


def _on_own_scale(
    label: Label, own: Value, replicates: Floats, ranking: Ranking
) -> dict[str, object]:
    shift = 0.0 if own.expectation is None else own.expectation
    expected, lower, upper = (shift + v for v in (replicates.mean(0), ranking.lower, ranking.upper))
    if own.x is not None:
        parts = {"observed": own.values, "expected": expected, "lower": lower, "upper": upper}
        curve = Curve.model_validate(parts | {"x": own.x})
        return {"observed": ranking.distances[0], "curve": curve}
    shown = (replicates + shift)[: REPLICATES_SHOWN * (label.kind == "discrepancy"), 0]
    return {
        "expected": expected[0],
        "lower": lower[0],
        "upper": upper[0],
        "replicate_values": shown,
    }

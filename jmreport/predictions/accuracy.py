"""How well risks at a landmark foretold what happened, weighted for censoring."""

from collections.abc import Callable

import numpy as np

from jmreport.inference.summaries import binned_sums, randomization_parts, ratio
from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import Dataset
from jmreport.predictions.outcomes import (
    CensoringWeights,
    Outcomes,
    inverse_staying,
    withdrawal_predictors,
)
from jmreport.predictions.ranking import RiskRanking
from jmreport.predictions.slope import calibration_slope
from jmreport.results.predictions import Accuracy, CalibrationGroup, Interval

RESAMPLES = 400


def auc(ranking: RiskRanking, case: Bools, weights: Floats) -> Floats:
    """The weighted share of pairs of a case and a control in which the case has the higher risk,
    with ties as a half. Only pairs within a block count. `weights` is (resamples, subjects)."""
    lead, pairs = np.zeros((2, len(weights)))
    for block in ranking.blocks:
        own, held = case[block.members], weights[:, block.members]
        lead += block.lead(own, held)
        pairs += held[:, own].sum(axis=1) * held[:, ~own].sum(axis=1)
    return (1 + ratio(lead, pairs)) / 2


def brier(risks: Floats, case: Bools, weights: Floats) -> Floats:
    """Σ wᵢ (caseᵢ − riskᵢ)² / Σ wᵢ, for each row of the (resamples, subjects) weights."""
    return ratio(weights @ (case - risks) ** 2, weights.sum(axis=1))


def weighting_of(outcomes: Outcomes, data: Dataset, ranking: RiskRanking) -> CensoringWeights:
    staying = inverse_staying(outcomes, withdrawal_predictors(outcomes, data, ranking.scores()))
    return CensoringWeights(outcomes, ranking.groups(), staying).followed_through()


def accuracy(
    outcomes: Outcomes, data: Dataset, ranking: RiskRanking, rng: np.random.Generator
) -> Accuracy | None:
    """`data` has the same subjects' measurements, those after the landmark included."""
    case, size = outcomes.case, len(ranking.risks)
    if not outcomes.telling:
        return None
    weighting = weighting_of(outcomes, data, ranking)
    groups, sizes = weighting.groups, np.bincount(weighting.groups)
    # Risks that each leave out their own subject lean against its outcome. The scores do not.
    scores = ranking.scores()

    def measures(copies: Floats) -> Floats:
        weights = weighting.weights(copies)
        observed = ratio(*(binned_sums(groups, len(sizes), w) for w in (weights * case, weights)))
        whole = auc(ranking, case, weights), brier(ranking.risks, case, weights)
        slope = calibration_slope(scores, case, weights)
        in_the_large = ratio(weights @ case, copies @ ranking.risks)
        return np.column_stack([*whole, slope, in_the_large, observed])

    values = measures(np.ones((1, size)))[0]
    if np.isnan(values[0]):
        return None
    intervals = map(interval_of, values, bootstrap(measures, size, rng).T, strict=True)
    area, squared_error, slope, in_the_large, *observed = intervals
    overall, predicted = values[4:] @ sizes / size, np.bincount(groups, ranking.risks) / sizes
    return Accuracy(
        method="pairwise",
        events=int(case.sum()),
        other_events=int(np.sum(outcomes.ended & ~case)),
        censored=int(outcomes.lost.sum()),
        event_free=outcomes.event_free,
        auc=area,
        brier=squared_error,
        calibration_slope=slope,
        observed_over_expected=in_the_large,
        null_brier=overall * (1 - overall),
        groups=tuple(
            CalibrationGroup(subjects=int(n), predicted=p, observed=o)
            for n, p, o in zip(sizes, predicted, observed, strict=True)
        ),
    )


def bootstrap(measures: Callable[[Floats], Floats], size: int, rng: np.random.Generator) -> Floats:
    """`measures` takes the (resamples, subjects) numbers of copies, and keeps the first axis."""
    picks = (
        rng.integers(size, size=(part.stop - part.start, size))
        for part in randomization_parts(RESAMPLES, size)
    )
    return np.concatenate([measures(binned_sums(some, size)) for some in picks])


def interval_of(value: float, resampled: Floats) -> Interval:
    """None where the resamples cannot vary, as in a group with no event: that is no certainty."""
    defined = resampled[~np.isnan(resampled)]
    # An infinite slope is the most extreme of all, so it counts, and can leave an end open.
    with np.errstate(invalid="ignore"):
        varies = np.isfinite(value) and len(defined) > RESAMPLES / 2 and np.ptp(defined) > 1e-12
        lower, upper = np.quantile(defined, [0.025, 0.975]) if varies else (None, None)
    return Interval(value=value, lower=lower, upper=upper)

"""The likelihood-ratio test of an alternative against the primary model."""

from scipy.special import chdtrc

from jmreport.alternatives.fitted import Fitted, NoTest
from jmreport.alternatives.nesting import tested_on_boundary
from jmreport.results.answer.alternatives import ModelResult, RatioTest

# How far below its maximum the optimizer may leave a log-likelihood, as it does on a boundary.
UNCLIMBED = 0.02
LEVEL = 0.05


def chi_square_p(statistic: float, df: int, on_boundary: bool) -> float:
    """P(χ²(df) ≥ statistic) or, with one parameter on its boundary, the mean of that and
    P(χ²(df − 1) ≥ statistic). χ²(0) is zero."""
    if statistic <= 0:
        return 1.0
    tails = [chdtrc(k, statistic) if k else 0.0 for k in range(df - on_boundary, df + 1)]
    return float(sum(tails) / len(tails))


def ratio_test(primary: tuple[Fitted, ModelResult], other: tuple[Fitted, ModelResult]) -> RatioTest:
    """Of two comparable models that both have a log-likelihood."""
    (small, low), (large, high) = sorted((primary, other), key=lambda each: each[0].n_free)
    if (df := large.n_free - small.n_free) == 0:
        return RatioTest(no_test="the models have equally many parameters")
    try:
        on_boundary = tested_on_boundary(small, large)
    except NoTest as refusal:
        return RatioTest(no_test=str(refusal))
    assert low.log_likelihood is not None
    assert high.log_likelihood is not None
    gain = high.log_likelihood - low.log_likelihood
    errors = low.integration_error, high.integration_error
    error = sum(float("inf") if each is None else each for each in errors)
    nested = RatioTest(
        relation="larger" if large is other[0] else "smaller",
        statistic=2 * gain,
        df=df,
        on_boundary=on_boundary,
    )
    if gain < -error - UNCLIMBED:
        reason = (
            f"the larger model's log-likelihood is {-gain:.2f} below the smaller's, so its fit is "
            "not at its maximum"
        )
        return nested.model_copy(update={"no_test": reason, "below_smaller": True})
    least, p, most = (chi_square_p(2 * (gain + k * error), df, on_boundary) for k in (1, 0, -1))
    if not (low.is_precise and high.is_precise) and least < LEVEL < most:
        reason = f"the integration error could carry p across {LEVEL}"
        return nested.model_copy(update={"no_test": reason})
    return nested.model_copy(update={"statistic": max(2 * gain, 0.0), "p_value": p})

import numpy as np
import pytest

from jmreport.checks.base import Value
from jmreport.checks.reference.verdicts import judge
from jmreport.results.checks import CheckResult, Label

SPREAD = np.linspace(-1, 1, 200)


def verdict(observed, replicates, noise=np.nan, doubt=None, value=None, **plan):
    settings = {"target": "population", "reference": "refit", "follow_up": "simulated"}
    settings |= {"replicates": len(replicates), "level": 0.95, "prespecified": True}
    plan = CheckResult(id="discrepancies.d", kind="discrepancies", **settings | plan)
    own = Value(np.array([observed], float), **value or {})
    noise = np.full(len(replicates), noise)
    return judge(plan, Label(kind="discrepancy"), own, replicates[:, None], noise, doubt).statistic


def failing(count):
    return np.append(SPREAD[: 200 - count], np.full(count, np.nan))


@pytest.mark.parametrize(
    ("arguments", "expected", "reason"),
    [
        ((0, SPREAD), "not flagged", None),
        ((0.99, SPREAD), "flagged", None),
        ((np.nan, SPREAD), "inconclusive", "undefined"),
        ((0, failing(10)), "not flagged", None),
        ((0, failing(11)), "inconclusive", "too_many_failures"),
        ((9, failing(11)), "inconclusive", "too_many_failures"),
        ((0, failing(200)), "inconclusive", "too_many_failures"),
        ((9, SPREAD[:38]), "inconclusive", "too_few_replicates"),
        ((9, SPREAD[:39]), "flagged", None),
        ((0, 0 * SPREAD), "inconclusive", "too_sparse"),
        ((1, 0 * SPREAD), "flagged", None),
        ((0, SPREAD, np.nan, "fit_on_boundary"), "inconclusive", "fit_on_boundary"),
        ((9, SPREAD, np.nan, "fit_on_boundary"), "flagged", None),
        ((9, SPREAD, np.nan, "chain_not_mixed"), "inconclusive", "chain_not_mixed"),
    ],
)
def test_verdicts(arguments, expected, reason):
    found = verdict(*arguments)
    assert (found.verdict, found.reason) == (expected, reason)


def test_too_few_of_a_rare_outcome_cannot_be_flagged():
    counts = np.random.default_rng(0).poisson(1, 200).astype(float)
    assert verdict(0, counts, alternative="less").reason == "too_sparse"
    assert verdict(0, counts, alternative="greater").verdict == "not flagged"


def test_failed_and_undefined_replicates_are_counted_apart():
    found = verdict(0, failing(7), failed_replicates={"no step raises the likelihood": 4})
    assert (found.replicates_used, found.replicates_undefined) == (193, 3)


def test_a_centred_statistic_is_shown_on_its_own_scale():
    found = verdict(100.5, SPREAD, noise=0.01, value={"expectation": np.array([100.0])})
    assert (found.observed, found.expected) == pytest.approx((100.5, 100))
    assert (found.lower, found.upper) == pytest.approx((100 + SPREAD[4], 100 + SPREAD[-5]))


def test_a_statistic_that_is_only_noise_was_matched_by_the_fit():
    centred = {"value": {"expectation": np.zeros(1)}}
    noise = SPREAD.var() / 1.4
    assert verdict(0.99, SPREAD, noise, **centred).reason == "matched_by_fit"
    assert verdict(1.01, SPREAD, noise, **centred).verdict == "flagged"
    assert verdict(0.99, SPREAD, SPREAD.var() / 1.6, **centred).verdict == "flagged"


def test_the_optimizers_tolerance_is_never_a_finding():
    found = verdict(0, 1e-5 * (SPREAD + 2), value={"resolution": 1e-3})
    assert found.reason == "matched_by_fit"

"""Fits whose answer is known in closed form, or from an identity, and fits that must end badly."""

import numpy as np
import pytest

from tests.studies import analysed, own_study, variant


def estimates(spec):
    return analysed(spec).tables["estimates"].set_index("parameter")[["estimate", "se"]]


def balanced(folder, y, random="~ 1", **sections):
    n, visits = y.shape
    table = {"id": np.repeat(range(n), visits), "t": np.tile(range(visits), n), "y": y.ravel()}
    endpoints = {"y": {"family": "gaussian", "formula": "y ~ 1", "random": random}}
    return own_study(folder, {"visits": table}, endpoints=endpoints, **sections)


@pytest.mark.parametrize("seed", range(3))
def test_a_balanced_random_intercept_has_its_closed_form(tmp_path, seed):
    rng = np.random.default_rng(seed)
    y = 1e4 + 10.0 ** (2 * seed - 2) * (rng.normal(size=(40, 1)) + rng.normal(size=(40, 4)))
    within, of_means = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var()
    found = estimates(balanced(tmp_path, y))
    expected = [y.mean(), within**0.5, (of_means - within / 4) ** 0.5]
    np.testing.assert_allclose((found.estimate - expected) / found.se, 0, atol=1e-3)
    assert found.se["y.Intercept"] == pytest.approx((of_means / 40) ** 0.5, rel=5e-3)


def test_units_of_time_and_of_covariates_rescale_the_estimates(tmp_path):
    def rescaled(name, table):
        if name == "visits":
            return table.assign(year=table.year * 365).sample(frac=1, random_state=0)
        return table.assign(years=table.years * 365, age=1000 * table.age + 2000)

    years = estimates(variant("pbc-bilirubin", tmp_path / "years")).drop("death.Intercept")
    days = estimates(variant("pbc-bilirubin", tmp_path / "days", rescaled)).drop("death.Intercept")
    for name, factor in [("bilirubin.year", 365), ("sd(bilirubin.year)", 365), ("death.age", 1000)]:
        days.loc[name] *= factor
    np.testing.assert_allclose(days, years, rtol=1e-6)


def test_a_variance_at_zero_is_named_and_its_checks_are_judged(tmp_path):
    y = np.random.default_rng(0).normal(size=(40, 4))
    y -= 0.8 * y.mean(axis=1, keepdims=True)
    spec = balanced(
        tmp_path, y, residuals={"r": {"replicates": 39}}, deletions={"d": {"kind": "full"}}
    )
    results = analysed(spec).results
    assert [(b.kind, b.parameter) for b in results.fit.boundaries] == [
        ("zero_variance", "sd(y.Intercept)")
    ]
    assert [e.se is None for e in results.fit.estimates] == [False, False, True]
    assert results.fit.estimates[1].estimate == pytest.approx(y.std(), rel=1e-3)
    verdicts = {s.label.kind: s.verdict for s in results.checks[0].statistics}
    assert (verdicts["serial_correlation"], verdicts["qq"]) == ("flagged", "not flagged")
    assert results.checks[0].failed_replicates == {}
    assert results.deletions[0].failed_refits == ()


def test_a_correlation_at_one_is_named(tmp_path):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 4))
    line = np.column_stack([np.ones(4), np.arange(4)])
    y = (
        rng.normal(size=(60, 1)) * (1 + np.arange(4))
        + noise
        - 0.9 * noise @ line @ np.linalg.pinv(line)
    )
    (boundary,) = analysed(balanced(tmp_path, y, "~ t")).results.fit.boundaries
    assert (boundary.kind, boundary.parameter) == ("perfect_correlation", "cor(y.Intercept,y.t)")


def binary(folder, x, y):
    return own_study(
        folder,
        {"subjects": {"id": range(len(x)), "x": x, "y": y}},
        endpoints={"y": {"family": "bernoulli", "formula": "y ~ x"}},
        discrepancies={"ones": {"statistic": "count(y == 1)", "replicates": 39}},
        deletions={"d": {"kind": "full", "refit": 2}},
    )


def test_separation_by_a_group_is_named(tmp_path):
    results = analysed(binary(tmp_path, [0] * 20 + [1] * 10, [0, 1] * 10 + [1] * 10)).results
    assert [(b.kind, b.parameter) for b in results.fit.boundaries] == [("infinite", "y.x")]
    assert results.checks[0].count("not flagged") == 0


def test_separation_along_a_line_is_named(tmp_path):
    results = analysed(binary(tmp_path, range(30), [0] * 15 + [1] * 15)).results
    assert ("infinite", "y.x") in [(b.kind, b.parameter) for b in results.fit.boundaries]
    assert results.checks[0].count("not flagged") == 0


def test_a_fit_that_fails_leaves_nothing_judged(tmp_path, monkeypatch):
    monkeypatch.setattr("jmreport.inference.optimize.NEWTON_STEPS", 0)
    results = analysed(binary(tmp_path, range(30), [0, 1] * 15)).results
    assert not results.complete
    assert results.fit.log_likelihood is None
    assert {estimate.se for estimate in results.fit.estimates} == {None}
    assert [s.reason for s in results.checks[0].statistics] == ["fit_failed"]
    assert results.deletions[0].failure

"""Serial correlation and a changing spread go through every part of the product."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jmreport
from jmreport.checks.quantile_residuals import residuals
from jmreport.checks.sample import Sample
from jmreport.engine import plan
from tests.model.measurements.trials import CASES, spec_of

COUNTS = {"family": "negative_binomial", "formula": "count ~ t", "spread": "~ arm", "random": "~ 1"}
WHOLE = {name: CASES[name] for name in ("exponential", "noisy", "unstructured")} | {
    "counts": COUNTS
}


def with_counts(tables):
    rng, y = np.random.default_rng(0), tables["visits"]["y"]
    tables["visits"]["count"] = rng.poisson(np.exp(1 + y / 2))
    return tables


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[pytest.mark.long] * (c == "noisy")) for c in WHOLE]
)
def test_every_part_gives_numbers(tmp_path, case):
    few, risk = {"replicates": 2}, {"landmarks": 0.5, "window": 1}
    settings = WHOLE[case] | {"formula": WHOLE[case].get("formula", "y ~ t") + " * arm"}
    new = pd.DataFrame({"id": "new", "arm": 1, "t": [0, 0.3], "y": [1.0, 2], "count": [1, 4]})
    new.to_csv(tmp_path / "new.csv")
    new[["id", "arm"]][:1].to_csv(tmp_path / "who.csv")
    patients = {"subjects": {"file": "who.csv", "id": "id"}}
    patients |= {"visits": {"file": "new.csv", "id": "id", "time": "t"}}
    spec = spec_of(
        tmp_path,
        settings,
        100,
        edit=with_counts,
        seeds={"master": 1, "randomizations": 2},
        residuals={
            "p": few,
            "c": few | {"target": "conditional", "reference": "posterior"},
            "s": few | {"target": "sequential"},
        },
        discrepancies={"d": few | {"statistic": "mean(first(y) * death)"}},
        automatic_checks=few,
        deletions={kind: {"kind": kind, "refit": 1} for kind in ("conditional", "full")},
        posterior={"chains": 1, "draws": 10},
        predictions={"new": risk | {"data": patients}},
        estimands={"late": {"kind": "mean", "treatment": "arm", "reference": 0, "times": [2.5]}},
        tipping_points={"leavers": {"estimand": "late", "level": 1}},
    )
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    assert run.results.complete
    for check in run.results.checks:
        assert (check.failure, check.failed_replicates) == (None, {})
        assert all(statistic.p_value for statistic in check.statistics)
    assert run.tables["deletions.full"].shift_one_step.notna().mean() > 0.9
    assert run.tables["posterior"].sd.gt(0).all()
    assert run.tables["predictions.new"].risk.between(0.05, 1).all()
    assert run.tables["estimands"].se.gt(0).all()
    assert len(run.tables["tipping_points"]) > 1


@pytest.mark.parametrize("case", ["noisy", "unstructured"])
def test_residuals_given_earlier_errors_are_white_noise(tmp_path, case):
    study = plan(spec_of(tmp_path, CASES[case], 1500)).fitted()
    sample, rng = Sample(study, study.fit.data, study.fit.theta, 0), np.random.default_rng(0)
    lagged = {}
    for target in ("population", "conditional", "sequential"):
        found = residuals(sample, target, (0,), rng)[0]
        values = found.values[0]
        lagged[target] = np.mean(values[found.successive] * values[found.successive + 1])
        assert values.std() == pytest.approx(1, abs=0.04)
        assert target == "population" or stats.kstest(values, "norm").pvalue > 0.01
    assert lagged.pop("population") > 0.5
    assert np.abs(list(lagged.values())).max() < 0.06


@pytest.mark.parametrize(
    ("serial", "alternation", "parameter"),
    [("exponential", 1, "y.rho"), ("exponential_with_noise", 0, "y.noise_sd")],
)
def test_a_correlation_or_noise_of_zero_is_a_regular_boundary(
    tmp_path, serial, alternation, parameter
):
    def edit(tables):
        """Values that zigzag, or lie on smooth curves, have no positive ρ, or no noise."""
        rng, own = np.random.default_rng(1), tables["visits"]
        level, rise = rng.normal(size=(2, 200))[:, own["id"]]
        zigzag = level * (-1) ** np.arange(len(level)) + rng.normal(size=len(level))
        own["y"] = zigzag if alternation else level * np.cos(own["t"]) + rise * np.sin(own["t"])
        return tables

    fit = plan(spec_of(tmp_path, {"serial": serial}, 200, edit=edit)).fitted().fit
    assert [(each.kind, each.parameter) for each in fit.boundaries] == [
        ("zero_variance", parameter)
    ]
    assert not fit.is_irregular
    if alternation:
        noisy = spec_of(tmp_path, {"serial": "exponential_with_noise"}, 200, edit=edit)
        named = {each.parameter for each in plan(noisy).fitted().fit.boundaries}
        assert len(named & {"y.rho", "y.sigma", "y.noise_sd"}) >= 2

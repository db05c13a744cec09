"""Several measurements at one time, against the multivariate normal law written out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jmreport.checks.quantile_residuals import CdfJump
from jmreport.engine import plan
from jmreport.engine.records import fit_result
from jmreport.model.predictive.conditioning_set import ConditioningSet
from tests.data.studies import SPEC, VISITS, build, problems

KEEP = SPEC.replace("time: t}", "time: t, same_time: keep}")
TWICE = VISITS + "1,1,2.5,0,mid,15\n"
ALONE = KEEP.partition("  signs:")[0].replace("  subjects: {file: subjects.csv, id: id}\n", "")


def assays(n):
    rng = np.random.default_rng(5)
    rows = pd.DataFrame({"id": np.repeat(range(n), 6), "t": [-0.5, 0, 0, 0, 1, 1] * n})
    return rows.assign(y=rows.t + rng.normal(size=n).repeat(6) + rng.normal(size=6 * n))


def test_likelihood_and_residuals_are_those_of_the_normal_law(tmp_path):
    build(tmp_path, spec=ALONE, visits=assays(30).to_csv(index=False))
    study = plan(tmp_path / "spec.yaml").fitted()
    fit, data, result = study.fit, study.cohort.dataset, fit_result(study.fit)
    at, rows = {e.parameter: e.estimate for e in result.estimates}, data.measurements[0]
    errors = (rows.y - at["marker.Intercept"] - at["marker.t"] * rows.time).reshape(-1, 6)
    covariance = at["sd(marker.Intercept)"] ** 2 + at["marker.sigma"] ** 2 * np.eye(6)
    expected = stats.multivariate_normal(cov=covariance).logpdf(errors).sum()
    assert result.log_likelihood == pytest.approx(expected)
    family = fit.model.structure.endpoints[0].family
    for given, scores in (
        (ConditioningSet(0), errors / np.sqrt(covariance[0, 0])),
        (ConditioningSet(0, (0,)), np.linalg.solve(np.linalg.cholesky(covariance), errors.T).T),
    ):
        (law,) = fit.model.predictives(fit.theta, data, fit.rule, [given])
        found = CdfJump.of(law, family, rows.y).randomized(1, np.random.default_rng(0))
        assert found.ravel() == pytest.approx(scores.ravel(), abs=1e-5)


def test_their_order_follows_neither_the_file_nor_their_size(tmp_path):
    rows = assays(400)
    first, second = (
        build(tmp_path, spec=ALONE, visits=each.to_csv(index=False)).dataset.measurements[0].y
        for each in (rows, rows.sort_values("y"))
    )
    assert first.tolist() == second.tolist()
    assert np.mean(first[4::6] < first[5::6]) == pytest.approx(0.5, abs=3 * 0.025)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (SPEC, "add `same_time: keep`"),
        (
            KEEP.replace("y ~ t", "y ~ t + dose"),
            "dose differs between a subject's rows at one time",
        ),
        (KEEP + "associations: {a: {}}", "Use `pairing: subject`"),
        (KEEP + "discrepancies: {d: {statistic: mean(last(marker))}}", "none of them is the last"),
        (KEEP + "discrepancies: {d: {statistic: mean(marker * signs)}}", "form no single pair"),
    ],
)
def test_what_must_single_one_out_is_refused(tmp_path, spec, message):
    assert message in str(problems(tmp_path, spec=spec, visits=TWICE)[0])


def test_repeated_assays_are_fitted_as_by_lme4(tmp_path):
    """tests/reference/studies.R prints these values."""
    rows = (Path(__file__).parents[1] / "samples/assays/visits.csv").read_bytes()
    build(tmp_path, spec=ALONE.replace("random: ~ 1", "random: ~ t"), visits=rows)
    fit = fit_result(plan(tmp_path / "spec.yaml").fitted().fit)
    (sigma,) = (each.estimate for each in fit.estimates if each.parameter == "marker.sigma")
    assert fit.log_likelihood == pytest.approx(-711.134, abs=0.0005)
    assert sigma == pytest.approx(0.4073, abs=0.00005)

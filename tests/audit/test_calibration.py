import numpy as np
import pytest
from scipy import stats

import jmreport
from jmreport.audit.departures import parse_departure
from jmreport.audit.warp_speed import _expected_without_own
from jmreport.engine import plan
from jmreport.model.simulation.courses import Unmeasured
from tests.studies import own_study


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    rng = np.random.default_rng(0)
    visits = {"id": np.repeat(range(60), 4), "t": np.tile(range(4), 60)}
    return own_study(
        tmp_path_factory.mktemp("calibrate"),
        {"visits": visits | {"y": rng.normal(size=240), "k": rng.poisson(6, 240)}},
        endpoints={
            "y": {"family": "gaussian", "formula": "y ~ t"},
            "k": {"family": "poisson", "formula": "k ~ t"},
        },
        residuals={"r": {"against": ["time"], "replicates": 99}},
        associations={"a": {"statistics": ["pearson"], "replicates": 99}},
        discrepancies={"mean": {"statistic": "mean(k)", "replicates": 99}},
    )


@pytest.mark.long
def test_each_departure_is_found_by_its_own_check_and_by_no_other(spec):
    departures = ["dependence=0.35", "overdispersion:k", "trend:y=0.4"]
    run = jmreport.calibrate(spec, spec.parent / "out", 1, 120, departures)
    rates = run.table.pivot(index="statistic", columns="departure", values="flagged")
    found = rates.loc[["pearson(y, k)", "dispersion(k)", "trend(y, time)"]]
    power = found[["dependence:y,k=0.35", "overdispersion:k=0.5", "trend:y=0.4"]].to_numpy()
    assert (np.diag(power) > 0.8).all()
    assert (power[~np.eye(3, dtype=bool)] < 0.2).all()
    assert 0.02 < rates["none"].mean() < 0.07
    matched = run.table.query("check == 'discrepancies.mean'")
    assert (matched.inconclusive > 0.9).all()
    assert set(matched.reason) == {"matched_by_fit"}
    assert "trend:y=0.4" in run.report.read_text()
    assert (run.folder / "calibration.svg").exists()


@pytest.mark.parametrize(("text", "correlation"), [("dependence=0.4", 0.4), ("tail_dependence", 0)])
def test_a_dependence_leaves_the_margins_right(spec, text, correlation):
    study, rng = plan(spec).fitted(), np.random.default_rng(0)
    fit = study.fit
    schedule = fit.data.stacked(100)
    visits = Unmeasured(schedule, [0 * rows.y for rows in schedule.measurements], [None, None])
    parse_departure(text, study.cohort).plant(fit, visits, rng)
    scores = visits.scores
    assert all(stats.kstest(each, "norm").pvalue > 0.001 for each in scores)
    assert np.corrcoef(scores)[0, 1] == pytest.approx(correlation, abs=0.03)
    assert np.mean((scores[0] > 2) & (scores[1] > 2)) > 4 * stats.norm.sf(2) ** 2


def test_a_studys_expectation_leaves_its_own_replicate_out():
    rng = np.random.default_rng(0)
    regressors, values = (
        np.column_stack([np.ones(30), rng.normal(size=(30, 2))]),
        rng.normal(size=(30, 2)),
    )
    values[3, 1] = np.nan
    found = _expected_without_own(regressors, values)
    for study, column in [(0, 0), (0, 1), (3, 1)]:
        others = np.isfinite(values[:, column]) & (np.arange(30) != study)
        slopes = np.linalg.lstsq(regressors[others], values[others, column])[0]
        assert found[study, column] == pytest.approx(regressors[study] @ slopes)

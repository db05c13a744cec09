"""Normal errors about exp(eta), where the likelihood levels off as eta falls."""

import numpy as np
import pytest
from scipy import special, stats

import jmreport
from tests.engine.test_families import planned
from tests.report.examples import wording
from tests.studies import analysed, own_study
from tests.textbook import trial


@pytest.mark.parametrize(
    ("intercept", "sigma", "sd"), [(0, 1, 0.7), (1, 1, 1.2), (7, 30, 0.5), (-7, 1e-4, 1)]
)
def test_the_likelihood_is_a_dense_grids_from_faint_to_precise(intercept, sigma, sd, tmp_path):
    visits = trial("gaussian", "log", n=40, sd=sd, truth=(intercept, np.log([sigma])))
    fit = planned(tmp_path, visits, "gaussian", link="log").fitted().fit
    z, gap = np.linspace(-6, 6, 4001, retstep=True)

    def on_grid(level, t, arm, error, spread):
        eta = (level + t * visits.t + arm * visits.arm + visits.o).to_numpy() + spread * z[:, None]
        logs = -0.5 * ((visits.y.to_numpy() - np.exp(eta)) / error) ** 2
        logs = (logs - np.log(error * (2 * np.pi) ** 0.5)).reshape(len(z), -1, 5).sum(axis=2)
        return special.logsumexp(logs + stats.norm.logpdf(z)[:, None], axis=0, b=gap).sum()

    assert fit.log_likelihood == pytest.approx(on_grid(*fit.estimates), abs=0.02)
    # The grid's own maximum is there too: its slope is nil, in log-likelihood per SE.
    for step in np.diag(fit.standard_errors) / 100:
        rise = on_grid(*fit.estimates + step) - on_grid(*fit.estimates - step)
        assert rise * 50 == pytest.approx(0, abs=0.03)


def test_a_mean_is_the_lognormal_one_and_the_report_states_the_link(tmp_path):
    spec = own_study(
        tmp_path,
        {"visits": trial("gaussian", "log", n=40)},
        endpoints={"y": {"family": "gaussian", "link": "log", "formula": "y ~ t", "random": "~ 1"}},
        estimands={"mean": {"kind": "mean", "endpoint": "y", "times": [2]}},
    )
    fit = jmreport.fit(spec)
    level, slope, _, sd = fit.estimates.estimate
    expected = np.exp(level + 2 * slope + sd**2 / 2)
    assert fit.estimands.estimate.item() == pytest.approx(expected, rel=1e-5)
    assert fit.predict([2], level="population")["mean"].to_numpy() == pytest.approx(expected, 1e-5)
    assert "y ∼ Normal(μ, σ²), log μ = m(t)" in wording(analysed(spec).results)

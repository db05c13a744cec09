"""Rules that are refined by subject, and posteriors with two peaks."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from jmreport.engine import plan
from jmreport.inference.lifts import lifted
from jmreport.model.quadrature.rules import Rule
from tests.studies import own_study


def test_only_the_subjects_to_blame_are_lifted():
    errors, rule = np.array([0.01, 0.01, 3.0, 0.01]), Rule((0, 2), np.empty(0))
    found = lifted(rule, 4, np.arange(4), errors, excess=1.5)
    assert (found.rungs, found.lifts.tolist()) == ((0, 2), [[0], [0], [1], [0]])
    at_the_top = Rule((0, 2), np.empty(0), np.array([[0], [0], [4], [0]]))
    assert lifted(at_the_top, 4, np.arange(4), errors, 1.5) is None


def test_both_peaks_of_a_posterior_under_t_errors_are_integrated(tmp_path):
    # Each subject's values lie on two levels. The level nearer to zero has fewer of them.
    times, high = np.linspace(-1, 1, 9), np.array([1, 0, 1, 0, 1, 0, 1, 0, 1])
    y = np.array([np.where(high, top, 0.1) for top in (2.0, 2.5, 3.0, -2.5)])
    table = {"id": np.repeat(range(4), 9), "t": np.tile(times + 1, 4), "y": y.ravel()}
    endpoint = {"family": "student_t", "formula": "y ~ 1", "random": "~ t + I(t**2)"}
    planned = plan(own_study(tmp_path, {"visits": table}, endpoints={"y": endpoint}))
    model, data = planned.model(), planned.cohort.dataset
    names = list(model.reported(model.start(data)[0]))
    sds = dict(zip([n for n in names if n.startswith("sd(")], [1.5, 0.1, 0.05], strict=True))
    theta = model.internal(dict.fromkeys(names, 0.0) | sds | {"y.sigma": 0.2, "y.df": 2.0})
    found = model.likelihood(data, Rule((1,), theta)).evaluate(theta, 0).log_likelihoods

    axes = np.linspace(-4, 4, 121), np.linspace(-4, 4, 21), np.linspace(-4, 4, 21)
    u = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    eta = u * list(sds.values()) @ np.vander(times + 1, 3, increasing=True).T
    prior = stats.norm.logpdf(u).sum(axis=1) + np.log(np.prod([a[1] - a[0] for a in axes]))
    expected = [logsumexp(stats.t.logpdf(row, 2, eta, 0.2).sum(axis=1) + prior) for row in y]
    np.testing.assert_allclose(found, expected, atol=0.03)

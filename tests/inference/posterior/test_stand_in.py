"""A coarse rule in the place of a fine one, at draws that it was not measured on."""

import numpy as np

from jmreport.engine import plan
from jmreport.inference.fit import node_count
from jmreport.inference.posterior import Prior
from jmreport.inference.posterior.chain import NormalApproximation
from jmreport.inference.posterior.density import log_posterior
from jmreport.inference.posterior.integration import INTEGRATION_TOLERANCE
from jmreport.inference.posterior.stand_in import stand_in_for
from tests.studies import STUDIES


def test_a_stand_in_is_as_accurate_as_the_posterior_must_be():
    fit = plan(STUDIES / "pbc/bilirubin.yaml").fitted().fit
    prior, parts = Prior.default(fit.model, fit.data), [(fit.model, fit.data)]
    normal, rule = NormalApproximation(fit.theta, fit.covariance_root), fit.rule.finer.finer
    steps = np.random.default_rng(1).normal(size=(2, 12, normal.size))
    trials, others = fit.theta + steps @ normal.factor.T
    stand_in, _ = stand_in_for(fit, rule, prior, parts, normal, trials)
    assert 2 * node_count(fit.model, stand_in.rule) <= node_count(fit.model, rule)
    quick, fine = stand_in.posterior(prior, parts), log_posterior(prior, parts, rule)
    gaps = [quick.start(theta, 0).value - fine.start(theta, 0).value for theta in others]
    assert np.std(gaps) < INTEGRATION_TOLERANCE

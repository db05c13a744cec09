"""X'X left as rows, and information summed as it is formed, against each subject's matrices."""

import numpy as np

from jmreport.engine import plan
from jmreport.model.measurements import normal
from tests.studies import STUDIES


def test_every_way_gives_the_same_derivatives(monkeypatch):
    planned = plan(STUDIES / "pbc/bilirubin.yaml")
    model, data = planned.model(), planned.cohort.dataset
    theta, rule = model.start(data)
    theta, weights = theta + 0.1, np.random.default_rng(1).random(len(data))
    usual = model.likelihood(data, rule).evaluate(theta, 2)
    summed = np.tensordot(weights, usual.information, 1)
    for wide in (normal.WIDE, 0):
        monkeypatch.setattr(normal, "WIDE", wide)
        likelihood = model.likelihood(data, rule)
        each = likelihood.evaluate(theta, 2)
        np.testing.assert_allclose(each.scores, usual.scores, atol=1e-8)
        np.testing.assert_allclose(each.information, usual.information, atol=1e-8)
        np.testing.assert_allclose(likelihood.evaluate(theta, 2, weights).information, summed)

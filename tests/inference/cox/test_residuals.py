import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox.fit import fit_cox
from jmreport.inference.cox.residuals import score_residuals
from tests.inference.cox.cohorts import simulated

pytestmark = pytest.mark.parametrize("varying", [False, True])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_each_part_of_the_score_residuals_sums_to_zero(ties, varying):
    data = simulated(1, grid=4, varying=varying)
    own_event, at_risk = score_residuals(fit_cox(data, ties))
    assert_allclose([own_event.sum(axis=0), at_risk.sum(axis=0)], 0, atol=1e-6)
    assert not own_event[~data.event].any()

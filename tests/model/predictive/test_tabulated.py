"""A table of histories, against their rows one by one."""

from dataclasses import replace

import numpy as np
import pytest

from jmreport.model.dataset import Measurements
from jmreport.model.likelihood.integrand import Integrand
from jmreport.model.predictive.tabulated import HistoryTable
from jmreport.model.quadrature.grid import hermite_grid
from tests.arrays import endpoint, small_study

SD, SUBJECTS = 2.5, np.arange(4)


def study(family, link, visits, random=1):
    model, data = small_study([family], [random], causes=0)
    scaled = replace(model.structure.endpoints[0], source=endpoint("y0", family, 40, random, link))
    unit, times = np.repeat(SUBJECTS, visits), np.tile(np.linspace(0, 1, visits), 4)
    y = np.random.default_rng(0).integers(0, 2 + (family == "ordinal"), len(unit)) * (unit > 0)
    return scaled, model.structure.start(data), Measurements(unit, times, y.astype(float))


@pytest.mark.parametrize("visits", [16, 200])
@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("family", ["bernoulli", "ordinal"])
def test_a_history_has_the_log_likelihood_and_the_mode_of_its_rows(family, link, visits):
    scaled, theta, rows = study(family, link, visits)
    histories = np.repeat(SUBJECTS * visits, 4), np.tile([0, 1, 5, visits], 4)
    table = HistoryTable.of(scaled, theta, rows, SUBJECTS, SD, 10**9)
    by_row = scaled.source.measurement.histories(scaled, theta, rows, SUBJECTS)
    found, exact = (Integrand([t(*histories)], np.array([[SD]]), 16) for t in (table, by_row))
    own, placement = (each.place(np.zeros((16, 1)), 1e-3) for each in (found, exact))
    assert np.all(np.abs(own.modes - placement.modes) < 0.02 * placement.factors[:, 0])
    np.testing.assert_allclose(own.factors, placement.factors, rtol=0.02)
    nodes = exact.nodes(placement, hermite_grid((14,)))
    np.testing.assert_allclose(found.expand(nodes, 0)[0], exact.expand(nodes, 0)[0], atol=0.005)


@pytest.mark.parametrize(
    ("family", "link", "random", "densities"),
    [
        ("bernoulli", "cloglog", 1, 10**9),
        ("poisson", None, 1, 10**9),
        ("bernoulli", None, 2, 10**9),
        ("bernoulli", None, 1, 1000),
    ],
)
def test_there_is_no_table_where_it_would_be_wrong_or_slow(family, link, random, densities):
    assert HistoryTable.of(*study(family, link, 16, random), SUBJECTS, SD, densities) is None

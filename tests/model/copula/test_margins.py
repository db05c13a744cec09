import numpy as np
import pytest
from scipy import special, stats

from jmreport.model.copula.margins import Margin
from jmreport.model.families import Density, Family
from jmreport.model.families.gaussian import Gaussian
from tests.model.copula.studies import family_of


class Exponential(Family):
    """A continuous family with a bounded support, which the copula has never met."""

    discrete = False
    start = transition = mean = None

    def density(self, y, eta, own, order):
        ratio = y * np.exp(-eta)
        return Density(-eta - ratio, [ratio - 1], {(0, 0): -ratio})

    def cdf(self, y, eta, own):
        return -np.expm1(-y * np.exp(-eta))

    def upper_tail(self, y, eta, own):
        return np.exp(-y * np.exp(-eta))

    def quantile(self, p, eta, own):
        return -np.exp(eta) * np.log1p(-p)


class PlainGaussian(Gaussian):
    normal_errors = False


def negative_binomial(eta, log_size):
    return stats.nbinom(np.exp(log_size), special.expit(log_size - eta))


@pytest.mark.parametrize(
    ("family", "point", "cuts", "law"),
    [
        (family_of("poisson"), [6.0], [40, 380, 430, 480, 900], lambda e: stats.poisson(np.exp(e))),
        (family_of("negative_binomial"), [3.0, -0.7], [0, 20, 150, 400, 5000], negative_binomial),
        (Exponential("log"), [1.0], [1e-9, 0.5, 4, 300], lambda e: stats.expon(scale=np.exp(e))),
        (
            PlainGaussian("identity"),
            [1.0, 0.5],
            [-40, 0, 2, 50],
            lambda e, s: stats.norm(e, np.exp(s)),
        ),
    ],
)
def test_normal_scores_and_their_derivatives_follow_scipys_tails(family, point, cuts, law):
    cuts, point = np.array(cuts, float), np.array(point)

    def expected(at):
        below, above = law(*at).cdf(cuts), law(*at).sf(cuts)
        return np.where(below < above, special.ndtri(below), -special.ndtri(above))

    with np.errstate(all="ignore"):
        found = Margin(family, point[1:], 2).normal_score(cuts, np.full(len(cuts), point[0]))
    assert found.value == pytest.approx(expected(point), abs=1e-8)
    steps = 2e-4 * np.eye(len(point))
    for i, a in enumerate(steps):
        slope = (expected(point + a) - expected(point - a)) / 4e-4
        assert found.parts[1][i] == pytest.approx(slope, rel=1e-6, abs=1e-7)
        for j, b in enumerate(steps):
            bend = sum(s * t * expected(point + s * a + t * b) for s in (1, -1) for t in (1, -1))
            assert found.parts[2][i, j] == pytest.approx(bend / 16e-8, rel=1e-4, abs=1e-5)

"""y = eta + sigma · T, with T on df degrees of freedom; `ancillary` is log sigma and log df."""

import numpy as np
from scipy.special import stdtr, stdtrit

from jmreport.model.arrays import LOG_TWO_PI, Floats
from jmreport.model.families.base import Ancillary, Density
from jmreport.model.families.location import SIGMA, LocationFamily
from jmreport.model.families.special import log_rising

FIRST_DF, MODERATE_DF = 8.0, 100.0


class StudentT(LocationFamily):
    """With z = (y − eta) / σ and ν = df, the density is

    f(y) = Γ((ν + 1) / 2) / (Γ(ν / 2) √(νπ) σ) · (1 + z² / ν)^(−(ν + 1) / 2).
    """

    name = "student_t"
    heavy_tails = True
    parameters = (SIGMA, Ancillary("df", prior=(2.5, 1.0)))

    def start(self, y: Floats) -> tuple[float, Floats]:
        tame = self.without_outliers(y)
        return float(tame.mean()), np.log([tame.std(), FIRST_DF])

    def without_outliers(self, residuals: Floats) -> Floats:
        low, high = np.quantile(residuals, [0.1, 0.9])
        reach = high - low
        return np.clip(residuals, low - reach, high + reach) if reach else residuals

    def density(self, y: Floats, eta: Floats, ancillary: Floats, order: int) -> Density:
        inverse, df = np.exp(-ancillary[0]), np.exp(ancillary[1])
        constant = log_rising(df / 2, np.asarray(0.5))
        z = (y - eta) * inverse
        square = z * z
        # `log` is three times as quick as `log1p`, but its rounding is multiplied by df.
        spread = np.log(1 + square / df) if np.max(df) < MODERATE_DF else np.log1p(square / df)
        log = next(constant) - LOG_TWO_PI / 2 - ancillary[0] - (df + 1) / 2 * spread
        if order == 0:
            return Density(log)
        weight = (df + 1) / (df + square)
        slope, misfit = weight * z * inverse, weight * square
        first = [slope, misfit - 1, next(constant) + (misfit - df * spread) / 2]
        if order == 1:
            return Density(log, first)
        share = misfit / (df + 1)
        by_sigma, by_df = 2 * (share - 1), share - 1 / (df + 1)
        second = {
            (0, 0): weight * (2 * share - 1) * inverse**2,
            (0, 1): slope * by_sigma,
            (0, 2): slope * by_df,
            (1, 1): misfit * by_sigma,
            (1, 2): misfit * by_df,
            (2, 2): next(constant) + (df * (share - spread) + misfit * by_df) / 2,
        }
        return Density(log, first, second)

    def in_predictor(
        self, y: Floats, eta: Floats, ancillary: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The density is not log-concave, so a positive weight stands in for its curvature.

        It is the weight of reweighted least squares, scaled so that its mean is the Fisher
        information.
        """
        density = self.density(y, eta, ancillary, 1)
        variance = np.exp(2 * ancillary[0])
        df = np.exp(ancillary[1])
        weight = (df + 1) ** 2 / (df + 3) / (df * variance + (y - eta) ** 2)
        return density.log, density.first[0], weight

    def cdf(self, y: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(stdtr(np.exp(ancillary[1]), (y - eta) * np.exp(-ancillary[0])))

    def quantile(self, p: Floats, eta: Floats, ancillary: Floats) -> Floats:
        return np.asarray(eta + np.exp(ancillary[0]) * stdtrit(np.exp(ancillary[1]), p))

    def sample(self, eta: Floats, ancillary: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(
            eta + np.exp(ancillary[0]) * rng.standard_t(np.exp(ancillary[1]), eta.shape)
        )

"""A two-endpoint joint model on a dense grid of its random effects, by textbook formulas."""

import numpy as np
from scipy import special, stats

from jmreport.inference.fitting import fit
from tests.arrays import small_study


class OnGrid:
    """Endpoint 0 is gaussian. Each endpoint has a random intercept and enters the hazard."""

    def __init__(self, second="bernoulli", entry=False, n=60):
        self.second = second
        self.model, self.data = small_study(["gaussian", second], entry=entry, n=n, seed=3)
        self.rule = fit(self.model, self.data).rule
        structure = self.model.structure
        self.theta = structure.start(self.data)
        # Strong associations and correlation, which is when conditioning matters.
        self.theta[structure.causes[0].alpha] = [1.2, 0.5]
        self.theta[structure.covariance.places] = [0.3, 0.4, -0.4]
        self.p = p = self.model.reported(self.theta)
        sd = np.array([p["sd(y0.Intercept)"], p["sd(y1.Intercept)"]])
        cor = p["cor(y0.Intercept,y1.Intercept)"]
        axis = np.linspace(-7, 7, 201)
        self.b = np.stack(np.meshgrid(axis * sd[0], axis * sd[1])).reshape(2, -1)
        self.prior = stats.multivariate_normal.pdf(
            self.b.T, cov=np.outer(sd, sd) * [[1, cor], [cor, 1]]
        )
        self.arm = structure.causes[0].source.steady.covariates[:, 0]

    def eta(self, j, t):
        return self.p[f"y{j}.Intercept"] + self.p[f"y{j}.t"] * t + self.b[j]

    def law(self, j, t):
        if j == 0:
            return stats.norm(self.eta(0, t), self.p["y0.sigma"])
        if self.second == "poisson":
            return stats.poisson(np.exp(self.eta(1, t)))
        return stats.bernoulli(special.expit(self.eta(1, t)))

    def relative_hazard(self, i, t):
        p = self.p
        level = p["event0.Intercept"] + p["event0.arm"] * self.arm[i]
        return np.exp(level + sum(p[f"event0.value(y{j})"] * self.eta(j, t) for j in (0, 1)))

    def survival(self, i, until):
        """The hazard is a function of time times a function of b."""
        shape, edges = self.p["event0.shape"], np.linspace(0, until, 400)
        slope = sum(self.p[f"event0.value(y{j})"] * self.p[f"y{j}.t"] for j in (0, 1))
        in_time = np.diff(edges**shape) @ np.exp(slope * (edges[1:] + edges[:-1]) / 2)
        return np.exp(-in_time * self.relative_hazard(i, 0))

    def event_record(self, i):
        time, cause = self.data.follow_up.time[i], self.data.follow_up.cause[i]
        return self.survival(i, time) * (self.relative_hazard(i, time) if cause == 0 else 1)

    def measurements(self, i, keep=lambda j, t: True):
        total = np.ones(len(self.prior))
        for j, rows in enumerate(self.data.measurements):
            for t, y in zip(rows.time[rows.unit == i], rows.y[rows.unit == i], strict=True):
                if keep(j, t):
                    total *= self.law(j, t).pmf(y) if j else self.law(j, t).pdf(y)
        return total

    def mean(self, values, given):
        return values @ (self.prior * given) / (self.prior @ given)

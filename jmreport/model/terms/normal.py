"""An endpoint with normal errors, through each unit's sums of squares and products."""

from dataclasses import dataclass

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.families.gaussian import HALF_LOG_TWO_PI
from jmreport.model.scaling import ScaledEndpoint
from jmreport.model.terms.base import (
    Curvature,
    Derivatives,
    Expansion,
    Local,
    Nodes,
    Posterior,
    after_one,
    each_times,
    outer,
    stack_times,
    transposed,
)
from jmreport.model.terms.measured import Measured


@dataclass(frozen=True)
class Normal:
    endpoint: ScaledEndpoint
    parameters: Ints
    counts: Floats
    products: Floats
    """Cross products of the columns (residual at `first_beta`, X, Z)."""

    @staticmethod
    def of(data: Measured) -> "Normal":
        # Squares of residuals keep digits that squares of a large response would lose.
        residual = data.y - data.offset - data.fixed @ data.endpoint.first_beta
        columns = np.concatenate([residual[:, :, None], data.fixed, data.random], axis=2)
        products = transposed(columns * data.present[:, :, None]) @ columns
        return Normal(data.endpoint, data.parameters, data.present.sum(axis=1), products)

    def at(self, theta: Floats) -> "BoundNormal":
        return BoundNormal(self, theta)


class BoundNormal:
    """With r the residuals at b = 0, σ² times the misfit is r'r − 2 b'Z'r + b'Z'Zb."""

    def __init__(self, data: Normal, theta: Floats) -> None:
        endpoint = data.endpoint
        log_sigma = theta[endpoint.own][0]
        self.parameters, self.effects, self.counts = data.parameters, endpoint.effects, data.counts
        self.constant = -data.counts * (log_sigma + HALF_LOG_TWO_PI)
        mix = np.concatenate([[1.0], endpoint.first_beta - theta[endpoint.beta]])
        products = data.products * np.exp(-2 * log_sigma)
        x, z = slice(1, len(mix)), slice(len(mix), None)
        with_residual = mix @ products[:, : len(mix)]
        self.rr = with_residual[:, : len(mix)] @ mix
        self.xr, self.zr = with_residual[:, x], with_residual[:, z]
        self.xx, self.xz, self.zz = products[:, x, x], products[:, x, z], products[:, z, z]

    def add_local(self, effects: Floats, total: Local) -> None:
        mine = effects[:, self.effects]
        gradient = self.zr - np.einsum("nij,nj->ni", self.zz, mine)
        misfit = self.rr - np.einsum("ni,ni->n", self.zr + gradient, mine)
        total.value += self.constant - 0.5 * misfit
        total.gradient[:, self.effects] += gradient
        total.precision[:, self.effects, self.effects] += self.zz

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        mine = nodes.values[:, after_one(self.effects)]
        gradients = self.zr[:, :, None] - each_times(self.zz, mine)
        misfit = self.rr[:, None] - np.einsum("nik,nik->nk", gradients + self.zr[:, :, None], mine)

        def scores(effects: Floats, misfit: Floats) -> Floats:
            beta = self.xr[:, :, None] - each_times(self.xz, effects)
            return np.concatenate([beta, (misfit - self.counts[:, None])[:, None]], axis=1)

        def means(posterior: Posterior) -> tuple[Floats, Floats]:
            # The mean of this endpoint's b times (1, u)'.
            along = transposed(
                stack_times(posterior.moments, nodes.lift[after_one(self.effects)].T)
            )
            pull = outer(self.zr, posterior.moments[:, 0, 1:]) - self.zz @ along[:, :, 1:]
            mean_misfit = np.vecdot(misfit, posterior.weights)[:, None]
            return scores(along[:, :, :1], mean_misfit)[:, :, 0], pull

        def curvature(posterior: Posterior) -> Curvature:
            score, pull = means(posterior)
            hessian = np.empty((*score.shape, score.shape[1]))
            hessian[:, :-1, :-1] = -self.xx
            hessian[:, -1] = hessian[:, :, -1] = -2 * score
            hessian[:, -1, -1] -= 2 * self.counts
            of_beta = -self.xz[:, :, :, None] * posterior.moments[:, None, :1, 1:]
            return Curvature(
                scores(mine, misfit),
                gradients,
                hessian,
                np.concatenate([of_beta, -2 * pull[:, None]], axis=1),
                -self.zz[:, None],
                posterior.moments[:, None, 1:, 1:],
            )

        derivatives = Derivatives(self.parameters, self.effects, means, curvature)
        return Expansion(self.constant[:, None] - 0.5 * misfit, derivatives)

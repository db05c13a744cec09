"""An endpoint's mean at known random effects, for some subjects at one time."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import Rows
from jmreport.model.families import Family
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint

STEP = 1e-5
LINEAR_SPREAD = 0.1


@dataclass(frozen=True)
class Response:
    endpoint: ScaledEndpoint
    family: Family
    rows: Rows

    @staticmethod
    def of(endpoint: ScaledEndpoint, subjects: Ints, time: float, per_trial: bool) -> Response:
        times = np.full(len(subjects), time * endpoint.source.repeated)
        family = endpoint.source.family_at(subjects, times).take(np.s_[:, None])
        if per_trial:
            family = replace(family, trials=np.ones((1, 1)))
        return Response(endpoint, family, endpoint.rows(subjects, times))

    def predictor(self, theta: Floats, effects: Floats) -> Floats:
        """(subjects, nodes), at (1, b) of shape ([subjects,] 1 + effects, nodes)."""
        rows, own = self.rows, effects[..., 1:, :][..., self.endpoint.effects, :]
        fixed = rows.offset + rows.fixed @ theta[self.endpoint.beta]
        return np.asarray(fixed[:, None] + (rows.random[:, None] @ own)[:, 0])

    def loadings(self, factor: Floats) -> Floats:
        """Of u, for `effect_nodes`. A mean that is linear in u needs only two nodes an axis."""
        loadings = self.rows.random @ factor[self.endpoint.effects]
        if self.family.additive:
            return cast(
                Floats, loadings * (LINEAR_SPREAD / max(np.abs(loadings).max(initial=0), 1e-300))
            )
        return cast(Floats, loadings)

    def means(self, eta: Floats, ancillary: Floats) -> Floats:
        """(subjects, categories, nodes): the mean, or the chance of each level or a higher one."""
        if not self.family.n_levels:
            return self.family.mean(eta, ancillary)[:, None]
        below = np.arange(self.family.n_levels - 1.0)[:, None]
        return self.family.upper_tail(below, eta[:, None], ancillary)

    def slopes(self, eta: Floats, ancillary: Floats) -> Floats:
        """The derivatives of `means` by the predictor and each ancillary, on a new first axis."""
        steps = STEP * np.eye(1 + len(ancillary))
        steps[0] *= self.endpoint.unit
        return np.array(
            [
                (
                    self.means(eta + h[0], ancillary + h[1:])
                    - self.means(eta - h[0], ancillary - h[1:])
                )
                / (2 * h.sum())
                for h in steps
            ]
        )

"""Exponentially correlated errors, at a cost that is linear in a unit's visits."""

import numpy as np
from scipy.linalg.lapack import dpttrf, dtbtrs

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.families.base import DECAY_STRETCH
from jmreport.model.measurements.normal import Innovations
from jmreport.model.measurements.unequal import UnequalRows

# Of the process's variance. It keeps two simulated rows at one time from being one value.
LEAST_RENEWAL = 1e-14


class ExponentialRows(UnequalRows):
    """A row's error is σ (w + κ n), where κ = τ / σ, and w_j = a_j w_j−1 + √(1 − a_j²) z_j.

    a_j is ρ to the power of the time since the unit's last row, and 0 in its first.
    """

    @staticmethod
    def serves(family: Family) -> bool:
        return family.serial == "exponential"

    def innovations(self, family: Family, ancillary: Floats, rows: Measurements) -> Innovations:
        """(34) in docs/algorithm.md. The differences e_j − a_j e_j−1 have a tridiagonal covariance
        U D U', so U⁻¹ takes them to innovations with the variances D."""
        sigma, rate, noise = _parameters(family, ancillary, len(rows))
        kept, renewal = _decay(rate, _gaps(rows, np.inf))
        variances, below = renewal + noise**2 * (1 + kept**2), np.zeros(len(rows))
        if noise and len(rows) > 1:
            variances, below[:-1], failed = dpttrf(variances, -(noise**2) * kept[1:])
            if failed:
                raise FloatingPointError("the errors' covariance is not positive definite")

        def of(errors: Floats) -> Floats:
            differences = errors / sigma[:, None]
            differences[1:] -= kept[1:, None] * differences[:-1]
            return (_forward(below, differences) if noise else differences) * sigma[:, None]

        return Innovations(sigma * np.sqrt(variances), of)

    def first_state(self, family: Family, units: int, rng: np.random.Generator) -> Floats:
        """The time of each unit's last row, and w then."""
        return np.tile([-np.inf, 0.0], (units, 1))

    def sample(
        self,
        family: Family,
        ancillary: Floats,
        rows: Measurements,
        eta: Floats,
        scores: Floats | None,
        state: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        sigma, rate, noise = _parameters(family, ancillary, len(rows))
        first, last = np.diff(rows.unit, prepend=-1) > 0, np.diff(rows.unit, append=len(state)) > 0
        kept, renewal = _decay(rate, _gaps(rows, np.abs(rows.time - state[rows.unit, 0])))
        scores = rng.standard_normal(len(rows)) if scores is None else scores
        # A rotation, so that the renewal and the noise add up to a multiple of the score.
        own, other = np.sqrt(renewal), rng.standard_normal(len(rows))
        total = np.hypot(own, noise)
        steps = own * (own * scores + noise * other) / total + first * kept * state[rows.unit, 1]
        process = _forward(np.roll(-kept * ~first, -1), steps[:, None])[:, 0]
        state[rows.unit[last]] = np.column_stack([rows.time, process])[last]
        return np.asarray(eta + sigma * (process + noise * (noise * scores - own * other) / total))

    def start(
        self, family: Family, ancillary: Floats, rows: Measurements, residuals: Floats
    ) -> Floats:
        """A correlation of a half over the usual gap."""
        gaps, start = _gaps(rows, 0.0), ancillary.copy()
        start[1] = DECAY_STRETCH * np.log(np.log(2) / np.median(gaps[gaps > 0]))
        for k, parameter in enumerate(family.parameters):
            if parameter.scale:
                start[k] = ancillary[0] + (0.2 if k == 0 else -0.5)
        return start


def _parameters(family: Family, ancillary: Floats, rows: int) -> tuple[Floats, float, float]:
    """Each row's σ, then −log ρ, and κ."""
    noisy = sum(parameter.scale for parameter in family.parameters) > 1
    noise = np.exp(ancillary[2] - ancillary[0]) if noisy else 0.0
    sigma = np.broadcast_to(np.exp(family.in_rows(ancillary)[0]), rows)
    return sigma, np.exp(ancillary[1] / DECAY_STRETCH), noise


def _gaps(rows: Measurements, otherwise: Floats | float) -> Floats:
    """The time since the unit's last row, if it has one."""
    return np.where(np.diff(rows.unit, prepend=-1) > 0, otherwise, np.diff(rows.time, prepend=0))


def _decay(rate: float, gaps: Floats) -> tuple[Floats, Floats]:
    """a, and 1 − a²."""
    return np.exp(-rate * gaps), np.maximum(-np.expm1(-2 * rate * gaps), LEAST_RENEWAL)


def _forward(below: Floats, columns: Floats) -> Floats:
    """x, where x_j + below_j−1 x_j−1 is row j of `columns`."""
    if not columns.size:
        return columns
    return np.asarray(dtbtrs(np.array([below, below]), columns, uplo="L", diag="U")[0])

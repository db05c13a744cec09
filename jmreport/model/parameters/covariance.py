"""The covariance of the random effects, as a Cholesky factor L with a log diagonal:
(1) in docs/algorithm.md."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.parameters.frailty import EffectOwner, Frailty
from jmreport.model.parameters.naming import Parameter, correlation_of, named
from jmreport.model.parameters.scaled_endpoint import Positions, indices


@dataclass(frozen=True)
class Covariance:
    """Where the entries of L lie in θ, and how they give the reported SDs and correlations.

    Entry k of θ[places] is L[rows[k], columns[k]], or its log on the diagonal. L is lower
    triangular once its rows are put in the order of `pivots`. Independent endpoints have no entries
    between them.
    """

    size: int
    rows: Ints
    columns: Ints
    pivots: Ints
    places: slice
    sds: tuple[Parameter, ...]
    """Of the effects in the spec's order; `to_reported` takes the model's effects to them."""
    to_reported: Floats
    pairs: tuple[tuple[int, int], ...]
    """The pairs of effects, in the spec's order, that may be correlated."""

    @staticmethod
    def of(owners: tuple[EffectOwner, ...], correlated: bool, places: Positions) -> Covariance:
        order = indices(slice(0, 0), *(owner.effects for owner in owners))
        size = len(order)
        random_map, block = np.zeros((size, size)), np.zeros(size, np.intp)
        for index, owner in enumerate(owners):
            random_map[owner.effects, owner.effects] = owner.random_map
            block[owner.effects] = 0 if correlated else index
        pivots = np.arange(size)
        if not takes_product_rule(owners):
            # A factor is well conditioned if the effects that may prove redundant come last.
            # Frailties follow them all, so that their rows of L leave the endpoints' law alone.
            degree = np.concatenate(
                [np.arange(len(o.random_map)) + size * isinstance(o, Frailty) for o in owners]
            )
            pivots = order[np.argsort(degree, kind="stable")]
        earlier = np.arange(size) <= np.argsort(pivots)[:, None]
        rows, columns = np.nonzero(earlier & (block[:, None] == block[pivots]))
        sds = tuple(
            Parameter(owner.name, "sd", name)
            for owner in owners
            for name in owner.trajectory.random_names
        )
        pairs = tuple(
            (i, j) for i, j in combinations(range(size), 2) if block[order[i]] == block[order[j]]
        )
        mine = places.take(len(rows))
        return Covariance(size, rows, columns, pivots, mine, sds, random_map[order], pairs)

    @property
    def effect_names(self) -> list[str]:
        return [f"{sd.part}.{sd.term}" for sd in self.sds]

    @cached_property
    def correlations(self) -> dict[tuple[int, int], Parameter]:
        effects = self.effect_names
        return {(i, j): correlation_of(effects[i], effects[j]) for i, j in self.pairs}

    @cached_property
    def on_diagonal(self) -> Bools:
        return np.asarray(self.rows == self.pivots[self.columns])

    @cached_property
    def diagonal_places(self) -> Ints:
        return indices(self.places)[self.on_diagonal]

    def below(self, place: int) -> Ints:
        """The places in θ of the entries under the diagonal one at `place`."""
        column = self.columns[place - self.places.start]
        return np.compress((self.columns == column) & ~self.on_diagonal, indices(self.places))

    def factor(self, theta: NDArray[Any]) -> NDArray[Any]:
        """L, as (..., effects, effects), from θ of shape (..., parameters)."""
        values = theta[..., self.places].copy()
        values[..., self.on_diagonal] = np.exp(values[..., self.on_diagonal])
        factor = np.zeros((*theta.shape[:-1], self.size, self.size), theta.dtype)
        factor[..., self.rows, self.columns] = values
        return factor

    def entries(self, root: Floats) -> Floats:
        """θ[places] for the covariance root root', in which independent effects are so already."""
        # QR gives the triangular factor without squaring a nearly singular matrix.
        triangle = np.linalg.qr(root[self.pivots].T).R.T
        places = np.argsort(self.pivots)[self.rows], self.columns
        entries = (triangle * np.sign(np.diag(triangle)))[places]
        entries[self.on_diagonal] = np.log(entries[self.on_diagonal])
        return np.asarray(entries, float)

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        factor = self.to_reported @ self.factor(theta)
        matrix = factor @ np.swapaxes(factor, -1, -2)
        sd = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))
        return named(self.sds, sd) | {
            each.name: matrix[..., i, j] / (sd[..., i] * sd[..., j])
            for (i, j), each in self.correlations.items()
        }

    def log_prior(self, theta: Floats, scales: Floats, shape: float) -> tuple[float, Floats]:
        """Half-normal SDs and LKJ correlations in each block, with the Jacobian to θ."""
        factor = self.factor(theta)
        reported = self.to_reported @ factor
        variances = np.sum(reported**2, axis=1)
        sd_powers, diagonal_powers = (powers + 2 * (shape - 1) for powers in self._jacobian_powers)
        logs = theta[self.places][self.on_diagonal]
        value = (
            diagonal_powers @ logs
            - np.sum(variances / scales**2 + sd_powers * np.log(variances)) / 2
        )
        by_reported = reported * -(1 / scales**2 + sd_powers / variances)[:, None]
        by_entry = (self.to_reported.T @ by_reported)[self.rows, self.columns]
        gradient = np.zeros(len(theta))
        by_entry[self.on_diagonal] = by_entry[self.on_diagonal] * np.exp(logs) + diagonal_powers
        gradient[self.places] = by_entry
        return float(value), gradient

    @cached_property
    def _jacobian_powers(self) -> tuple[Ints, Ints]:
        """The exponents in the Jacobian from SDs and correlations to θ.

        Each SD has the size of its block. Each diagonal entry of L has one more than the number of
        entries in its column.
        """
        partners = np.bincount(np.array(self.pairs, np.intp).ravel(), minlength=self.size)
        return partners + 1, np.bincount(self.columns)[self.columns[self.on_diagonal]] + 1

    def collapsed(self, theta: Floats) -> tuple[list[str], list[str]]:
        """For a singular covariance: the SDs at zero, and the correlations that are to blame."""
        factor = self.to_reported @ self.factor(theta)
        sd = np.linalg.norm(factor, axis=1)
        at_zero = sd < 0.02 * np.linalg.norm(self.to_reported, axis=1)
        if at_zero.any():
            return [self.sds[k].name for k in np.flatnonzero(at_zero)], []
        axes, lengths, _ = np.linalg.svd(factor / sd[:, None])
        null = np.linalg.norm(axes[:, lengths <= max(lengths[-1], 0.02)], axis=1)
        involved = null >= min(0.4, np.sort(null)[-min(2, self.size)])
        return [], [
            each.name for pair, each in self.correlations.items() if involved[[*pair]].all()
        ]


FEW_EFFECTS, LARGEST_PRODUCT_RULE = 4, 1000


def takes_product_rule(owners: tuple[EffectOwner, ...]) -> bool:
    """Whether a Gauss-Hermite product rule is affordable.

    An effect of a normal endpoint typically needs 3 points, and any other effect 10.
    """
    counts = [3 if owner.is_normal else 10 for owner in owners for _ in owner.random_map]
    return len(counts) <= FEW_EFFECTS or prod(counts) <= LARGEST_PRODUCT_RULE

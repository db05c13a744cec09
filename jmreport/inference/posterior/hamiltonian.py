"""Hamiltonian Monte Carlo, split into a normal part that is solved exactly and a remainder.

On a normal posterior one step gives an independent draw. The further from normal, the more steps a
trajectory takes; the Metropolis test keeps the chain exact whatever they are.

Over one whole turn a skewed remainder's push reverses, so its gradients at the two ends would only
mislead. A single step therefore ignores the remainder, and needs no gradient.
"""

from dataclasses import dataclass

import numpy as np

from jmreport.inference.optimize import Point, Problem
from jmreport.model.arrays import Floats
from jmreport.model.protocol import Evaluation

ACCEPTANCE = 0.75
MOST_STEPS = 40.0
# A quarter turn forgets the start. A little more makes up for the draws that a rejection repeats.
TURN = (1.5, 2.0)
# A few trajectories take shorter steps, to cross stretches where the usual ones always fail.
CAREFUL_SHARE, CAREFUL_FACTOR = 0.05, 4


@dataclass(frozen=True)
class Normal:
    """θ = centre + factor @ z, for standard normal z."""

    centre: Floats
    factor: Floats

    @staticmethod
    def of(centre: Floats, precision: Floats, factor: Floats) -> "Normal":
        """From a precision in the coordinates of `factor`."""
        curvatures, axes = np.linalg.eigh(precision)
        return Normal(centre, factor @ axes / np.sqrt(np.abs(curvatures)))

    def standardized(self, theta: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.factor, theta - self.centre), float)

    def refitted(self, thetas: Floats, gradients: Floats) -> "Normal":
        """By regressing gradients on positions: unlike moments, noiseless if all is normal."""
        z = np.linalg.solve(self.factor, (thetas - self.centre).T).T
        remainder, size = gradients @ self.factor + z, len(self.centre)
        spread = z - z.mean(axis=0)
        slopes = np.linalg.solve(spread.T @ spread + size * np.eye(size), spread.T @ remainder)
        curvatures, axes = np.linalg.eigh(np.eye(size) - (slopes + slopes.T) / 2)
        precision = (axes * np.maximum(curvatures, 0.05)) @ axes.T
        move = z.mean(axis=0) + np.linalg.solve(precision, (remainder - z).mean(axis=0))
        return Normal.of(self.centre + self.factor @ move, precision, self.factor)


@dataclass(frozen=True)
class Walk:
    thetas: Floats
    gradients: Floats
    """Only while adapting."""
    acceptance: float
    steps: float


@dataclass(frozen=True)
class Chain:
    posterior: Problem
    near: Evaluation
    """Every pass starts from the same modes, so that the density is a function of θ alone."""
    normal: Normal
    mirrors: tuple[int, ...]
    """The parameters for which each draw also proposes a change of sign."""

    def walk(
        self, start: Floats, count: int, steps: float, adapting: bool, rng: np.random.Generator
    ) -> Walk:
        point = self.posterior.start(start, 1, self.near)
        z = self.normal.standardized(start)
        thetas, gradients, chances = np.empty((count, len(z))), [], []
        for k in range(count):
            careful = rng.random() < CAREFUL_SHARE
            whole_steps = int(steps + rng.random()) * (CAREFUL_FACTOR if careful else 1)
            point = self._with_gradient(point) if whole_steps > 1 else point
            moved, moved_z, chance = self._trajectory(point, z, whole_steps, rng)
            if rng.random() < chance:
                point, z = moved, moved_z
            for place in self.mirrors:
                point = self._mirrored(point, place, rng)
                z = self.normal.standardized(point.theta)
            if adapting:
                steps *= np.exp((ACCEPTANCE - chance) / np.sqrt(1 + k))
                steps = min(max(steps, 1.0), MOST_STEPS)
                point = self._with_gradient(point)
                gradients.append(point.gradient)
            thetas[k] = point.theta
            chances.append(chance)
        return Walk(thetas, np.array(gradients), float(np.mean(chances)), steps)

    def _with_gradient(self, point: Point) -> Point:
        return point if point.gradient.size else self.posterior.start(point.theta, 1, self.near)

    def _mirrored(self, point: Point, place: int, rng: np.random.Generator) -> Point:
        theta = point.theta.copy()
        theta[place] *= -1
        moved, slack = self.posterior.evaluate(theta, 0, self.near), rng.standard_exponential()
        return moved if moved and moved.value + slack > point.value else point

    def _trajectory(
        self, start: Point, z: Floats, steps: int, rng: np.random.Generator
    ) -> tuple[Point, Floats, float]:
        """Its end, and the chance of accepting it."""
        normal, point = self.normal, start
        angle, momentum = rng.uniform(*TURN) / steps, rng.standard_normal(len(z))
        energy, cos, sin = 0.5 * momentum @ momentum - start.value, np.cos(angle), np.sin(angle)

        def push() -> Floats | float:
            return 0.5 * angle * (point.gradient @ normal.factor + z) if steps > 1 else 0.0

        for _ in range(steps):
            momentum = momentum + push()
            z, momentum = cos * z + sin * momentum, cos * momentum - sin * z
            moved = self.posterior.evaluate(
                normal.centre + normal.factor @ z, int(steps > 1), self.near
            )
            if moved is None or np.abs(moved.gradient).max(initial=0) > 1e100:
                return start, z, 0.0
            point = moved
            momentum = momentum + push()
        gain = float(energy + point.value - 0.5 * momentum @ momentum)
        return point, z, float(np.exp(min(gain, 0.0)))

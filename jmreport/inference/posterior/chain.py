"""Markov chains around a normal approximation.

Each draw begins with a leap, which ignores the gradient and is enough where the posterior is nearly
normal. The further from normal, the more draws add a Hamiltonian trajectory, and the more steps it
takes. The Metropolis test keeps the chain exact whatever they are.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from jmreport.inference.optimize import Objective, Point
from jmreport.model.arrays import Floats
from jmreport.model.likelihood.evaluation import Evaluation

ACCEPTANCE = 0.7
MOST_STEPS = 40.0
# A quarter turn forgets the start. A little more makes up for the draws that a rejection repeats.
TURN = (1.5, 2.0)
# A few trajectories take shorter steps, to cross stretches where the usual ones always fail.
CAREFUL_SHARE, CAREFUL_FACTOR = 0.05, 6
FREEDOM, FREEDOM_A_PARAMETER = 1, 2

Phase = Literal["pilot", "tuning", "sampling"]
"""The first two adapt the number of steps, and a pilot also keeps its gradients."""
Proposal = tuple[Point | None, float]
"""With the log of the factor, beside the posteriors' ratio, in its chance of being accepted."""


@dataclass(frozen=True)
class NormalApproximation:
    """θ = centre + factor @ z, for standard normal z with an entry for each free parameter."""

    centre: Floats
    factor: Floats

    @staticmethod
    def of(centre: Floats, precision: Floats, factor: Floats) -> NormalApproximation:
        """From a precision in the coordinates of `factor`."""
        curvatures, axes = np.linalg.eigh(precision)
        return NormalApproximation(centre, factor @ axes / np.sqrt(np.abs(curvatures)))

    @property
    def size(self) -> int:
        return int(self.factor.shape[1])

    def standardized(self, theta: Floats) -> Floats:
        """z, from θ of shape ([draws,] parameters)."""
        away, is_square = (theta - self.centre).T, len(self.factor) == self.size
        z = np.linalg.solve(self.factor, away) if is_square else self._left_inverse @ away
        return np.asarray(z.T, float)

    @cached_property
    def _left_inverse(self) -> Floats:
        return np.asarray(np.linalg.pinv(self.factor), float)

    def refitted(self, thetas: Floats, gradients: Floats) -> NormalApproximation:
        """By regressing gradients on positions: unlike moments, noiseless if all is normal."""
        z = self.standardized(thetas)
        remainder, size = gradients @ self.factor + z, self.size
        spread = z - z.mean(axis=0)
        slopes = np.linalg.solve(spread.T @ spread + size * np.eye(size), spread.T @ remainder)
        curvatures, axes = np.linalg.eigh(np.eye(size) - (slopes + slopes.T) / 2)
        precision = (axes * np.maximum(curvatures, 0.05)) @ axes.T
        move = z.mean(axis=0) + np.linalg.solve(precision, (remainder - z).mean(axis=0))
        return NormalApproximation.of(self.centre + self.factor @ move, precision, self.factor)


@dataclass(frozen=True)
class Leg:
    """One stretch of one chain."""

    thetas: Floats
    """(draws, parameters)"""
    gradients: Floats
    """Of the log posterior at each draw, in a pilot only."""
    acceptance: float
    steps: float


@dataclass(frozen=True)
class Chain:
    posterior: Objective
    near: Evaluation
    """Every pass starts from the same modes, so that the density is a function of θ alone."""
    normal: NormalApproximation
    mirrors: tuple[int, ...]
    """The parameters for which each draw also proposes a change of sign."""

    def walk(
        self, start: Floats, count: int, steps: float, phase: Phase, rng: np.random.Generator
    ) -> Leg:
        """`count` draws from `start`, with `steps` leapfrog steps a trajectory on average."""
        point = self.posterior.start(start, 1, self.near)
        thetas, gradients, chances = np.empty((count, len(start))), [], []
        for k in range(count):
            careful = rng.random() < CAREFUL_SHARE
            whole_steps = int(steps + rng.random()) * (CAREFUL_FACTOR if careful else 1)
            point, chance = _tested(point, *self._leap(point, rng), rng)
            # One step would only mislead: over a whole turn, the push of a skew reverses.
            if whole_steps > 1:
                point = self._with_gradient(point)
                point, chance = _tested(point, *self._trajectory(point, whole_steps, rng), rng)
            for place in self.mirrors:
                point = _tested(point, *self._mirrored(point, place), rng)[0]
            if phase != "sampling":
                steps *= np.exp((ACCEPTANCE - chance) / np.sqrt(1 + k))
                steps = min(max(steps, 1.0), MOST_STEPS)
            if phase == "pilot":
                point = self._with_gradient(point)
                gradients.append(point.gradient)
            thetas[k] = point.theta
            chances.append(chance)
        return Leg(thetas, np.array(gradients), float(np.mean(chances)), steps)

    def _with_gradient(self, point: Point) -> Point:
        return point if point.gradient.size else self.posterior.start(point.theta, 1, self.near)

    def _at(self, z: Floats, order: int) -> Point | None:
        return self.posterior.evaluate(
            self.normal.centre + self.normal.factor @ z, order, self.near
        )

    def _leap(self, start: Point, rng: np.random.Generator) -> Proposal:
        """A turn that leaves a t distribution unchanged, so that no chain sticks in a long tail."""
        z = self.normal.standardized(start.theta)
        freedom, angle = FREEDOM + FREEDOM_A_PARAMETER * len(z), rng.uniform(*TURN)
        scale = np.sqrt((freedom + z @ z) / rng.chisquare(freedom + len(z)))
        to = np.cos(angle) * z + np.sin(angle) * scale * rng.standard_normal(len(z))
        gain = (freedom + len(z)) / 2 * np.log((freedom + to @ to) / (freedom + z @ z))
        return self._at(to, 0), float(gain)

    def _mirrored(self, start: Point, place: int) -> Proposal:
        theta = start.theta.copy()
        theta[place] *= -1
        return self.posterior.evaluate(theta, 0, self.near), 0.0

    def _trajectory(self, point: Point, steps: int, rng: np.random.Generator) -> Proposal:
        """The normal part is solved exactly; the remainder pushes before and after each step."""
        factor, z = self.normal.factor, self.normal.standardized(point.theta)
        angle, momentum = rng.uniform(*TURN) / steps, rng.standard_normal(len(z))
        energy, cos, sin = momentum @ momentum, np.cos(angle), np.sin(angle)
        for _ in range(steps):
            momentum = momentum + 0.5 * angle * (point.gradient @ factor + z)
            z, momentum = cos * z + sin * momentum, cos * momentum - sin * z
            moved = self._at(z, 1)
            if moved is None or np.abs(moved.gradient).max() > 1e100:
                return None, 0.0
            point = moved
            momentum = momentum + 0.5 * angle * (point.gradient @ factor + z)
        return point, 0.5 * float(energy - momentum @ momentum)


def _tested(
    start: Point, moved: Point | None, gain: float, rng: np.random.Generator
) -> tuple[Point, float]:
    """The next point, and the chance that it was to be the proposed one."""
    if moved is None:
        return start, 0.0
    chance = float(np.exp(min(moved.value - start.value + gain, 0.0)))
    return moved if rng.random() < chance else start, chance

"""Maximizes a likelihood: Newton's method, or quasi-Newton from a known information matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from jmreport.inference.boundary_coordinates import BoundaryCoordinates
from jmreport.model.arrays import Bools, Floats
from jmreport.model.likelihood.evaluation import Evaluation, Likelihood
from jmreport.model.parameters.covariance import Covariance

# Converged: the next step, which is then taken, moves no estimate by more than this many SE.
TOLERANCE = 0.01
NEAR = 7.0
NEWTON_STEPS = 100
QUASI_NEWTON_STEPS = 9
RETREATS = 10
NOISE = 0.01
# Both on the optimizer's scale, where a parameter's effect is of order one.
LONGEST_STEP = 1.5
FIRST_RADIUS = 0.6
DRIFT = 0.1


class NotConverged(Exception):
    """The optimizer stopped short of a maximum; `theta` is its best point."""

    def __init__(self, cause: str, theta: Floats) -> None:
        super().__init__(cause, theta)
        self.cause, self.theta = cause, theta


@dataclass(frozen=True)
class Point:
    """θ, with the weighted log-likelihood and its gradient there."""

    theta: Floats
    evaluation: Evaluation
    value: float
    gradient: Floats
    """Along the problem's directions. Empty after a pass of order 0."""


@dataclass(frozen=True)
class Optimum:
    """Where the optimizer ended. If `stalled`, it ran out of patience before it converged."""

    theta: Floats
    last: Point
    """The last point evaluated, one small step before `theta`."""
    stalled: bool = False
    distance: float = 0.0
    """The length of that step, in standard errors."""

    @property
    def converged(self) -> bool:
        return not self.stalled and self.distance < TOLERANCE

    @property
    def drift(self) -> Floats:
        """Where the likelihood is flat and steps stay long, the maximum lies on a boundary."""
        step = self.theta - self.last.theta
        return np.where(np.abs(step) > max(DRIFT, 0.05 * np.abs(step).max()), step, 0.0)


@dataclass(frozen=True)
class Objective:
    """A likelihood, each subject's weight, and the directions (columns) in which θ is free."""

    likelihood: Likelihood
    weights: Floats
    directions: Floats
    covariance: Covariance | None = None
    """Given where the maximum may lie at a singular covariance."""

    @cached_property
    def free_axes(self) -> Bools:
        """The entries of θ that can move while all the others stay."""
        return np.asarray(np.sum(np.linalg.qr(self.directions).Q ** 2, axis=1) > 1 - 1e-13)

    def point(self, theta: Floats, evaluation: Evaluation) -> Point:
        value = float(self.weights @ evaluation.log_likelihoods)
        score = self.weights @ evaluation.scores
        return Point(theta, evaluation, value, score @ self.directions if score.size else score)

    def evaluate(self, theta: Floats, order: int, near: Evaluation | None) -> Point | None:
        """None where θ is outside the model, or too extreme to evaluate."""
        try:
            with np.errstate(all="ignore"):
                point = self.point(
                    theta, self.likelihood.evaluate(theta, order, self.weights, near)
                )
        except FloatingPointError, np.linalg.LinAlgError:
            return None
        total = point.value + point.gradient.sum() + point.evaluation.information.sum()
        return point if np.isfinite(total) else None

    def start(self, theta: Floats, order: int, near: Evaluation | None = None) -> Point:
        """As `evaluate`, but raises NotConverged where there is no value."""
        point = self.evaluate(theta, order, near)
        if point is None:
            raise NotConverged("the likelihood cannot be computed at the starting values", theta)
        return point

    def coordinates(self, point: Point) -> BoundaryCoordinates:
        """The derivatives at this point, in the coordinates in which Newton's step is taken."""
        gradient = self.weights @ point.evaluation.scores
        return BoundaryCoordinates.at(
            point.theta, self.covariance, gradient, point.evaluation.information, self.free_axes
        )

    def project(self, information: Floats) -> Floats:
        return cast(Floats, self.directions.T @ information @ self.directions)


def newton(
    objective: Objective, point: Point, tolerance: float = TOLERANCE, patience: float = np.inf
) -> Optimum:
    """Newton's method in a trust region, (19) in docs/algorithm.md, from a point that has its
    information.

    Once near the maximum it takes at most `patience` passes, and then hands back what it has,
    marked as stalled. `distance` is the squared length of the full step in standard errors. Raises
    NotConverged.
    """
    radius = FIRST_RADIUS
    for _ in range(NEWTON_STEPS):
        coordinates = objective.coordinates(point)
        curvatures, axes = np.linalg.eigh(objective.project(coordinates.information))
        sizes = np.maximum(np.abs(curvatures), 1e-13 * np.abs(curvatures).max())
        ways = objective.directions @ axes
        slopes, inverse = coordinates.gradient @ ways, (ways / sizes) @ ways.T
        distance = slopes @ (slopes / sizes)
        if distance < tolerance**2 and curvatures[0] > 0:
            step = objective.directions @ _shortened(axes @ (slopes / sizes))
            return Optimum(
                coordinates.moved(step, final=True), point, distance=float(distance**0.5)
            )
        for _ in range(RETREATS):
            patience -= distance < NEAR**2
            if patience < 0:
                return Optimum(point.theta, point, stalled=True)
            step = _shortened(axes @ _within(radius, slopes, sizes))
            step, length = objective.directions @ step, float(np.linalg.norm(step))
            moved = objective.evaluate(coordinates.moved(step), 2, point.evaluation)
            if moved is not None and _is_progress(objective, point, moved, inverse):
                promised = step @ (coordinates.gradient - 0.5 * coordinates.information @ step)
                if moved.value - point.value > 0.5 * promised - NOISE:
                    radius = max(radius, 2 * length)
                point = moved
                break
            radius = length / 3
        else:
            raise NotConverged("no step raises the likelihood", point.theta)
    raise NotConverged(f"no maximum was reached in {NEWTON_STEPS} steps", point.theta)


def quasi_newton(
    objective: Objective, point: Point, information: Floats, patience: float = np.inf
) -> Optimum:
    """BFGS from a point near the maximum. Newton's method takes over if that is slow."""
    matrix = objective.project(information)
    for _ in range(QUASI_NEWTON_STEPS):
        try:
            np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            break
        step = np.linalg.solve(matrix, point.gradient)
        distance = step @ point.gradient
        if np.abs(step).max() > (DRIFT if distance < TOLERANCE**2 else LONGEST_STEP):
            break
        theta = point.theta + objective.directions @ step
        if distance < TOLERANCE**2:
            return Optimum(theta, point)
        moved = objective.evaluate(theta, 1, point.evaluation)
        if moved is None or moved.value < point.value - 0.05:
            break
        change = point.gradient - moved.gradient
        if change @ step < 0.1 * distance:
            break
        point, matrix = moved, bfgs_update(matrix, step, change)
    return newton(objective, objective.start(point.theta, 2, point.evaluation), patience=patience)


def bfgs_update(matrix: Floats, step: Floats, change: Floats) -> Floats:
    """The information, amended to explain the `change` by which this step lowered the gradient."""
    expected = matrix @ step
    gained = np.outer(change, change) / (change @ step)
    return np.asarray(matrix + gained - np.outer(expected, expected) / (step @ expected))


def _within(radius: float, slopes: Floats, sizes: Floats) -> Floats:
    """The best step of at most this length, along axes with these slopes and curvatures."""
    damping = 0.0
    while (length := float(np.linalg.norm(step := slopes / (sizes + damping)))) > 1.05 * radius:
        damping += (length / radius - 1) * length**2 / float(step @ (step / (sizes + damping)))
    return step


def _shortened(step: Floats) -> Floats:
    return step / max(1.0, float(np.abs(step).max()) / LONGEST_STEP)


def _is_progress(objective: Objective, point: Point, moved: Point, inverse: Floats) -> bool:
    """The nodes follow θ, so near the maximum the value carries integration noise that can hide
    a real gain. A shorter distance to go then counts as progress."""
    if not point.value - 2 < moved.value <= point.value:
        return moved.value > point.value
    before, after = (objective.coordinates(each).gradient for each in (point, moved))
    return bool(after @ inverse @ after < before @ inverse @ before)

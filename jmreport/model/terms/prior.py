"""The normal distribution of the random effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.covariance import Covariance
from jmreport.model.scaling import indices
from jmreport.model.terms.base import Curvature, Expansion, Local, Nodes, Posterior


@dataclass(frozen=True)
class Prior:
    covariance: Covariance

    @cached_property
    def parameters(self) -> Ints:
        return indices(self.covariance.parameters)

    def at(self, theta: Floats) -> "BoundPrior":
        return BoundPrior(self.covariance, self.covariance.factor(theta))


class BoundPrior:
    """With u = L⁻¹b and A = L⁻¹ ∂L for each parameter, the score is u'Au − tr A."""

    def __init__(self, covariance: Covariance, factor: Floats) -> None:
        self.covariance = covariance
        self.diagonal = np.diag(factor)
        self.whiten = np.linalg.inv(factor)
        self.precision = self.whiten.T @ self.whiten
        self.constant = -np.log(self.diagonal).sum() - 0.5 * len(factor) * np.log(2 * np.pi)

    def add_local(self, effects: Floats, total: Local) -> None:
        pull = effects @ self.precision
        total.value += self.constant - 0.5 * np.einsum("ni,ni->n", pull, effects)
        total.gradient -= pull
        total.precision += self.precision

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        white = self.whiten @ nodes.values[:, 1:]
        log_density = self.constant - 0.5 * np.einsum("nik,nik->nk", white, white)
        return Expansion(log_density, self._mean_score, self._curvature)

    @cached_property
    def _changes(self) -> Floats:
        """The column of each parameter's A that is not zero."""
        covariance = self.covariance
        step = np.where(covariance.on_diagonal, self.diagonal[covariance.rows], 1.0)
        return np.asarray(self.whiten[:, covariance.rows].T * step[:, None])

    @cached_property
    def _score_forms(self) -> Floats:
        """Each score as a flattened quadratic form in (1, b)."""
        size = self.covariance.size + 1
        forms = np.zeros((len(self._changes), size, size))
        forms[:, 0, 0] = -1.0 * self.covariance.on_diagonal
        left, right = self._changes @ self.whiten, self.whiten[self.covariance.columns]
        forms[:, 1:, 1:] = left[:, :, None] * right[:, None, :]
        return forms.reshape(len(forms), -1)

    def _mean_score(self, posterior: Posterior) -> Floats:
        return posterior.moments.reshape(len(posterior.moments), -1) @ self._score_forms.T

    def _curvature(self, posterior: Posterior) -> Curvature:
        changes, columns = self._changes, self.covariance.columns
        spread = self.whiten @ posterior.moments[:, 1:, 1:] @ self.whiten.T
        crossed = changes[:, columns]
        chained = crossed.T * (changes @ spread)[:, :, columns]
        hessian = crossed * crossed.T - (changes @ changes.T) * spread[:, columns][:, :, columns]
        hessian -= chained + chained.transpose(0, 2, 1)
        logged = np.flatnonzero(self.covariance.on_diagonal)
        hessian[:, logged, logged] += self._mean_score(posterior)[:, logged]
        return Curvature(self._score_forms @ posterior.products, hessian)

"""A multinomial logistic regression, whose outcome may be known only in part.

Row i makes choice c with the chance p_ic ∝ exp(a[stratum_i, c] + x_i'b[:, c]). What was seen of it
has the likelihood w_ic under choice c, which is one-hot where the choice is known. The fit
maximizes Σ log Σ_c w_ic p_ic, less a light ridge that keeps a strict rule's coefficients finite.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import cast

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, softmax

from jmreport.model.arrays import Bools, Floats, Ints

# Inverse prior variances, for features whose SD is near one.
INTERCEPT_RIDGE, SLOPE_RIDGE = 0.01, 0.04
STEPS, HALVINGS, SETTLED = 50, 10, 0.01


@dataclass(frozen=True)
class ChoiceModel:
    coefficients: Floats
    """(strata + features, choices): the intercepts a, and then the slopes b."""
    barred: Floats
    """(strata, choices): −inf for a choice that nobody in the stratum can have made, else zero."""

    def chances(self, strata: Ints, features: Floats) -> Floats:
        """(rows, choices)"""
        intercepts, slopes = np.split(self.coefficients, [len(self.barred)])
        return cast(Floats, softmax((intercepts + self.barred)[strata] + features @ slopes, axis=1))


@dataclass(frozen=True)
class Choices:
    """The data of one such regression."""

    n_strata: int
    strata: Ints
    features: Floats
    """(rows, features)"""
    seen: Floats
    """(rows, choices): the likelihoods w."""

    @cached_property
    def _by_stratum(self) -> csr_array[np.float64]:
        rows = len(self.strata)
        return csr_array((np.ones(rows), (self.strata, np.arange(rows))), (self.n_strata, rows))

    def totals(self, values: Floats) -> Floats:
        """From (rows, ...) to (strata, ...)."""
        return np.asarray(self._by_stratum @ values)

    def made(self, chances: Floats) -> Floats:
        """The chance that each row made each choice, given what was seen of it."""
        joint = np.maximum(chances, 1e-100) * self.seen
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def start(self) -> ChoiceModel:
        counts = self.totals(self.made(np.ones(self.seen.shape)))
        counts[~counts.any(axis=1), 0] = 1
        logs = np.log(np.where(counts > 0, counts, 1))
        slopes = np.zeros((self.features.shape[1], counts.shape[1]))
        return ChoiceModel(np.vstack([logs, slopes]), np.where(counts > 0, 0, -np.inf))

    def fitted(self, model: ChoiceModel, free: Bools) -> ChoiceModel:
        """Fisher scoring from `model`, in the intercepts and the `free` (features, choices)."""
        moving = np.vstack([model.barred == 0, free])
        value = self._objective(model)
        for _ in range(STEPS):
            gradient, information = self._derivatives(model, moving)
            step = np.zeros(moving.shape)
            step[moving] = np.linalg.solve(information, gradient)
            for _ in range(HALVINGS):
                trial = ChoiceModel(model.coefficients + step, model.barred)
                if (gain := self._objective(trial) - value) >= 0:
                    model, value = trial, value + gain
                    break
                step /= 2
            if gain < SETTLED:
                break
        return model

    def score_tests(self, model: ChoiceModel, free: Bools, added: Sequence[Bools]) -> Floats:
        """The p-value of freeing each further set of slopes, at a model fitted with `free`."""
        fitted = np.vstack([model.barred == 0, free])
        sets = [np.vstack([np.zeros_like(model.barred, bool), each]) for each in added]
        every = np.logical_or.reduce([fitted, *sets])
        gradient, information = self._derivatives(model, every)
        old = fitted[every]
        explained = np.linalg.solve(information[np.ix_(old, old)], information[old])
        gradient = gradient - gradient[old] @ explained
        information = information - information[:, old] @ explained
        p_values = []
        for new in (each[every] for each in sets):
            inverse = np.linalg.inv(information[np.ix_(new, new)])
            # The ridge takes away the directions in which the features do not vary.
            freedom = max(new.sum() - SLOPE_RIDGE * np.trace(inverse), 1)
            p_values.append(chdtrc(freedom, gradient[new] @ inverse @ gradient[new]))
        return np.array(p_values)

    @cached_property
    def _ridge(self) -> Floats:
        counts = [self.n_strata, self.features.shape[1]]
        return np.repeat([INTERCEPT_RIDGE, SLOPE_RIDGE], counts)[:, None]

    def _objective(self, model: ChoiceModel) -> float:
        likelihoods = np.vecdot(model.chances(self.strata, self.features), self.seen)
        penalty = np.sum(self._ridge * model.coefficients**2) / 2
        return float(np.log(np.maximum(likelihoods, 1e-300)).sum() - penalty)

    def _derivatives(self, model: ChoiceModel, moving: Bools) -> tuple[Floats, Floats]:
        """By the `moving` coefficients: the gradient, and the information had all been seen."""
        size, chances = self.n_strata, model.chances(self.strata, self.features)
        used = np.append(np.ones(size, bool), moving[size:].any(axis=1))
        x, surprise = self.features[:, used[size:]], self.made(chances) - chances
        gradient = np.vstack([self.totals(surprise), x.T @ surprise])
        information = np.zeros(gradient.shape * 2)
        for c, d in combinations_with_replacement(np.flatnonzero(chances.any(axis=0)), 2):
            weights = chances[:, c] * ((c == d) - chances[:, d])
            weighted, block = x * weights[:, None], information[:, c, :, d]
            block[:size, :size] = np.diag(np.bincount(self.strata, weights, size))
            block[:size, size:] = self.totals(weighted)
            block[size:, :size], block[size:, size:] = block[:size, size:].T, x.T @ weighted
            information[:, d, :, c] = block
        ridge, kept = np.broadcast_to(self._ridge, moving.shape)[moving], moving[used]
        gradient = gradient[kept] - ridge * model.coefficients[moving]
        return gradient, information[kept][:, kept] + np.diag(ridge)

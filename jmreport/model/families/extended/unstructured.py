"""Normal errors with a variance for each visit time, and a correlation for each pair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.families.base import Ancillary, RowFacts
from jmreport.model.families.extended.base import Extended


@dataclass(frozen=True, kw_only=True)
class UnstructuredErrors(Extended):
    """The law of one value, whose unit's errors have the covariance L L' over the `visits`.

    Row v of L is σ_v x / |x|, where x = (t_v0, ..., t_v,v−1, 1, 0, ...). So any `ancillary`, which
    is each log σ_v and then each t, gives a positive definite matrix.
    """

    visits: tuple[float, ...]
    """Their times, in order."""

    own_traits: ClassVar[dict[str, object]] = {
        "serial": "unstructured",
        "varies_by_row": True,
        "requirement": "be above 0 if an SD, and form a positive definite matrix if correlations",
    }

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The later and the earlier visit of each correlation."""
        earlier, later = np.triu_indices(len(self.visits), 1)
        return later, earlier

    @property
    def parameters(self) -> tuple[Ancillary, ...]:
        pairs = ((self.visits[v], self.visits[w]) for w, v in zip(*self.pairs, strict=True))
        return (
            *(Ancillary(f"sigma[{t:g}]", visits=(t,)) for t in self.visits),
            *(
                Ancillary(f"rho[{s:g},{t:g}]", positive=False, in_matrix=True, visits=(s, t))
                for s, t in pairs
            ),
        )

    def places(self, times: Floats) -> Ints:
        """The nearest visit to each time."""
        return np.searchsorted(np.add(self.visits[1:], self.visits[:-1]) / 2, times)

    def facts(self, rows: RowFacts) -> Floats:
        return self.places(rows.times)[None].astype(float)

    def inner_ancillary(self, ancillary: Floats) -> Floats:
        return ancillary[self.known_rows.astype(np.intp)]

    def correlation_root(self, ancillary: NDArray[Any]) -> NDArray[Any]:
        """(..., visits, visits): the rows x / |x|."""
        size = len(self.visits)
        root = np.zeros((*ancillary.shape[:-1], size, size), ancillary.dtype) + np.eye(size)
        root[(..., *self.pairs)] = ancillary[..., size:]
        return np.asarray(root / np.sqrt(np.sum(root**2, axis=-1, keepdims=True)))

    def root(self, ancillary: Floats) -> Floats:
        """L"""
        sds = np.exp(ancillary[: len(self.visits), None])
        return np.asarray(sds * self.correlation_root(ancillary))

    def natural(self, ancillary: NDArray[Any], shift: NDArray[Any]) -> NDArray[Any]:
        root = self.correlation_root(ancillary)
        correlations = (root @ root.swapaxes(-1, -2))[(..., *self.pairs)]
        return np.concatenate([np.exp(ancillary[..., : len(self.visits)]), correlations], axis=-1)

    def internal(self, values: Floats, shift: float) -> Floats:
        sds, correlations = np.split(values, [len(self.visits)])
        matrix = np.eye(len(sds))
        matrix[self.pairs] = correlations
        if np.linalg.eigvalsh(matrix)[0] > 0:
            root = np.linalg.cholesky(matrix)
            entries = (root / np.diag(root)[:, None])[self.pairs]
        else:
            beyond = np.abs(correlations) >= 1
            entries = np.where(beyond | ~beyond.any(), np.nan, 0.0)
        return np.append(np.log(np.where(sds > 0, sds, np.nan)), entries)

    def correlation_prior(self, ancillary: Floats, shape: float) -> tuple[float, Floats]:
        """Under LKJ each row's t has a density proportional to |x|^−(visits + 2 shape − 1)."""
        size, (later, _) = len(self.visits), self.pairs
        power, entries = size + 2 * shape - 1, ancillary[size:]
        squares = 1 + np.bincount(later, entries**2, size)
        gradient = np.append(np.zeros(size), -power * entries / squares[later])
        return float(-power / 2 * np.log(squares).sum()), gradient

    def start(self, y: Floats) -> tuple[float, Floats]:
        eta, log_sigma = self.inner.start(y)
        return eta, np.append(np.repeat(log_sigma, len(self.visits)), np.zeros(len(self.pairs[0])))

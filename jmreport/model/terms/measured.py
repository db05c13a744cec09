"""One endpoint's measurements in a block, padded to a common number of visits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.scaling import ScaledEndpoint, indices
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
    products,
    stack_times,
    through,
    transposed,
)


@dataclass(frozen=True)
class Measured:
    """Arrays are (units, visits, ...). Padding repeats a real row, with `present` 0."""

    endpoint: ScaledEndpoint
    family: Family
    """Of (units, visits, 1)."""
    fixed: Floats
    random: Floats
    offset: Floats
    y: Floats
    present: Floats

    @staticmethod
    def of(endpoint: ScaledEndpoint, values: Measurements, subjects: Ints) -> "Measured":
        rows = endpoint.rows(subjects[values.unit], values.time)
        counts = np.bincount(values.unit, minlength=len(subjects))
        visit = np.arange(counts.max())
        present = visit < counts[:, None]
        index = np.minimum((np.cumsum(counts) - counts)[:, None] + visit * present, len(values) - 1)
        fixed, random, offset = (
            np.take(part, index, axis=0) for part in (rows.fixed, rows.random, rows.offset)
        )
        family = endpoint.source.family_at(subjects[values.unit], values.time)
        family, y = family.take(index[:, :, None]), values.y[index]
        return Measured(endpoint, family, fixed, random, offset, y, present.astype(float))

    @cached_property
    def parameters(self) -> Ints:
        return indices(self.endpoint.beta, self.endpoint.own)

    @cached_property
    def loadings(self) -> list[Floats]:
        """For the predictor and then each own parameter, the map from visits to parameters."""
        present = self.present[:, None, :]
        return [transposed(self.fixed) * present] + [present] * len(self.family.parameters)

    @cached_property
    def random_loadings(self) -> Floats:
        return transposed(self.random) * self.present[:, None, :]

    def at(self, theta: Floats) -> "BoundMeasured":
        base = self.offset[:, :, None] + stack_times(self.fixed, theta[self.endpoint.beta, None])
        return BoundMeasured(self, base, theta[self.endpoint.own])


@dataclass(frozen=True)
class BoundMeasured:
    data: Measured
    base: Floats
    own: Floats

    def add_local(self, effects: Floats, total: Local) -> None:
        data, mine = self.data, self.data.endpoint.effects
        eta = self.base + each_times(data.random, effects[:, mine, None])
        density = data.family.density(data.y[:, :, None], eta, self.own, 2)
        random = data.random_loadings
        total.value += np.einsum("nv,nv->n", density.log[:, :, 0], data.present)
        total.gradient[:, mine] += (random @ density.first[0])[:, :, 0]
        precision = data.family.precision(data.y[:, :, None], eta, self.own, density)
        total.precision[:, mine, mine] += random @ (data.random * precision)

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        data, mine = self.data, self.data.endpoint.effects
        stride = nodes.strides[mine.stop if mine.stop > mine.start else 0]
        effects = np.ascontiguousarray(nodes.values[:, after_one(mine), ::stride])
        eta = self.base + each_times(data.random, effects)
        density = data.family.density(data.y[:, :, None], eta, self.own, order)

        def weights(posterior: Posterior) -> Floats:
            return stack_times(
                posterior.weights.reshape(len(eta), -1, stride), np.ones((stride, 1))
            )

        def scores(first: list[Floats]) -> Floats:
            pairs = zip(data.loadings, first, strict=True)
            return np.concatenate([loading @ part for loading, part in pairs], axis=1)

        u = nodes.white[:, 1 : None if stride == 1 else mine.stop + 1, ::stride]

        def means(posterior: Posterior) -> tuple[Floats, Floats]:
            mass = weights(posterior)
            pull = data.random_loadings @ (density.first[0] @ (transposed(u) * mass))
            return scores([part @ mass for part in density.first])[:, :, 0], pull

        def curvature(posterior: Posterior) -> Curvature:
            mass, size = weights(posterior), data.fixed.shape[2]
            units, visits, width = data.random.shape
            places = [slice(0, size)] + [slice(k, k + 1) for k in range(size, len(data.parameters))]
            hessian = np.zeros((units, len(data.parameters), len(data.parameters)))
            crossed = np.zeros((units, len(data.parameters), width, u.shape[1]))
            for (i, j), second in density.second.items():
                part = data.loadings[i] @ (transposed(data.loadings[j]) * (second @ mass))
                hessian[:, places[i], places[j]] = part
                hessian[:, places[j], places[i]] = transposed(part)
                if i == 0:
                    along_u = second @ (transposed(u) * mass)
                    crossed[:, places[j]] = through(data.loadings[j], data.random, along_u)
            bends = (density.second[0, 0] * transposed(mass)) @ transposed(products(u))
            return Curvature(
                scores(density.first),
                data.random_loadings @ density.first[0],
                hessian,
                crossed,
                outer(transposed(data.random_loadings), data.random),
                bends.reshape(units, visits, u.shape[1], u.shape[1]),
            )

        derivatives = Derivatives(data.parameters, mine, means, curvature)
        return Expansion((data.present[:, None, :] @ density.log)[:, 0], derivatives)

"""One endpoint's measurements in a block, padded to a common number of visits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Measurements
from jmreport.model.families import Family
from jmreport.model.nodes import Nodes, Posterior
from jmreport.model.scaling import ScaledEndpoint, indices
from jmreport.model.stacks import outer, products, stack_times, through, transposed
from jmreport.model.terms.base import Curvature, Derivatives, Expansion
from jmreport.model.terms.responses import Responses, padded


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
        index, present = padded(np.cumsum(counts) - counts, counts)
        fixed, random, offset = (
            np.take(part, index, axis=0) for part in (rows.fixed, rows.random, rows.offset)
        )
        family = endpoint.source.family_at(subjects[values.unit], values.time)
        family, y = family.take(index[:, :, None]), values.y[index]
        return Measured(endpoint, family, fixed, random, offset, y, present)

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
        return BoundMeasured(self, theta)


class BoundMeasured(Responses):
    def __init__(self, data: Measured, theta: Floats) -> None:
        endpoint, self.data = data.endpoint, data
        base = data.offset + stack_times(data.fixed, theta[endpoint.beta, None])[:, :, 0]
        loadings = np.concatenate([base[:, :, None], data.random], axis=2)
        super().__init__(
            data.family, theta[endpoint.own], endpoint.effects, loadings, data.y, data.present
        )

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        data, density, period = self.data, self.density(nodes, order), nodes.period(self.effects)
        spanned = slice(1, None if period == len(nodes.grid) else self.effects.stop + 1)

        def weights_and_effects(posterior: Posterior) -> tuple[Floats, Floats]:
            return posterior.folded(period)[:, :, None], nodes.linear(
                nodes.to_white[:, spanned], period
            )

        def scores(first: list[Floats]) -> Floats:
            pairs = zip(data.loadings, first, strict=True)
            return np.concatenate([loading @ part for loading, part in pairs], axis=1)

        def means(posterior: Posterior) -> tuple[Floats, Floats]:
            mass, u = weights_and_effects(posterior)
            pull = data.random_loadings @ (density.first[0] @ (transposed(u) * mass))
            return scores([part @ mass for part in density.first])[:, :, 0], pull

        def curvature(posterior: Posterior) -> Curvature:
            (mass, u), size = weights_and_effects(posterior), data.fixed.shape[2]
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

        derivatives = Derivatives(data.parameters, self.effects, means, curvature)
        return Expansion(self.total(density), derivatives)

"""What each factor of the likelihood gives: its log density in b, and derivatives in θ."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.quadrature.nodes import Nodes, Posterior
from jmreport.model.stacks import total


@dataclass(frozen=True)
class Curvature:
    """What Louis's identity, (9) in docs/algorithm.md, needs of one term.

    g is the gradient of the term's log density in the effects that it depends on. Means are over
    the posterior. Here u has a one before it, and on a sub-grid only the coordinates that span it.
    """

    node_scores: Floats
    """The score at each node: (units, the term's parameters, nodes of its sub-grid)."""
    node_gradients: Floats
    """g at each node: (units, the term's effects, nodes of its sub-grid)."""
    mean_hessian: Floats | Callable[[Floats | None], Floats]
    """The mean second derivative in θ: (units, the term's parameters, the same). A term that can
    have hundreds of parameters gives `hessian` itself."""
    crossed: Floats
    """The mean of (∂g/∂θ) u': (units, the term's parameters, its effects, u)."""
    effect_hessian: tuple[Floats, Floats]
    """The mean of ∂g/∂b ⊗ u u', as a sum of products: (units, summands, the term's effects²) and
    (units, summands, u²). Multiplied out for each unit, it would dwarf all else."""

    def hessian(self, weights: Floats | None) -> Floats:
        """`mean_hessian`, or with the units' weights its sum, as if of one unit."""
        own = self.mean_hessian
        return total(own, weights) if isinstance(own, np.ndarray) else own(weights)


@dataclass(frozen=True)
class Derivatives:
    """A term's derivatives, as functions of the posterior.

    They are functions because the posterior weights are known only after every term has been
    evaluated.
    """

    parameters: Ints
    """The distinct places in θ that the term depends on."""
    effects: slice
    means: Callable[[Posterior], tuple[Floats, Floats]]
    """Gives the mean score, (units, the term's parameters), and the mean of g (1, u)', (units, its
    effects, 1 + u), where g is the gradient in those effects."""
    curvature: Callable[[Posterior], Curvature]
    summed_hessian: Callable[[Floats], Floats] | None = None
    """Of a term that is constant in b: its second derivatives, summed with the units' weights,
    where that is far cheaper than each unit's."""


@dataclass(frozen=True)
class Expansion:
    """A term evaluated at a set of nodes."""

    log_density: Floats | None = None
    """(units, nodes), without the quadratic part, or None if that is all. A term whose values
    repeat along the grid gives only the first period."""
    derivatives: Derivatives | None = None


@dataclass
class LocalExpansion:
    """The running sum of log densities at one b for each unit, with derivatives in b.

    `value` is (units,), `gradient` is (effects, units), and `precision`, minus the second
    derivative, is (effects, effects, units). The units come last, so that each step is one long
    loop and not many tiny matrix products.
    """

    value: Floats
    gradient: Floats
    precision: Floats


class BoundTerm:
    """A term at given parameters. Its log density is a quadratic in b, plus a remainder.

    A subclass overrides the methods for the parts that it has.
    """

    def add_quadratic(self, form: Floats) -> None:
        """Add the quadratic part, −½ (1, b)' form (1, b), to `form`.

        `form` is (1 + effects, 1 + effects, units).
        """

    def add_local(self, values: Floats, total: LocalExpansion) -> None:
        """Add the remainder to `total`, at `values` of (1, b): (1 + effects, units)."""

    def add_few_rows(self, values: Floats, gradients: Floats, precisions: Floats) -> bool:
        """Whether rows can be outliers. If so, add the derivatives in b that several choices of a
        few normal rows would have, to arrays of (units, choices, effects, ...)."""
        return False

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        """The remainder at the nodes, and the whole term's derivatives up to `order`."""
        return Expansion()


class LikelihoodTerm(Protocol):
    """One factor of a block's likelihood, holding all that does not depend on θ."""

    def at(self, theta: Floats) -> BoundTerm: ...


type Built = dict[Hashable, tuple[LikelihoodTerm, ...]]
"""Terms of one data set, kept for other rules that need the same ones."""


def after_one(effects: slice) -> slice:
    """Where these effects lie in (1, b)."""
    return slice(effects.start + 1, effects.stop + 1)

"""What each factor of the likelihood gives: its log density in b, and derivatives in θ."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from jmreport.model.arrays import Floats, Ints
from jmreport.model.quadrature.nodes import Nodes, Posterior


@dataclass(frozen=True)
class Curvature:
    """What Louis's identity needs of a term. g is the gradient of its log density in its own
    effects, and on a sub-grid u stands for just the effects that span it."""

    node_scores: Floats
    """(units, parameters, nodes), or on the term's sub-grid of nodes."""
    node_gradients: Floats
    """The same for g."""
    mean_hessian: Floats
    crossed: Floats
    """The mean of (∂g/∂θ) u': (units, parameters, own effects, u)."""
    effect_hessian: Floats
    """The mean of ∂g/∂b ⊗ u u': (units, own effects², u²)."""


@dataclass(frozen=True)
class Derivatives:
    """They wait for the posterior weights."""

    parameters: Ints
    """Distinct places in θ."""
    effects: slice
    means: Callable[[Posterior], tuple[Floats, Floats]]
    """Of the score, and of g u'."""
    curvature: Callable[[Posterior], Curvature]


@dataclass(frozen=True)
class Expansion:
    """A term at a set of nodes, or at as many of them as do not repeat."""

    log_density: Floats | None = None
    """Less its quadratic part."""
    derivatives: Derivatives | None = None


@dataclass
class LocalExpansion:
    """The running sum of log densities at one b for each unit, with derivatives in b.

    The units come last, so that each step is one long loop and not many tiny matrix products.
    """

    value: Floats
    gradient: Floats
    precision: Floats


class BoundTerm:
    """A term at given parameters. Its log density is a quadratic in b, plus the rest."""

    def add_quadratic(self, form: Floats) -> None:
        """The log density is −½ (1, b)' form (1, b), and the units come last."""

    def add_local(self, values: Floats, total: LocalExpansion) -> None:
        """The rest, at `values` of (1, b) with the units last."""

    def expand(self, nodes: Nodes, order: int) -> Expansion:
        return Expansion()


class LikelihoodTerm(Protocol):
    def at(self, theta: Floats) -> BoundTerm: ...


def after_one(effects: slice) -> slice:
    """Where these effects lie in (1, b)."""
    return slice(effects.start + 1, effects.stop + 1)

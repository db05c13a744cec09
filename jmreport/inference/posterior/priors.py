"""Priors: weakly informative on the centred, scaled parameters, unless the spec sets them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.families.base import DECAY_STRETCH, Ancillary
from jmreport.model.parameters.constraint import Constraint
from jmreport.model.parameters.jacobian import COMPLEX_STEP, jacobian
from jmreport.model.parameters.naming import names_of
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.protocol import Model

CORRELATIONS = "correlations"
COEFFICIENT_SD, LOCATION_SD, LOG_SD, EFFECT_SCALE, LKJ_SHAPE = 2.5, 5.0, 1.5, 2.5, 2.0
NORMAL_ON: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "normal": np.asarray,
    "lognormal": np.log,
    "loglog_normal": lambda rho: np.log(-np.log(rho)),
}


@dataclass(frozen=True)
class ParameterPrior:
    """One parameter's prior. A default that is normal on some scale is on `row` @ θ."""

    parameter: str
    distribution: str
    arguments: tuple[float, ...]
    row: Floats | None = None
    centred: bool = False
    """On the value at the mean covariates, and not on the reported one."""
    default: bool = True


@dataclass(frozen=True)
class Prior:
    model: Model
    size: int
    terms: Mapping[str, ParameterPrior]

    @staticmethod
    def default(model: Model, data: Dataset) -> Prior:
        """A free parameter has the prior that it would have if none were held."""
        whole = replace(model, held=Constraint())
        start = whole.start(data)[0]
        terms = {term.parameter: term for term in _defaults(whole, start)}
        order = [*model.reported(start), CORRELATIONS]
        return Prior(model, len(start), {name: terms[name] for name in order if name in terms})

    @cached_property
    def in_force(self) -> dict[str, ParameterPrior]:
        """The terms of the parameters that are not held."""
        held = set(self.model.held.values)
        if held.issuperset(_in_matrices(self.model)):
            held.add(CORRELATIONS)
        return {name: term for name, term in self.terms.items() if name not in held}

    def with_term(self, parameter: str, distribution: str, arguments: tuple[float, ...]) -> Prior:
        """Raises RefusalError."""
        if parameter not in self.terms:
            cause = f"The model has no parameter {quoted(parameter)} that takes a prior."
            raise RefusalError(cause, suggest(parameter, self.terms))
        if parameter not in self.in_force:
            raise RefusalError(f"`fixed` holds {parameter}, so it takes no prior.", "Remove one.")
        if distribution != (own := self.terms[parameter].distribution):
            raise RefusalError(f"{parameter} cannot take {distribution}.", f"Use {own}.")
        term = ParameterPrior(parameter, distribution, arguments, default=False)
        return replace(self, terms={**self.terms, parameter: term})

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """The log density in θ, up to a constant, and its gradient."""
        value, gradient = self.model.dependence_prior(theta, *self._dependence)
        for endpoint in self.model.structure.endpoints:
            own = endpoint.family.correlation_prior(theta[endpoint.ancillary], self._dependence[1])
            value += own[0]
            gradient[endpoint.ancillary] += own[1]
        rows, means = self._standardized
        z = rows @ theta - means
        value, gradient = value - 0.5 * float(z @ z), gradient - z @ rows
        if self._chosen:
            # Each is its default's coordinate plus a function of the others, so no Jacobian enters.
            moved = self.model.reported(theta + 1j * COMPLEX_STEP * np.eye(len(theta)))
            for term in self._chosen:
                x, (mean, sd) = moved[term.parameter], term.arguments
                x = NORMAL_ON[term.distribution](x)
                log_density = -0.5 * ((x - mean) / sd) ** 2
                value = value + log_density[0].real
                gradient = gradient + log_density.imag / COMPLEX_STEP
        return value, gradient

    @cached_property
    def _dependence(self) -> tuple[Floats, float]:
        scales = [t.arguments[0] for t in self.terms.values() if t.distribution == "half_normal"]
        lkj = self.terms.get(CORRELATIONS)
        return np.array(scales), lkj.arguments[0] if lkj else 1.0

    @cached_property
    def _standardized(self) -> tuple[Floats, Floats]:
        linear = [(t.row, t.arguments) for t in self.in_force.values() if t.row is not None]
        rows = np.reshape([row / sd for row, (_, sd) in linear], (len(linear), self.size))
        return rows, np.array([mean / sd for _, (mean, sd) in linear])

    @cached_property
    def _chosen(self) -> list[ParameterPrior]:
        return [t for t in self.terms.values() if t.row is None and t.distribution in NORMAL_ON]


def _in_matrices(model: Model) -> list[str]:
    """The correlations that the LKJ prior covers."""
    return names_of(model.parameters, "correlation") + [
        name
        for endpoint in model.structure.endpoints
        for name, own in _ancillaries(endpoint)
        if own.in_matrix
    ]


def _ancillaries(endpoint: ScaledEndpoint) -> Iterator[tuple[str, Ancillary]]:
    return zip(names_of(endpoint.parameters, "ancillary"), endpoint.family.parameters, strict=True)


def _defaults(model: Model, start: Floats) -> Iterator[ParameterPrior]:
    structure, axes = model.structure, np.eye(len(start))
    slopes = dict(zip(model.reported(start), jacobian(model.reported, start), strict=True))

    def location(name: str, row: Floats, unit: float = 1.0) -> ParameterPrior:
        return ParameterPrior(
            name, "normal", (unit * float(row @ start), unit * LOCATION_SD), unit * row, True
        )

    def positive(name: str, row: Floats) -> ParameterPrior:
        return ParameterPrior(name, "lognormal", (float(row @ start), LOG_SD), row)

    for name in structure.coefficient_names:
        # The row's length is the predictor's unit over the column's SD, given the other columns.
        sd = COEFFICIENT_SD * float(np.linalg.norm(slopes[name]))
        yield ParameterPrior(name, "normal", (0.0, sd), slopes[name])
    for endpoint in structure.endpoints:
        for name in names_of(endpoint.parameters, "intercept"):
            yield location(name, axes[endpoint.beta.start], endpoint.unit)
        has_spread = any(own.effect for own in endpoint.family.parameters)
        for k, (name, own) in enumerate(_ancillaries(endpoint), endpoint.ancillary.start):
            if own.effect or own.in_matrix:
                continue
            if own.decay:
                term = replace(
                    positive(name, axes[k] / DECAY_STRETCH), distribution="loglog_normal"
                )
            elif own.prior is None:
                term = (positive if own.positive else location)(name, axes[k])
            else:
                distribution = "lognormal" if own.positive else "normal"
                term = ParameterPrior(name, distribution, own.prior, axes[k])
            yield replace(term, centred=True) if own.scale and has_spread else term
    for spread, row in zip(structure.covariance.sds, structure.covariance.to_reported, strict=True):
        yield ParameterPrior(
            spread.name, "half_normal", (EFFECT_SCALE * float(np.linalg.norm(row)),)
        )
    if _in_matrices(model):
        yield ParameterPrior(CORRELATIONS, "lkj", (LKJ_SHAPE,))
    for cause in structure.hazards:
        rows = cause.baseline.coefficient_map @ axes[cause.omega]
        for k, name in enumerate(names_of(cause.parameters, "intercept", "baseline")):
            yield (location if k < len(cause.baseline.names[0]) else positive)(name, rows[k])

"""From reported parameters back to the optimizer's, for estimates and draws made elsewhere."""

from collections.abc import Iterable, Mapping
from itertools import compress

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.parameters.covariance import Covariance
from jmreport.model.parameters.naming import Parameter, names_of
from jmreport.model.parameters.scaled_cause import ScaledCause
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.parameters.structure import Structure


class Impossible(ValueError):
    """Values that no model of this kind can have, and what they would have to be."""

    def __init__(self, parameters: list[str], requirement: str) -> None:
        super().__init__(parameters, requirement)
        self.parameters, self.requirement = parameters, requirement


def internal_parameters(structure: Structure, values: Mapping[str, float]) -> Floats:
    theta = np.zeros(structure.n_parameters)
    for endpoint in structure.endpoints:
        _set_endpoint(theta, endpoint, values)
    theta[structure.covariance.places] = _covariance(structure.covariance, values)
    for cause in structure.hazards:
        _set_cause(theta, cause, values)
    return theta


def correlation_factor(
    size: int, entries: Mapping[tuple[int, int], Parameter], values: Mapping[str, float]
) -> Floats:
    """The Cholesky factor of the correlation matrix whose entries have these names."""
    matrix = np.eye(size)
    for (i, j), entry in entries.items():
        if not abs(values[entry.name]) < 1:
            raise Impossible([entry.name], "lie strictly between -1 and 1")
        matrix[i, j] = matrix[j, i] = values[entry.name]
    try:
        return np.asarray(np.linalg.cholesky(matrix), float)
    except np.linalg.LinAlgError:
        raise Impossible(names_of(entries.values()), "form a positive definite matrix") from None


def _pick(values: Mapping[str, float], names: Iterable[str]) -> Floats:
    return np.array([values[name] for name in names], float)


def _allowed(found: Floats, names: Iterable[str], requirement: str) -> Floats:
    if bad := list(compress(names, np.isnan(found))):
        raise Impossible(bad, requirement)
    return found


def _set_endpoint(theta: Floats, endpoint: ScaledEndpoint, values: Mapping[str, float]) -> None:
    beta = _pick(values, names_of(endpoint.parameters, "intercept", "coefficient"))
    theta[endpoint.beta] = np.linalg.solve(endpoint.fixed_map, beta)
    family, names = endpoint.family, names_of(endpoint.parameters, "ancillary")
    found = family.internal(_pick(values, names), -float(endpoint.centring(theta)))
    theta[endpoint.ancillary] = _allowed(found, names, family.requirement)


def _covariance(covariance: Covariance, values: Mapping[str, float]) -> Floats:
    names = names_of(covariance.sds)
    if bad := [name for name in names if not values[name] > 0]:
        raise Impossible(bad, "be above 0")
    root = correlation_factor(covariance.size, covariance.correlations, values)
    scaled = np.linalg.solve(covariance.to_reported, root * _pick(values, names)[:, None])
    return covariance.entries(scaled)


def _set_cause(theta: Floats, cause: ScaledCause, values: Mapping[str, float]) -> None:
    alpha = _pick(values, names_of(cause.parameters, "association"))
    theta[cause.alpha] = np.linalg.solve(cause.link_map, alpha)
    gamma = _pick(values, names_of(cause.parameters, "coefficient")) - cause.coefficients(theta)[1]
    theta[cause.gamma] = np.linalg.solve(cause.covariate_map, gamma)
    names, shift = names_of(cause.parameters, "intercept", "baseline"), cause.coefficients(theta)[0]
    found = cause.baseline.internal(_pick(values, names), float(shift))
    theta[cause.omega] = _allowed(found, names, "be above 0")

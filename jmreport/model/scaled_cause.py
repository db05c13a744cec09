"""A cause on centred, scaled columns, with its places in the parameter vector."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints
from jmreport.model.associations import ASSOCIATIONS
from jmreport.model.baselines import BASELINES, Baseline
from jmreport.model.dataset import Dataset
from jmreport.model.design import Cause, Rows
from jmreport.model.scaling import Positions, ScaledEndpoint, named, whitener


@dataclass(frozen=True)
class ScaledAssociation:
    """One term of a log hazard, less `centre`, in its endpoint's `unit`."""

    endpoint: ScaledEndpoint
    form: str
    centre: float

    @property
    def name(self) -> str:
        return f"{self.form}({self.endpoint.source.name})"

    def rows(self, subjects: Ints, times: Floats) -> Rows:
        endpoint = self.endpoint
        rows = ASSOCIATIONS[self.form](endpoint.source.trajectory, subjects, times)
        return Rows(
            rows.fixed @ (endpoint.fixed_map / endpoint.unit),
            rows.random @ (endpoint.random_map / endpoint.unit),
            rows.offset / endpoint.unit - self.centre,
        )


@dataclass(frozen=True)
class ScaledCause:
    source: Cause
    index: int
    baseline: Baseline
    centre: Floats
    covariate_map: Floats
    covariates: Floats
    associations: tuple[ScaledAssociation, ...]
    own: slice
    gamma: slice
    alpha: slice

    @staticmethod
    def of(
        cause: Cause,
        index: int,
        endpoints: tuple[ScaledEndpoint, ...],
        subjects: Ints,
        times: Floats,
        places: Positions,
    ) -> "ScaledCause":
        baseline = BASELINES[cause.baseline](float(times.mean()))
        centre = cause.covariates[subjects].mean(axis=0)
        covariate_map = whitener(cause.covariates[subjects] - centre)
        associations = []
        for association in cause.associations:
            endpoint = endpoints[association.endpoint]
            rows = ScaledAssociation(endpoint, association.form, 0.0).rows(subjects, times / 2)
            typical = float(np.mean(rows.offset + rows.fixed @ endpoint.first_beta))
            associations.append(ScaledAssociation(endpoint, association.form, typical))
        return ScaledCause(
            cause,
            index,
            baseline,
            centre,
            covariate_map,
            (cause.covariates - centre) @ covariate_map,
            tuple(associations),
            places.take(sum(map(len, baseline.names))),
            places.take(len(centre)),
            places.take(len(associations)),
        )

    @property
    def coefficient_names(self) -> list[str]:
        terms = (*self.source.covariate_names, *(a.name for a in self.associations))
        return [f"{self.source.name}.{term}" for term in terms]

    def breaks(self, subjects: Ints) -> Floats:
        """The times at which each subject's hazard jumps, sorted and padded with inf."""
        parts = [a.endpoint.source.trajectory.breaks[subjects] for a in self.associations]
        breaks = np.sort(np.hstack([np.empty((len(subjects), 0)), *parts]), axis=1)
        breaks[:, 1:][breaks[:, 1:] == breaks[:, :-1]] = np.inf
        return np.sort(breaks, axis=1)

    def start(self, data: Dataset) -> Floats:
        """The baseline's parameters at a constant hazard."""
        assert data.follow_up is not None
        at_risk = data.follow_up.time - data.follow_up.entry
        exposure = float(at_risk @ np.exp(self.source.offset[data.subjects]))
        return self.baseline.start(
            max(int(np.sum(data.follow_up.cause == self.index)), 1) / exposure
        )

    def centring(self, theta: NDArray[Any]) -> NDArray[Any]:
        """What centring took out of the log hazard."""
        centres = np.array([association.centre for association in self.associations])
        of_covariates = theta[..., self.gamma] @ (self.centre @ self.covariate_map)
        return np.asarray(of_covariates + theta[..., self.alpha] @ centres)

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        gamma = theta[..., self.gamma] @ self.covariate_map.T
        alpha = theta[..., self.alpha]
        own = self.baseline.natural(theta[..., self.own], -self.centring(theta)[..., None])
        leading, trailing = self.baseline.names
        name = self.source.name
        units = np.array([association.endpoint.unit for association in self.associations])
        return (
            named(name, leading, own)
            | named(name, self.source.covariate_names, gamma)
            | named(name, tuple(a.name for a in self.associations), alpha / units)
            | named(name, trailing, own[..., len(leading) :])
        )

"""A cause on centred, scaled columns, with its places in the parameter vector."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints, distinct_keys, whitener
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.design import Cause, Rows
from jmreport.model.hazards.associations import ASSOCIATIONS, Form
from jmreport.model.hazards.baselines import BASELINES, Baseline
from jmreport.model.hazards.baselines.stratified import Stratified
from jmreport.model.parameters.scaled_endpoint import Positions, ScaledEndpoint, named

# Of the time that holds the first or the last quarter of the events.
QUIET_SHARE = 0.3
# Of the longest follow-up. Held constant over decades in which nobody was observed, a baseline
# would select the random effects so strongly that the fit bends the trajectories to suit it.
FAR_SHARE = 0.2


@dataclass(frozen=True)
class AssociationTerm:
    """One association term: a form of an endpoint times each subject's weight, less a centre."""

    stem: str
    by: str
    endpoint: ScaledEndpoint
    form: Form
    weights: Floats
    centres: Floats

    @property
    def name(self) -> str:
        return f"{self.stem}:{self.by}" if self.by else self.stem

    def rows(self, subjects: Ints, times: Floats) -> Rows:
        """For (subjects, times of each). The fixed columns, which may be many, are not scaled."""
        endpoint, weights = self.endpoint, self.weights[subjects, None]
        each = np.repeat(subjects, times.shape[1])
        rows = self.form(endpoint.source.trajectory, each, times.ravel())
        fixed, random = (
            part.reshape(*times.shape, part.shape[1]) * weights[:, :, None]
            for part in (rows.fixed, rows.random.dot(endpoint.random_map))
        )
        offset = rows.offset.reshape(times.shape) * weights - self.centres[subjects, None]
        return Rows(fixed, random, offset)


def links_of(cause: Cause, endpoints: tuple[ScaledEndpoint, ...]) -> tuple[AssociationTerm, ...]:
    """As they are reported: in the data's units, and not centred."""
    ones = np.ones(len(cause.offset))
    return tuple(
        AssociationTerm(
            f"{a.form}({label})",
            a.by,
            endpoints[a.endpoint],
            form,
            ones if a.weights is None else a.weights,
            0 * ones,
        )
        for a in cause.associations
        for label, form in ASSOCIATIONS[a.form].terms(endpoints[a.endpoint].source).items()
    )


@dataclass(frozen=True)
class ScaledCause:
    source: Cause
    links: tuple[AssociationTerm, ...]
    index: int
    baseline: Baseline
    origin: float
    """From when on survival selects the random effects: 0, or the first entry."""
    centre: Floats
    covariate_map: Floats
    link_map: Floats
    """Takes the optimizer's α to the reported ones."""
    link_centres: Floats
    """What is taken out of each scaled link, as coefficients of (1, scaled covariates)."""
    own: slice
    gamma: slice
    alpha: slice

    @staticmethod
    def of(
        cause: Cause,
        index: int,
        endpoints: tuple[ScaledEndpoint, ...],
        data: Dataset,
        places: Positions,
    ) -> "ScaledCause":
        subjects, follow_up = data.subjects, data.follow_up
        assert follow_up is not None
        span = _event_span(follow_up, index)
        baseline = BASELINES[cause.baseline](float(follow_up.time.mean()), cause.knots, span)
        if cause.stratum_labels:
            baseline = Stratified(baseline.time_scale, each=baseline, labels=cause.stratum_labels)
        first_entry = float(follow_up.entry.min())
        far = first_entry > FAR_SHARE * follow_up.time.max()
        centre = cause.covariates[subjects].mean(axis=0)
        covariate_map = whitener(cause.covariates[subjects] - centre)
        links = links_of(cause, endpoints)
        # Trajectories are scaled where the hazard acts, which can be far from time 0.
        halfway = (np.maximum(follow_up.entry, span[0]) + follow_up.time) / 2
        link_map, typical = _link_scaling(links, subjects, halfway)
        columns = np.insert((cause.covariates[subjects] - centre) @ covariate_map, 0, 1, axis=1)
        return ScaledCause(
            cause,
            links,
            index,
            baseline,
            first_entry if far and not BASELINES[cause.baseline].extends_to_zero else 0.0,
            centre,
            covariate_map,
            link_map,
            columns.T @ typical / len(subjects),
            places.take(sum(map(len, baseline.names))),
            places.take(len(centre)),
            places.take(len(links)),
        )

    @property
    def unlinked(self) -> "ScaledCause":
        alpha, centres = slice(self.alpha.start, self.alpha.start), self.link_centres[:, :0]
        return replace(self, links=(), link_map=np.eye(0), link_centres=centres, alpha=alpha)

    @cached_property
    def covariates(self) -> Floats:
        return (self.source.covariates - self.centre) @ self.covariate_map

    @cached_property
    def strata(self) -> Ints:
        given = self.source.strata
        return np.zeros(len(self.source.offset), np.intp) if given is None else given

    @cached_property
    def associations(self) -> tuple[AssociationTerm, ...]:
        """The links on the optimizer's scale."""
        weights = np.reshape([link.weights for link in self.links], (-1, len(self.strata)))
        centres = self.link_centres[0] + self.covariates @ self.link_centres[1:]
        scaled = zip(self.links, self.link_map.T @ weights, centres.T, strict=True)
        return tuple(AssociationTerm(a.stem, a.by, a.endpoint, a.form, w, c) for a, w, c in scaled)

    @property
    def coefficient_names(self) -> list[str]:
        terms = (*self.source.covariate_names, *(link.name for link in self.links))
        return [f"{self.source.name}.{term}" for term in terms]

    @cached_property
    def _jumps(self) -> NDArray[np.complex128]:
        """Each subject with each time at which its hazard jumps, as sorted keys."""
        shared = np.tile(self.baseline.breaks, (len(self.strata), 1))
        tables = [shared, *(link.endpoint.source.trajectory.breaks for link in self.links)]
        finite = [np.isfinite(table) for table in tables]
        pairs = zip(tables, finite, strict=True)
        return distinct_keys([kept.nonzero()[0] + 1j * table[kept] for table, kept in pairs])

    def jumps_within(self, subjects: Ints, at_risk: FollowUp) -> tuple[Ints, Ints]:
        """For each unit, the place of its first jump after entry, and how many it has."""
        first = np.searchsorted(self._jumps, subjects + 1j * at_risk.entry, "right")
        stop = np.searchsorted(self._jumps, subjects + 1j * at_risk.time)
        return first, np.maximum(stop - first, 0)

    def breaks(self, subjects: Ints, at_risk: FollowUp) -> Floats:
        """The times at which each unit's hazard jumps while at risk, padded with inf."""
        first, counts = self.jumps_within(subjects, at_risk)
        steps = np.arange(counts.max(initial=0))
        times = self._jumps.take(first[:, None] + steps, mode="clip").imag
        return np.where(steps < counts[:, None], times, np.inf)

    def start(self, data: Dataset) -> Floats:
        """The baseline's parameters at a constant hazard."""
        assert data.follow_up is not None
        at_risk = data.follow_up.time - data.follow_up.entry
        exposure = float(at_risk @ np.exp(self.source.offset[data.subjects]))
        events = int(np.sum(data.follow_up.cause == self.index))
        return self.baseline.start(max(events, 1) / exposure)

    def coefficients(self, theta: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """What centring adds to the log baseline, and the reported γ and α."""
        taken_out = theta[..., self.alpha] @ self.link_centres.T
        gamma = (theta[..., self.gamma] - taken_out[..., 1:]) @ self.covariate_map.T
        shift = -taken_out[..., 0] - gamma @ self.centre
        return shift, gamma, theta[..., self.alpha] @ self.link_map.T

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        shift, gamma, alpha = self.coefficients(theta)
        own = self.baseline.natural(theta[..., self.own], shift[..., None])
        (leading, trailing), name = self.baseline.names, self.source.name
        return (
            named(name, leading, own)
            | named(name, self.source.covariate_names, gamma)
            | named(name, tuple(link.name for link in self.links), alpha)
            | named(name, trailing, own[..., len(leading) :])
        )


def _event_span(follow_up: FollowUp, index: int) -> tuple[float, float]:
    """From 0 to inf, but without a long stretch at either end in which the cause has no event."""
    times = follow_up.time[follow_up.cause == index]
    start, end = follow_up.entry.min(), follow_up.time.max()
    if len(np.unique(times)) < 2:
        return 0.0, np.inf
    first, lower, upper, last = np.quantile(times, [0, 0.25, 0.75, 1])
    return (
        float(first) if first - start > QUIET_SHARE * (lower - start) else 0.0,
        float(last) if end - last > QUIET_SHARE * (end - upper) else np.inf,
    )


def _link_scaling(
    links: tuple[AssociationTerm, ...], subjects: Ints, times: Floats
) -> tuple[Floats, Floats]:
    """The map that gives each link a spread near one, and the scaled links' typical values.

    The links that share a form differ by their weights alone, so those are made orthogonal.
    """
    link_map, typical = np.zeros((len(links),) * 2), np.zeros((len(subjects), len(links)))
    for stem in dict.fromkeys(link.stem for link in links):
        mine = [k for k, link in enumerate(links) if link.stem == stem]
        endpoint, form = links[mine[0]].endpoint, links[mine[0]].form
        rows = form(endpoint.source.trajectory, subjects, times)
        random = rows.random @ endpoint.random_map
        unit = np.sqrt(np.mean(random**2)) if random.any() else endpoint.unit
        weights = np.column_stack([links[k].weights[subjects] for k in mine])
        link_map[np.ix_(mine, mine)] = own = whitener(weights) / unit
        level = np.mean(rows.offset + rows.fixed @ endpoint.fixed_map @ endpoint.first_beta)
        typical[:, mine] = level * weights @ own
    return link_map, typical

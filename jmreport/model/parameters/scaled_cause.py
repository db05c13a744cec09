"""A cause on centred, scaled columns, with its places in the parameter vector."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Floats, Ints, distinct_keys, whitener
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.design import (
    INTERCEPT,
    Association,
    Cause,
    HazardColumns,
    Rows,
    moments_at_risk,
)
from jmreport.model.hazards.associations import ASSOCIATIONS, Form, lagged
from jmreport.model.hazards.baselines import BASELINES, Baseline
from jmreport.model.hazards.baselines.stratified import Stratified
from jmreport.model.hazards.clocks import Gaps
from jmreport.model.parameters.frailty import EffectOwner, Frailty
from jmreport.model.parameters.naming import AssociatedWith, Parameter, named
from jmreport.model.parameters.scaled_endpoint import Positions
from jmreport.model.stacks import stack_times

# Of the time that holds the first or the last quarter of the events.
QUIET_SHARE = 0.3
# Of the longest follow-up. Held constant over decades in which nobody was observed, a baseline
# would select the random effects so strongly that the fit bends the trajectories to suit it.
FAR_SHARE = 0.2
STEEP_POWER = 4.0
SLOTS_A_PIECE = 4


@dataclass(frozen=True)
class AssociationTerm:
    """One term f(β, b, t) of a log hazard, linear in its owner's β and b:
    (3) in docs/algorithm.md.

    The code calls such a term a *link*, since it links an endpoint or a frailty to a hazard.
    """

    label: AssociatedWith
    owner: EffectOwner
    form: Form
    modifier: int
    """Its column among the design's modifiers."""

    @property
    def breaks(self) -> Floats:
        """(subjects, B): when f jumps, or starts to move after a lag. Padded with inf."""
        jumps, lag = self.owner.trajectory.breaks, self.label.lag
        return np.insert(jumps, 0, 0, axis=1) + lag if lag else jumps

    def rows(self, subjects: Ints, times: Floats, weights: Floats, centres: Floats) -> Rows:
        """weights · f − centres, at (units, times). The fixed columns, which may be many, stay in
        the data's units."""
        owner, each = self.owner, np.repeat(subjects, times.shape[1])
        rows = self.form(owner.trajectory, each, times.ravel())
        fixed, random = (
            part.reshape(*times.shape, part.shape[1]) * weights[:, :, None]
            for part in (rows.fixed, rows.random.dot(owner.random_map))
        )
        return Rows(fixed, random, rows.offset.reshape(times.shape) * weights - centres)

    def values(self, theta: Floats, subjects: Ints, times: Floats, effects: Floats) -> Floats:
        """f in the data's units, (units, times, draws), at effects (units, all effects, draws)."""
        rows = self.rows(subjects, times, np.ones((1, 1)), np.zeros((1, 1)))
        fixed = rows.offset + rows.fixed @ self.owner.coefficients(theta)
        return np.asarray(fixed[:, :, None] + rows.random @ effects[:, self.owner.effects])


def links_of(
    associations: Iterable[Association], owners: tuple[EffectOwner, ...]
) -> tuple[AssociationTerm, ...]:
    """The terms of these associations: one for each, or one for each random effect."""
    return tuple(
        AssociationTerm(
            AssociatedWith(a.form, owner.name, effect, a.by, a.lag),
            owner,
            partial(lagged, form, a.lag) if a.lag else form,
            k,
        )
        for k, a in enumerate(associations)
        for owner in [owners[a.owner]]
        for effect, form in ASSOCIATIONS[a.form].terms(owner.trajectory).items()
    )


@dataclass(frozen=True)
class ScaledCause:
    """A cause as the optimizer sees it: (14) in docs/algorithm.md.

    The optimizer's covariates are (covariates − `centre`) @ `covariate_map`. `index` is the cause's
    code in the follow-up.
    """

    source: Cause
    links: tuple[AssociationTerm, ...]
    index: int
    baseline: Baseline
    origin: float
    """The time from which survival selects the random effects: t₀ of (7) in docs/algorithm.md."""
    centre: Floats
    covariate_map: Floats
    link_map: Floats
    """Takes the optimizer's α to the reported ones."""
    link_centres: Floats
    """What is taken out of each scaled link, as coefficients of (1, scaled covariates)."""
    omega: slice
    """The places in θ of the baseline's parameters. Those of γ and α follow."""
    gamma: slice
    alpha: slice
    frailty: Frailty | None
    """Its own, if it recurs."""

    @staticmethod
    def of(
        cause: Cause,
        index: int,
        owners: tuple[EffectOwner, ...],
        data: Dataset,
        places: Positions,
        frailty: Frailty | None = None,
    ) -> ScaledCause:
        subjects, follow_up = data.subjects, data.follow_up
        assert follow_up is not None
        clock = Gaps.of(follow_up, index).waits if cause.on_gap_time else follow_up
        span = _event_span(clock, index)
        baseline = BASELINES[cause.baseline](float(clock.time.mean()), cause.knots, span)
        if cause.stratum_labels:
            baseline = Stratified(baseline.time_scale, each=baseline, labels=cause.stratum_labels)
        first_entry = float(follow_up.entry.min())
        far = frailty is None and first_entry > FAR_SHARE * follow_up.time.max()
        # Columns and trajectories are scaled where the hazard acts, which can be far from time 0.
        acts_from = np.maximum(follow_up.entry, 0 if cause.on_gap_time else span[0])
        halfway = (acts_from + follow_up.time) / 2
        if cause.changes:
            # One time a subject could miss all of a column, such as a late effect.
            units, times = moments_at_risk(cause.design.breaks[subjects], follow_up)
            subjects, halfway = np.append(subjects, subjects[units]), np.append(halfway, times)
        given = cause.columns_at(subjects, halfway)
        centre, links = given.covariates.mean(axis=0), links_of(cause.associations, owners)
        covariate_map = whitener(given.covariates - centre)
        link_map, typical = _link_scaling(links, subjects, halfway, given.modifiers)
        columns = np.insert((given.covariates - centre) @ covariate_map, 0, 1, axis=1)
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
            frailty,
        )

    @property
    def unlinked(self) -> ScaledCause:
        alpha, centres = slice(self.alpha.start, self.alpha.start), self.link_centres[:, :0]
        return replace(self, links=(), link_map=np.eye(0), link_centres=centres, alpha=alpha)

    def columns(self, subjects: Ints, times: Floats) -> HazardColumns:
        """At (units, times) and on the optimizer's scale, with one modifier for each link."""
        given = self.source.design.at(subjects, times)
        modifiers = given.modifiers[..., [link.modifier for link in self.links]]
        covariates = stack_times(given.covariates - self.centre, self.covariate_map)
        return HazardColumns(covariates, given.offset, stack_times(modifiers, self.link_map))

    @cached_property
    def strata(self) -> Ints:
        given = self.source.strata
        return np.zeros(len(self.source.design.breaks), np.intp) if given is None else given

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the reported order, which puts the baseline's positive ones last."""
        name, strata = self.source.name, cycle(self.source.stratum_labels or [""])
        leading, trailing = (
            [
                Parameter(name, "intercept" if t == INTERCEPT else "baseline", t, next(strata))
                for t in terms
            ]
            for terms in self.baseline.names
        )
        covariates = [Parameter(name, "coefficient", t) for t in self.source.covariate_names]
        links = [Parameter(name, "association", a.label.term, "", a.label) for a in self.links]
        return (*leading, *covariates, *links, *trailing)

    @cached_property
    def _jumps(self) -> NDArray[np.complex128]:
        """Each subject with each time at which its hazard jumps, as sorted keys."""
        shared = np.tile(self._baseline_breaks, (len(self.strata), 1))
        tables = [shared, self.source.design.breaks]
        tables += [link.breaks for link in self.links]
        finite = [np.isfinite(table) for table in tables]
        pairs = zip(tables, finite, strict=True)
        return distinct_keys([kept.nonzero()[0] + 1j * table[kept] for table, kept in pairs])

    @property
    def _baseline_breaks(self) -> tuple[float, ...]:
        """Those on the study's clock."""
        return () if self.source.on_gap_time else self.baseline.breaks

    @cached_property
    def shared_breaks(self) -> Floats:
        """The times at which the baseline, or a function of time, jumps for everyone."""
        times, counts = np.unique(self.source.design.breaks, return_counts=True)
        lags = [link.label.lag for link in self.links if link.label.lag]
        return np.concatenate([self._baseline_breaks, times[counts >= len(self.strata)], lags])

    def node_power(self, anchor: Floats) -> float:
        """The p of (17) in docs/algorithm.md. A term in log(time) is a power of t in the hazard,
        which can be infinite at 0 under any baseline."""
        power = self.baseline.node_power(anchor[self.omega])
        return max(2 * power, STEEP_POWER) if self.source.steep_at_zero else power

    def jumps_within(self, subjects: Ints, at_risk: FollowUp) -> tuple[Ints, Ints]:
        """For each unit, the place of its first jump after entry, and how many it has."""
        first = np.searchsorted(self._jumps, subjects + 1j * at_risk.entry, "right")
        stop = np.searchsorted(self._jumps, subjects + 1j * at_risk.time)
        return first, np.maximum(stop - first, 0)

    def pieces(self, subjects: Ints, at_risk: FollowUp) -> Ints:
        """For each unit, about how many stretches of smooth hazard its term is as large as."""
        pieces = 1 + self.jumps_within(subjects, at_risk)[1]
        if self.frailty is None:
            return pieces
        counts = at_risk.counts(self.index)
        if self.source.on_gap_time:
            return pieces + counts + (counts + 1) * len(self.baseline.breaks)
        return pieces + counts // SLOTS_A_PIECE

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
        offset = self.source.design.at(data.subjects, data.follow_up.time[:, None]).offset[:, 0]
        events = int(data.follow_up.counts(self.index).sum())
        return self.baseline.start(max(events, 1) / float(at_risk @ np.exp(offset)))

    def coefficients(self, theta: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """What centring adds to the log baseline, and the reported γ and α."""
        taken_out = theta[..., self.alpha] @ self.link_centres.T
        gamma = (theta[..., self.gamma] - taken_out[..., 1:]) @ self.covariate_map.T
        shift = -taken_out[..., 0] - gamma @ self.centre
        return shift, gamma, theta[..., self.alpha] @ self.link_map.T

    def reported(self, theta: NDArray[Any]) -> dict[str, NDArray[Any]]:
        shift, gamma, alpha = self.coefficients(theta)
        omega = self.baseline.natural(theta[..., self.omega], shift[..., None])
        leading = len(self.baseline.names[0])
        return named(self.parameters, omega[..., :leading], gamma, alpha, omega[..., leading:])


def _event_span(follow_up: FollowUp, index: int) -> tuple[float, float]:
    """From 0 to inf, but without a long stretch at either end in which the cause has no event."""
    seen = follow_up.occurrences(index)
    times = seen.time
    start, end = follow_up.entry.min(), follow_up.time.max()
    if len(np.unique(times)) < 2:
        return 0.0, np.inf
    first, (lower, upper, last) = seen.after.min(), np.quantile(times, [0.25, 0.75, 1])
    return (
        float(first) if first - start > QUIET_SHARE * (lower - start) else 0.0,
        float(last) if end - last > QUIET_SHARE * (end - upper) else np.inf,
    )


def _link_scaling(
    links: tuple[AssociationTerm, ...], subjects: Ints, times: Floats, modifiers: Floats
) -> tuple[Floats, Floats]:
    """The map that gives each link a spread near one, and the scaled links' typical values.

    The links that share a form differ by their weights alone, so those are made orthogonal.
    """
    link_map, typical = np.zeros((len(links),) * 2), np.zeros((len(subjects), len(links)))
    for stem in dict.fromkeys(link.label.stem for link in links):
        mine = [k for k, link in enumerate(links) if link.label.stem == stem]
        owner, form = links[mine[0]].owner, links[mine[0]].form
        rows = form(owner.trajectory, subjects, times)
        random = rows.random @ owner.random_map
        unit = np.sqrt(np.mean(random**2)) if random.any() else owner.unit
        weights = modifiers[:, [links[k].modifier for k in mine]]
        link_map[np.ix_(mine, mine)] = block = whitener(weights) / unit
        level = np.mean(rows.offset + rows.fixed @ owner.fixed_map @ owner.first_beta)
        typical[:, mine] = level * weights @ block
    return link_map, typical

"""Whether one model of a hazard lies within another, given that their trajectories do."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jmreport.alternatives.spaces import Predictors, are_independent
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.design import FRAILTY, HazardColumns, moments_at_risk
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.model.parameters.naming import names_of
from jmreport.model.parameters.scaled_cause import AssociationTerm, ScaledCause
from jmreport.model.parameters.structure import Structure

# The log hazards of these fill a linear space: for the Weibull, that of 1 and log t.
_LINEAR = ("exponential", "weibull", "piecewise", "spline")

Held = Mapping[str, float]
Kind = tuple[str, str, float]
"""An endpoint, a form and a lag."""


@dataclass(frozen=True)
class Points:
    subjects: Ints
    times: Floats


def hazard_points(first: Structure, second: Structure, data: Dataset) -> Points:
    """Each subject's last time, and a time within each stretch before it in which both models are
    smooth. Its place in the stretch differs by subject, so curves that agree there are the same."""
    if (follow_up := data.follow_up) is None:
        return Points(np.empty(0, np.intp), np.empty(0))
    n, causes = len(data), (*first.hazards, *second.hazards)
    trajectories = [link.owner.trajectory for cause in causes for link in cause.links]
    knots = np.concatenate(
        [[0], *(c.source.knots for c in causes), *(t.knots for t in trajectories)]
    )
    jumps = [link.breaks for cause in causes for link in cause.links if link.breaks.size]
    jumps += [cause.source.design.breaks for cause in causes]
    at_risk = np.linspace(follow_up.entry, follow_up.time, 4, axis=1)
    edges = np.hstack([np.tile(np.unique(knots), (n, 1)), at_risk, *jumps])
    return Points(*moments_at_risk(edges, FollowUp.event_free(follow_up.time)))


def hazard_within(
    small: ScaledCause,
    large: ScaledCause,
    small_held: Held,
    large_held: Held,
    effects: dict[str, Floats],
    points: Points,
) -> bool:
    """`effects` takes each owner's random effects in the smaller model to the larger's."""
    # With late entry, the two would select the random effects over different stretches of time.
    if small.links and small.origin != large.origin:
        return False
    ours, theirs = _covariates(small, small_held, points), _covariates(large, large_held, points)
    held = [n for n in names_of(large.parameters, "intercept", "baseline") if n in large_held]
    if held or not {small.source.baseline, large.source.baseline} <= set(_LINEAR):
        if not _same_baseline(small, large) or any(
            small_held.get(n) != large_held[n] for n in held
        ):
            return False
    elif small.source.on_gap_time or large.source.on_gap_time:
        # No function of the study's time can stand in for one of gap time, or the reverse. Only a
        # constant is the same on both clocks.
        one_clock = small.source.on_gap_time == large.source.on_gap_time
        inner, outer = (_baseline(cause, points) for cause in (small, large))
        levels = np.eye(large.strata.max() + 1)[large.strata[points.subjects]]
        zero = np.zeros(len(inner))
        if not Predictors(zero, inner).within(Predictors(zero, outer if one_clock else levels)):
            return False
        theirs = theirs.beside(levels)
    else:
        ours, theirs = (
            ours.beside(_baseline(small, points)),
            theirs.beside(_baseline(large, points)),
        )
    kinds = dict.fromkeys(_kind(link) for link in (*small.links, *large.links))
    return ours.within(theirs) and all(
        _strengths(small, kind, small_held, np.eye(effects[kind[0]].shape[1]), points).within(
            _strengths(large, kind, large_held, effects[kind[0]], points)
        )
        for kind in kinds
    )


def links_identified(
    large: ScaledCause, endpoint: str, mapped: Floats, held: Held, points: Points
) -> bool:
    """Whether its free associations with an endpoint can still be told apart, and from zero, when
    that has only the smaller model's random effects."""
    modifiers, kept, whole = _columns(large, points).modifiers, [], []
    # Orthonormal, so that what is kept of a term can be set beside the whole of it.
    axes = np.linalg.qr(mapped).Q
    for link, name in zip(large.links, names_of(large.parameters, "association"), strict=True):
        if link.label.endpoint == endpoint and name not in held:
            rows = link.form(link.owner.trajectory, points.subjects, points.times)
            term = rows.random * modifiers[:, [link.modifier]]
            kept.append((term @ axes).ravel())
            whole.append(np.linalg.norm(term) or 1.0)
    if not kept or not mapped.size:
        return not kept
    return are_independent(np.column_stack(kept), np.array(whole))


def _kind(link: AssociationTerm) -> Kind:
    return link.label.endpoint, link.label.form, link.label.lag


def _columns(cause: ScaledCause, points: Points) -> HazardColumns:
    return cause.source.columns_at(points.subjects, points.times)


def _covariates(cause: ScaledCause, held: Held, points: Points) -> Predictors:
    given, names = _columns(cause, points), names_of(cause.parameters, "coefficient")
    return Predictors.of(given.covariates, names, held, given.offset)


def _baseline(cause: ScaledCause, points: Points) -> Floats:
    return cause.baseline.span(cause.strata[points.subjects], points.times)


def _same_baseline(small: ScaledCause, large: ScaledCause) -> bool:
    ours, theirs = (
        (c.baseline, c.knots, c.stratum_labels, c.on_gap_time) for c in (small.source, large.source)
    )
    return ours == theirs and np.array_equal(small.strata, large.strata)


def _strengths(
    cause: ScaledCause, kind: Kind, held: Held, mapped: Floats, points: Points
) -> Predictors:
    """What can multiply one form of one endpoint: at each point or, for the random effects
    themselves, at each point for each effect of the smaller model."""
    modifiers, follows = _columns(cause, points).modifiers, ASSOCIATIONS[kind[1]].follows_trajectory
    columns, names = [np.empty((len(modifiers) * (1 if follows else mapped.shape[1]), 0))], []
    for link, name in zip(cause.links, names_of(cause.parameters, "association"), strict=True):
        if _kind(link) == kind:
            effects, effect = link.owner.trajectory.random_names, link.label.effect or FRAILTY
            weights = np.ones(1) if follows else mapped[effects.index(effect)]
            columns.append(np.outer(modifiers[:, link.modifier], weights).reshape(-1, 1))
            names.append(name)
    return Predictors.of(np.hstack(columns), names, held)

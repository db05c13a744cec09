"""Whether every distribution of one model is also one of another, judged from their designs.

Each rule here is sufficient. A pair that none of them covers gets no test, though it may be nested.
"""

import numpy as np

from jmreport.alternatives.errors import absorbed_by_unstructured, error_limits
from jmreport.alternatives.fitted import Fitted, NoTest, not_nested
from jmreport.alternatives.hazards import Points, hazard_points, hazard_within, links_identified
from jmreport.alternatives.spaces import Predictors, combination
from jmreport.model.arrays import Floats
from jmreport.model.parameters.frailty import NO_FRAILTY
from jmreport.model.parameters.naming import Parameter, names_of

# How many parameters of the second family are on their boundary where it is the first.
_LIMITS = {
    ("gaussian", "student_t"): 1,
    ("poisson", "negative_binomial"): 1,
    ("poisson", "zero_inflated_poisson"): 1,
    ("poisson", "zero_inflated_negative_binomial"): 2,
    ("negative_binomial", "zero_inflated_negative_binomial"): 1,
    ("zero_inflated_poisson", "zero_inflated_negative_binomial"): 1,
}
_SINGULAR = ("zero_variance", "perfect_correlation", "singular_covariance")


def tested_on_boundary(small: Fitted, large: Fitted) -> bool:
    """Whether `small` is `large` with one parameter on its boundary, or else with none.

    The two must be comparable. Raises NoTest if neither is shown.
    """
    structures = small.fit.model.structure, large.fit.model.structure
    points, names = hazard_points(*structures, small.fit.data), list(small.spec.endpoints)
    limits = sum(_family_limits(small, large, name) for name in names)
    effects = {}  # M, (larger's effects, smaller's), with Z_small = Z_large M
    for name in names:
        ours, theirs = _random_columns_if_nested(small, large, name, points)
        if not absorbed_by_unstructured(small, large, name):
            limits += error_limits(small, large, name)
            if (mapped := combination(theirs, ours)) is None:
                raise not_nested(f"the random effects of {name}")
            effects[name] = mapped
    _require_dependence(small, large)
    _require_held_alike(small, large, effects)
    hazards = {cause.source.name: cause for cause in structures[1].hazards}
    frailties = {cause.name: np.eye(1) for cause in small.cohort.recurrent}
    for cause in structures[0].hazards:
        name, held = cause.source.name, (small.spec.fixed, large.spec.fixed)
        if not hazard_within(cause, hazards[name], *held, effects | frailties, points):
            raise not_nested(f"the hazard of {name}")
    for name, mapped in effects.items():
        limits += (lost := mapped.shape[0] - mapped.shape[1])
        for cause in structures[1].hazards if lost else ():
            if not links_identified(cause, name, mapped, large.spec.fixed, points):
                raise NoTest(
                    f"without a random effect of {name}, its association with "
                    f"{cause.source.name} is not identified, so the null distribution is unknown"
                )
    limits += _absent_frailties(small, large)
    if limits > 1:
        raise NoTest(
            f"{limits} parameters are tested on their boundaries at once, so the null distribution "
            "is unknown"
        )
    _require_interior(small, large, bool(limits))
    return bool(limits)


def _absent_frailties(small: Fitted, large: Fitted) -> int:
    """How many of the larger model's frailties the smaller holds at an SD as good as zero."""
    covariance, count = small.fit.model.structure.covariance, 0
    recurrent = {cause.name for cause in small.cohort.recurrent}
    for k, sd in enumerate(covariance.sds):
        if sd.part not in recurrent or small.spec.fixed.get(sd.name, np.inf) > NO_FRAILTY:
            continue
        # These would act on nothing, so the smaller model's fit does not settle them.
        idle = [each for pair, each in covariance.correlations.items() if k in pair]
        free = [each.name for each in idle if each.name not in small.spec.fixed]
        free += [
            each.name
            for each in large.fit.model.parameters
            if each.association and each.association.endpoint == sd.part
            if each.name not in large.spec.fixed
        ]
        if free:
            raise NoTest(
                f"without the frailty of {sd.part}, {free[0]} is not identified, so the null "
                "distribution is unknown"
            )
        count += sd.name not in large.spec.fixed
    return count


def _family_limits(small: Fitted, large: Fitted, name: str) -> int:
    ours, theirs = small.endpoint(name), large.endpoint(name)
    rows, pair = small.fit.data.measurements[small.place(name)], (ours.family, theirs.family)
    first, second = (each.family_of(small.fit.data, rows).trials for each in (ours, theirs))
    alike = first is None or second is None or np.array_equal(first, second)
    if alike and (pair[0].link, pair[0].n_levels) == (pair[1].link, pair[1].n_levels):
        if pair[0].name == pair[1].name:
            return 0
        if limits := _LIMITS.get((pair[0].name, pair[1].name)):
            return limits
    raise not_nested(f"the family of {name}")


def _rescaling(small: Fitted, large: Fitted, name: str) -> tuple[float, Floats]:
    """a and c, where the larger model's response is a times the smaller's, plus c in each row."""
    (y, raw), (other, other_raw) = (
        (m.fit.data.measurements[j].y[order], m.cohort.raw_responses[j].take(order))
        for m in (small, large)
        for j, order in [(m.place(name), m.order(name))]
    )
    if np.allclose(y, other, rtol=1e-12, atol=0):
        return 1.0, np.zeros(len(y))
    ratios = other_raw.slopes[raw.exact] / raw.slopes[raw.exact]
    linear = np.allclose(ratios, ratios[0], rtol=1e-10, atol=0)
    if not linear or not small.endpoint(name).family.additive or large.spec.fixed:
        raise not_nested(f"the response of {name}")
    shift = other - ratios[0] * y
    return float(ratios[0]), np.where(np.abs(shift) > 1e-10 * np.abs(other), shift, 0.0)


def _random_columns_if_nested(
    small: Fitted, large: Fitted, name: str, points: Points
) -> tuple[Floats, Floats]:
    """Z of the smaller and of the larger model, once their fixed parts are found to be nested.

    Designs must agree at the visits and, where a hazard follows the trajectory, between them too.
    """
    rows = small.fit.data.measurements[small.place(name)]
    subjects, times, (scale, shift) = rows.unit, rows.time, _rescaling(small, large, name)
    forms = (model.associations_with(name) for model in (small, large))
    # Where only the smaller model follows it, the hazards are not nested.
    followed = all(any(each.follows_trajectory for each in own) for own in forms)
    if followed:
        if shift.any():
            raise not_nested(f"the response of {name}, which a hazard follows")
        subjects, times = np.append(subjects, points.subjects), np.append(times, points.times)
        shift = np.zeros(len(times))
    predictors, designs = [], []
    for model in (small, large):
        endpoint, held = model.endpoint(name), model.spec.fixed
        designs.append(design := endpoint.source.trajectory.design(subjects, times))
        coefficients = names_of(endpoint.parameters, "intercept", "coefficient")
        predictors.append(Predictors.of(design.fixed, coefficients, held, design.offset))
    ours, theirs = predictors
    # Free thresholds take up a constant, but a hazard would see it.
    thresholds = names_of(large.endpoint(name).parameters, "ancillary")
    has_thresholds = not large.endpoint(name).family.takes_intercept
    if has_thresholds and not followed and large.spec.fixed.keys().isdisjoint(thresholds):
        theirs = theirs.beside(np.ones(len(times)))
    if not Predictors(scale * ours.offset + shift, ours.columns).within(theirs):
        raise not_nested(f"the formula of {name}")
    return designs[0].random, designs[1].random


def _require_dependence(small: Fitted, large: Fitted) -> None:
    ours, theirs = small.spec.dependence, large.spec.dependence
    joined = small.n_with_effects > 1
    loses_correlations = ours == "correlated" and joined and theirs != "correlated"
    if loses_correlations or (ours == "copula" and theirs != "copula"):
        raise not_nested("the dependence between endpoints")


def _require_held_alike(small: Fitted, large: Fitted, effects: dict[str, Floats]) -> None:
    """What the larger model holds outside a linear predictor, the smaller must hold too."""
    ours = set(names_of(small.fit.model.parameters))
    for each in large.fit.model.parameters:
        value = large.spec.fixed.get(each.name)
        if value is None or each.role not in ("ancillary", "sd", "correlation"):
            continue
        absent = each.role == "correlation" and each.name not in ours
        same_effects = each.role == "ancillary" or _same_effects(small, large, effects)
        if not same_effects or small.spec.fixed.get(each.name, 0 if absent else None) != value:
            raise not_nested(f"the value of {each.name}")
    if held := [p.name for p in small.fit.model.parameters if _at_edge(p, small.spec.fixed)]:
        raise NoTest(f"{held[0]} is held on its boundary, so the null distribution is unknown")


def _at_edge(parameter: Parameter, held: dict[str, float]) -> bool:
    edge = {"sd": 0, "correlation": 1}.get(parameter.role)
    return parameter.name in held and abs(held[parameter.name]) == edge


def _same_effects(small: Fitted, large: Fitted, effects: dict[str, Floats]) -> bool:
    """Whether each effect of the smaller model is the larger's effect of the same name, and in
    the same order, on which the names of correlations depend."""
    for name, mapped in effects.items():
        ours, theirs = (m.endpoint(name).source.trajectory.random_names for m in (small, large))
        picked = np.array([[a == b for b in ours] for a in theirs], float).reshape(mapped.shape)
        in_order = [effect for effect in theirs if effect in ours] == list(ours)
        if not (in_order and np.allclose(mapped, picked, rtol=0, atol=1e-7)):
            return False
    return True


def _require_interior(small: Fitted, large: Fitted, on_boundary: bool) -> None:
    """A test's distribution assumes that what it does not test lies inside its range. That matters
    where the two are of one kind."""
    more = large.free_roles - small.free_roles
    for boundary in small.fit.boundaries:
        in_covariance = boundary.kind in _SINGULAR and (more["sd"] or more["correlation"])
        in_association = boundary.kind == "zero_variance" and more["association"]
        if on_boundary or in_covariance or in_association:
            raise NoTest(
                f"the smaller model is itself on a boundary, in {boundary.parameter}, so the null "
                "distribution is unknown"
            )

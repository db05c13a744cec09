"""Which nodes a rule stands for. Only three or more discrete endpoints need any."""

from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.rules import Rule

# Gauss-Hermite points. Each interval of a unit is a direction, but the last has a closed form.
POINTS = (4, 6, 8, 12, 18, 28, 40, 56, 80, 112)
# By direction count. Refits keep the fit's rule, and a replicate's matrix can be nearer to
# singular than the fit's, so the ladder starts higher where that is cheap.
FIRST_RUNGS = {2: 3, 3: 1}
# By direction count. No ladder measures a prediction, so it never takes a coarse rule.
LEAST_PREDICTIVE_POINTS = {2: 18, 3: 10, 4: 6, 5: 5}


def first_rungs(structure: Structure) -> tuple[int, ...]:
    discrete = sum(endpoint.family.discrete for endpoint in structure.endpoints)
    return (FIRST_RUNGS.get(discrete - 1, 0),) * (discrete - 1) if discrete > 2 else ()


def points(rule: Rule) -> tuple[int, ...]:
    return tuple(POINTS[rung] for rung in rule.rungs)


def predictive_points(fitted: tuple[int, ...], intervals: int) -> tuple[int, ...]:
    directions = intervals - 1
    least = LEAST_PREDICTIVE_POINTS.get(directions, 0)
    return tuple(max(count, least) for count in (fitted + (0,) * directions)[:directions])

"""Trials of a model that is hard to refit. Nothing in the simulation comes from jmreport.

Two normal markers have random intercepts and slopes, and a binary sign has a random intercept. The
five effects come from four factors and a trace of a fifth, so their covariance is nearly singular.
The values of all three drive the hazard of death.
"""

from functools import partial

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from validation.estimates import Design
from validation.event_histories import END, MIDDLES, next_events
from validation.files import HEADER, Tables
from validation.generator import Array

VISITS = 0.4 * np.arange(5)
# The rows are the level and slope of each marker, and the level of the sign.
LOADINGS = np.array(
    [
        [0.8, 0, 0, 0, 0],
        [0.15, 0.45, 0, 0, 0],
        [0.3, 0, 0.7, 0, 0],
        [0.1, 0.4, 0.1, 0, 0.05],
        [0.6, 0.2, 0.3, 0.7, 0],
    ]
)
RIGHT = dict.fromkeys(("bend", "spread", "dependence", "skew", "crossing", "age"), 0.0)
FAULTS = {"bend": 0.11, "spread": 0.16, "dependence": 0.12, "skew": 0.1, "crossing": 0.7}
FAULTS |= {"age": 0.4}


def simulate(faults: dict[str, float], n: int, rng: np.random.Generator) -> Tables:
    factors, arm, age = rng.standard_normal((5, n, 1)), np.arange(n) % 2, rng.normal(size=n)
    factors[0] += faults["skew"] * (factors[0] ** 2 - 1)
    b = np.tensordot(LOADINGS, factors, 1)

    def courses(t: Array) -> tuple[Array, Array, Array]:
        return b[0] + (0.4 + b[1]) * t, b[2] + (b[3] - 0.2) * t, b[4] + 0.3 * t - 0.3

    first, second, sign = courses(MIDDLES)
    of_arm = arm[:, None] * (faults["crossing"] * np.sign(0.9 - MIDDLES) - 0.3)
    ratios = np.exp(-1.4 + 0.6 * first - 0.3 * second + 0.2 * sign + of_arm)
    death = next_events(ratios, 1.2, rng, np.zeros(n), False)
    years = np.minimum(death, rng.uniform(0.75 * END, END, n))

    first, second, sign = courses(VISITS)
    one, other = rng.standard_normal((2, *first.shape))
    other = faults["dependence"] * one + np.sqrt(1 - faults["dependence"] ** 2) * other
    values = {
        "first": first + faults["bend"] * (VISITS - 0.8) ** 2 + 0.3 * one,
        "second": second + 0.3 * other * np.exp(faults["spread"] * (VISITS - 0.8)),
        "sign": 1 * (rng.random(sign.shape) < expit(sign + faults["age"] * age[:, None])),
    }
    who, visit = np.nonzero(years[:, None] >= VISITS)
    subjects = {"id": range(n), "arm": arm, "age": age, "years": years}
    return {
        "subjects": pd.DataFrame(subjects | {"status": 1 * (death == years)}),
        "visits": {"id": who, "t": VISITS[visit]} | {k: y[who, visit] for k, y in values.items()},
    }


SPEC = yaml.safe_load(
    HEADER
    + """
endpoints:
  first: {family: gaussian, formula: first ~ t, random: ~ t}
  second: {family: gaussian, formula: second ~ t, random: ~ t}
  sign: {family: bernoulli, formula: sign ~ t, random: ~ 1}
survival:
  time: years
  status: status
  censored: [0]
  events:
    death:
      status: [1]
      formula: ~ arm
      association: {first: [value], second: [value], sign: [value]}
residuals:
  population: {target: population, against: [time, age]}
  conditional: {target: conditional}
associations:
  conditional: {target: conditional, statistics: [pearson]}
discrepancies:
  events: {statistic: count(ever(sign == 1) and death), by: [arm]}
"""
)
HARD = Design(SPEC, partial(simulate, RIGHT), {})
WITH_FAULTS = Design(SPEC, partial(simulate, FAULTS), {})
TARGETS = (
    ("residuals.conditional", "trend(first, time)"),
    ("residuals.conditional", "spread(second, time)"),
    ("residuals.population", "trend(sign, age)"),
    ("associations.conditional", "pearson(first, second)"),
    ("effects.distribution", "skewness(first, Intercept)"),
    ("events.proportional_hazards", "proportional_hazards(death, arm)"),
)

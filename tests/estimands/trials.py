"""Small trials for the estimands' tests."""

import numpy as np
import pandas as pd

from jmreport.engine import plan
from jmreport.estimands.estimand import Estimand
from tests.studies import own_study

SURVIVAL = {"time": "end", "status": "status", "censored": "none"}
MARKER = {"family": "gaussian", "formula": "y ~ t * arm + age", "random": "~ t"}
DEATH = {"status": "death", "formula": "~ arm + age", "association": {"y": "value"}}
JOINT = {"endpoints": {"y": MARKER}, "survival": SURVIVAL | {"events": {"death": DEATH}}}
BY_ARM = {"treatment": "arm", "reference": "placebo"}


def trial(n=120, seed=0, effect=-0.3):
    """Treatment lowers the marker's slope, and the marker's level at entry raises the hazard."""
    rng = np.random.default_rng(seed)
    active, age = np.arange(n) % 2, rng.normal(size=n).round(1)
    level, rise = rng.normal(0.3 * age, 0.8), rng.normal(0.2 + effect * active, 0.25)
    death = rng.exponential(4 * np.exp(-0.6 * level - effect * active))
    end = np.minimum(death, np.minimum(rng.uniform(1, 9, n), 3))
    who, visit = np.nonzero(end[:, None] >= np.arange(7) / 2)
    subjects = {"id": range(n), "arm": np.where(active, "active", "placebo"), "age": age}
    subjects |= {"end": end, "status": np.where(end == death, "death", "none")}
    subjects |= {"site": np.arange(n) // 2 % 10}
    y = rng.normal(level[who] + rise[who] * visit / 2, 0.4)
    return {
        "subjects": pd.DataFrame(subjects),
        "visits": pd.DataFrame({"id": who, "t": visit / 2, "y": y}),
    }


def unfitted(folder, tables, seed=1, spread=0.3, **sections):
    """Each estimand, at parameters scattered about the starting values."""
    planned = plan(own_study(folder, tables, **sections))
    model = planned.model()
    theta = model.start(planned.cohort.dataset)[0]
    theta = theta + np.random.default_rng(seed).uniform(-spread, spread, len(theta))
    estimands = {
        name: Estimand.of(name, settings, planned.cohort, model, theta)
        for name, settings in planned.spec_file.spec.estimands.items()
    }
    return estimands, theta, {name: float(x) for name, x in model.reported(theta).items()}


def by_row(estimand, theta):
    values = estimand.jets(theta)[:, 0]
    return {
        (row.time, row.level, row.quantity, *filter(None, [row.category])): value
        for row, value in zip(estimand.rows, values, strict=True)
    }


def row_of(table, estimand, quantity="difference", **others):
    wanted = {"estimand": estimand, "quantity": quantity} | others
    (place,) = np.flatnonzero(table[list(wanted)].eq(pd.Series(wanted)).all(axis=1))
    return table.iloc[place]

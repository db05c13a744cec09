"""Simulated cohorts whose truth is known, and specs over them."""

import numpy as np
import pandas as pd

from tests.studies import own_study

VISITS = np.arange(0, 5, 0.5)
WINDOW = {"landmarks": 2, "window": 2, "parameters": "estimates"}
MARKER = {"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ t"}}


def marker_cohort(seed, n, association):
    """The marker starts much alike in all and then drifts, so its first value says little."""
    rng = np.random.default_rng(seed)
    start, slope, arm = rng.normal(0, 0.4, n), rng.normal(0, 0.5, n), np.arange(n) % 2
    grid = np.linspace(0, 5, 501)[1:]
    course = start[:, None] + slope[:, None] * grid
    hazard = 0.08 * np.exp(0.5 * arm[:, None] + association * course)
    death = np.sum(np.cumsum(hazard, axis=1) / 100 < rng.exponential(size=(n, 1)), axis=1) / 100
    death, end = death + rng.uniform(0.001, 0.01, n), np.minimum(rng.exponential(20, n), 5)
    time = np.minimum(death, end)
    who, visit = np.nonzero(time[:, None] > VISITS)
    y = start[who] + slope[who] * VISITS[visit] + rng.normal(0, 0.3, len(who))
    subjects = {"id": range(n), "arm": arm, "time": time, "status": 1 * (death < end)}
    visits = {"id": who, "t": VISITS[visit], "y": y}
    return {"subjects": pd.DataFrame(subjects), "visits": pd.DataFrame(visits)}


def survival(formula="~ arm", **death):
    death = {"status": 1, "formula": formula, "baseline": "exponential"} | death
    return {"time": "time", "status": "status", "censored": 0, "events": {"death": death}}


JOINT = {"endpoints": MARKER, "survival": survival(association={"y": "value"})}


def spec_with(folder, tables, settings, new=None, **sections):
    """One prediction, `p`, which is for the `new` tables if there are any."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = {}
    for name, table in (new or {}).items():
        pd.DataFrame(table).to_csv(folder / f"new_{name}.csv", index=False)
        sources[name] = {"file": f"new_{name}.csv", "id": "id"}
        sources[name] |= {"time": "t"} if name == "visits" else {}
    prediction = settings | ({"data": sources} if new else {})
    return own_study(folder, tables, predictions={"p": prediction}, **sections)

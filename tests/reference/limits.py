"""Writes the trials that limits.R fits: python -m tests.reference.limits FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.textbook import trial

NORMAL, BOTH = (2.0, np.log([0.5])), {"lower": 1.5, "upper": 2.6}
# By case: the keys of its endpoint, beside `formula: y ~ t + arm`. limits.R repeats them.
CASES = {
    "gaussian": {"family": "gaussian", "limits": BOTH},
    "lognormal": {
        "family": "gaussian",
        "formula": "log(y) ~ t + arm",
        "limits": {"lower": 0.7, "upper": 3},
    },
    "student_t": {"family": "student_t", "limits": BOTH},
    "intercept": {"family": "gaussian", "random": "~ 1", "limits": BOTH},
    "slope": {"family": "gaussian", "random": "~ t", "limits": BOTH},
    "precise": {"family": "gaussian", "random": "~ 1", "limits": {"lower": 1.8, "upper": 4}},
    "spread": {"family": "gaussian", "random": "~ 1", "spread": "~ t", "limits": BOTH},
    "mixed_t": {"family": "student_t", "random": "~ 1", "limits": {"lower": 1.2, "upper": 3.5}},
    "gamma": {"family": "gamma", "random": "~ 1", "limits": {"lower": 1.5, "upper": 5}},
    "beta": {"family": "beta", "random": "~ 1", "limits": {"lower": 0.15, "upper": 0.5}},
    "hazard": {"family": "gaussian", "random": "~ 1", "limits": BOTH},
}


def tables(case):
    """The values are not yet held at their limits."""
    family, rng = CASES[case]["family"], np.random.default_rng(1)
    link = {"gamma": "log", "beta": "logit"}.get(family, "identity")
    # In `precise`, the error is so small that a third of the subjects have no exact value.
    truth, sd = ((2.0, np.log([0.01])), 1.5) if case == "precise" else (NORMAL, 0.5)
    visits = trial(family, link, sd=sd, truth=truth if family == "gaussian" else None)
    visits = visits.drop(columns=["o", "n"])
    if case == "lognormal":
        visits["y"] = np.exp(visits.y - 2).where(lambda y: y > 0.7, 0)
    if case == "slope":
        visits["y"] += visits.t * rng.normal(0, 0.4, 80)[visits.id - 1]
    if case != "hazard":
        return {"visits": visits}
    end = rng.exponential(3 * np.exp(2 - visits.groupby("id").y.mean())).clip(0.05, 2.2)
    subjects = pd.DataFrame({"id": np.arange(80) + 1, "end": end, "died": 1 * (end < 2.2)})
    return {"subjects": subjects, "visits": visits[visits.t <= end[visits.id - 1]]}


if __name__ == "__main__":
    for case in CASES:
        for name, table in tables(case).items():
            table.to_csv(Path(sys.argv[1]) / f"{case}-{name}.csv", index=False)

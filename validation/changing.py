"""python -m validation.changing: bias and coverage with a switch, a waning effect and a lag.

At each half-yearly visit a subject may switch treatment, the more readily the higher the measured
marker. The switch moves the marker and the hazard. The arm's effect fades in a straight line, and
the hazard follows the marker as it was half a year before, less closely after year 2.
"""

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from validation.estimates import Design, main
from validation.files import HEADER, Tables

END, LAG, VISITS = 5.0, 0.5, 0.5 * np.arange(10)
VALUE = "death.value(y,lag=0.5)"
TRUTH = {
    "y.Intercept": 0.5,
    "y.t": 0.2,
    "y.switched": -0.4,
    "y.sigma": 0.3,
    "sd(y.Intercept)": 0.8,
    "sd(y.t)": 0.25,
    "cor(y.Intercept,y.t)": 0.3,
    "death.Intercept": -2.6,
    "death.arm": -0.8,
    "death.arm:time": 0.2,
    "death.switched": -0.5,
    VALUE: 0.9,
    f"{VALUE}:I(time > 2)": -0.4,
    "death.shape": 1.2,
}
SPEC = yaml.safe_load(
    HEADER
    + """
endpoints:
  y: {family: gaussian, formula: y ~ t + switched, random: ~ t}
survival:
  time: years
  status: died
  censored: [0]
  events:
    death:
      status: [1]
      formula: ~ arm + arm:time + switched
      association: {y: [value(lag=0.5), "value(lag=0.5):I(time > 2)"]}
"""
)


def simulate(n: int, rng: np.random.Generator, p: dict[str, float] = TRUTH) -> Tables:
    first, second = rng.standard_normal((2, n, 1))
    cor, arm = p["cor(y.Intercept,y.t)"], rng.integers(0, 2, (n, 1))
    level = p["y.Intercept"] + p["sd(y.Intercept)"] * first
    rise = p["y.t"] + p["sd(y.t)"] * (cor * first + np.sqrt(1 - cor**2) * second)
    untreated = rng.normal(level + rise * VISITS, p["y.sigma"])
    # A decision at one visit takes effect at the next.
    decided = rng.random(untreated.shape) < expit(untreated - 3)
    switch = np.where(decided, VISITS + VISITS[1], np.inf).min(axis=1, keepdims=True)

    grid = np.linspace(0, END, 1001)
    t = (grid[1:] + grid[:-1]) / 2
    earlier = np.maximum(t - LAG, 0)
    marker = level + rise * earlier + p["y.switched"] * (earlier > switch)
    log = p["death.Intercept"] + arm * (p["death.arm"] + p["death.arm:time"] * t)
    log += p["death.switched"] * (t > switch)
    log += (p[VALUE] + p[f"{VALUE}:I(time > 2)"] * (t > 2)) * marker
    steps = np.diff(grid ** p["death.shape"]) * np.exp(log)
    cumulative = np.cumulative_sum(steps, axis=1, include_initial=True)
    pairs = zip(rng.exponential(size=n), cumulative, strict=True)
    death = np.array([np.interp(needed, own, grid, right=np.inf) for needed, own in pairs])

    years = np.minimum(death, rng.uniform(3, END, n))
    who, visit = np.nonzero(years[:, None] >= VISITS)
    switched = 1 * (switch <= VISITS)[who, visit]
    y = untreated[who, visit] + p["y.switched"] * switched
    subjects = {"id": range(n), "arm": arm[:, 0], "years": years, "died": 1 * (death == years)}
    return {
        "subjects": pd.DataFrame(subjects),
        "visits": {"id": who, "t": VISITS[visit], "y": y, "switched": switched},
    }


DESIGN = Design(SPEC, simulate, TRUTH)

if __name__ == "__main__":
    main("changing", {"changing": DESIGN})

"""python -m validation.event_histories [DESIGN ...]: bias and coverage for events that are found at
scans, and for events that recur. Nothing in the simulation comes from jmreport.

quarterly      a marker is measured at quarterly scans, and drives progression; death competes
unequal_scans  no marker and no effect; one arm is scanned every 6 weeks and the other every 13
as_if_exact    the same trials, with each progression taken to happen at the scan that found it
total, gap     flares recur on that clock; the marker and the flares' frailty drive death
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import yaml

from validation.estimates import Design, main
from validation.files import HEADER, Tables
from validation.generator import Array

END = 2.0
GRID = np.linspace(0, END, 401)
MIDDLES = (GRID[1:] + GRID[:-1]) / 2


def next_events(
    ratios: Array, shape: float, rng: np.random.Generator, since: Array, gap: bool
) -> Array:
    """Each subject's next event after `since`, under a Weibull hazard times its `ratios` on the
    grid. Inf beyond the end."""
    origin = since[:, None] * gap
    edges = (np.maximum(GRID, since[:, None]) - origin) ** shape
    cumulative = np.cumulative_sum(np.diff(edges) * ratios, axis=1, include_initial=True)
    each = zip(rng.exponential(size=len(since)), cumulative, edges, strict=True)
    found = np.array([np.interp(needed, own, at, right=np.inf) for needed, own, at in each])
    return origin[:, 0] + found ** (1 / shape)


def _effects(p: dict[str, float], n: int, rng: np.random.Generator) -> dict[str, Array]:
    names = [name[3:-1] for name in p if name.startswith("sd(")]
    cors = np.array([[p.get(f"cor({a},{b})", 0.0) for a in names] for b in names])
    draws = rng.multivariate_normal(np.zeros(len(names)), cors + cors.T + np.eye(len(names)), n)
    return {name: p[f"sd({name})"] * draws[:, [k]] for k, name in enumerate(names)}


def _course(
    p: dict[str, float], n: int, rng: np.random.Generator
) -> tuple[Array, Callable[[Array], Array], Callable[[str], Array]]:
    """Each subject's arm, its true marker at any times, and each event's hazard ratios."""
    b, arm = _effects(p, n, rng), np.arange(n)[:, None] % 2

    def marker(t: Array) -> Array:
        rise = p["y.t"] + p["y.t:arm"] * arm + b.get("y.t", 0)
        return p["y.Intercept"] + b["y.Intercept"] + rise * t

    def ratios(event: str) -> Array:
        log = p[f"{event}.Intercept"] + p.get(f"{event}.arm", 0) * arm
        log = log + p.get(f"{event}.value(y)", 0) * marker(MIDDLES)
        loading = p.get(f"{event}.frailty(flare)", 1.0 * (event == "flare"))
        return np.exp(log + loading * b.get("flare.frailty", 0))

    return arm[:, 0], marker, ratios


def _measured(
    marker: Callable[[Array], Array], times: Array, years: Array, rng: np.random.Generator
) -> dict[str, Array]:
    who, visit = np.nonzero(times <= years[:, None])
    y = rng.normal(marker(times), MARKER["y.sigma"])
    return {"id": who, "t": times[who, visit], "y": y[who, visit]}


def _scanned(
    scans: Array, progression: Array, death: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """A tenth leave early, at a scan. A first event by the last scan is recorded."""
    n = len(scans)
    rows, count = np.arange(n), np.isfinite(scans).sum(axis=1)
    last = scans[rows, np.where(rng.random(n) < 0.1, rng.integers(1, count), count - 1)]
    ends = np.array([last, progression, death])
    status, place = ends.argmin(axis=0), np.sum(scans < ends.min(axis=0)[:, None], axis=1)
    return {
        "years": np.where(status == 1, scans[rows, place], ends.min(axis=0)),
        "status": status,
        "last_scan": np.where(status == 1, scans[rows, place - 1], np.nan),
    }


def _scans(waits: Array, rng: np.random.Generator) -> Array:
    """From time 0, each within a week of its day. Inf for those beyond the end."""
    planned = waits[:, None] * np.arange(int(END / waits.min()) + 1)
    held = planned + rng.uniform(-0.02, 0.02, planned.shape) * (planned > 0)
    return np.where(planned < END, held, np.inf)


def quarterly(n: int, rng: np.random.Generator) -> Tables:
    p, (arm, marker, ratios) = QUARTERLY, _course(QUARTERLY, n, rng)
    ends = (
        next_events(ratios(event), p[f"{event}.shape"], rng, np.zeros(n), False)
        for event in ("progression", "death")
    )
    scans = _scans(np.full(n, 0.25), rng)[:, :-1]
    subjects = pd.DataFrame({"id": range(n), "arm": arm} | _scanned(scans, *ends, rng))
    return {"subjects": subjects, "visits": _measured(marker, scans, subjects.years.values, rng)}


def unequal_scans(n: int, rng: np.random.Generator) -> Tables:
    arm, rate = np.arange(n) % 2, np.exp(NO_EFFECT["progression.Intercept"])
    scans = _scans(np.where(arm, 13, 6) / 52, rng)
    ends = rng.exponential(1 / rate, n), np.full(n, np.inf)
    return {"subjects": pd.DataFrame({"id": range(n), "arm": arm} | _scanned(scans, *ends, rng))}


def recurring(p: dict[str, float], gap: bool, n: int, rng: np.random.Generator) -> Tables:
    arm, marker, ratios = _course(p, n, rng)
    death = next_events(ratios("death"), p["death.shape"], rng, np.zeros(n), False)
    years = np.minimum(death, rng.uniform(END / 2, END, n))
    who, last, of_flares, flares = np.arange(n), np.zeros(n), ratios("flare"), []
    while len(who):
        last = next_events(of_flares[who], p["flare.shape"], rng, last, gap)
        who, last = who[last <= years[who]], last[last <= years[who]]
        flares.append(pd.DataFrame({"id": who, "t": last}))
    subjects = {"id": range(n), "arm": arm, "years": years, "status": 1 * (death == years)}
    return {
        "subjects": pd.DataFrame(subjects),
        "visits": _measured(marker, np.tile(0.4 * np.arange(5), (n, 1)), years, rng),
        "flares": pd.concat(flares),
    }


MARKER = {"y.Intercept": 0.5, "y.t": 0.4, "y.t:arm": -0.3, "y.sigma": 0.3, "sd(y.Intercept)": 0.8}
SLOPE = {"sd(y.t)": 0.5, "cor(y.Intercept,y.t)": 0.3}
QUARTERLY = MARKER | SLOPE
QUARTERLY |= {"progression.Intercept": -0.4, "progression.arm": -0.4, "progression.value(y)": 0.7}
QUARTERLY |= {"progression.shape": 1.0, "death.Intercept": -1.4, "death.value(y)": 0.4}
QUARTERLY |= {"death.shape": 1.2}
NO_EFFECT = {"progression.Intercept": 0.3, "progression.arm": 0.0, "progression.shape": 1.0}
FLARES = MARKER | {"sd(flare.frailty)": 0.7, "cor(y.Intercept,flare.frailty)": 0.3}
FLARES |= {"flare.Intercept": 0.4, "flare.arm": -0.5, "flare.shape": 1.2, "death.Intercept": -1.6}
FLARES |= {"death.value(y)": 0.5, "death.frailty(flare)": 0.7, "death.shape": 1.2}
# The marker's value can be told from a correlated frailty only by how it changes.
WITH_VALUE = FLARES | SLOPE | {"cor(y.t,flare.frailty)": 0.2, "flare.value(y)": 0.3}

SCANS = yaml.safe_load(
    HEADER
    + """
endpoints:
  y: {family: gaussian, formula: y ~ t + t:arm, random: ~ t}
survival:
  time: years
  status: status
  censored: [0]
  events:
    progression: {status: [1], formula: ~ arm, after: last_scan, association: {y: [value]}}
    death: {status: [2], association: {y: [value]}}
"""
)
NO_MARKER = deepcopy(SCANS)
del NO_MARKER["endpoints"], NO_MARKER["data"]["visits"], NO_MARKER["survival"]["events"]["death"]
del NO_MARKER["survival"]["events"]["progression"]["association"]
AS_IF_EXACT = deepcopy(NO_MARKER)
AS_IF_EXACT["survival"]["events"]["progression"]["after"] = "exact"
TOTAL = yaml.safe_load(
    HEADER
    + """
endpoints:
  y: {family: gaussian, formula: y ~ t + t:arm, random: ~ t}
survival:
  time: years
  status: status
  censored: [0]
  events:
    death: {status: [1], association: {y: [value], flare: [frailty]}}
recurrent:
  flare: {data: {file: flares.csv, id: id, time: t}, formula: ~ arm, association: {y: [value]}}
"""
)
GAP = deepcopy(TOTAL)
GAP["endpoints"]["y"]["random"], GAP["recurrent"]["flare"]["timescale"] = "~ 1", "gap"
del GAP["recurrent"]["flare"]["association"]

DESIGNS = {
    "quarterly": Design(SCANS, quarterly, QUARTERLY),
    "unequal_scans": Design(NO_MARKER, unequal_scans, NO_EFFECT),
    "as_if_exact": Design(AS_IF_EXACT, unequal_scans, NO_EFFECT),
    "total": Design(TOTAL, partial(recurring, WITH_VALUE, False), WITH_VALUE),
    "gap": Design(GAP, partial(recurring, FLARES, True), FLARES),
}

if __name__ == "__main__":
    main("event_histories", DESIGNS, subjects=500)

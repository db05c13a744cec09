"""python -m validation.estimands: the bias of each kind of estimand, and how often it is covered.

| Row | Trials |
| --- | --- |
| `informative` | dropout follows the marker and competes with death; treatment acts on both |
| `binary` | a yes or no at each visit, whose logit dropout follows |
| `robust` | skewed errors whose variance differs by arm and time; dropout is at random |
| `small` | 30 subjects: the association's true bias, beside the one that a run reports |

`simulate` and `truths` share no code with jmreport. A truth is for the trial's own covariates.
"""

import argparse
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from numpy.typing import NDArray
from scipy.special import expit, softmax

from jmreport.data import build_cohort
from jmreport.engine.analysis import analyse
from jmreport.engine.planning import Plan, plan_for
from jmreport.estimands.running import estimand_results
from jmreport.parallel import Workers
from jmreport.spec import SpecFile, load_spec

Array = NDArray[Any]
Label = tuple[str, float, str, str]
LABEL = ["estimand", "time", "level", "quantity"]
VISITS, TIMES = np.arange(0, 4, 0.5), (1.0, 3.0)
EDGES = np.linspace(0, 4, 401)
MIDDLES = (EDGES[1:] + EDGES[:-1]) / 2
SLOPE, ON_SLOPE, COR = 0.3, -0.25, 0.3
ASSOCIATION = "dropout.value(y)"
WALD_95 = 1.959964


@dataclass(frozen=True)
class Event:
    """Its hazard is shape × t^(shape − 1) × exp(intercept + arm + severe + value × marker)."""

    intercept: float
    arm: float
    severe: float
    value: float
    shape: float


@dataclass(frozen=True)
class Row:
    events: dict[str, Event]
    size: int = 300
    treated: float = 0.5
    family: str = "gaussian"
    skewed: bool = False
    sd_level: float = 0.8
    sd_slope: float = 0.3


DROPOUT, DEATH = Event(-2.4, -0.4, 0.3, 0.7, 1.2), Event(-2.8, -0.2, 0.4, 0.3, 1.1)
ROWS = {
    "informative": Row({"dropout": DROPOUT, "death": DEATH}),
    "binary": Row({"dropout": DROPOUT}, family="bernoulli", sd_level=1.5, sd_slope=0),
    "robust": Row({}, treated=0.3, skewed=True),
    "small": Row({"dropout": Event(-1.9, -0.4, 0.3, 0.7, 1.2)}, size=30),
}


def _marker(row: Row, z: Array, arm: Array | int, severe: Array | int, t: Array) -> Array:
    """(subjects, times), at standard normal `z` of shape (2, subjects)."""
    level = 0.6 * severe + row.sd_level * z[0]
    rise = SLOPE + ON_SLOPE * arm + row.sd_slope * (COR * z[0] + np.sqrt(1 - COR**2) * z[1])
    return np.asarray(level[:, None] + rise[:, None] * t)


def _hazards(event: Event, marker: Array, arm: Array | int, severe: Array | int) -> Array:
    """(subjects, cells): the hazard that each cell of time holds."""
    own = np.reshape(event.intercept + event.arm * arm + event.severe * severe, (-1, 1))
    return np.asarray(np.diff(EDGES**event.shape) * np.exp(own + event.value * marker))


def simulate(row: Row, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    n = row.size
    arm = (np.arange(n) < row.treated * n).astype(int)
    severe, z = rng.binomial(1, 0.4, n), rng.standard_normal((2, n))
    ends = {"none": rng.uniform(2.5 if row.events else 1, 4, n)}
    for name, event in row.events.items():
        spent = _hazards(event, _marker(row, z, arm, severe, MIDDLES), arm, severe).cumsum(axis=1)
        pairs = zip(rng.exponential(size=n), spent, strict=True)
        ends[name] = np.array([np.interp(e, np.append(0, s), EDGES, right=9) for e, s in pairs])
    end, status = pd.DataFrame(ends).min(axis=1), pd.DataFrame(ends).idxmin(axis=1)
    y = _marker(row, z, arm, severe, VISITS)
    if row.family == "bernoulli":
        y = rng.binomial(1, expit(y))
    elif row.skewed:
        # A lognormal with a skewness of 2.9 and an excess kurtosis of 18.
        errors = rng.lognormal(0, 0.7, y.shape) - np.exp(0.7**2 / 2)
        y += errors * np.outer(1 + arm, 0.25 + 0.2 * VISITS)
    else:
        y = rng.normal(y, 0.5)
    who, visit = np.nonzero(np.greater_equal.outer(end.to_numpy(), VISITS))
    subjects = {"id": range(n), "arm": arm, "severe": severe, "end": end, "status": status}
    return {
        "subjects.csv": pd.DataFrame(subjects),
        "visits.csv": pd.DataFrame({"id": who, "t": VISITS[visit], "y": y[who, visit]}),
    }


@cache
def _expected(name: str, in_marker: int, in_hazards: int, severe: int) -> pd.DataFrame:
    """By time, over a dense grid of the random effects, with the arm set in each part."""
    row, axis = ROWS[name], np.linspace(-6, 6, 41)
    z = np.reshape(np.meshgrid(axis, axis), (2, -1))
    weights, at = softmax(-np.sum(z**2, axis=0) / 2), np.searchsorted(MIDDLES, TIMES)
    mean = _marker(row, z, in_marker, severe, EDGES[at])
    found = {"mean": expit(mean) if row.family == "bernoulli" else mean}
    if row.events:
        marker = _marker(row, z, in_marker, severe, MIDDLES)
        hazards = {k: _hazards(e, marker, in_hazards, severe) for k, e in row.events.items()}
        total = np.sum(list(hazards.values()), axis=0)
        survival = np.exp(-total.cumsum(axis=1))
        falls = -np.diff(survival, prepend=1)
        found |= {k: (falls * own / total).cumsum(axis=1)[:, at - 1] for k, own in hazards.items()}
        found["rmst"] = (falls / total * np.diff(EDGES)).cumsum(axis=1)[:, at - 1]
        found["survival"] = survival[:, at - 1]
        found["event_free"] = found["mean"] * found["survival"]
    return pd.DataFrame({key: weights @ values for key, values in found.items()}, TIMES)


def truths(name: str, share_severe: float) -> dict[Label, float]:
    def under(in_marker: int, in_hazards: int) -> pd.DataFrame:
        mild, severe = (_expected(name, in_marker, in_hazards, k) for k in (0, 1))
        both = (1 - share_severe) * mild + share_severe * severe
        return both.assign(event_free=both.event_free / both.survival) if "rmst" in both else both

    control, between, treated = under(0, 0), under(0, 1), under(1, 1)
    quantities = {
        ("0", "value"): control,
        ("1", "value"): treated,
        ("1", "difference"): treated - control,
        ("1", "ratio"): treated / control,
        ("1", "direct"): between - control,
        ("1", "indirect"): treated - between,
    }
    return {("contrast", 0.0, "", "value"): 3 * (SLOPE + ON_SLOPE)} | {
        (estimand, time, *label): table[estimand][time]
        for label, table in quantities.items()
        for estimand in table.columns
        for time in TIMES
    }


def _estimands(name: str) -> dict[str, Any]:
    by_arm = {"treatment": "arm", "reference": 0, "times": list(TIMES)}
    found = {
        "contrast": {"kind": "contrast", "weights": {"y.t": 3, "y.t:arm": 3}},
        "mean": {"kind": "mean"} | by_arm,
        "event_free": {"kind": "mean", "among": "event_free"} | by_arm,
        "dropout": {"kind": "risk", "event": "dropout"} | by_arm,
        "death": {"kind": "risk", "event": "death"} | by_arm,
        "rmst": {"kind": "rmst"} | by_arm,
    }
    wanted = {"binary": ["mean"], "robust": ["contrast", "mean"], "small": ["contrast"]}
    return {key: found[key] for key in wanted.get(name, found)}


@cache
def _spec(name: str, seed: int = 0, replicates: int = 0) -> SpecFile:
    row = ROWS[name]
    endpoint = {"family": row.family, "formula": "y ~ t * arm + severe"}
    spec = {
        "jmreport": 1,
        "study": {"id": "estimands", "title": "A simulated trial", "version": "1"},
        "seeds": {"master": seed},
        "data": {
            "subjects": {"file": "subjects.csv", "id": "id"},
            "visits": {"file": "visits.csv", "id": "id", "time": "t"},
        },
        "endpoints": {"y": endpoint | {"random": "~ t" if row.sd_slope else "~ 1"}},
        "estimands": _estimands(name),
        "automatic_checks": {"replicates": replicates} if replicates else {"reference": "none"},
    }
    if row.events:
        hazard = {"formula": "~ arm + severe", "association": {"y": ["value"]}}
        events = {event: {"status": event} | hazard for event in row.events}
        spec["survival"] = {"time": "end", "status": "status", "censored": "none", "events": events}
    with TemporaryDirectory() as folder:
        # JSON is YAML, and writes no alias for a list that is used twice.
        Path(folder, "study.yaml").write_text(json.dumps(spec))
        return load_spec(Path(folder, "study.yaml"))


def _tables(name: str, index: int) -> dict[str, pd.DataFrame]:
    return simulate(ROWS[name], np.random.default_rng([zlib.crc32(name.encode()), index]))


def _planned(spec: SpecFile, tables: dict[str, pd.DataFrame]) -> Plan:
    return plan_for(spec, build_cohort(spec, tables))


def _rows(name: str, indices: Sequence[int]) -> list[list[dict[str, Any]]]:
    studies = []
    for tables in (_tables(name, index) for index in indices):
        study = _planned(_spec(name), tables).fitted()
        truth, rows = truths(name, tables["subjects.csv"].severe.mean()), []
        for result in estimand_results(_spec(name).spec, study.cohort, study.fit):
            for row in result.rows:
                label = result.name, row.time or 0.0, row.level, row.quantity
                rows.append(dict(row) | dict(zip(LABEL, label, strict=True), truth=truth[label]))
        studies.append(rows)
    return studies


def coverage(name: str, studies: int, workers: Workers) -> pd.DataFrame:
    """A trial that gives no interval has not covered the truth."""
    trials = workers.map(name, partial(_rows, name), range(studies))
    found = pd.DataFrame([row for trial in trials for row in trial])
    errors = found.estimate - found.truth
    groups = found.assign(
        error=errors,
        covered=found.truth.between(found.lower, found.upper),
        robust=errors.abs() <= WALD_95 * found.se_robust,
    ).groupby(LABEL, sort=False)
    columns = {
        "truth": groups.truth.mean(),
        "bias_in_se": groups.error.mean() / groups.se.mean(),
        "sd_over_se": groups.error.std() / groups.se.mean(),
        "coverage": groups.covered.sum() / studies,
        "robust_coverage": groups.robust.sum() / studies,
        "no_interval": 1 - groups.lower.count() / studies,
    }
    return pd.DataFrame(columns)


def _associations(indices: Sequence[int]) -> list[float]:
    fits = (_planned(_spec("small"), _tables("small", k)).fitted().fit for k in indices)
    return [np.nan if f.failure else f.estimates[list(f.names).index(ASSOCIATION)] for f in fits]


def _reported(replicates: int, indices: Sequence[int]) -> list[dict[str, Any]]:
    plans = (_planned(_spec("small", k, replicates), _tables("small", k)) for k in indices)
    runs = (analyse(planned, Workers()).results.replicated_estimates for planned in plans)
    return [next((dict(e) for e in run if e.name == ASSOCIATION), {}) for run in runs]


def small_sample_bias(studies: int, runs: int, replicates: int, workers: Workers) -> pd.DataFrame:
    """As a share of the truth, which for a run's replicates is that run's own estimate."""
    estimates = pd.Series(workers.map("small", _associations, range(studies)))
    own = workers.map("whole runs", partial(_reported, replicates), range(runs))
    reported = pd.DataFrame(own, columns=["bias", "truth"], dtype=float)
    shares = {
        "true": estimates / ROWS["small"].events["dropout"].value - 1,
        "reported": reported.bias / reported.truth,
    }
    summary = {
        key: each.agg(["mean", "sem", "median", "count", "size"]) for key, each in shares.items()
    }
    return pd.DataFrame(summary).T.rename(columns={"count": "with_value", "size": "studies"})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.estimands")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=20, help="whole runs, for the row small")
    parser.add_argument("--replicates", type=int, default=100, help="in each whole run")
    parser.add_argument("--jobs", type=int, default=cpu_count())
    options = parser.parse_args()
    workers = Workers(options.jobs)
    for name in options.rows:
        if name == "small":
            runs = min(options.runs, options.studies)
            table = small_sample_bias(options.studies, runs, options.replicates, workers)
        else:
            table = coverage(name, options.studies, workers)
        print(f"{name}\n{table.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()

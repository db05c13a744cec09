"""Simulated trials of chosen shapes, written as files with a spec."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml


@dataclass(frozen=True)
class Shape:
    subjects: int
    visits: int = 16
    """Planned; about 64% of them take place."""
    endpoints: int = 1
    covariates: int = 2
    uneven: bool = False
    """One subject in fifty is seen fifty times as often."""
    changing: bool = False
    """With a dose that changes at each visit, and so breaks the hazard there."""
    linked: bool = True
    replicates: int = 4


def write_study(folder: Path, shape: Shape, **sections: object) -> Path:
    n, rng = shape.subjects, np.random.default_rng(shape.subjects)
    level, slope = rng.normal(0.5, 1, n), rng.normal(0.2, 0.15, n)
    x = {f"x{k}": rng.normal(size=n).round(3) for k in range(shape.covariates)}
    death = rng.exponential(np.exp(3.5 - level - 0.4 * x["x0"]))
    years = np.minimum(death, rng.uniform(8, 12, n)).round(5) + 1e-5
    gaps = 12 / shape.visits / np.where(shape.uneven & (np.arange(n) % 50 == 0), 50, 1)
    counts = np.ceil(years / gaps).astype(int)
    who = np.repeat(np.arange(n), counts)
    year = (np.arange(len(who)) - (np.cumsum(counts) - counts)[who]) * gaps[who]
    visits, endpoints = {"id": who, "year": np.floor(year * 1e5) / 1e5}, {}
    if shape.changing:
        visits["dose"] = rng.normal(size=len(who)).round(2)
    for k in range(shape.endpoints):
        own = level + rng.normal(0, 0.7, n) * (k > 0)
        mean = own[who] + slope[who] * year * (k == 0)
        visits[f"y{k}"] = rng.normal(mean, 0.35).round(3)
        formula = f"y{k} ~ year + {' + '.join(x)}" + " + dose" * shape.changing
        endpoints[f"y{k}"] = {"family": "gaussian", "formula": formula, "random": "~ 1"}
    endpoints["y0"]["random"] = "~ year"
    subjects = {"id": np.arange(n), "years": years, "died": 1 * (death < years)} | x
    subjects["drug"] = np.arange(n) % 2
    pd.DataFrame(subjects).to_csv(folder / "subjects.csv", index=False)
    pd.DataFrame(visits).to_csv(folder / "visits.csv", index=False)
    event = {"status": 1, "formula": f"~ drug + {' + '.join(x)}"}
    event["association"] = {"y0": "value"} if shape.linked else {}
    spec = {
        "jmreport": 1,
        "study": {"id": "simulated", "title": "A simulated trial", "version": "1"},
        "seeds": {"master": 1},
        "data": {
            "subjects": {"file": "subjects.csv", "id": "id"},
            "visits": {"file": "visits.csv", "id": "id", "time": "year"},
        },
        "endpoints": endpoints,
        "survival": {"time": "years", "status": "died", "censored": 0, "events": {"death": event}},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(spec | sections, sort_keys=False))
    return folder / "study.yaml"

"""A simulated trial with a marker, relapses, progression found at scans, and death."""

import numpy as np
import pandas as pd

from tests.studies import own_study

MARKER = {"y": {"family": "gaussian", "formula": "y ~ t", "random": "~ 1"}}
RELAPSE = {"data": {"file": "relapses.csv", "id": "id", "time": "t"}, "formula": "~ arm"}
DEATH = {"status": "death", "formula": "~ arm"}
PROGRESSION = {"status": "progression", "after": "after", "formula": "~ arm"}
SCAN, END = 0.5, 3.0


def tables(n=60, seed=2):
    rng = np.random.default_rng(seed)
    level, own = rng.normal(size=(2, n))
    frailty, arm = 0.4 * level + 0.7 * own, np.arange(n) % 2
    death = rng.exponential(5 * np.exp(-0.6 * frailty))
    progression = rng.exponential(4 * np.exp(0.4 * arm - 0.5 * level))
    first = np.minimum(death, progression)
    status = np.select([first > END, death < progression], ["none", "death"], "progression")
    found = status == "progression"
    end = np.where(found, np.ceil(first / SCAN) * SCAN, np.minimum(first, END).round(4))
    subjects = {"id": range(n), "arm": arm, "x": rng.normal(size=n).round(2), "end": end}
    subjects |= {"status": status, "after": np.where(found, end - SCAN, np.nan)}
    who = np.repeat(np.arange(n), rng.poisson(1.2 * end * np.exp(frailty - 0.5 * arm)))
    relapses = {"id": who, "t": end[who] * rng.uniform(0.01, 0.99, len(who))}
    who, visit = np.nonzero(end[:, None] >= np.arange(7) * SCAN)
    y = (level[who] + 0.2 * visit * SCAN + rng.normal(0, 0.5, len(who))).round(3)
    visits = {"id": who, "t": visit * SCAN, "y": y}
    named = {"subjects": subjects, "visits": visits, "relapses": relapses}
    return {name: pd.DataFrame(table) for name, table in named.items()}


def study(folder, events=None, relapse=RELAPSE, given=None, **sections):
    """With the given terminal events. Any other ending counts as censoring."""
    given = dict(given or tables())
    folder.mkdir(parents=True, exist_ok=True)
    given.pop("relapses").to_csv(folder / "relapses.csv", index=False)
    if "endpoints" not in sections:
        del given["visits"]
    survival = {"time": "end"}
    if events:
        others = [each for each in ("none", "death", "progression") if each not in events]
        survival |= {"status": "status", "censored": others, "events": events}
    recurrent = {"recurrent": {"relapse": relapse}} if relapse else {}
    return own_study(folder, given, survival=survival, **recurrent, **sections)

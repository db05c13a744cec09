"""python -m benchmarks.recurrent [FOLDER]: the fit as occurrences grow, and beside JMbayes2.

FOLDER has the colorectal trial of R's frailtypack: `subjects.csv` (id, years, death, treatment,
age, who.PS), `visits.csv` (id, year, tumor.size) and `lesions.csv` (id, year).
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks.peers import peer_figures
from benchmarks.timing import seconds
from jmreport.parallel import one_core
from validation.files import HEADER, planned_from

# The frailty is independent of the marker's effects, as it is in JMbayes2.
COLORECTAL = """
dependence: independent
endpoints:
  size:
    family: gaussian
    formula: tumor.size ~ t * treatment + age + C(who.PS)
    random: ~ t
    limits: {lower: -3.33}
survival:
  time: years
  status: death
  censored: [0]
  events:
    death:
      status: [1]
      formula: ~ treatment + age + C(who.PS)
      association: {size: [value], lesion: [frailty]}
recurrent:
  lesion:
    data: {file: lesions.csv, id: id, time: t}
    formula: ~ treatment + age + C(who.PS)
    association: {size: [value]}
"""
SUBJECTS = 300


def fit_seconds(spec: dict[str, Any], tables: dict[str, pd.DataFrame]) -> float:
    planned = planned_from(spec, tables)
    if failure := planned.fitted().fit.failure:
        raise RuntimeError(failure)
    return seconds(planned.fitted, 3)


def occurring(rate: int, timescale: str) -> float:
    rng, spec = np.random.default_rng(rate), yaml.safe_load(HEADER + "survival: {time: years}")
    del spec["data"]["visits"]
    source = {"file": "flares.csv", "id": "id", "time": "t"}
    spec["recurrent"] = {"flare": {"data": source, "formula": "~ arm", "timescale": timescale}}
    subjects = pd.DataFrame({"id": range(SUBJECTS), "arm": np.arange(SUBJECTS) % 2, "years": 1})
    who = np.repeat(subjects.id, rng.poisson(rate * rng.lognormal(-0.125, 0.5, SUBJECTS)))
    flares = pd.DataFrame({"id": who, "t": rng.random(len(who))})
    return fit_seconds(spec, {"subjects": subjects, "flares": flares})


def colorectal(folder: Path) -> None:
    names = ("subjects", "visits", "lesions")
    tables = {k: pd.read_csv(folder / f"{k}.csv").rename(columns={"year": "t"}) for k in names}
    spec = yaml.safe_load(HEADER + COLORECTAL)
    spec["data"]["visits_after_follow_up"] = "drop"
    ours = {"with the floor": fit_seconds(spec, tables)}
    del spec["endpoints"]["size"]["limits"]
    ours["without it"] = fit_seconds(spec, tables)
    peer = peer_figures("recurrent.R", folder)
    for label, own in ours.items():
        beside = (
            f"JMbayes2 {peer['fit']:.0f} s, {peer['fit'] / own:.0f} times" if peer else "no peer"
        )
        print(f"colorectal {label}: {own:.2f} s; {beside}")


def main() -> None:
    with one_core():
        for timescale in ("total", "gap"):
            times = [f"{rate}: {occurring(rate, timescale):.2f} s" for rate in (2, 20, 200)]
            print(f"{timescale} time, by occurrences a subject:", ", ".join(times), flush=True)
        for folder in sys.argv[1:]:
            colorectal(Path(folder))


if __name__ == "__main__":
    main()

"""python -m validation.likelihood_ratios: how often each test rejects a true null, at the 5% level.

The marker is linear in time, with a random intercept and normal errors. It drives deaths, but not
relapses. The counts are Poisson. A study with no p-value is counted apart, and is no rejection.
"""

import argparse
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import yaml
from joblib import cpu_count

from jmreport.engine.answer.alternatives import alternatives_stage, started_alternatives
from jmreport.parallel import Workers
from validation.files import HEADER, Tables, planned_from

LEVEL, END, VISITS = 0.05, 5.0, np.arange(5.0)
RISE, ASSOCIATION = 0.2, 0.6
JOINT = f"""
endpoints:
  y: {{family: gaussian, formula: y ~ t + age, random: ~ 1}}
survival:
  time: years
  status: status
  censored: [none]
  events:
    death: {{status: [death], formula: ~ arm, baseline: exponential, association: {{y: [value]}}}}
    relapse: {{status: [relapse], baseline: exponential, association: {{y: [value]}}}}
alternatives:
  dropped_covariate: {{endpoints: {{y: {{formula: y ~ t}}}}}}
  dropped_association: {{survival: {{events: {{relapse: {{association: null}}}}}}}}
  fixed_value: {{fixed: {{death.value(y): {ASSOCIATION}}}}}
  spline_time: {{endpoints: {{y: {{formula: "y ~ ns(t, 3) + age"}}}}}}
  random_slope: {{endpoints: {{y: {{random: ~ t}}}}}}
  student_t: {{endpoints: {{y: {{family: student_t}}}}}}
"""
COUNTS = """
endpoints:
  seizures: {family: poisson, formula: seizures ~ t + arm, random: ~ 1}
alternatives:
  negative_binomial: {endpoints: {seizures: {family: negative_binomial}}}
"""


def simulate(n: int, rng: np.random.Generator) -> tuple[Tables, Tables]:
    """For the joint model, and for the counts, which nobody leaves."""
    arm, age, level = rng.integers(0, 2, n), rng.normal(60, 10, n), rng.normal(0, 0.8, n)
    # The hazard of death is rate · exp(growth · t), which is inverted exactly.
    rate, growth = np.exp(-2.6 - 0.3 * arm + ASSOCIATION * level), ASSOCIATION * RISE
    death = np.log1p(growth * rng.exponential(size=n) / rate) / growth
    ends = np.array([death, rng.exponential(12, n), np.full(n, END)])
    years, status = ends.min(axis=0), np.array(["death", "relapse", "none"])[ends.argmin(axis=0)]
    subjects = {"id": range(n), "arm": arm, "age": age, "years": years, "status": status}
    who, t = np.repeat(np.arange(n), len(VISITS)), np.tile(VISITS, n)
    y = rng.normal(level[who] + RISE * t, 0.5)
    seizures = rng.poisson(np.exp(1.2 + 0.1 * t - 0.3 * arm[who] + 0.6 * level[who]))
    visits = pd.DataFrame({"id": who, "t": t, "y": y, "seizures": seizures})
    return (
        {"subjects": subjects, "visits": visits[t <= years[who]]},
        {"subjects": subjects, "visits": visits},
    )


def _tests(size: int, indices: Sequence[int]) -> list[pd.DataFrame]:
    return [pd.DataFrame(_rows(size, k), columns=["null", "p", "reason"]) for k in indices]


def _rows(size: int, index: int) -> list[tuple[str, float, str | None]]:
    rows, both = [], simulate(size, np.random.default_rng([16, index]))
    for spec, tables in zip((JOINT, COUNTS), both, strict=True):
        planned, workers = planned_from(yaml.safe_load(HEADER + spec), tables), Workers()
        study, others = planned.fitted(), started_alternatives(planned, workers)()
        for model in alternatives_stage(planned, study, others, workers).findings.alternatives[1:]:
            p, reason = model.test.p_value, model.failure or model.test.no_test
            rows.append((model.name, np.nan if p is None else p, reason))
    return rows


def tests(studies: int, size: int, workers: Workers) -> pd.DataFrame:
    return pd.concat(workers.map("Studies", partial(_tests, size), range(studies)))


def summary(found: pd.DataFrame) -> pd.DataFrame:
    rates = found.assign(rejected=found.p < LEVEL, no_p=found.p.isna())
    return rates.groupby("null", sort=False)[["rejected", "no_p"]].mean()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.likelihood_ratios")
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--subjects", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=cpu_count())
    options = parser.parse_args()
    found = tests(options.studies, options.subjects, Workers(options.jobs))
    print(summary(found).round(3).to_string())
    for (null, reason), count in found.value_counts(["null", "reason"]).to_dict().items():
        print(f"No p for {null} in {count}: {reason}")


if __name__ == "__main__":
    main()

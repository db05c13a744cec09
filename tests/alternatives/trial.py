"""A small simulated trial, and the comparison of its models."""

import numpy as np
import pandas as pd
import yaml

from jmreport.engine import plan
from jmreport.engine.answer.alternatives import alternatives_stage, started_alternatives
from jmreport.parallel import Workers
from tests.studies import own_study

MARKER = "endpoints: {y: {family: gaussian, formula: y ~ t, random: ~ 1}}\n"
SURVIVAL = """
survival:
  time: years
  status: dead
  censored: [0]
  events: {death: {status: [1], formula: ~ arm, association: {y: [value]}}}
"""


def tables(n=80):
    rng = np.random.default_rng(16)
    level, rise, arm = rng.normal(0, 0.3, n), rng.normal(0.05, 0.06, n), np.arange(n) % 2
    years = np.minimum(rng.exponential(6 * np.exp(-level)), 4).round(3) + 0.01
    subjects = {"id": range(n), "arm": arm, "age": rng.normal(60, 9, n).round(), "years": years}
    subjects |= {"dead": 1 * (years < 4), "base": rng.uniform(1, 2, n).round(2)}
    who, t = np.repeat(np.arange(n), 4), np.tile(np.arange(4.0), n)
    y = np.exp(rng.normal(2 + level[who] + rise[who] * t, 0.15)).round(3)
    count = rng.poisson(rng.gamma(4, 1 / 4, len(t)) * np.exp(1.5 + 2 * level[who]))
    visits = pd.DataFrame({"id": who, "t": t, "y": y, "count": count, "twice": 2 * y})
    visits = visits.assign(z=rng.normal(3 * level[who]), own_base=subjects["base"][who])
    return {"subjects": pd.DataFrame(subjects), "visits": visits[t <= years[who]]}


def spec_in(folder, text):
    """`text` stays as it is typed, and ends the spec."""
    path = own_study(folder, tables())
    given, start = yaml.safe_load(text), yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump({k: v for k, v in start.items() if k not in given}) + text)
    return path


def compared(folder, text):
    planned, workers = plan(spec_in(folder, text)), Workers()
    others = started_alternatives(planned, workers)()
    stage = alternatives_stage(planned, planned.fitted(), others, workers)
    return {model.name: model for model in stage.findings.alternatives}

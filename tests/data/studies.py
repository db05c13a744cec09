"""A study small enough to work by hand, and ways to build it with changes."""

import pandas as pd
import pytest

from jmreport.data import build_cohort
from jmreport.errors import InputError
from jmreport.spec import load_spec

SUBJECTS = """\
id,end,state,arm,age,site,note
1,3.5,dead,1,50.5,north,a
2,2,dead,0,61,south,b
3,4,alive,1,47,south,c
10,5,alive,0,70,north,d
"""
VISITS = """\
id,t,y,sign,g,dose
1,0,1.5,0,low,10
1,1,2,1,mid,10
1,3,8,1,high,20
2,0,4,0,mid,5
2,2,3,,high,5
3,0,1,1,low,0
3,1.5,6,0,low,5
"""
SPEC = """\
jmreport: 1
study: {id: trial, title: A trial, version: 1}
seeds: {master: 7}
data:
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: t}
endpoints:
  marker: {family: gaussian, formula: "y ~ t", random: ~ 1}
  signs: {family: bernoulli, formula: sign ~ 1}
  grade: {family: ordinal, levels: [low, mid, high], formula: g ~ t}
survival:
  time: end
  status: state
  censored: [alive]
  events:
    death: {status: [dead], formula: ~ arm + age, association: {marker: [value]}}
"""


def build(folder, spec=SPEC, subjects=SUBJECTS, visits=VISITS):
    for name, content in (("spec.yaml", spec), ("subjects.csv", subjects), ("visits.csv", visits)):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return build_cohort(load_spec(folder / "spec.yaml"))


def problems(folder, **files):
    with pytest.raises(InputError) as caught:
        build(folder, **files)
    return caught.value.problems


def with_formula(formula):
    return SPEC.replace("y ~ t", formula)


def with_statistic(statistic, by="[]"):
    return SPEC + f'discrepancies: {{d: {{statistic: "{statistic}", by: {by}}}}}\n'


def with_where(where):
    return SPEC.replace("id: id}", f'id: id, where: "{where}"}}')


def used_tables(cohort):
    return {
        name: pd.DataFrame({header: cells.as_list() for header, cells in columns.items()})
        for name, columns in cohort.used_cells.items()
    }


def numbers(cohort):
    """Everything that a fit sees, in a form that can be compared."""
    data = cohort.dataset
    return (
        cohort.subject_ids,
        [(m.unit.tolist(), m.time.tolist(), m.y.tolist()) for m in data.measurements],
        (data.follow_up.time.tolist(), data.follow_up.cause.tolist()),
        [(cause.covariate_names, cause.steady.covariates.tolist()) for cause in cohort.causes],
    )

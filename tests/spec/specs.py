"""A small valid spec, and ways to load it with changes."""

import pytest

from jmreport.errors import InputError
from jmreport.spec import load_spec

BASE = """\
jmreport: 1
study: {id: trial, title: A trial, version: 1.10}
seeds: {master: 7}
data:
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: t}
endpoints:
  marker:
    family: gaussian
    formula: log(y) ~ t
    random: ~ t
  grade:
    family: ordinal
    levels: [low, high]
    formula: g ~ t
survival:
  time: end
  status: state
  censored: [alive]
  events:
    death:
      status: [dead]
      association: {marker: [value]}
"""


def load(folder, text):
    path = folder / "spec.yaml"
    path.write_text(text, encoding="utf-8")
    return load_spec(path)


def problems(folder, text):
    with pytest.raises(InputError) as caught:
        load(folder, text)
    return caught.value.problems

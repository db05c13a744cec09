"""Rows without error are refused, and the remedy removes just those when it is pasted."""

import numpy as np
import pandas as pd
import pytest
import yaml

from jmreport.engine import plan
from jmreport.errors import InputError

N = 24


def lab():
    rng = np.random.default_rng(3)
    values = np.exp(rng.normal(3, 0.4, (N, 3)))
    values[0, 1:] = np.nan  # Only a baseline record holds this subject's BASE.
    rows = pd.DataFrame({"id": np.repeat(range(N), 3), "t": [0, 1, 2] * N, "AVAL": values.ravel()})
    rows = rows.assign(BASE=values[:, 0].repeat(3), P="a", end=99, dead=rows.id % 2).dropna()
    return rows.assign(
        CHG=rows.AVAL - rows.BASE,
        PCHG=100 * rows.AVAL * (1 / rows.BASE) - 100,
        RATIO=rows.AVAL / rows.BASE,
        ROUNDED=rows.BASE.round(1),
        LOGBASE=np.log(rows.BASE),
        FLAG=rows.t.map({0: "Y"}),
        ADY=np.where(rows.t > 0, 30 * rows.t, np.select([rows.id < 3, rows.id < 20], [-9, -7], 1)),
    )


def study(folder, formula, source, rows=None, shared=False):
    rows = lab() if rows is None else rows
    rows.to_csv(folder / "lab.csv", index=False)
    lab().groupby("id")[["end", "dead"]].first().to_csv(folder / "subjects.csv")
    data = {"visits": {"file": "lab.csv", "id": "id"} | source}
    return {
        "jmreport": 1,
        "study": {"id": "s", "title": "s", "version": "1"},
        "seeds": {"master": 1},
        "data": data if shared else data | {"subjects": {"file": "subjects.csv", "id": "id"}},
        "endpoints": {"m": {"family": "gaussian", "formula": formula, "random": "~ 1"}},
        "survival": {
            "time": "end",
            "status": "dead",
            "censored": 0,
            "events": {"d": {"status": 1}},
        },
    }


def planned(folder, spec):
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    return plan(folder / "spec.yaml").cohort.dataset


def assert_the_remedy_works(folder, spec):
    with pytest.raises(InputError, match="no error of measurement") as caught:
        planned(folder, spec)
    (problem,) = caught.value.problems
    step = yaml.safe_load(problem.remedy.partition(". ")[2])
    (spec["endpoints"]["m"] if "data" in step else spec["data"]["visits"]).update(step)
    data = planned(folder, spec)
    assert data.visit_counts.tolist() == [[0] + [2] * (N - 1)]


@pytest.mark.parametrize(
    "formula",
    [
        "CHG ~ t",
        "PCHG ~ t",
        "RATIO ~ t",
        "log(CHG + 100) ~ t",
        "I(AVAL - ROUNDED) ~ t",
        "log(AVAL / BASE) ~ t",
        "AVAL ~ t + BASE",
        "AVAL ~ t + ROUNDED",
        "AVAL ~ t + ns(BASE, 2)",
        "AVAL ~ t + I(BASE - 20)",
        "AVAL ~ t + offset(BASE)",
        "log(AVAL) ~ t + log(BASE)",
        "log(AVAL) ~ t + log(ROUNDED)",
        "log(AVAL) ~ t + LOGBASE",
    ],
)
def test_each_way_to_write_it(tmp_path, formula):
    assert_the_remedy_works(tmp_path, study(tmp_path, formula, {"time": "t"}))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("source", "rename"),
    [
        ({"time": "t", "where": "P == 'a' or t > 5"}, {}),
        ({"time": "ADY"}, {}),
        ({"time": "ADY / 365.25"}, {}),
        ({"time": "if(FLAG == 'Y', 0, ADY)", "where": "P == 'a'"}, {}),
        ({"time": "time / 7"}, {"ADY": "time"}),
        ({"time": "Visit Day"}, {"t": "Visit Day"}),
    ],
)
def test_each_kind_of_source(tmp_path, source, rename, shared):
    rows = lab().rename(columns=rename)
    assert_the_remedy_works(tmp_path, study(tmp_path, "AVAL ~ BASE", source, rows, shared))


@pytest.mark.parametrize("shared", [False, True])
def test_a_wide_file(tmp_path, shared):
    rows = lab().pivot(index=["id", "end", "dead"], columns="t", values="AVAL").add_prefix("Y")
    source = {"wide": {"Y0": 0, "Y1": 1, "Y2": 2}}
    spec = study(tmp_path, "y ~ time + Y0", source, rows.reset_index(), shared)
    assert_the_remedy_works(tmp_path, spec)


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("AVAL ~ t", lambda d: d),
        ("CHG ~ t", lambda d: d.query("t > 0 or id < 9")),
        ("CHG ~ t", lambda d: d.assign(CHG=d.CHG + (d.id == 5))),
        ("y ~ t", lambda d: d.assign(y=d.AVAL * 1e3**d.t)),
        ("y ~ t + dead2", lambda d: d.assign(dead2=d.id % 2, y=d.id % 2 + d.AVAL / 200)),
    ],
)
def test_true_measurements_are_kept(tmp_path, formula, change):
    rows = change(lab())
    data = planned(tmp_path, study(tmp_path, formula, {"time": "t"}, rows))
    assert data.visit_counts.sum() == len(rows)

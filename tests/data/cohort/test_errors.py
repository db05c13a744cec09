"""What `serial` and `spread` refuse, before any fitting."""

import numpy as np
import pandas as pd
import pytest

from jmreport.engine import plan
from jmreport.errors import InputError
from tests.model.measurements.trials import spec_of

MMRM, SERIAL = {"serial": "unstructured"}, {"serial": "exponential"}


def visits(change):
    return lambda tables: tables | {"visits": change(pd.DataFrame(tables["visits"]))}


def scattered(table):
    return table.assign(t=table.t * np.linspace(0.9, 1, len(table)))


def few_at_the_end(table):
    complete = table.id[table.groupby("id").t.transform("size") == 5].unique()
    return table[(table.t < 3) | table.id.isin(complete[:3])]


def never_both(table):
    return table[table.t != np.where(table.id % 2, 0.5, 1)]


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        (MMRM, scattered, "fewer than 3 subjects have(.|\n)*nominal time"),
        (MMRM, never_both, "Nobody is measured at both 0.5 and 1,"),
        (SERIAL, lambda table: table[table.t == 0], "No subject is measured at two times"),
        (MMRM | {"spread": "~ arm"}, None, "takes no `spread`"),
        (MMRM | {"random": "~ 1"}, None, "takes no `random`"),
        (SERIAL | {"family": "student_t"}, None, "needs normal errors"),
        ({"serial": "ar1"}, None, "exponential"),
        ({"family": "bernoulli", "formula": "sign ~ t", "spread": "~ t"}, None, "has no scale"),
        ({"spread": "~ 0 + t"}, None, "takes an intercept"),
        ({"spread": "~ t + I(2 * t)"}, None, "collinear"),
        ({"spread": "~ I(id == 5 and t == 0)"}, None, "these few rows their own scale"),
        (MMRM, few_at_the_end, "Only 3 subjects are measured at time 3. .* at least 7"),
        ({"spread": "~ agee"}, None, "agee"),
    ],
)
def test_refusals(tmp_path, settings, change, message):
    with pytest.raises(InputError, match=message):
        plan(spec_of(tmp_path, settings, 60, edit=visits(change or pd.DataFrame)))


def test_an_unstructured_endpoint_takes_no_association(tmp_path):
    spec = spec_of(tmp_path, MMRM)
    spec.write_text(
        spec.read_text().replace("status: 1", "status: 1\n      association: {y: value}")
    )
    with pytest.raises(InputError, match="no trajectory of its own"):
        plan(spec)


def test_two_rows_at_one_time_need_the_noise_term(tmp_path):
    twice = visits(lambda table: pd.concat([table, table[:1].assign(y=0.25)]))
    spec = spec_of(tmp_path, SERIAL, edit=twice)
    spec.write_text(spec.read_text().replace("time: t\n", "time: t\n    same_time: keep\n"))
    with pytest.raises(InputError, match=r"visits.csv(.|\n)*exponential_with_noise"):
        plan(spec)
    spec.write_text(
        spec.read_text().replace("serial: exponential", "serial: exponential_with_noise")
    )
    assert plan(spec).fitted().fit.failure is None


def test_a_retest_that_repeats_its_value_would_prove_no_noise(tmp_path):
    again = visits(lambda table: pd.concat([table, table[:1]]))
    spec = spec_of(tmp_path, {"serial": "exponential_with_noise"}, edit=again)
    spec.write_text(spec.read_text().replace("time: t\n", "time: t\n    same_time: keep\n"))
    with pytest.raises(InputError, match="no measurement error"):
        plan(spec)

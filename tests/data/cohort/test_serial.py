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

import numpy as np
import pytest

from jmreport.engine import plan
from jmreport.errors import InputError
from tests.studies import own_study


def test_a_copula_refuses_endpoints_that_no_subject_holds_together(tmp_path):
    values, first_half = np.random.default_rng(0).normal(size=20), np.arange(20) < 10
    subjects = {
        "id": range(20),
        "a": np.where(first_half, values, np.nan),
        "b": np.where(first_half, np.nan, values),
    }
    data = {"file": "subjects.csv", "id": "id"}
    endpoints = {y: {"family": "gaussian", "formula": f"{y} ~ 1", "data": data} for y in "ab"}
    spec = own_study(tmp_path, {"subjects": subjects}, endpoints=endpoints, dependence="copula")
    with pytest.raises(InputError, match="No subject has both a and b"):
        plan(spec)

"""What a stored run does not say is filled in, and what it says is kept."""

import json

import pytest

from jmreport.model.families import FAMILIES
from jmreport.results import Results
from tests.audit.test_released_run import STORED


def loaded(**fields):
    stored = json.loads((STORED / "results.json").read_text("utf-8"))
    stored["data"]["endpoints"][0] |= fields
    return Results.model_validate(stored).data.endpoints[0]


@pytest.mark.parametrize(
    "family", ["gaussian", "student_t", "gamma", "beta", "bernoulli", "ordinal", "poisson"]
)
def test_an_endpoint_of_the_release_is_as_discrete_as_its_family(family):
    assert loaded(family=family).discrete == FAMILIES[family].discrete


def test_a_new_family_keeps_its_own_word():
    assert not loaded(family="lognormal", discrete=False).discrete

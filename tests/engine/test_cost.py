"""The clock here ticks once for each thing that is timed, so the estimate is a count."""

from itertools import count

import pytest

from jmreport.engine import estimate_cost, plan
from jmreport.engine.cost import DELETION, REFIT
from tests.audit.folders import command
from tests.studies import variant

BARE = {"residuals": {}, "discrepancies": {}, "automatic_checks": {"reference": "none"}}


@pytest.fixture
def cost(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("jmreport.engine.cost.process_time", count().__next__)

    def estimate(jobs=1, **sections):
        spec = variant("epilepsy", tmp_path_factory.mktemp("study"), **BARE | sections)
        return estimate_cost(plan(spec), jobs)

    return estimate


@pytest.mark.parametrize(("reference", "each"), [("fixed", 2), ("refit", 2 + REFIT)])
def test_a_replicate_costs_a_simulation_a_check_and_any_refit(cost, reference, each):
    few, many = ({"r": {"reference": reference, "replicates": n}} for n in (100, 300))
    assert cost(residuals=many).seconds - cost(residuals=few).seconds == pytest.approx(200 * each)
    assert cost(residuals=many).memory == cost(residuals=few).memory


def test_workers_share_the_time_and_each_needs_memory(cost):
    one, two = (cost(jobs, deletions={"d": {"kind": "full"}}) for jobs in (1, 2))
    assert one.seconds - two.seconds == pytest.approx(59 * DELETION / 2)
    assert two.memory > one.memory


def test_check_prints_the_estimate(tmp_path):
    spec = variant("epilepsy", tmp_path)
    assert "GB with 1 worker;" in command("check", spec, "--jobs", 1).output
    assert command("check", spec, "--jobs", 0).exit_code == 2

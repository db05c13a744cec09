import pytest

from jmreport.data.cohort import build as building
from jmreport.engine import plan
from jmreport.engine.inputs import open_folder, stored_plan
from tests.data.studies import SPEC, SUBJECTS, build, problems


def stratified(deletion):
    return SPEC.replace("formula: ~ arm + age", "strata: site") + f"deletions: {{d: {deletion}}}\n"


@pytest.mark.parametrize("kind", ["full", "conditional"])
@pytest.mark.parametrize("unit", ["site", "centre"])
def test_a_deletion_that_always_takes_a_stratum_with_it_is_refused(tmp_path, kind, unit):
    subjects = SUBJECTS.replace("note", "centre").replace(",d\n", ",a\n").replace(",c\n", ",b\n")
    spec = stratified(f"{{kind: {kind}, unit: {unit}}}")
    (problem,) = problems(tmp_path, spec=spec, subjects=subjects)
    assert f"Deleting any one {unit} removes a whole stratum" in problem.cause
    assert problem.line == spec.count("\n")


@pytest.mark.parametrize(
    "deletion", ["{kind: risk_set, unit: site}", "{kind: full, unit: arm}", "{unit: note}"]
)
def test_a_deletion_that_can_succeed_for_some_unit_is_accepted(tmp_path, deletion):
    # The note a now marks all of the north, but b and c share the south.
    build(tmp_path, spec=stratified(deletion), subjects=SUBJECTS.replace(",d\n", ",a\n"))


def test_a_stored_run_with_such_a_deletion_still_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as lenient:
        lenient.setattr(building, "require_estimable_deletions", lambda *_: None)
        build(tmp_path, spec=stratified("{kind: full, unit: site}"))
        folder = open_folder(plan(tmp_path / "spec.yaml"), tmp_path / "run", "a test")
    assert stored_plan(folder).cohort.units("site")[1] == ("north", "south")

import numpy as np
import pandas as pd
import pytest

from jmreport.engine import plan
from jmreport.engine.predictions import prediction_stage
from jmreport.failures import Failure
from jmreport.parallel import Workers
from jmreport.predictions.baseline_only import baseline_only
from jmreport.results.answer.accuracy import accuracy_tables
from tests.predictions.cohorts import JOINT, WINDOW, marker_cohort, spec_with, survival
from tests.studies import own_study

FOLDS = WINDOW | {"folds": 3}


def compared(spec, **others):
    planned = plan(spec)
    others = {k: v if isinstance(v, Failure) else plan(v).fitted() for k, v in others.items()}
    (found,) = prediction_stage(
        planned, planned.fitted(), others, "p", Workers()
    ).findings.predictions
    table = accuracy_tables([found])["accuracy_differences"].set_index(["model", "measure"])
    return found.landmarks[0].events[0].accuracy, table


@pytest.mark.parametrize("external", [False, True])
def test_a_changing_marker_beats_its_first_value_and_a_copy_ties(tmp_path, external):
    new = marker_cohort(1, 300, 1.2) if external else None
    spec = spec_with(tmp_path, marker_cohort(0, 200, 1.2), WINDOW if new else FOLDS, new, **JOINT)
    own, table = compared(spec, same=spec)
    assert table.loc["primary"].value.tolist() == pytest.approx([own.auc.value, own.brier.value])
    assert table.loc["same"].value.tolist() == table.loc["primary"].value.tolist()
    assert (table.loc["same"][["difference", "lower", "upper"]] == 0).all(axis=None)
    assert table.upper["baseline only", "auc"] < 0 < table.lower["baseline only", "brier"]


def test_a_marker_that_is_noise_adds_nothing(tmp_path):
    """Of these six 95% intervals, one may miss."""
    specs = [
        spec_with(tmp_path / str(k), marker_cohort(k, 200, 0), FOLDS, **JOINT) for k in range(3)
    ]
    rows = pd.concat(compared(spec, failed=Failure("no"))[1].loc["baseline only"] for spec in specs)
    assert np.sum((rows.lower < 0) & (rows.upper > 0)) >= 5


def test_an_alternative_that_cannot_be_paired_says_why(tmp_path):
    subjects = marker_cohort(0, 100, 0)["subjects"]

    def spec(name, table):
        return spec_with(tmp_path / name, {"subjects": table}, FOLDS, survival=survival())

    table = compared(
        spec("primary", subjects),
        failed=Failure("it ran off"),
        fewer=spec("fewer", subjects[1:]),
        later=spec("later", subjects.eval("time = time + 1")),
        silent=own_study(tmp_path / "silent", {"subjects": subjects}, survival=survival()),
    )[1].xs("auc", level="measure")
    assert table.failure.dropna().to_dict() == {
        "failed": "its fit failed: it ran off",
        "fewer": "it has other subjects",
        "later": "it has other events or follow-up",
        "silent": "it lacks this prediction",
    }
    assert table.value.isna().tolist() == table.failure.notna().tolist()
    # With no association, the baseline-only model is the primary one.
    assert table.difference["baseline only"] == 0


def test_the_baseline_only_model_has_first_values_and_none_from_after_the_landmark(tmp_path):
    tables = marker_cohort(0, 60, 1)
    late, never = tables["subjects"].query("time > 3").id[:2]
    visits = tables["visits"].query(f"id != {never} and (id != {late} or t > 2)")
    firsts = visits.query("t == 0").set_index("id").y

    def columns(name, subjects, formula):
        sections = JOINT | {"survival": survival(formula, association={"y": "value"})}
        spec = spec_with(
            tmp_path / name, {"subjects": subjects, "visits": visits}, FOLDS, **sections
        )
        everyone = plan(spec).cohort.everyone
        fit, patients = baseline_only(everyone, everyone, 2)
        assert (fit.failure, fit.model.structure.endpoints) == (None, ())
        ids = list(map(int, patients.subject_ids))
        return pd.DataFrame(patients.causes[0].steady.covariates, ids).sort_index()

    expected = firsts.reindex(range(60), fill_value=firsts.mean()).to_numpy()
    np.testing.assert_allclose(columns("a", tables["subjects"], "~ arm")[1], expected)
    assert columns("b", tables["subjects"].assign(y0=expected), "~ arm + y0").shape == (60, 2)

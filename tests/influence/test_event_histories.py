"""Deletions and case lists with recurrent events, and with events within intervals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.engine import plan
from jmreport.errors import InputError
from jmreport.model.parameters.jacobian import jacobian
from tests.influence.test_influence import shifts
from tests.relapses import DEATH, MARKER, PROGRESSION, RELAPSE, study, tables
from tests.studies import analysed, own_study

HERE = Path(__file__).parent
COX = {"cox": {"kind": "risk_set", "refit": 2}}


@pytest.mark.parametrize(("model", "late"), [("steady", ""), ("changing", " + arm:I(time > 7)")])
def test_a_recurrent_event_has_the_risk_sets_of_coxph(tmp_path, model, late):
    source = {"file": "days.csv", "id": "id", "time": "day"}
    (tmp_path / "days.csv").write_text((HERE / "andersen_gill.occurrences.csv").read_text())
    spec = own_study(
        tmp_path,
        {"subjects": pd.read_csv(HERE / "andersen_gill.subjects.csv")},
        survival={"entry": "entry", "time": "end"},
        recurrent={"r": {"data": source, "formula": f"~ arm + x{late}", "strata": "site"}},
        deletions={"cox": {"kind": "risk_set"}},
    )
    analysis, values = analysed(spec), pd.read_csv(HERE / "andersen_gill.values.csv")
    values = values[values.model == model]
    estimate, se = (values[name].to_numpy().reshape(31, -1) for name in ("estimate", "se"))
    (deletion,) = analysis.results.deletions
    assert [each.estimate for each in deletion.shifts] == pytest.approx(estimate[0], abs=1e-6)
    assert [each.se for each in deletion.shifts] == pytest.approx(se[0], rel=1e-6)
    expected = (estimate[1:] - estimate[0]) / se[0]
    found = np.array([[each.exact, each.one_step] for each in deletion.shifts]).T
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)
    np.testing.assert_allclose(found[:, 1], expected, atol=0.02, rtol=0.1)
    excludes_zero = np.abs(estimate / se) > 1.959964
    crossed = np.argwhere(excludes_zero[1:] != excludes_zero[0])
    names = [each.parameter for each in deletion.shifts]
    assert {(c.unit, c.parameter) for c in deletion.crossings} == {
        (str(unit + 1), names[k]) for unit, k in crossed
    }
    assert len(crossed) or not late


def test_a_full_deletion_equals_a_fresh_run_and_with_no_endpoint_a_conditional_one(tmp_path):
    events = {"progression": PROGRESSION, "death": DEATH}
    deletions = {kind: {"kind": kind, "refit": 1} for kind in ("full", "conditional")}
    whole = analysed(study(tmp_path / "whole", events, deletions=deletions))
    ((subject, found),) = shifts(whole, "full").dropna().iterrows()
    rest = {name: table[table.id != int(subject)] for name, table in tables().items()}
    fresh = analysed(study(tmp_path / "rest", events, given=rest))
    before, after = (each.tables["estimates"].set_index("parameter") for each in (whole, fresh))
    assert (found - (after.estimate - before.estimate) / before.se).abs().max(skipna=False) < 0.02
    pd.testing.assert_frame_equal(shifts(whole, "conditional"), shifts(whole, "full"), atol=1e-3)
    # The score of each intercept is the sum of its event's residuals.
    sums = whole.tables["martingale"].groupby("event").martingale.sum()
    assert sums.to_dict() == pytest.approx(dict.fromkeys([*events, "relapse"], 0), abs=0.02)
    card, own = whole.results.cases[0], tables()["relapses"]
    assert card.risk_sets == ()
    assert card.occurrences["relapse"] == pytest.approx(sorted(own.t[own.id == int(card.subject)]))


@pytest.mark.parametrize("count", [1, 3])
def test_a_conditional_deletion_frees_the_frailty_and_holds_the_endpoints_law(tmp_path, count):
    """With three endpoints the Cholesky factor is pivoted."""
    given = tables()
    given["visits"] = given["visits"].assign(y1=lambda v: v.y**2, y2=lambda v: np.sin(v.y))
    endpoints = {
        name: {"family": "gaussian", "formula": f"{name} ~ t", "random": "~ t"}
        for name in ("y", "y1", "y2")[:count]
    }
    planned = plan(study(tmp_path, given=given, endpoints=endpoints))
    model = planned.model()
    theta = np.random.default_rng(0).normal(0, 0.3, model.structure.n_parameters)
    slopes = jacobian(model.reported, theta) @ model.structure.survival_directions
    moved = {
        n for n, row in zip(model.reported(theta), slopes, strict=True) if abs(row).max() > 1e-9
    }
    assert moved == {name for name in model.reported(theta) if "relapse" in name}
    assert moved == set(model.structure.survival_names)
    assert np.linalg.matrix_rank(slopes) == len(moved)


@pytest.mark.parametrize(
    ("events", "relapse", "said"),
    [
        ({"progression": PROGRESSION}, None, "progression: it is known only within intervals"),
        ({"progression": PROGRESSION, "death": DEATH}, None, "death: a competing event"),
        (None, RELAPSE | {"timescale": "gap"}, "relapse: it is on gap time"),
        (
            {"death": {"status": "death", "association": {"relapse": "frailty"}}},
            RELAPSE | {"formula": "~ 1"},
            "no covariate or association but a frailty",
        ),
    ],
)
def test_risk_sets_are_refused_where_no_cox_model_is_left(tmp_path, events, relapse, said):
    with pytest.raises(InputError, match=said):
        plan(study(tmp_path, events, relapse, deletions=COX))


def test_risk_sets_are_refused_for_two_occurrences_at_once(tmp_path):
    given = tables()
    given["relapses"] = pd.concat([given["relapses"], given["relapses"][:1]])
    relapse = RELAPSE | {"data": RELAPSE["data"] | {"same_time": "keep"}}
    with pytest.raises(InputError, match="two occurrences at one time"):
        plan(study(tmp_path, None, relapse, given, deletions=COX))


def test_a_cox_model_leaves_out_a_frailty_and_says_so(tmp_path):
    death = DEATH | {"association": {"relapse": "frailty"}}
    joint = analysed(study(tmp_path / "joint", {"death": death}, deletions=COX))
    alone = analysed(study(tmp_path / "alone", {"death": DEATH}, None, deletions=COX))
    assert [each.name for each in joint.results.deletions[0].left_out] == ["death.frailty(relapse)"]
    both, one = (shifts(each, "cox", "shift_one_step") for each in (joint, alone))
    assert list(both) == ["death.arm", "relapse.arm"]
    pd.testing.assert_series_equal(both["death.arm"], one["death.arm"])


def test_a_recurrent_event_keeps_its_cox_model_beside_intervals(tmp_path):
    relapse = RELAPSE | {"association": {"y": "value"}}
    spec = study(tmp_path, {"progression": PROGRESSION}, relapse, endpoints=MARKER, deletions=COX)
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    page = " ".join(run.reports["html"].read_text().split())
    for words in (
        "Rate of relapse",
        "RR is the rate ratio",
        "only within an interval",
        "Left out:",
    ):
        assert words in page
    (deletion,) = run.results.deletions
    assert [each.name for each in deletion.left_out] == ["progression"]
    assert [each.parameter for each in deletion.shifts] == ["relapse.arm", "relapse.value(y)"]


def test_the_records_count_intervals_and_occurrences(tmp_path):
    given = tables()
    subjects = given["subjects"]
    first, second = subjects.index[subjects.after > 0][:2]
    subjects.loc[first, "after"] = np.nan
    subjects.loc[second, "after"] = subjects.end[second] - 0.2
    planned = plan(study(tmp_path, {"progression": PROGRESSION, "death": DEATH}, given=given))
    progression, death, relapse = planned.data.hazards
    found = {"narrowest": 0.2, "median_width": 0.5, "widest": 0.5}
    assert dict(progression.intervals) == pytest.approx(found | {"events": subjects.after.count()})
    assert (progression.events, death.intervals) == (subjects.after.count() + 1, None)
    counts = given["relapses"].id.value_counts()
    assert (relapse.events, relapse.subjects, relapse.most) == (
        sum(counts),
        len(counts),
        max(counts),
    )

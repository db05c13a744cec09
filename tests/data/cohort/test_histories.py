"""Events within intervals and events that recur, from a spec and its files to a cohort."""

import numpy as np
import pandas as pd
import pytest
import yaml

from jmreport.cli.terminal import planned
from jmreport.data import build_cohort
from jmreport.engine import plan
from jmreport.spec import limits, load_spec
from tests.audit.folders import command
from tests.data.readers.test_formats import WRITERS
from tests.data.storage.test_stored import round_trip
from tests.data.studies import SPEC, build, problems
from tests.studies import STUDIES

SUBJECTS = """\
id,end,state,arm,age,scan,start
1,3.5,dead,1,50.5,2,0.25
2,2,dead,0,61,,0
3,4,alive,1,47,3,0
10,5,alive,0,70,5,0
"""
AFTER = SPEC.replace("status: [dead],", "status: [dead], after: scan,")
RELAPSES = "id,day,kind\n3,4.000001,a\n1,2,b\n1,0.5,a\n1,3,a\n2,1,a\n"
RECURRENT = (
    SPEC
    + "recurrent:\n  relapse: {data: {file: relapses.csv, id: id, time: day}, formula: ~ arm}\n"
)


def with_relapses(folder, relapses=RELAPSES):
    (folder / "relapses.csv").write_text(relapses)
    return folder


def setting(keys, spec=RECURRENT):
    return spec.replace("formula: ~ arm}", f"formula: ~ arm, {keys}}}")


def occurrences(cohort, event=1):
    seen = cohort.dataset.follow_up.occurrences(event)
    return list(zip(seen.unit.tolist(), seen.time.tolist(), strict=True))


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("scan", [2, 2, 4, 5]),
        ("end - 1", [2.5, 1, 4, 5]),
        ('"if(arm == 1, end - 3.5, end)"', [0, 2, 4, 5]),
        ("end * 1.0000001", None),
        ("exact", None),
    ],
)
def test_only_those_with_the_event_get_an_interval(tmp_path, after, expected):
    cohort = build(tmp_path, AFTER.replace("after: scan", f"after: {after}"), SUBJECTS)
    found = cohort.dataset.follow_up.after
    assert (found if found is None else found.tolist()) == expected
    assert cohort.causes[0].in_intervals == (expected is not None)


@pytest.mark.parametrize(
    ("cell", "words"),
    [("3.6", "is later than"), ("-1", "is negative"), ("0.1", "before the subject's entry")],
)
def test_an_impossible_interval_is_refused_with_its_row(tmp_path, cell, words):
    spec = AFTER.replace("  time: end", "  entry: start\n  time: end")
    (found,) = problems(tmp_path, spec=spec, subjects=SUBJECTS.replace("50.5,2", f"50.5,{cell}"))
    assert words in found.cause
    assert (found.file, list(found.rows)) == ("subjects.csv", [2])


def test_follow_up_past_the_last_scan_is_noted_and_stored(tmp_path):
    build(tmp_path, AFTER, SUBJECTS)
    first = plan(tmp_path / "spec.yaml")
    assert first.data.events[0].unconfirmed == 1
    assert "1 were censored after their last look" in "\n".join(planned(first))
    assert round_trip(tmp_path).dataset.follow_up.after.tolist() == [2, 2, 4, 5]


def test_the_last_scan_is_no_covariate(tmp_path):
    (found,) = problems(tmp_path, spec=AFTER.replace("arm + age", "scan"), subjects=SUBJECTS)
    assert "scan is the observed last time free of death" in found.cause


def scanned(folder, **event):
    """Forty events in each of four quarters, and as many subjects with none."""
    end = np.repeat([3, 6, 9, 12, 12], 40)
    columns = {"end": end, "scan": end - 3, "s": (np.arange(200) < 160) * 1, "arm": [0, 1] * 100}
    pd.DataFrame(columns).to_csv(folder / "subjects.csv", index_label="id")
    events = {"e": {"status": 1, "after": "scan"} | event}
    survival = {"time": "end", "status": "s", "censored": 0, "events": events}
    head = SPEC.partition("  visits:")[0]
    return {"spec": head + yaml.safe_dump({"survival": survival})} | {
        "subjects": (folder / "subjects.csv").read_text()
    }


@pytest.mark.parametrize(("kind", "most"), [("piecewise", 3), ("spline", 0)])
def test_default_knots_give_no_more_parameters_than_intervals(tmp_path, kind, most):
    inner = build(tmp_path, **scanned(tmp_path, baseline=kind)).causes[0].knots[1:-1]
    assert len(inner) == most


@pytest.mark.parametrize(
    ("event", "is_sound"),
    [
        ({"baseline": {"kind": "piecewise", "knots": [1, 2]}}, False),
        ({"baseline": {"kind": "piecewise", "knots": [1, 3]}}, False),
        ({"baseline": {"kind": "piecewise", "knots": [1, 7]}}, True),
        ({"baseline": {"kind": "spline", "knots": [4, 5, 8]}}, False),
        ({"formula": "~ arm + arm:I(time > 1) + arm:I(time > 2)"}, False),
        ({"formula": "~ arm + arm:I(time > 3) + arm:I(time > 6)"}, True),
        ({"formula": "~ arm + arm:ns(time, 2)"}, True),
    ],
)
def test_a_course_that_the_intervals_hide_is_refused(tmp_path, event, is_sound):
    if is_sound:
        assert build(tmp_path, **scanned(tmp_path, **event)).causes[0].in_intervals
    else:
        (found,) = problems(tmp_path, **scanned(tmp_path, **event))
        assert "too few different intervals" in found.cause


def test_heaped_times_without_visits_are_only_noted(tmp_path):
    build(tmp_path, **scanned(tmp_path, after=None))
    assert "take only 4 values" in "\n".join(planned(plan(tmp_path / "spec.yaml")))


def test_occurrences_are_sorted_and_one_at_the_end_counts(tmp_path):
    cohort = build(with_relapses(tmp_path), RECURRENT)
    expected = [(0, 0.5), (0, 2), (0, 3), (1, 1), (2, 4)]
    assert occurrences(cohort) == expected
    assert [cause.name for cause in (*cohort.causes, *cohort.recurrent)] == ["death", "relapse"]
    assert occurrences(round_trip(tmp_path)) == expected


@pytest.mark.parametrize("suffix", ["xpt", "parquet", "frame"])
def test_occurrences_take_every_option_of_a_source(tmp_path, suffix):
    table = pd.read_csv(with_relapses(tmp_path) / "relapses.csv")
    file = "relapses.csv" if suffix == "frame" else f"relapses.{suffix.lstrip('.')}"
    spec = RECURRENT.replace("time: day}", "time: day / 2, where: kind == 'a' and day < 4}")
    spec = spec.replace("subjects.csv, id: id", "subjects.csv, id: id, where: id != 2")
    spec = spec.replace("arm + age", "age")
    build(tmp_path, spec)
    if suffix != "frame":
        WRITERS[suffix](table, tmp_path / file)
    (tmp_path / "spec.yaml").write_text(spec.replace("relapses.csv", file))
    cohort = round_trip(tmp_path, {file: table} if suffix == "frame" else None)
    assert occurrences(cohort) == [(0, 0.25), (0, 1.5)]
    left_out = {e.subject: e.reason for e in cohort.exclusions if "relapses" in e.file}
    assert left_out.keys() == {"1", "2", "3"}
    assert "the subject was removed" in left_out["2"]


@pytest.mark.parametrize(
    ("row", "words", "rows"),
    [
        ("2,2.1", "after the end of the subject's follow-up", [7]),
        ("2,0", "not after the start", [7]),
        ("7,1", "not in subjects.csv", [7]),
        ("2,", "has no time", [7]),
        ("2,soon", "soon", [7]),
        ("2,1", "more than one row at one time", [6, 7]),
    ],
)
def test_a_bad_occurrence_is_refused_with_its_row(tmp_path, row, words, rows):
    (found,) = problems(with_relapses(tmp_path, f"{RELAPSES}{row},a\n"), spec=RECURRENT)
    assert words in found.cause
    assert (found.file, list(found.rows)) == ("relapses.csv", rows)


def test_two_at_one_time_can_be_kept_but_make_no_gap(tmp_path):
    spec = RECURRENT.replace("time: day", "time: day, same_time: keep")
    assert (
        occurrences(build(with_relapses(tmp_path, RELAPSES + "2,1,a\n"), spec)).count((1, 1)) == 2
    )
    (found,) = problems(tmp_path, spec=setting("timescale: gap", spec))
    assert "no gap of 0" in found.cause


def test_occurrences_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OCCURRENCES", 2)
    (found,) = problems(with_relapses(tmp_path), spec=RECURRENT)
    assert list(found.rows) == [3, 4, 5]


def test_frailties_count_as_random_effects(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RANDOM_EFFECTS", 1)
    (found,) = problems(with_relapses(tmp_path), spec=RECURRENT)
    assert "has 2 random effects" in found.cause


def test_knots_on_gap_time_are_quantiles_of_the_gaps(tmp_path):
    spec = setting("timescale: gap, baseline: {kind: piecewise, knots: 1}")
    # The gaps are 0.5, 1.5, 1, 1 and 4, and subject 10 waits for 5.
    assert build(with_relapses(tmp_path), spec).recurrent[0].knots == (0, 1, 5)


def test_the_study_time_is_a_covariate_on_gap_time_alone(tmp_path):
    spec = setting("timescale: gap").replace("~ arm,", "~ log(time),")
    assert build(with_relapses(tmp_path), spec).recurrent[0].contrasts == [0]
    (found,) = problems(tmp_path, spec=spec.replace("timescale: gap", "timescale: total"))
    assert "collinear with the weibull baseline" in found.cause


OTHER = "  fall: {data: {file: relapses.csv, id: id, time: day}, association: {relapse: frailty}}\n"
SLOPES = RECURRENT.replace("random: ~ 1", "random: ~ t")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (RECURRENT.replace("  relapse:", "  Death:"), "both a recurrent and a terminal"),
        (RECURRENT.replace("  relapse:", "  signs:"), "both an event and an endpoint"),
        (RECURRENT.replace(", time: day", ""), "one row for each occurrence"),
        (RECURRENT.replace("  status: state\n", ""), "status: This key is required"),
        (SPEC.partition("  events:")[0], "Follow-up has no event"),
        (SPEC.partition("survival:")[0] + RECURRENT.removeprefix(SPEC), "time at risk"),
        (RECURRENT + "dependence: copula\n", "no `recurrent` section"),
        (RECURRENT.replace("marker: [value]", "marker: [frailty]"), "has no `frailty`"),
        (RECURRENT.replace("marker: [value]", "relapse: [value]"), "has no `value`"),
        (RECURRENT.replace("marker: [value]", "relapse: [frailty(lag=1)]"), "has no lag"),
        (RECURRENT.replace("marker: [value]", "relaps: [frailty]"), "or recurrent event"),
        (setting("association: {relapse: frailty}"), "already in its own hazard"),
        (RECURRENT + OTHER, "has a frailty of its own"),
        (setting("association: {marker: random_effects}"), "correlation with the frailty"),
        (setting("association: {marker: slope}", SLOPES), "correlation with the frailty"),
        (setting("association: {marker: value}").replace("y ~ t", "y ~ arm"), "with the frailty"),
        (setting("timescale: gap").replace("  time: end", "  time: end\n  entry: start"), "Gap"),
        (RECURRENT.replace("~ arm}", "~ kind}"), "no column"),
        (RECURRENT + "discrepancies: {d: {statistic: count(relapse)}}", "relapse recurs"),
        (RECURRENT + "discrepancies: {d: {statistic: mean(marker * day)}}", "no column"),
    ],
    ids=lambda value: value[:30] if "\n" not in value else "",
)
def test_what_has_no_meaning_is_refused(tmp_path, spec, words):
    found = problems(with_relapses(tmp_path), spec=spec, subjects=SUBJECTS)
    assert any(words in each.cause for each in found), found


@pytest.mark.parametrize(
    "spec",
    [
        setting("association: {marker: value}"),
        setting("association: {marker: value}", SLOPES),
        setting("association: {marker: random_effects}") + "dependence: independent\n",
    ],
    ids=["trend", "random slope", "independent"],
)
def test_an_association_that_the_frailty_cannot_take_up_stands(tmp_path, spec):
    assert build(with_relapses(tmp_path), spec).recurrent[0].associations


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        ("count(total(relapse) > 2 and death)", 1),
        ("count(ever(relapse) and not death)", 1),
        ("mean(total(relapse))", 5 / 4),
        ("mean(total(relapse) / end)", (3 / 3.5 + 1 / 2 + 1 / 4) / 4),
        ("count(marker > 1.5 and total(relapse) == 1)", 3),
    ],
)
def test_statistics_of_occurrences(tmp_path, statistic, expected):
    spec = f"{RECURRENT}discrepancies: {{d: {{statistic: {statistic}}}}}"
    cohort = build(with_relapses(tmp_path), spec)
    found = cohort.statistics["d"]
    assert found.involves_events
    np.testing.assert_allclose(found(cohort.dataset.stacked(2), 2), [[expected]] * 2)


def test_a_starter_takes_bare_times_for_occurrences(tmp_path):
    files = (STUDIES / f"cgd/data/{name}.csv" for name in ("subjects", "infections"))
    assert command("init", *files, "--out", tmp_path / "a.yaml").exit_code == 0
    cohort = build_cohort(load_spec(tmp_path / "a.yaml"))
    assert (len(occurrences(cohort, 0)), cohort.causes, cohort.endpoints) == (76, (), ())

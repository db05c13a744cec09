"""However a time is given, the cohort is that of a plain long file, also when read back."""

import re
from pathlib import Path

import numpy as np
import pytest

import jmreport
from jmreport.engine import plan
from jmreport.engine.records import fit_result
from tests.data.readers.test_formats import frame
from tests.data.storage.test_stored import round_trip
from tests.data.studies import SPEC, SUBJECTS, VISITS, build, numbers, problems

PLAIN = SPEC.partition("  signs:")[0] + "survival:" + SPEC.partition("survival:")[2]
WIDE = """\
id,end,state,arm,age,Y.0,Y.1,Y.15,Y.2,Y.3
1,3.5,dead,1,50.5,1.5,2,,,8
2,2,dead,0,61,4,,,3,
3,4,alive,1,47,1,,6,,
10,5,alive,0,70,,,,,
"""
COLUMNS = "wide: {Y.0: 0, Y.1: 1, Y.15: 1.5, Y.2: 2, Y.3: 3}"


def timed(time, name="time", more=""):
    return PLAIN.replace("time: t}", f'time: "{time}"{more}}}').replace("y ~ t", f"y ~ {name}")


def visits(**columns):
    return frame(VISITS).assign(**columns).drop(columns="t").to_csv(index=False)


def wide(more="", formula="y ~ time"):
    spec = PLAIN.replace("time: t}", f"{COLUMNS}{more}}}").replace("y ~ t", formula)
    return {"spec": spec.replace("subjects.csv", "visits.csv"), "visits": WIDE}


def design(cohort):
    return cohort.endpoints[0].trajectory.design(np.arange(4), np.arange(4) + 0.25).fixed.tolist()


FLAGGED = visits(ADY=lambda d: d.t.replace(0, -7), ABLFL=lambda d: d.t.map({0: "Y"}))
ALONE = wide()["spec"].replace("  subjects: {file: visits.csv, id: id}\n", "")
FORMS = {
    "scaled": {"spec": timed("days / 8"), "visits": visits(days=lambda d: d.t * 8)},
    "own name": {"spec": timed("time / 8"), "visits": visits(time=lambda d: d.t * 8)},
    "blank flag": {"spec": timed("if(ABLFL == 'Y', 0, ADY)"), "visits": FLAGGED},
    "text in the other branch": {
        "spec": timed("if(v == 'BL', 0, v)"),
        "visits": visits(v=lambda d: d.t.astype(str).replace("0.0", "BL")),
    },
    "subject's column": {
        "spec": timed("now - age"),
        "visits": visits(now=lambda d: d.t + d.id.map({1: 50.5, 2: 61, 3: 47})),
    },
    **{
        odd: {"spec": timed(odd, f"`{odd.strip('`')}`"), "visits": VISITS.replace(",t,", header)}
        for odd in ("Visit Day", "days/week", "Y.t0", "`a b`", "t (d)", "1")
        for header in [f",{odd.strip('`')},"]
    },
    "survival": {
        "spec": PLAIN.replace("time: end", "time: (stop - start) / 2\n  entry: start - start"),
        "subjects": frame(SUBJECTS).assign(start=3, stop=lambda d: 2 * d.end + 3).to_csv(),
    },
    "odd survival column": {
        "spec": PLAIN.replace("time: end", "time: end/age"),
        "subjects": SUBJECTS.replace("end", "end/age"),
    },
    "wide": wide(),
    "wide with a name": wide(", time: week", "score ~ week"),
    "wide alone": {
        "spec": ALONE.replace("time: end", "time: time"),
        "visits": WIDE.replace("end", "time"),
    },
    "rounding": {"spec": PLAIN, "visits": VISITS.replace("2,2,3", "2,2.0000000000000004,3")},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_plain_cohort(tmp_path, form):
    expected, found = build(tmp_path, spec=PLAIN), build(tmp_path, **FORMS[form])
    assert numbers(found) == numbers(expected)
    assert design(found) == design(expected) == design(round_trip(tmp_path))


@pytest.mark.parametrize(
    "where", ["time > 0", "missing(ABLFL)", "not time in [0]", "ADY > 0 or time == 9"]
)
def test_where_may_remove_the_level_that_the_time_names(tmp_path, where):
    spec = timed("if(ABLFL == 'Y', 0, ADY)", more=f', where: "{where}"')
    build(tmp_path, spec=spec, visits=FLAGGED)
    assert round_trip(tmp_path).dataset.measurements[0].time.tolist() == [1, 3, 2, 1.5]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"spec": timed("t / 8", "t")}, "Write `time` in its place"),
        ({"spec": timed("dos / 8")}, "Did you mean 'dose'?"),
        ({"spec": timed("t / dose")}, "The time 't / dose' is not finite"),
        ({"spec": timed("g / 8")}, "where a number belongs"),
        ({"spec": timed("if(g == 'lo', 0, t)")}, "g has no level 'lo'"),
        ({"spec": timed("if(t, 1)")}, "if() takes three arguments"),
        ({"spec": timed("t + sign")}, "`where: not missing(time)`"),
        ({"spec": PLAIN.replace("time: end", "time: end + age")}, "age is the observed survival"),
        (
            {"spec": timed("t", "t + dose", ", where: g != 'low' and id != 2")},
            "`where` leaves subject 2",
        ),
        (wide(formula="Y.1 ~ time"), "by a name that no column has"),
        (wide(", time: week / 52"), "can only be a plain name"),
        (wide() | {"visits": WIDE.replace("Y.15", "Y.16")}, "There is no column 'Y.15'"),
        (wide() | {"visits": WIDE.replace(",,,8", ",,,x")}, "row 2: y holds 'x'"),
        ({"spec": PLAIN, "visits": VISITS.replace("2,2,3", "2,2.001,3")}, "after the end"),
    ],
)
def test_a_fault_is_named_first(tmp_path, files, message):
    assert message in str(problems(tmp_path, **files)[0])


def test_age_at_entry_stays_a_covariate(tmp_path):
    spec = timed("age + t").replace("time: end", "time: age + end\n  entry: age")
    data = build(tmp_path, spec=spec).dataset
    assert data.follow_up.time.tolist() == [54, 63, 51, 75]
    assert data.measurements[0].time.tolist() == [50.5, 51.5, 53.5, 61, 63, 47, 48.5]


def test_if_in_a_formula_has_its_value_slope_and_break(tmp_path):
    cohort = build(tmp_path, spec=PLAIN.replace("y ~ t", "y ~ if(t > 1, sqrt(t - 1), 0)"))
    path, at = cohort.endpoints[0].trajectory, (np.zeros(2, int), np.array([0.5, 5]))
    assert path.design(*at).fixed[:, 1].tolist() == [0, 2]
    assert path.slope(*at).fixed[:, 1].tolist() == [0, 0.25]
    assert path.breaks[0].tolist() == [1]


@pytest.mark.parametrize("source", ["time: \"if(flag == 'Y', 0, d / 8)\"", "wide: {a: 1, b: 2}"])
def test_new_patients_have_their_own_times(tmp_path, source):
    (tmp_path / "who.csv").write_text("id,arm,age,end,state\nA,1,50,6,dead\n")
    rows = "id,a,b\nA,3,4\n" if "wide" in source else "id,flag,d,y\nA,N,8,3\nA,N,16,4\n"
    (tmp_path / "new.csv").write_text(rows)
    data = f"{{subjects: {{file: who.csv, id: id}}, visits: {{file: new.csv, id: id, {source}}}}}"
    spec = timed("t / 2").replace("time: end", "time: end / 2")
    build(tmp_path, spec=spec + f"predictions: {{p: {{landmarks: 2, window: 1, data: {data}}}}}")
    new = round_trip(tmp_path).patients["p"].dataset
    assert (new.measurements[0].time.tolist(), new.measurements[0].y.tolist()) == ([1, 2], [3, 4])
    assert new.follow_up.time.tolist() == [3]


def test_a_wide_file_is_one_input_and_its_empty_cells_are_on_record(tmp_path):
    cohort = build(tmp_path, **wide())
    assert {(each.file, each.rows) for each in cohort.inputs} == {("visits.csv", 4)}
    assert len(cohort.exclusions) == 4 * 5 - 7
    assert (3, "Y.3: the row has no measurement") in [(e.row, e.reason) for e in cohort.exclusions]


def test_a_placeholder_is_not_called_a_late_visit(tmp_path):
    (left_out,) = build(tmp_path, spec=PLAIN, visits=VISITS + "2,3,,,,\n").exclusions
    assert (left_out.row, left_out.reason) == (9, "the row has no measurement")


@pytest.mark.parametrize(("time", "where"), [(9, ""), (-1, " and t >= 0"), ("", "")])
def test_a_subject_whose_visits_are_all_dropped_keeps_its_covariate(tmp_path, time, where):
    spec = timed("t", "t + dose", f", where: sign == 1{where}")
    spec = spec.replace("data:\n", "data:\n  visits_after_follow_up: drop\n")
    spec += "predictions: {p: {landmarks: 1, window: 1}}"
    rows = f"10,1,1,0,low,99\n10,{time},{time and 1},1,low,7\n2,1,1,1,low,5\n"
    for cohort in (build(tmp_path, spec=spec, visits=VISITS + rows), round_trip(tmp_path)):
        assert design(cohort)[3] == [1, 3.25, 7]
        assert cohort.patients["p"].known_from[3] == max(time or 0, 0)
        assert 3 not in cohort.dataset.measurements[0].unit


def test_many_excluded_rows_take_less_room_than_their_file(tmp_path):
    rows = VISITS + "".join(f"1,{k},1,0,other,1\n3,{2 + k / 1e4},1,0,low,1\n" for k in range(3000))
    build(tmp_path, spec=timed("t", "t", ", where: g != 'other'"), visits=rows)
    assert [each.rows for each in plan(tmp_path / "spec.yaml").data.exclusions] == [3000]
    runs = " ".join(each.runs for each in round_trip(tmp_path).exclusions)
    assert list(map(int, runs.split())) == list(range(9, 6009, 2))
    assert (tmp_path / "run/tables/exclusions.csv").stat().st_size < len(rows) / 5


@pytest.mark.parametrize(
    ("form", "definition"), [("scaled", "days / 8"), ("wide", "0 for Y.0, 1 for Y.1, 1.5 for Y.15")]
)
def test_the_report_defines_the_time_and_a_rerun_agrees(tmp_path, form, definition):
    spec = FORMS[form]["spec"].partition("survival:")[0].replace(", random: ~ 1", "")
    build(tmp_path, **FORMS[form] | {"spec": spec + "automatic_checks: {reference: none}"})
    run = jmreport.run(tmp_path / "spec.yaml", tmp_path / "run", jobs=1, formats="html")
    page = re.sub("<[^>]*>", "", (run.folder / "report.html").read_text("utf-8"))
    assert f"time is {definition}" in page
    assert jmreport.verify(run.folder, rerun=True, jobs=1)


def test_screening_visits_give_the_fit_of_a_separate_program_with_a_dense_grid():
    fit = fit_result(plan(Path(__file__).parents[1] / "samples/screening/spec.yaml").fitted().fit)
    (link,) = (each for each in fit.estimates if each.parameter == "death.value(mk)")
    assert fit.log_likelihood == pytest.approx(-833.14, abs=0.005)
    assert (link.estimate, link.se) == pytest.approx((0.791, 0.117), abs=0.0005)

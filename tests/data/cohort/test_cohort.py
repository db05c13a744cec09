import hashlib
import pickle
import random

import numpy as np
import pytest

from tests.data.studies import (
    SPEC,
    SUBJECTS,
    VISITS,
    build,
    numbers,
    used_tables,
    with_formula,
    with_where,
)


def test_the_study_as_worked_by_hand(tmp_path):
    cohort = pickle.loads(pickle.dumps(build(tmp_path)))
    times = [0, 1, 3, 0, 2, 0, 1.5]
    assert numbers(cohort) == (
        ("1", "2", "3", "10"),
        [
            ([0, 0, 0, 1, 1, 2, 2], times, [1.5, 2, 8, 4, 3, 1, 6]),
            ([0, 0, 0, 1, 2, 2], [0, 1, 3, 0, 0, 1.5], [0, 1, 1, 0, 1, 0]),
            ([0, 0, 0, 1, 1, 2, 2], times, [0, 1, 2, 1, 2, 0, 0]),
        ],
        ([3.5, 2, 4, 5], [0, 0, -1, -1]),
        [(("arm", "age"), [[1, 50.5], [0, 61], [1, 47], [0, 70]])],
    )
    assert cohort.levels == {"grade": ("low", "mid", "high")}
    assert [e.trajectory.fixed_names for e in cohort.endpoints][1:] == [("Intercept",), ("t",)]
    (missing,) = cohort.exclusions
    assert (missing.file, missing.row, missing.subject) == ("visits.csv", 6, "2")


def test_row_order_changes_nothing(tmp_path):
    def shuffled(text, rng):
        header, *rows = text.splitlines()
        return "\n".join([header, *rng.sample(rows, len(rows))])

    expected = numbers(build(tmp_path))
    for rng in map(random.Random, range(5)):
        cohort = build(tmp_path, subjects=shuffled(SUBJECTS, rng), visits=shuffled(VISITS, rng))
        assert numbers(cohort) == expected


def test_every_row_is_used_or_recorded(tmp_path):
    spec = with_where("id != 3").replace("data:", "data:\n  visits_after_follow_up: drop")
    visits = VISITS + "2,2.5,1,1,low,5\n1,,,,,\n"
    cohort = build(tmp_path, spec=spec, visits=visits)
    assert [(e.file, e.row, e.subject, e.reason) for e in cohort.exclusions] == [
        ("subjects.csv", 4, "3", "does not meet `where: id != 3`"),
        ("visits.csv", 6, "2", "signs is missing in this row"),
        ("visits.csv", 7, "3", "the subject was removed from subjects.csv by `where`"),
        ("visits.csv", 8, "3", "the subject was removed from subjects.csv by `where`"),
        ("visits.csv", 9, "2", "the visit is after the end of follow-up"),
        ("visits.csv", 10, "1", "the row has no time and no measurement"),
    ]
    assert [(each.file, each.rows) for each in cohort.inputs] == [
        ("subjects.csv", 4),
        ("visits.csv", 9),
    ]
    assert cohort.inputs[1].sha256 == hashlib.sha256(visits.encode()).hexdigest()
    used = used_tables(cohort)
    assert list(used["subjects.csv"]) == ["id", "end", "state", "arm", "age"]
    assert list(used["visits.csv"]) == ["id", "t", "y", "sign", "g"]
    assert used["visits.csv"]["sign"].tolist() == ["0", "1", "1", "0", ""]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("site == 'NORTH' or age < 50", "1 3 10"),
        ("not id in [2] and 40 < age <= 70", "1 3 10"),
        ("note != 'c'", "1 2"),
        ("missing(note) or note != 'c'", "1 2 10"),
        ("missing(empty) or empty == 'LOCF'", "1 2 3 10"),
    ],
)
def test_where_keeps_the_rows_at_which_it_is_true(tmp_path, where, ids):
    subjects = SUBJECTS.replace(",d\n", ",\n").replace("\n", ",\n").replace("note,", "note,empty")
    spec = with_where(where).replace("arm + age", "1")
    assert build(tmp_path, spec=spec, subjects=subjects).subject_ids == tuple(ids.split())


def test_long_tables_give_each_endpoint_its_own_rows(tmp_path):
    spec = SPEC.partition("  visits:")[0] + "endpoints:\n"
    for name, family in (("a", "poisson"), ("b", "bernoulli")):
        source = f"{{file: visits.csv, id: id, time: day, where: code == '{name}'}}"
        spec += f"  {name}: {{family: {family}, formula: value ~ 1, data: {source}}}\n"
    visits = "id,code,day,value\n1,a,1,4\n1,b,1,Y\n2,a,1,0\n2,b,3,N\n2,c,3,text\n"
    cohort = build(tmp_path, spec=spec, visits=visits)
    assert [m.y.tolist() for m in cohort.dataset.measurements] == [[4, 0], [1, 0]]
    assert [exclusion.row for exclusion in cohort.exclusions] == [6]


def test_one_merged_file_can_hold_follow_up_with_entry_and_competing_risks(tmp_path):
    spec = SPEC.partition("  subjects:")[0] + (
        "  visits: {file: visits.csv, id: id, time: t}\n"
        "survival: {entry: start, time: end, status: s, censored: [0],\n"
        "  events: {a: {status: 1, formula: ~ offset(w)}, b: {status: [2, 3]}}}\n"
    )
    visits = "id,t,start,end,s,w\nS10,0,1,4,2.0,1\nS2,0,0,3,1,2\nS2,1,0,3,1,2\nS1,0,0,9,0,3\n"
    cohort = build(tmp_path, spec=spec, visits=visits)
    follow_up = cohort.dataset.follow_up
    assert cohort.subject_ids == ("S1", "S2", "S10")
    assert (follow_up.entry.tolist(), follow_up.cause.tolist()) == ([0, 0, 1], [-1, 0, 1])
    assert cohort.causes[0].steady.offset.tolist() == [3, 2, 1]


def test_an_endpoint_measured_once_has_time_zero(tmp_path):
    once = "  once: {family: gaussian, formula: log(age) ~ arm, data: {file: subjects.csv, id: id}}"
    spec = SPEC.replace("survival:", f"{once}\nsurvival:").replace("arm + age", "arm")
    cohort = build(tmp_path, spec=spec)
    assert not cohort.endpoints[3].repeated
    assert cohort.dataset.measurements[3].time.tolist() == [0, 0, 0, 0]
    assert cohort.dataset.measurements[3].y == pytest.approx(np.log([50.5, 61, 47, 70]))


def test_a_response_may_use_the_subject_table(tmp_path):
    cohort = build(tmp_path, spec=with_formula("I(y - age) ~ age"))
    assert cohort.dataset.measurements[0].y[[0, 3]].tolist() == [1.5 - 50.5, 4 - 61]


def test_columns_groups_and_units_for_the_checks(tmp_path):
    spec = SPEC + (
        "residuals: {r: {against: [age, t], by: [site, dose, t]}}\n"
        "deletions: {a: {kind: full, unit: site}, b: {unit: id}}\n"
    )
    cohort = build(tmp_path, spec=spec)
    subjects, times = np.array([0, 0, 3]), np.array([2.0, 3.0, 1.0])
    assert cohort.column("age", subjects, times, 0).tolist() == [50.5, 50.5, 70]
    assert cohort.column("t", subjects, times, 0).tolist() == [2, 3, 1]
    for name, expected in (
        ("site", "north north north"),
        ("dose", "10 20 missing"),
        ("t", "2 3 1"),
    ):
        codes, labels = cohort.grouping(name, subjects, times, 0)
        assert [labels[code] for code in codes] == expected.split()
    codes, labels = cohort.units("site")
    assert (codes.tolist(), labels) == ([0, 1, 1, 0], ("north", "south"))
    assert cohort.units("subject")[1] == cohort.units("id")[1] == ("1", "2", "3", "10")


def test_a_measurement_that_only_one_endpoint_leaves_out_is_recorded(tmp_path):
    source = "data: {file: visits.csv, id: id, time: t, where: dose < 20}"
    cohort = build(tmp_path, spec=SPEC.replace("g ~ t", f"g ~ t, {source}"))
    first = cohort.exclusions[0]
    assert (first.row, first.reason) == (4, "for grade only: does not meet `where: dose < 20`")
    assert [len(each) for each in cohort.dataset.measurements] == [7, 6, 6]


def test_two_files_of_one_name_stay_apart(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "visits.csv").write_text(VISITS)
    source = r"data: {file: 'lab\visits.csv', id: id, time: t}"
    cohort = build(tmp_path, spec=SPEC.replace("g ~ t", f"g ~ t, {source}"))
    names = ["subjects.csv", "visits.csv", "3-visits.csv"]
    assert [each.name for each in cohort.inputs] == list(used_tables(cohort)) == names
    assert list(used_tables(cohort)["3-visits.csv"]) == ["id", "t", "g"]


def test_models_of_intercepts_alone_count_everyone(tmp_path):
    cohort = build(tmp_path, spec=with_formula("y ~ 1").replace("arm + age", "1"))
    assert cohort.endpoints[0].trajectory.fixed_names == ("Intercept",)
    assert cohort.causes[0].steady.covariates.shape == (4, 0)

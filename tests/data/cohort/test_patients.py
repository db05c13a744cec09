import pickle

import numpy as np
import pytest

from jmreport.errors import InputError
from jmreport.model.dataset import CENSORED
from tests.data.studies import SPEC, SUBJECTS, VISITS, build, used_tables, with_formula

PEOPLE = "subjects: {file: people.csv, id: id}"
SEEN = "visits: {file: seen.csv, id: id, time: t}"
BOTH = f"{PEOPLE}, {SEEN}"
PERSON = "id,arm,age,site\n7,1,47,south\n"
VISIT = "id,t,y,sign,g,dose\n7,0.5,2,1,high,5\n"
NO_VISIT = "id,t,y,sign,g,dose\n"
TIMES = np.array([0, 0.7, 1.5, 2.9, 3, 6])


def predicting(keys, spec=SPEC):
    return spec + f"predictions: {{p: {{landmarks: [1], window: 5, {keys}}}}}\n"


def with_new(folder, spec=SPEC, people=PERSON, seen=VISIT, data=BOTH, keys="", **files):
    (folder / "people.csv").write_text(people)
    (folder / "seen.csv").write_text(seen)
    return build(folder, spec=predicting(f"data: {{{data}}}, {keys}", spec), **files)


def rows_of(subject, table):
    header, *rows = table.splitlines()
    return "\n".join([header, *(row for row in rows if row.startswith(f"{subject},"))]) + "\n"


def design(trajectory, subject, times=TIMES):
    rows = trajectory.design(np.full(len(times), subject), np.array(times, float))
    return np.column_stack([rows.fixed, rows.random, rows.offset])


def test_the_studys_own_subjects_are_chosen_in_the_order_listed(tmp_path):
    cohort = build(tmp_path, spec=predicting("subjects: [10, 2]"))
    own = cohort.patients["p"]
    assert (own.chosen.tolist(), own.new) == ([3, 1], False)
    assert own.dataset is cohort.dataset
    assert [e.trajectory for e in own.endpoints] == [e.trajectory for e in cohort.endpoints]
    assert build(tmp_path, spec=predicting("")).patients["p"].chosen.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("formula", "hazard"),
    [
        ("log(y) ~ ns(t, 2) + site", "site + ns(age, 1)"),
        ("y ~ t * C(arm, ref = 1) + offset(log(age))", "C(arm) + offset(age / 100)"),
        ("I(y - age) ~ bs(t, degree = 1) + I(site == 'south' and not arm)", "arm + age"),
        ("y ~ dose + I(t > 1):site", "I(site != 'south')"),
        ("I(y * (site == 'north') + y) ~ 0 + C(dose)", "1"),
    ],
)
@pytest.mark.parametrize("index", range(4))
def test_a_copy_of_a_subject_has_that_subjects_design(tmp_path, formula, hazard, index):
    spec = with_formula(formula).replace("~ arm + age", f'"~ {hazard}"')
    subjects = SUBJECTS.replace("\n", ",5\n").replace("note,5", "note,dose")
    subject = ("1", "2", "3", "10")[index]
    people, seen = rows_of(subject, subjects), rows_of(subject, VISITS)
    cohort = pickle.loads(pickle.dumps(with_new(tmp_path, spec, people, seen, subjects=subjects)))
    new, expected = cohort.patients["p"], cohort.dataset.take(np.array([index]))
    assert (new.subject_ids, new.chosen.tolist(), new.new) == ((subject,), [0], True)
    for mine, theirs in zip(new.endpoints, cohort.endpoints, strict=True):
        mine, theirs = mine.trajectory, theirs.trajectory
        assert mine.fixed_names == theirs.fixed_names
        assert design(mine, 0) == pytest.approx(design(theirs, index), abs=1e-14)
        assert {*mine.breaks[0], np.inf} == {*theirs.breaks[index], np.inf}
    for mine, theirs in zip(new.dataset.measurements, expected.measurements, strict=True):
        assert (mine.time.tolist(), mine.y.tolist()) == (theirs.time.tolist(), theirs.y.tolist())
    assert new.causes[0].steady.covariates[0] == pytest.approx(
        cohort.causes[0].steady.covariates[index]
    )
    assert new.causes[0].steady.offset[0] == cohort.causes[0].steady.offset[index]
    assert new.dataset.follow_up.time == expected.follow_up.time
    assert new.dataset.follow_up.cause == expected.follow_up.cause


def test_a_covariate_that_never_changed_in_the_study_may_change(tmp_path):
    visits = "id,t,y,sign,g,dose\n1,0,1,0,low,1\n2,0,2,1,mid,2\n3,0,4,1,high,4\n10,1,3,0,low,3\n"
    seen = VISIT + "7,2,3,1,low,8\n"
    cohort = with_new(tmp_path, with_formula("y ~ dose"), seen=seen, visits=visits)
    trajectory = cohort.patients["p"].endpoints[0].trajectory
    assert design(trajectory, 0, [1, 2])[:, 1].tolist() == [5, 8]
    assert trajectory.breaks.tolist() == [[2]]


def test_one_table_of_visits_is_enough_under_its_own_names(tmp_path):
    seen = "who,day,y,sign,g,arm,age\nb,0,2,,,no,40\nb,1,3,,,no,40\na,2,,,,yes,50\n"
    data = "file: seen.csv, id: who, time: day"
    new = with_new(tmp_path, seen=seen, data=data, keys="subjects: b").patients["p"]
    assert (new.subject_ids, new.chosen.tolist()) == (("a", "b"), [1])
    assert [m.unit.tolist() for m in new.dataset.measurements] == [[1, 1], [], []]
    assert new.causes[0].steady.covariates.tolist() == [[1, 50], [0, 40]]
    assert design(new.endpoints[0].trajectory, 1, [4]).tolist() == [[1, 4, 1, 0]]


def test_a_subject_table_is_enough(tmp_path):
    new = with_new(tmp_path, with_formula("y ~ t + site"), data=PEOPLE).patients["p"]
    assert [len(each) for each in new.dataset.measurements] == [0, 0, 0]
    assert design(new.endpoints[0].trajectory, 0, [4]).tolist() == [[1, 4, 1, 1, 0]]
    follow_up = new.dataset.follow_up
    assert (follow_up.entry, follow_up.time, follow_up.cause) == (0, np.inf, CENSORED)


def test_an_outcome_is_read_where_it_is_complete(tmp_path):
    spec = SPEC.replace("time: end", "time: end\n  entry: arm")
    people = "id,arm,age,end,state\n5,1,50,2,DEAD\n6,0,50,3,alive\n7,1,50,,alive\n8,0,50,4,\n"
    follow_up = with_new(tmp_path, spec, people).patients["p"].dataset.follow_up
    assert follow_up.entry.tolist() == [1, 0, 1, 0]
    assert follow_up.time.tolist() == [2, 3, np.inf, np.inf]
    assert follow_up.cause.tolist() == [0, CENSORED, CENSORED, CENSORED]


def test_an_endpoint_may_have_its_own_source_and_a_text_response(tmp_path):
    spec = SPEC.replace("sign ~ 1", "I(g == 'low') ~ 1")
    (tmp_path / "lab.csv").write_text("id,t,y,code\n7,1,9,a\n7,1,4,b\n")
    own = "endpoints: {marker: {file: lab.csv, id: id, time: t, where: code == 'b'}}"
    new = with_new(tmp_path, spec, data=f"{BOTH}, {own}").patients["p"]
    assert [m.y.tolist() for m in new.dataset.measurements] == [[4], [0], [2]]


def test_new_patients_files_join_the_audit_trail(tmp_path):
    cohort = with_new(tmp_path, seen=VISIT + "7,1,,0,low,5\n")
    assert [each.file for each in cohort.inputs][2:] == ["people.csv", "seen.csv"]
    assert list(used_tables(cohort)["people.csv"]) == ["id", "arm", "age"]
    assert cohort.exclusions == build(tmp_path).exclusions
    (last,) = cohort.patient_exclusions["p"]
    assert (last.file, last.row, last.subject) == ("seen.csv", 3, "7")
    assert last.reason == "marker is missing in this row"


def test_one_file_can_be_split_into_the_study_and_new_patients(tmp_path):
    spec = SPEC.replace("id: id}", "id: id, where: id != 2}").replace("arm + age", "age")
    data = "subjects: {file: subjects.csv, id: id, where: id == 2}, " + SEEN.replace(
        "seen", "visits"
    )
    cohort = with_new(tmp_path, spec, data=data)
    assert cohort.patients["p"].dataset.measurements[0].y.tolist() == [4, 3]
    assert [len(table) for table in used_tables(cohort).values()] == [4, 7]
    own, new = cohort.exclusions[0], cohort.patient_exclusions["p"][0]
    assert (own.row, own.reason) == (3, "does not meet `where: id != 2`")
    assert (new.row, new.reason) == (2, "does not meet `where: id == 2`")


def test_held_covariates_keep_their_value_while_time_runs_on(tmp_path):
    spec = with_formula("y ~ t + dose + I(t > 2) + offset(dose)").replace("~ 1}", "~ dose}", 1)
    subjects = SUBJECTS.replace("\n", ",7\n").replace("note,7", "note,dose")
    trajectory = build(tmp_path, spec=spec, subjects=subjects).endpoints[0].trajectory
    held = pickle.loads(pickle.dumps(trajectory.held_after(1.5)))
    # Subject 1's dose rises from 10 to 20 at time 3, and subject 3's from 0 to 5 at time 1.5.
    assert design(held, 0, [4]).tolist() == [[1, 4, 10, 1, 1, 10, 10]]
    assert design(trajectory, 0, [4]).tolist() == [[1, 4, 20, 1, 1, 20, 20]]
    assert design(held, 2, [1, 1.5, 4])[:, 2].tolist() == [0, 5, 5]
    assert held.breaks.tolist() == [[2, np.inf], [2, np.inf], [1.5, 2], [2, np.inf]]
    at_start = trajectory.held_after(0)
    assert [design(at_start, i, [4])[0, 2] for i in range(4)] == [10, 5, 0, 7]
    assert at_start.breaks.tolist() == [[2]] * 4


WITH_DOSE = {"subjects": SUBJECTS.replace("\n", ",5\n").replace("note,5", "note,dose")}
BASELINE_Y = {"spec": SPEC.replace("+ age", "+ y"), "subjects": SUBJECTS.replace("age", "y")}
MERGED = "id,t,y,sign,g,arm,age\n7,0,2,1,low,1,47\n"
OUTCOME = "id,arm,age,end,state\n7,1,47,"
REFUSALS = [
    ({"keys": "subjects: [1]"}, "'1' is not among the new patients"),
    ({"people": "id,arm,age\n", "seen": NO_VISIT}, "There is no new patient"),
    ({"people": "id,arm\n7,1\n"}, "no column 'age' in people.csv or seen.csv"),
    ({"seen": "id,t,y,g\n7,0,1,low\n"}, "no column 'sign' in seen.csv"),
    ({"seen": VISIT.replace("7,", "8,")}, "seen.csv, row 2: The subject is not in people.csv"),
    ({"seen": VISIT.replace("high", "top")}, "seen.csv, row 2: g holds 'top'"),
    ({"people": PERSON.replace("47", "")}, "people.csv, row 2: The covariate age is missing"),
    ({"people": PERSON.replace("47", "old")}, "row 2: age holds 'old', where a number belongs"),
    (
        {"spec": with_formula("y ~ site"), "people": PERSON.replace("south", "east")},
        "people.csv, row 2: site holds 'east', a level that the model was not fitted on",
    ),
    (
        {"spec": SPEC.replace("arm +", "C(arm) +"), "people": PERSON.replace(",1,", ",2,")},
        "people.csv, row 2: C(arm) holds '2', a level",
    ),
    (
        {"spec": with_formula("y ~ C(dose)"), "seen": VISIT + "7,2,,1,low,6\n", **WITH_DOSE},
        "seen.csv, rows 2, 3: C(dose) holds '6', a level",
    ),
    (
        {"spec": with_formula("y ~ I(not arm)"), "people": PERSON.replace(",1,", ",2,")},
        "arm is not just true or false",
    ),
    (
        {"spec": with_formula("y ~ log(age)"), "people": PERSON.replace("47", "0")},
        "people.csv, row 2: log(age) is not finite",
    ),
    ({"spec": with_formula("y ~ sqrt(5.5 - t)")}, "not finite throughout follow-up for subject 7"),
    (
        {"spec": with_formula("y ~ dose"), "seen": NO_VISIT, **WITH_DOSE},
        "dose has no value for subject 7",
    ),
    (
        {"spec": with_formula("y ~ dose"), "seen": MERGED, **WITH_DOSE}
        | {"people": "id,arm,age,dose\n7,1,47,5\n"},
        "Give it in the new patients' counterpart of visits.csv",
    ),
    (BASELINE_Y, "no column 'y' in people.csv"),
    ({"seen": MERGED + "7,1,2,1,low,1,48\n", "data": SEEN}, "age changes within subject 7"),
    ({"seen": MERGED, "data": "file: seen.csv, id: id"}, "is not the source of marker"),
    ({"people": OUTCOME + "3,gone\n"}, "people.csv, row 2: state holds 'gone'"),
    ({"people": OUTCOME + "0,alive\n"}, "leave it empty for a patient who is still being followed"),
    ({"people": OUTCOME + "0.2,dead\n"}, "seen.csv, row 2: The visit is after the end"),
]


@pytest.mark.parametrize(("changes", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_bad_new_patients_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError) as caught:
        with_new(tmp_path, **changes)
    assert message in str(caught.value)


def test_an_unknown_subject_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 17.*'010' is not among the study's.*\n.*'10'"):
        build(tmp_path, spec=predicting("subjects: [1, 010]"))

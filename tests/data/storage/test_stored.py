"""A run folder's data/ must give back the very cohort that was analysed."""

import hashlib

import numpy as np
import pytest

from jmreport.engine import plan
from jmreport.engine.inputs import open_folder, stored_plan
from tests.data.readers.test_formats import WRITERS, frame, saved
from tests.data.studies import SPEC, SUBJECTS, VISITS, build, numbers, with_formula, with_where

MERGED = SPEC.partition("  subjects:")[0] + (
    "  visits: {file: visits.csv, id: id, time: t}\n  visits_after_follow_up: drop\n"
    "endpoints: {m: {family: gaussian, formula: y ~ 1}}\n"
    "survival: {time: end, status: s, censored: 0, events: {a: {status: 1, formula: ~ w}}}\n"
)
ONLY_ENDPOINTS = SPEC.partition("survival:")[0]
PIN = hashlib.sha256(SUBJECTS.encode()).hexdigest()


def round_trip(home, frames=None):
    first = plan(home / "spec.yaml", frames)
    folder = open_folder(first, home / "run", "a test")
    for path in home.glob("*.*"):
        path.unlink()
    second = stored_plan(folder)
    assert (second.data, second.cohort.inputs) == (first.data, first.cohort.inputs)
    assert second.cohort.exclusions == first.cohort.exclusions
    assert second.cohort.factor_levels == first.cohort.factor_levels
    if first.cohort.causes:
        assert numbers(second.cohort) == numbers(first.cohort)
    return second.cohort


def awkward():
    y = [np.pi, 1 / 3, 1.234, -1e-30, 1234.0, 1e17, 0.1 + 0.2]
    return frame().assign(y=y, code=["01", "01", "1,5", "1,5", 'a "b"\rc', "01", "1,5"])


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format(tmp_path, suffix):
    spec = with_formula("y ~ C(code)").partition("survival:")[0]
    expected = build(tmp_path, spec=saved(tmp_path, suffix, awkward(), spec)).dataset
    found = round_trip(tmp_path).dataset
    assert found.measurements[0].y.tolist() == expected.measurements[0].y.tolist()


def test_the_text_na_of_a_typed_table_stays_a_level(tmp_path):
    build(tmp_path, spec=SPEC.replace("arm + age", "site"))
    subjects = frame(SUBJECTS).assign(site=["NA", "EU", "EU", "NA"])
    (cause,) = round_trip(tmp_path, {"subjects.csv": subjects}).causes
    assert (cause.covariate_names, cause.steady.covariates.ravel().tolist()) == (
        ("site[NA]",),
        [1, 0, 0, 1],
    )


def test_a_data_frame_with_digits_as_categories(tmp_path):
    build(tmp_path, spec=SPEC.replace("arm + age", "C(site)"))
    subjects = frame(SUBJECTS).assign(site=["9", "10", "10", "9"])
    assert round_trip(tmp_path, {"subjects.csv": subjects}).causes[0].covariate_names == (
        "C(site)[9]",
    )


@pytest.mark.parametrize(
    "files",
    [
        {"spec": with_where("note != 'c'")},
        {
            "spec": with_where("note in ['1', '2', '4']"),
            "subjects": SUBJECTS.replace(",a\n", ",1\n")
            .replace(",b\n", ",2\n")
            .replace(",d\n", ",4\n"),
        },
        {"visits": "Title\n" + VISITS.replace(",", ";").replace(".", ",")},
        {
            "spec": ONLY_ENDPOINTS.replace("y ~ t", "y ~ C(dose)"),
            "visits": VISITS.replace(",", ";").replace(".", ",").replace(";20\n", ";1.200\n"),
        },
        {"spec": SPEC.replace("id: id}", f"id: id, sha256: {PIN}}}")},
    ],
    ids=[
        "a level that where removed",
        "text that now looks numeric",
        "commas",
        "thousands",
        "pinned",
    ],
)
def test_what_is_left_is_not_read_in_another_way(tmp_path, files):
    expected = build(tmp_path, **files)
    assert round_trip(tmp_path).subject_ids == expected.subject_ids


def test_a_dropped_visit_that_alone_holds_a_subjects_record_is_kept(tmp_path):
    rows = "1,0,1,4,1,7 1,5,2,4,1,7 2,3,5,2,1,1 2,4,6,2,1,1 3,0,4,9,0,3 3,10,8,9,0,3"
    visits = "\n".join(["id,t,y,end,s,w", *rows.split()])
    build(tmp_path, spec=MERGED, visits=visits)
    cohort = round_trip(tmp_path)
    assert cohort.causes[0].steady.covariates.ravel().tolist() == [7, 1, 3]
    assert [each.row for each in cohort.exclusions] == [3, 4, 5, 7]
    assert len((tmp_path / "run/data/visits.csv").read_text().splitlines()) == 1 + 3


def test_imported_estimates_and_draws(tmp_path):
    spec = SPEC.partition("  signs:")[0].replace(", random: ~ 1", "")
    names = ["marker.Intercept", "marker.t", "marker.sigma"]
    rows = zip([*names, "log_likelihood"], ["0,5", "1,25", "2", "-9"], strict=True)
    (tmp_path / "e.csv").write_text("parameter;estimate\n" + "\n".join(map(";".join, rows)))
    (tmp_path / "d.csv").write_text(
        f"chain,{','.join(names)}\n2,1,1,1\n1,2,2,2\n2,3,3,3\n1,4,4,4\n"
    )
    build(tmp_path, spec=spec + "estimates: {file: e.csv}\nposterior: {file: d.csv}\n")
    cohort = round_trip(tmp_path)
    assert cohort.imported_estimates.values.tolist() == [0.5, 1.25, 2]
    assert cohort.imported_draws.values[..., 0].tolist() == [[2, 4], [1, 3]]

import pytest

import jmreport
from jmreport.results.changes import NumberChange
from tests.audit.folders import command, edit, edit_json, forge_manifest, study_in


def test_a_run_does_not_differ_from_its_copy(finished, folder):
    done = command("diff", finished.folder, folder)
    assert (done.exit_code, done.stdout.count("no change")) == (0, 5)


def test_each_kind_of_change_is_named(finished, tmp_path):
    spec = study_in(
        tmp_path / "study",
        ("count(death), replicates: 4", "count(death), replicates: 5"),
        ("  high:", "  top:"),
    )
    edit(spec.parent / "visits.csv", "14.5", "41.5")
    later = jmreport.run(spec, tmp_path / "run", jobs=1, formats="none")
    edit_json(later.folder / "provenance.json", lambda p: p["versions"].update(scipy="9"))
    forge_manifest(later.folder)
    found = jmreport.diff(finished.folder, later.folder)
    assert "discrepancies.deaths.replicates: 4 -> 5" in map(str, found.spec)
    assert found.data[0].what == "visits.csv: SHA-256 of the original"
    assert list(map(str, found.data[1:])) == [
        "visits.csv: used rows that the other run lacks: 1 -> 1"
    ]
    assert [(c.what, c.after) for c in found.software] == [("scipy", "9")]
    old, new = finished.results.fit.estimates[0], later.results.fit.estimates[0]
    assert found.estimates[1].shift == pytest.approx((new.estimate - old.estimate) / old.se)
    assert [(c.what.split()[0], c.before is None) for c in found.verdicts] == [
        ("discrepancies.high", False),
        ("discrepancies.top", True),
    ]


def test_an_altered_run_is_not_compared(finished, folder):
    edit(folder / "results.json", "small", "large")
    done = command("diff", finished.folder, folder)
    assert (done.exit_code, f"{folder}/results.json" in done.stderr) == (1, True)


def test_a_failed_refit_is_a_change_of_verdict(finished, folder):
    refits = [{"unit": "1", "cause": "no step helps"}]
    edit_json(folder / "results.json", lambda r: r["deletions"][0].update(failed_refits=refits))
    forge_manifest(folder)
    (change,) = jmreport.diff(finished.folder, folder).verdicts
    assert (change.before, change.after) == ("done", "done (failed refits: 1)")


@pytest.mark.parametrize(
    ("before", "after", "printed"),
    [
        (0.123456789, 0.2, "0.1235 -> 0.2"),
        (0.123456789, 0.123458, "0.123457 -> 0.123458"),
        (-18922.6123, -18923.9876, "-18922.6 -> -18924"),
        (None, 1 / 3, "(none) -> 0.3333"),
    ],
)
def test_numbers_are_rounded_no_further_than_shows_the_change(before, after, printed):
    assert str(NumberChange("x", before, after)) == f"x: {printed}"

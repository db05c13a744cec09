"""Any subject can be looked up, or else none is in the report at all."""

import re
from dataclasses import replace

import pytest

from jmreport.report.outline import Outline
from jmreport.report.views import subjects
from jmreport.report.withholding import Withholder, unnamed
from jmreport.results import Results
from jmreport.results.answer.alternatives import ModelChange
from jmreport.results.exhibits import Setting
from jmreport.results.influence import Crossing, FailedRefit
from jmreport.results.study import ExclusionCount
from tests.report import examples
from tests.report.examples import changed, deletion, landmark, prediction, report, results

IDS = tuple(f"S{k}" for k in range(1, 10))
ID_COLUMN = (Setting(section="data.visits", key="id", value="usubjid", default=False),)


def rows(html):
    found = re.findall(r"<tr><td>((?:Subject|New patient) .*?)(?=<tr>|</tbody>)", html)
    return {name: cells for name, *cells in (row.split("<td>") for row in found)}


def nine_subjects():
    """S1 to S5 are at risk at the landmark, 0.5."""
    follow_up = changed(
        examples.follow_up(IDS), entry=(0,) * 7 + (0.6, 0.5), time=(1,) * 5 + (0.5, 0.2, 2, 3)
    )
    lost = (FailedRefit(unit="S3", cause="no maximum"),)
    shifts = deletion(
        exact=(0.1, -0.9, None, None, *[0] * 5), one_step=[0.2] * 9, failed_refits=lost
    )
    at = landmark(doubts=(None, "unstable_weights", None, None, None))
    return results(
        follow_up=follow_up,
        deletions=(shifts,),
        posterior=examples.posterior(),
        predictions=(prediction(at),),
    )


def test_each_subject_has_its_influence_and_its_risk_or_the_reason_for_none():
    found = rows(report(nine_subjects()).html())
    assert found["Subject S1"] == ["censored, 1", "0.10 (surgery.age)", "0.100 (0.050 to 0.150)"]
    assert found["Subject S2"][2] == "[0.500 (0.250 to 0.750)] □ unstable weights"
    assert [found[f"Subject {s}"][1] for s in IDS[2:4]] == ["refit failed", "~0.20 (surgery.age)"]
    reasons = ["surgery before", "left before", "not yet entered", "not asked for"]
    assert [found[f"Subject {s}"][2] for s in IDS[5:]] == reasons


def test_a_new_patient_is_not_taken_for_the_subject_with_its_id():
    found = changed(nine_subjects(), predictions=(prediction(landmark(), sample="new_patients"),))
    listed = rows(report(found).html())
    assert listed["New patient S2"] == ["0.500 (0.250 to 0.750)"]
    assert listed["Subject S2"] == ["surgery, 1", "−0.90 (surgery.age)"]


def test_what_has_no_room_is_named(monkeypatch):
    monkeypatch.setattr(subjects, "MOST_CELLS", 0)
    monkeypatch.setattr(subjects, "ROOM", 130)
    monkeypatch.setattr(Outline, "size", 30)
    html = report(nine_subjects()).html()
    assert "S2\t−0.90\nS3\trefit failed\n" in html
    assert "leaves out “Prediction soon: risk of surgery within 0.5 weeks" in html


def test_under_none_no_id_and_no_single_value_is_left():
    found = examples.complete()
    crossing = Crossing(
        unit="S2", parameter="surgery.age", exact=True, estimate=1, lower=0, upper=2
    )
    lost = FailedRefit(unit="S3", cause="no value for S4")
    doubted = landmark(doubts=("unstable_weights",) * 5)
    reason = "does not meet `where: site_id != 'S9'`"
    found = changed(
        found,
        data=changed(found.data, exclusions=(ExclusionCount(reason=reason, rows=2),)),
        deletions=(deletion(crossings=(crossing,), failed_refits=(lost,), leaders=("S2", "S1")),),
        predictions=(prediction(doubted, forecasts=(examples.forecast(),)),),
    )
    found = Results.model_validate_json(re.sub(r"\bS(\d)\b", r"Zq-\1", found.model_dump_json()))
    listed = Setting(section="predictions.soon", key="subjects", value="[Zq-8]", default=False)
    shown = report(found, subjects="none", comments={"summary": "Zq-1 moved away."})
    html = replace(shown, settings=(listed,)).html()
    assert "Zq-" not in html + "".join(examples.pictures(html))
    assert max(html) < "\U000f0000"
    assert not re.search(r'class="card|class="roll|"title">Single res|>Id<|0\.250 to 0\.750', html)
    text = examples.text_of(html)
    assert "without subject (id withheld)" in text
    assert "5 of 5 predictions are inconclusive" in text
    assert "1 refit failed" in text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            "no value for subject 2, 3 and 40 at visit 2",
            "no value for subject (3 ids withheld) at visit 2",
        ),
        ("2 of 3 refits failed", "2 of 3 refits failed"),
        ("mean(usubjid == 77)", "mean(usubjid == (withheld)"),
        ("usubjid=3", "usubjid=(withheld)"),
        ("a value that `where: `no.` != 77` needs", "a value that `where: (withheld)` needs"),
        ("predictions.soon/2.0/subject 17", "predictions.soon/2.0/subject (id withheld)"),
    ],
)
def test_an_id_that_is_a_plain_number_is_known_by_its_place_in_the_text(text, left):
    without = Withholder(results(follow_up=examples.follow_up(("2", "3"))), ID_COLUMN).of
    assert unnamed(without(text)) == left


def test_an_alternatives_condition_is_withheld():
    change = ModelChange(key="data.visits.where", before="", after="number != 77")
    assert Withholder(results(), ()).of(change).after == "(withheld)"

"""A criterion is met only on evidence, and names only what the spec has."""

import pytest

from jmreport import InputError
from jmreport.report.presentation import Context, Criterion
from jmreport.report.views.criteria import marked
from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import Overturning
from jmreport.results.answer.repairs import RepairsResult
from jmreport.results.influence import FailedRefit
from jmreport.spec import load_spec
from tests.report import examples
from tests.report.examples import changed, check, landmark, prediction, results, statistic
from tests.report.sections.test_answers import model, risk
from tests.report.sections.test_first_page import deleted, repair
from tests.studies import variant

FLAG, CLEAN = statistic("zeros", "flagged"), statistic()
PRIMARY, SEARCH = (
    model("primary", 100),
    Overturning(unit="subject", units=40, searched=20, after=risk(0).leading),
)
NO_FLAG, AUC = {"kind": "no_flag"}, {"kind": "auc", "prediction": "soon", "at_least": 0.8}
SAME = {"kind": "same_conclusion", "under": "alternatives"}
FEWEST = {"kind": "overturning_set", "at_least": 3}


def checked(*statistics, **fields):
    return {"checks": [check("residuals.all", *statistics, **fields)]}


def unjudged(reason):
    return statistic("mean", "inconclusive", reason=reason)


def move(under):
    return {"kind": "largest_move", "under": under, "at_most": 0.5}


def others(*estimands):
    return {"alternatives": [PRIMARY, *(model("other", 90, each) for each in estimands)]}


def mended(after):
    return checked(FLAG) | {"repairs": RepairsResult(leaders=[repair([FLAG], after)])}


CASES = {
    "met": [
        (NO_FLAG, checked(CLEAN, unjudged("matched_by_fit"), changed(FLAG, p_adjusted=0.3))),
        (NO_FLAG | {"of": "swelling"}, checked(FLAG, statistic(of=("swelling",)))),
        (SAME, others(risk(-0.2))),
        (move("alternatives"), others(risk(-0.11))),
        (move("repairs"), mended(-0.11)),
        (move("repairs"), checked(CLEAN)),
        (move("deletions"), {"deletions": [deleted(-0.4)]}),
        (FEWEST, {"overturning": [changed(SEARCH, removed=tuple("ABC"))]}),
        (FEWEST, {"overturning": [SEARCH]}),
        (AUC, {"predictions": [prediction(landmark())]}),
    ],
    "not met": [
        (NO_FLAG, checked(FLAG, unjudged("too_sparse"))),
        (SAME, others(risk(-0.2), risk(-0.04))),
        (move("alternatives"), others(risk(-0.13))),
        (move("repairs"), mended(-0.13)),
        (move("deletions"), {"deletions": [deleted(-0.6)]}),
        (FEWEST, {"overturning": [changed(SEARCH, removed=tuple("AB"))]}),
        (AUC | {"at_least": 0.82}, {"predictions": [prediction(landmark())]}),
    ],
    "not judged": [
        (NO_FLAG, {}),
        (NO_FLAG, checked(unjudged("matched_by_fit"))),
        (NO_FLAG, checked(CLEAN, unjudged("too_sparse"))),
        (NO_FLAG, checked(CLEAN, in_doubt=True)),
        (NO_FLAG | {"checks": ("residuals.all", "events.form")}, checked(CLEAN)),
        (NO_FLAG, checked(CLEAN) | {"fit": examples.fit(converged=False)}),
        (SAME, {"alternatives": [PRIMARY, ModelResult(name="broken", failure="no step helps")]}),
        (SAME, others(risk(0)) | {"estimands": [risk(0, zero_by_design=True)]}),
        (move("alternatives"), others(risk(scale="increasing"))),
        (move("repairs"), checked(FLAG)),
        (move("repairs"), checked(FLAG) | {"repairs": RepairsResult()}),
        (move("repairs"), checked(unjudged("too_sparse")) | {"repairs": RepairsResult()}),
        (
            move("deletions"),
            {"deletions": [deleted(failed_refits=[FailedRefit(unit="S1", cause="")])]},
        ),
        (FEWEST, {"overturning": [changed(SEARCH, searched=1, failure="a refit failed")]}),
        (AUC, {"predictions": [prediction(landmark(), landmark(False))]}),
        (AUC, {"predictions": [prediction(failure="no draws")]}),
    ],
}


@pytest.mark.parametrize("verdict", CASES)
def test_each_kind_of_criterion_is_marked_and_worded(verdict):
    for keys, parts in CASES[verdict]:
        fields = {"estimands": [risk()], "posterior": examples.posterior()} | parts
        found, criterion = (
            results(*fields.pop("checks", ()), **fields),
            Criterion(name="ours", **keys),
        )
        assert marked(criterion, found).verdict == verdict, keys
        context = Context(question="Why?", criteria=(criterion,))
        text = examples.part_of("main/context.html", found, context=context)
        assert text.partition("The study’s authors")[0].strip().endswith(verdict)
        assert f"{verdict == 'met':d} of 1 met" in examples.first_page(found, context=context)


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (NO_FLAG | {"checks": ["events.incidenc"]}, "Did you mean 'events.incidence'"),
        (NO_FLAG | {"checks": ["events.counts"]}, "has no check 'events.counts'"),
        (NO_FLAG | {"of": "pain"}, "has no endpoint or event 'pain'"),
        (NO_FLAG | {"at_most": 1}, "takes no `at_most`"),
        (NO_FLAG | {"chekcs": []}, "Did you mean 'checks'"),
        (AUC, "has no prediction 'soon'"),
        (AUC | {"at_least": 75}, "An AUC is at most 1"),
        ({"kind": "largest_move", "under": "repairs"}, "needs `at_most`"),
        (SAME, "needs an entry under `alternatives`"),
    ],
)
def test_a_criterion_that_names_what_the_spec_lacks_is_refused(criterion, message, tmp_path):
    context = {"question": "Why?", "criteria": {"ours": criterion}}
    estimands = {"time": {"kind": "rmst", "times": [5]}}
    sections = {"estimands": estimands, "report": {"context": context}, "automatic_checks": {}}
    spec = variant("channing", tmp_path, **sections)
    with pytest.raises(InputError, match=rf"(?s)line \d+.*criteria.ours.*{message}"):
        load_spec(spec)

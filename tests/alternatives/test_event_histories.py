"""Comparing models of recurrent events, and of events within intervals."""

import numpy as np
import pytest
from scipy import stats

from jmreport.alternatives.candidate import Candidate, why_not_comparable
from jmreport.alternatives.fitted import Fitted
from jmreport.audit.responses import why_other_responses
from jmreport.engine import plan
from jmreport.errors import InputError
from jmreport.inference.fit import Fit
from tests.alternatives.test_nesting import BOUNDARY, INSIDE, relation
from tests.relapses import DEATH, MARKER, PROGRESSION, RELAPSE, study, tables
from tests.studies import analysed


def relapse(**keys):
    return {"recurrent": {"relapse": keys}}


def event(name, **keys):
    return {"survival": {"events": {name: keys}}}


def pair(folder, first, second):
    events, changes = {"progression": PROGRESSION, "death": DEATH}, {"a": first, "b": second}
    planned = plan(
        study(
            folder, events, endpoints=MARKER, alternatives={k: v for k, v in changes.items() if v}
        )
    )
    return [planned.alternatives.get(name, planned) for name in changes]


GAP, APART = relapse(timescale="gap"), {"dependence": "independent"}
SHARED = event("death", association={"relapse": "frailty"})
NO_FRAILTY = APART | {"fixed": {"sd(relapse.frailty)": 0.01}}
IN_LOG_TIME = relapse(baseline="exponential", formula="~ arm + log(time)")


@pytest.mark.parametrize(
    ("small", "large", "expected"),
    [
        ({}, relapse(formula="~ arm + x"), INSIDE),
        (relapse(formula="~ x"), relapse(formula="~ 1", strata="arm"), "hazard of relapse"),
        ({}, relapse(association={"y": "value"}), INSIDE),
        ({}, SHARED, INSIDE),
        (SHARED, event("death", association={"relapse": ["frailty", "frailty:arm"]}), INSIDE),
        (SHARED, event("death", formula="~ arm + x", association={"y": "value"}), "of death"),
        ({}, relapse(timescale="gap", formula="~ arm + x"), "hazard of relapse"),
        (GAP, relapse(formula="~ arm + x"), "hazard of relapse"),
        (GAP, relapse(timescale="gap", formula="~ 1", strata="arm"), INSIDE),
        (relapse(baseline="exponential"), GAP, INSIDE),
        (IN_LOG_TIME, relapse(formula="~ arm + x"), INSIDE),
        (IN_LOG_TIME, relapse(timescale="gap", formula="~ arm + x"), "hazard of relapse"),
        (APART, {}, INSIDE),
        ({}, APART | relapse(formula="~ arm * x"), "dependence"),
        (NO_FRAILTY, APART, BOUNDARY),
        (NO_FRAILTY, {}, BOUNDARY),
        (NO_FRAILTY, SHARED, "not identified"),
        (NO_FRAILTY, NO_FRAILTY | relapse(formula="~ arm + x"), INSIDE),
        (APART | {"fixed": {"sd(relapse.frailty)": 0.5}}, APART, INSIDE),
    ],
)
def test_nesting_follows_the_clocks_and_the_frailties(tmp_path, small, large, expected):
    def unfitted(planned):
        model, data = planned.model(), planned.cohort.dataset
        theta, rule = model.start(data)
        return Fitted(planned.spec_file.spec, planned.cohort, Fit(model, data, rule, theta, 0))

    found = relation(*map(unfitted, pair(tmp_path, small, large)))
    assert found == expected if expected in (INSIDE, BOUNDARY) else expected in found


@pytest.mark.parametrize(
    ("change", "said", "between_runs"),
    [
        (GAP, None, None),
        (event("progression", after="exact"), "times as exact", "`after` of progression"),
        (event("progression", after="0.5 * after"), "other intervals", "`after` of progression"),
        (relapse(data={"where": "t > 0.5"}), "other occurrences of relapse", None),
        ({"recurrent": None}, "lacks the recurrent event relapse", "recurrent events differ"),
    ],
)
def test_only_likelihoods_of_the_same_records_compare(tmp_path, change, said, between_runs):
    models = [Candidate(each.spec_file.spec, each.cohort) for each in pair(tmp_path, {}, change)]
    found = why_not_comparable(*models), why_other_responses(*(each.spec for each in models))
    for reason, expected in zip(found, (said, between_runs), strict=True):
        assert reason is None if expected is None else expected in reason


def test_no_frailty_is_a_poisson_process_and_is_tested_by_the_mixture(tmp_path):
    given = tables(30)
    constant = RELAPSE | {"baseline": "exponential", "formula": "~ 1"}
    without = {"fixed": {"sd(relapse.frailty)": 0.01}}
    spec = study(tmp_path, None, constant, given, alternatives={"without": without})
    primary, poisson = analysed(spec).results.alternatives
    count, at_risk = len(given["relapses"]), given["subjects"].end.sum()
    assert poisson.log_likelihood == pytest.approx(
        count * np.log(count / at_risk) - count, abs=0.02
    )
    statistic = 2 * (primary.log_likelihood - poisson.log_likelihood)
    assert poisson.test.p_value == pytest.approx(stats.chi2.sf(statistic, 1) / 2, rel=1e-6)
    with pytest.raises(InputError, match=r"hold its SD at 0\.01"):
        plan(study(tmp_path, fixed={"sd(relapse.frailty)": 0}))

import numpy as np
import pytest

from jmreport import InputError
from jmreport.engine import plan
from tests.estimands.trials import BY_ARM, JOINT, MARKER, trial
from tests.studies import own_study

MEAN, RISK = BY_ARM | {"kind": "mean", "times": 2}, BY_ARM | {"kind": "risk", "times": 2}


def refusal(folder, estimand, formula=MARKER["formula"], joint=True, **sections):
    tables = trial(40)
    tables["visits"]["dose"] = np.arange(len(tables["visits"])) % 3
    sections |= (JOINT if joint else {}) | {"endpoints": {"y": MARKER | {"formula": formula}}}
    with pytest.raises(InputError) as raised:
        plan(own_study(folder, tables, estimands={"e": estimand}, **sections))
    (problem,) = raised.value.problems
    return str(problem)


@pytest.mark.parametrize(
    ("estimand", "words"),
    [
        (MEAN | {"reference": "plasebo"}, "e.reference: arm has no level 'plasebo'.\n  Did you"),
        (MEAN | {"levels": ["placebo"]}, "arm has 1 level here"),
        (MEAN | {"treatment": "site", "reference": 0}, "site is in no formula"),
        (MEAN | {"treatment": "armm"}, "Did you mean 'arm'"),
        (MEAN | {"treatment": "age", "reference": 0}, "list those under `levels`"),
        (MEAN | {"treatment": "age", "reference": 99, "levels": 0}, "age has no level '99'"),
        (MEAN | {"treatment": "dose", "reference": 0}, "dose changes within subject"),
        (MEAN | {"treatment": "status"}, "status is the observed survival status"),
        (MEAN | {"endpoint": "z"}, "There is no endpoint 'z'"),
        (MEAN | {"times": []}, "needs `times`"),
        (MEAN | {"category": 1}, "Only an ordinal endpoint"),
        (MEAN | {"per_trial": True}, "Only a binomial endpoint"),
        (MEAN | {"event": "death"}, "takes no `event`"),
        (RISK | {"event": "dead"}, "Did you mean 'death'"),
        (RISK | {"times": [0, 1]}, "each above 0"),
        ({"kind": "risk", "times": 1, "reference": "placebo"}, "no `treatment`"),
        ({"kind": "contrast"}, "needs `weights`"),
        ({"kind": "contrast", "weights": {"y.t:arm": 1}}, "Did you mean 'y.t:arm[placebo]'"),
    ],
)
def test_a_bad_estimand_is_refused_before_any_fit(tmp_path, estimand, words):
    assert words in refusal(tmp_path, estimand)


@pytest.mark.parametrize("estimand", [MEAN, RISK])
def test_a_changing_covariate_cannot_be_standardized(tmp_path, estimand):
    assert "dose changes after baseline" in refusal(tmp_path, estimand, "y ~ arm + dose")


def test_a_factor_of_time_has_no_value_between_its_levels(tmp_path):
    found = refusal(tmp_path, MEAN | {"times": 1.7}, "y ~ arm * C(t)", joint=False)
    assert "no value at the time 1.7" in found


def test_a_risk_needs_events(tmp_path):
    assert "needs a `survival` section" in refusal(tmp_path, RISK, joint=False)


@pytest.mark.parametrize(
    ("estimand", "tipping", "words"),
    [
        (MEAN, {"estimand": "f"}, "There is no estimand 'f'"),
        (MEAN, {"level": "activ"}, "Did you mean 'active'"),
        (MEAN, {"time": 3}, "has no time 3"),
        (MEAN, {"compared": "placebo"}, "no part in that comparison"),
        (MEAN | {"among": "event_free"}, {}, "among the event-free"),
        ({"kind": "mean", "times": 2}, {}, "no `treatment`"),
        (RISK, {"shifts": [0, 1]}, "must be above 0"),
        (RISK, {"window": 1}, "`window` is for"),
    ],
)
def test_a_bad_tipping_point_is_refused(tmp_path, estimand, tipping, words):
    asked = {"t": {"estimand": "e", "level": "active"} | tipping}
    assert words in refusal(tmp_path, estimand, tipping_points=asked)

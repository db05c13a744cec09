"""Serial correlation and a changing spread, against nlme: tests/reference/serial.R."""

import pytest

import jmreport
from tests.studies import own_study, reference

CAR1, NUGGET = {"serial": "exponential"}, {"serial": "exponential_with_noise"}
SPREAD = {"spread": "~ t + arm"}
MODELS = {
    "lme_car1": CAR1 | {"random": "~ t"},
    "lme_nugget": NUGGET | {"random": "~ 0 + t"},
    "lme_spread": SPREAD | {"random": "~ t"},
    "lme_all": NUGGET | SPREAD | {"random": "~ t"},
    "gls_car1": CAR1,
    "gls_nugget": NUGGET,
    "gls_spread": SPREAD,
    "mmrm": {"serial": "unstructured", "formula": "y ~ C(t) * arm"},
}


def fitted(folder, settings, change=lambda trial: trial):
    trial = reference("serial.trial")
    trial = trial.assign(t=trial.visit) if settings.get("serial") == "unstructured" else trial
    endpoint = {"family": "gaussian", "formula": "y ~ t * arm"} | settings
    return jmreport.fit(own_study(folder, {"visits": change(trial)}, endpoints={"y": endpoint}))


@pytest.mark.parametrize("model", MODELS)
def test_estimates_and_likelihood_are_those_of_nlme(tmp_path, model):
    fit = fitted(tmp_path, MODELS[model])
    theirs = reference("serial.estimates").query("model == @model").set_index("parameter").estimate
    ours = fit.estimates
    assert fit.log_likelihood == pytest.approx(theirs.pop("log_likelihood"), abs=0.001)
    assert set(ours.index) == set(theirs.index)
    assert ((ours.estimate - theirs) / ours.se).abs().max(skipna=False) < 0.03


@pytest.mark.parametrize("model", ["lme_all", "gls_car1", "mmrm"])
def test_the_units_of_time_and_value_change_only_the_jacobian(tmp_path, model):
    own = fitted(tmp_path / "own", MODELS[model])
    other = fitted(tmp_path, MODELS[model], lambda d: d.assign(t=d.t * 3e4, y=d.y / 1e4 + 50))
    jacobian = len(reference("serial.trial")) * 9.210340372
    assert other.log_likelihood - jacobian == pytest.approx(own.log_likelihood, abs=0.001)

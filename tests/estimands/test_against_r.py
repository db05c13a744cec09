"""Means and contrasts against nlme with emmeans, and against JM: tests/reference/estimands.R."""

from pathlib import Path

import pandas as pd
import pytest

from jmreport.engine import plan
from jmreport.estimands.running import estimand_results
from tests.studies import own_study, reference

MENTAL = Path(__file__).parents[3] / "shared/data/mental"
MODELS = {
    "spline": (
        "ns(t, 2)",
        [3, 12],
        {"y.ns(t, 2)[2]:arm[high]": 1, "y.ns(t, 2)[2]:arm[low]": -1, "y.age": 10},
    ),
    "factor": ("C(t)", [4, 12], {"y.C(t)[12]:arm[high]": 0.5, "y.C(t)[12]:arm[low]": 0.5}),
}


def beside(spec, theirs):
    """Our rows, with R's columns after them."""
    planned = plan(spec)
    results = estimand_results(planned.spec_file.spec, planned.cohort, planned.fitted().fit)
    ours = pd.DataFrame(dict(row) for result in results for row in result.rows)
    theirs = theirs.assign(level=theirs.level.fillna("").astype(str))
    both = ours.merge(theirs, on=["time", "level", "quantity"], suffixes=("", "_r"))
    assert len(both) == len(ours) == len(theirs)
    return both


@pytest.fixture(scope="module", params=MODELS)
def mixed(request, tmp_path_factory):
    time, times, weights = MODELS[request.param]
    trial = reference("estimands.trial")
    # R's first level is placebo. Ours is named so that it sorts first, as the weights assume.
    trial["arm"] = trial.arm.replace("placebo", "control")
    subjects = trial.drop_duplicates("id")[["id", "arm", "site", "age"]]
    formula = f"y ~ {time} * arm + age + site * arm"
    spec = own_study(
        tmp_path_factory.mktemp(request.param),
        {"subjects": subjects, "visits": trial[["id", "t", "y"]]},
        endpoints={"y": {"family": "gaussian", "formula": formula, "random": "~ t"}},
        estimands={
            "means": {"kind": "mean", "treatment": "arm", "reference": "control", "times": times},
            "weighted": {"kind": "contrast", "weights": weights},
        },
    )
    theirs = reference("estimands.lme").replace("placebo", "control")
    return beside(spec, theirs[theirs.model == request.param])


def test_means_differences_and_a_contrast_are_those_of_emmeans(mixed):
    assert ((mixed.estimate - mixed.estimate_r) / mixed.se).abs().max() < 1e-3


def test_standard_errors_are_those_of_the_whole_observed_information(mixed):
    assert mixed.se.to_numpy() == pytest.approx(mixed.se_observed, rel=1e-3)


def test_robust_errors_are_those_of_the_sandwich(mixed):
    assert mixed.se_robust.to_numpy() == pytest.approx(mixed.se_robust_r, rel=1e-3)


def test_nlmes_errors_are_a_little_smaller(mixed):
    """nlme inverts only the fixed effects' block of the information. Dropout that depends on the
    values ties that block to the variances, so ours are up to 6.6% larger here."""
    assert (mixed.se / mixed.se_nlme).between(0.999, 1.07).all()


@pytest.mark.skipif(not MENTAL.exists(), reason="needs the mental health trial")
def test_a_real_trials_differences_under_informative_dropout_are_those_of_jm(tmp_path):
    tables = {name: pd.read_csv(MENTAL / f"{name}.csv") for name in ("subjects", "visits")}
    tables["visits"] = tables["visits"].rename(columns={"week": "t"})
    events = {"dropout": {"status": 1, "formula": "~ C(treat)", "association": {"y": ["value"]}}}
    formula = "y ~ ns(t, 2) * C(treat)"
    spec = own_study(
        tmp_path,
        tables,
        endpoints={"y": {"family": "gaussian", "formula": formula, "random": "~ t"}},
        survival={"time": "surv.time", "status": "cens.ind", "censored": 0, "events": events},
        estimands={"week_8": {"kind": "mean", "treatment": "treat", "reference": 1, "times": [8]}},
    )
    both = beside(spec, reference("estimands.jm"))
    assert ((both.estimate - both.estimate_r) / both.se).abs().max() < 0.01
    assert both.se.to_numpy() == pytest.approx(both.se_r, rel=0.005)

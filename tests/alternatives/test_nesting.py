"""Which pairs of models get a likelihood-ratio test, and which reference."""

import numpy as np
import pytest
from scipy import stats

from jmreport.alternatives.fitted import Fitted, NoTest
from jmreport.alternatives.nesting import tested_on_boundary as is_on_boundary
from jmreport.alternatives.ratios import chi_square_p, ratio_test
from jmreport.engine import plan
from jmreport.inference.fit import Fit
from jmreport.model.protocol import Boundary
from jmreport.results.answer.alternatives import ModelResult
from jmreport.spec.endpoints import EndpointSettings
from jmreport.spec.survival import EventSettings, RecurrentSettings, Survival
from tests.alternatives.trial import MARKER, SURVIVAL, compared, spec_in, tables

INSIDE, BOUNDARY = "inside", "boundary"


def y(keys):
    return f"endpoints: {{y: {{{keys}}}}}"


def death(keys):
    return f"survival: {{events: {{death: {{{keys}}}}}}}"


def counts(family):
    return y(f"family: {family}, formula: count ~ t")


def pieces(knots):
    return death(f"baseline: {{kind: piecewise, knots: {knots}}}")


UNLINKED, SLOPES = death("association: null"), y("random: ~ t")
SECOND = "endpoints: {z: {family: gaussian, formula: z ~ 1, random: ~ 1}}"
EFFECTS = death("association: {y: [random_effects]}")
MMRM = f"{y('random: null, serial: unstructured')}, {UNLINKED}"
PAIRS = [
    ("", y("formula: y ~ t + age"), INSIDE),
    ("", y("formula: 'y ~ ns(t, 2)'"), INSIDE),
    (y("formula: 'y ~ poly(t, 1)'"), y("formula: 'y ~ poly(t, 2)'"), INSIDE),
    (y("formula: 'y ~ poly(t, 2, raw = true)'"), y("formula: 'y ~ poly(t, 3)'"), INSIDE),
    (y("random: '~ poly(t, 1)'"), y("formula: y ~ t + age, random: ~ t"), INSIDE),
    ("", y("link: log, formula: y ~ t + age"), "family of y"),
    (y("formula: y ~ I(2 * t + 1)"), y("formula: y ~ t * arm"), INSIDE),
    (y("formula: y ~ t + offset(base)"), y("formula: y ~ t + base"), INSIDE),
    (y("formula: y ~ t + offset(base)"), y("formula: y ~ t + age"), "formula of y"),
    (y("formula: y ~ t + log(age)"), y("formula: y ~ t * arm + age"), "formula of y"),
    # A cubic meets any curve at four visits, but a hazard also sees the times between them.
    (y("formula: y ~ sqrt(t)"), y("formula: y ~ t + I(t**2) + I(t**3)"), "formula of y"),
    (f"{y('formula: y ~ sqrt(t)')}, {UNLINKED}", y("formula: y ~ t + I(t**2) + I(t**3)"), INSIDE),
    ("", y("formula: I(y / 10) ~ t + age"), INSIDE),
    ("", y("formula: log(y) ~ t + age"), "response of y"),
    ("", y("formula: I(y - base) ~ t + base"), "response of y"),
    (UNLINKED, y("formula: I(y - base) ~ t + base"), INSIDE),
    (UNLINKED, y("formula: I(y - base) ~ t + age"), "formula of y"),
    (UNLINKED, "", INSIDE),
    ("", death("association: {y: [value, 'value:arm']}"), INSIDE),
    ("", death("association: {y: [area]}, formula: ~ arm + age"), "hazard of death"),
    ("", death("formula: ~ age + base"), "hazard of death"),
    ("", death("formula: ~ 1, strata: arm"), INSIDE),
    (death("baseline: exponential"), "", INSIDE),
    (death("baseline: exponential"), death("baseline: spline"), INSIDE),
    ("", death("baseline: spline"), "hazard of death"),
    (pieces([1]), pieces([1, 2]), INSIDE),
    (pieces([1]), pieces([1.0001, 2]), "hazard of death"),
    ("", SLOPES, BOUNDARY),
    (y("random: ~ 0 + t"), y("random: ~ I(t - 1)"), BOUNDARY),
    (y("random: ~ 0 + sqrt(t)"), SLOPES, "random effects of y"),
    ("", y("random: ~ t + I(t**2)"), "2 parameters"),
    (f"{y('random: null')}, {UNLINKED}", UNLINKED, BOUNDARY),
    (f"{y('random: null')}, {UNLINKED}", "", "not identified"),
    ("", f"{SLOPES}, {death('association: {y: [value, slope]}')}", "not identified"),
    (EFFECTS, f"{SLOPES}, {EFFECTS}", "not identified"),
    (f"{SECOND}, dependence: independent", SECOND, INSIDE),
    (SECOND, f"{SECOND}, dependence: independent", "dependence"),
    ("", y("family: student_t"), BOUNDARY),
    ("", y("serial: exponential"), BOUNDARY),
    (y("serial: exponential"), y("serial: exponential_with_noise"), BOUNDARY),
    ("", y("serial: exponential_with_noise"), "not identified"),
    (y("serial: exponential"), y("formula: y ~ t * arm + age"), "serial correlation of y"),
    (y("spread: ~ t"), y("spread: '~ ns(t, 2) + arm'"), INSIDE),
    (y("spread: ~ t"), y("spread: ~ age + arm"), "spread of y"),
    (counts("poisson"), counts("negative_binomial, spread: ~ t"), "not identified"),
    (f"{y('random: ~ t, spread: ~ t')}, {UNLINKED}", MMRM, INSIDE),
    (f"{y('spread: ~ arm')}, {UNLINKED}", MMRM, "covariance of y"),
    ("", MMRM, "covariance of y"),
    ("", y("family: student_t, random: ~ t"), "2 parameters"),
    ("", y("family: gamma, formula: y ~ t + age"), "family of y"),
    (counts("poisson"), counts("negative_binomial"), BOUNDARY),
    (counts("poisson"), counts("zero_inflated_poisson"), BOUNDARY),
    (counts("poisson"), counts("zero_inflated_negative_binomial"), "2 parameters"),
    (counts("negative_binomial"), counts("zero_inflated_poisson"), "family of y"),
    ("fixed: {death.value(y): 0.1}", "", INSIDE),
    ("fixed: {death.shape: 1, y.sigma: 2}", "", INSIDE),
    ("fixed: {y.t: 1, death.arm: 0}", "fixed: {y.t: 1}", INSIDE),
    ("fixed: {y.t: 1, death.arm: 0}", "fixed: {y.t: 2}", "formula of y"),
    ("fixed: {y.t: 1, death.arm: 0}", "fixed: {y.sigma: 2}", "value of y.sigma"),
    ("fixed: {y.t: 1, death.arm: 0}", "fixed: {death.shape: 2}", "hazard of death"),
    (f"{UNLINKED}, fixed: {{y.t: 1}}", "fixed: {death.value(y): 0.1}", "hazard of death"),
    ("", f"{y('family: student_t, formula: y ~ t + age')}, fixed: {{y.df: 4}}", "value of y.df"),
]


def unfitted(folder, small, large, **fit):
    text = f"{MARKER}{SURVIVAL}alternatives: {{small: {{{small}}}, large: {{{large}}}}}"
    for each in plan(spec_in(folder, text)).alternatives.values():
        model, data = each.model(), each.cohort.dataset
        theta, rule = model.start(data)
        yield Fitted(each.spec_file.spec, each.cohort, Fit(model, data, rule, theta, 0, **fit))


def relation(small, large):
    try:
        return BOUNDARY if is_on_boundary(small, large) else INSIDE
    except NoTest as refusal:
        return str(refusal)


@pytest.mark.parametrize(("small", "large", "expected"), PAIRS)
def test_nesting_follows_the_designs(tmp_path, small, large, expected):
    found = relation(*unfitted(tmp_path, small, large))
    assert found == expected if expected in (INSIDE, BOUNDARY) else expected in found


def test_a_variance_is_not_tested_beside_one_that_is_already_zero(tmp_path):
    at_zero = {"boundaries": (Boundary("zero_variance", "sd(y.Intercept)"),)}
    assert "itself on a boundary" in relation(*unfitted(tmp_path, "", SLOPES, **at_zero))


def test_a_new_key_of_the_model_needs_its_rule_of_nesting():
    """Two models that differ in a key which nesting.py ignores would pass for nested."""
    sections = EndpointSettings, EventSettings, RecurrentSettings, Survival
    assert [" ".join(each.model_fields) for each in sections] == [
        "family link formula random serial spread limits levels trials label data",
        "status after formula strata baseline association",
        "formula strata baseline association data timescale",
        "data entry time status censored events",
    ]


def test_the_statistic_of_a_regression_is_that_of_least_squares(tmp_path):
    smaller, larger = y("formula: y ~ 1"), y("formula: y ~ t + I(t**2) + I(t**3)")
    text = f"{y('family: gaussian, formula: y ~ t')}\nalternatives: "
    models = compared(tmp_path, text + f"{{flat: {{{smaller}}}, cubic: {{{larger}}}}}")
    visits = tables()["visits"]
    squares = [np.polyfit(visits.t, visits.y, degree, full=True)[1][0] for degree in (0, 1, 3)]
    statistics = -len(visits) * np.diff(np.log(squares))
    for name, side, statistic, df in zip(
        ("flat", "cubic"), ("smaller", "larger"), statistics, (1, 2), strict=True
    ):
        test = models[name].test
        assert (test.relation, test.df) == (side, df)
        assert test.p_value == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-3)


@pytest.mark.parametrize(("df", "critical"), [(1, 2.7055), (2, 5.1384), (3, 7.0451)])
def test_the_mixtures_have_their_tabled_five_percent_points(df, critical):
    assert chi_square_p(critical, df, True) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize(
    ("gain", "error", "p", "said"),
    [
        (-0.01, 0.01, 1.0, None),
        (-0.5, 0.01, None, "not at its maximum"),
        (1.9, 0.2, None, "integration error"),
        (5, 0.2, stats.chi2.sf(10, 1), "integration error"),
    ],
)
def test_a_doubtful_likelihood_does_not_pass_silently(tmp_path, gain, error, p, said):
    small, large = unfitted(tmp_path, UNLINKED, "")
    low = ModelResult(name="primary", log_likelihood=0, integration_error=0)
    high = ModelResult(name="large", log_likelihood=gain, integration_error=error)
    test = ratio_test((small, low), (large, high))
    warning = high.model_copy(update={"test": test}).warning
    assert test.p_value == pytest.approx(p)
    assert warning is None if said is None else said in warning

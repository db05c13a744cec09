"""The equations must be those of the model that was fitted, whatever its parts are called."""

import pytest

from jmreport.report.views.parameters import blocks
from tests.report import examples, large
from tests.report.examples import changed, results, wording

FIRST = large.NAMES[0]


def with_data(found, **fields):
    return changed(found, data=changed(found.data, **fields))


@pytest.fixture(scope="module")
def everything():
    parts = {"endpoints": large.endpoints(), "events": large.events()}
    return with_data(results(fit=examples.fit(names=list(large.parameters()), **parts)), **parts)


@pytest.fixture(scope="module")
def text(everything):
    return wording(everything)


def test_the_equations_are_given_in_symbols_and_then_with_their_estimates():
    fit = examples.fit()
    falling = [changed(e, estimate=-0.5) if "week" in e.parameter else e for e in fit.estimates]
    found = results(fit=changed(fit, estimates=falling))
    text = wording(with_data(found, carried_forward=("dose",)))
    assert "m(t) = β0 + β1 week + b0 = 0.500 − 0.500 week + b0" in text
    assert "h(t) = κ t κ−1 exp η(t) η(t) = γ0 + γ1 age + α1 mpain(t)" in text
    assert "uses the most recent value of dose" in text


def test_a_failed_fit_puts_no_numbers_in_its_equations():
    text = wording(results(fit=examples.fit(converged=False, failure="no step helps")))
    assert "0.500 week" not in text


@pytest.mark.parametrize(
    "equation",
    [
        "= m(t) + σ T, T ∼ Student t on ν degrees of freedom",
        "gamma with mean μ and variance μ²/κ, log μ = m(t)",
        "beta with mean μ and variance μ(1 − μ)/(1 + φ), logit μ = m(t)",
        "The link cloglog p is log(−log(1 − p))",
        "Binomial(attempts, p), probit p = m(t)",
        f"= 0 with probability π, logit π = ζ; otherwise {large.NAMES[9]} ∼ Poisson with mean μ",
        "h(t) = exp[ Σj λj Bj(t) + η(t) ]",
        "cubic B-splines, with inner knots at 0.5 and 1 weeks",
        "h(t) = exp[ λjs + η(t) ], for t in interval j",
        f"α2 m′{FIRST}(t) + α3 ∫0t m{FIRST}(u) du + α4 b0,{FIRST} + α5 b1,{FIRST}",
        f"α6 m{FIRST}(t) × drug",
        "décès.baseline2[sex=m] λ2s 0.500",
        f"{large.NAMES[10]}.zero_logit ζ",
        "The events compete",
    ],
)
def test_each_family_baseline_and_association_has_its_equation(text, equation):
    assert equation in text


def test_many_correlations_become_a_matrix_and_no_estimate_is_lost(everything, text):
    found = blocks(everything.fit.estimates, everything.data)
    cells = [cell for row in found.matrix.rows for cell in row]
    listed = found.others + [term.estimate for terms in found.terms.values() for term in terms]
    assert len(cells) == text.count("0.50 (0.25)") == 120
    assert sorted(e.parameter for e in cells + listed) == sorted(large.parameters())


def test_a_stratum_has_its_own_intercept_and_shape_but_a_factor_is_no_stratum():
    names = [f"surgery.{name}[sex={s}]" for name in ("Intercept", "shape") for s in "fm"]
    event = changed(examples.SURGERY, strata=("sex",), association={})
    found = results(fit=examples.fit(names=[*names, "surgery.arm[b]"], events=[event]))
    text = wording(with_data(found, events=(event,)))
    assert "κs t κs−1 exp η η = γ0s + γ1 arm[b] = γ0s + 0.500 arm[b]" in text


def test_names_that_the_report_does_not_know_stand_for_themselves():
    event = changed(examples.SURGERY, baseline="gompertz", association={"pain": ["curvature"]})
    names = ["pain.power", "surgery.rate", "surgery.curvature(pain)"]
    fit = examples.fit(names=names, events=[event])
    roles = zip(fit.estimates, ["ancillary", "baseline", "association"], strict=True)
    fit = changed(fit, estimates=[changed(e, role=role) for e, role in roles])
    fit = changed(fit, integration=changed(fit.integration, method="sparse_grid"))
    bent = examples.statistic("skewness", curve=examples.curve(0.2, 0.2))
    checks = examples.check("residuals.a", bent), examples.check("dropout.b", bent)
    found = results(*checks, fit=fit)
    pain = examples.endpoint(family="tweedie", link="cauchit")
    text = wording(with_data(found, endpoints=(pain,), events=(event,)))
    assert "pain ∼ tweedie with mean μ, cauchit μ = m(t) m(t) = 0" in text
    assert "h(t) = h0(t) exp η(t) η(t) = α1 curvature(mpain)" in text
    assert "by the method “sparse grid”, on 7 points" in text
    assert all(f"{name} 0.500" in text for name in ("pain.power", "surgery.rate"))


def test_an_offset_and_the_levels_behind_a_coefficient_are_named():
    pain = examples.endpoint(offsets=("offset(log(days))",))
    levels = {"arm": {"drug": 3, "placebo": 1}}
    text = wording(with_data(results(), endpoints=(pain,), factor_levels=levels))
    assert "β1 week + b0 + offset(log(days))" in text
    assert "arm drug (3); placebo (1)" in text

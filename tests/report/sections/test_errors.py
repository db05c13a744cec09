"""What the report says of serial correlation and a changing spread."""

import pytest

from jmreport.engine import plan
from jmreport.engine.records import fit_result
from jmreport.report.formats import decay
from jmreport.results.fit import BoundaryRecord
from tests.model.measurements.trials import spec_of
from tests.report import examples
from tests.report.examples import changed, results, wording

NOISY = {"serial": "exponential_with_noise"}


def own(term, value=0.5, **fields):
    usual = examples.fit(names=["pain.sigma"]).estimates[0]
    return changed(usual, parameter=f"pain.{term}", term=term, estimate=value, **fields)


def text_of(settings, estimates=(), **fit):
    usual = examples.fit(names=["pain.Intercept", "surgery.value(pain)"], **fit)
    found = results(fit=changed(usual, estimates=(*usual.estimates, *estimates)))
    endpoints = (examples.endpoint(**settings),)
    return wording(changed(found, data=changed(found.data, endpoints=endpoints)))


def test_serial_errors_with_noise_and_spread_have_their_equations():
    rho = own("rho", decay=True, half_life=1, half_life_lower=0.4, half_life_upper=2.5)
    slope = own("spread.ns(week, 2)[1]", of_spread=True, lower=0.01, upper=0.99)
    text = text_of(NOISY, [own("sigma"), rho, own("noise_sd"), slope])
    assert "pain = m(t) + σ w(t) + τ ε, cor[w(s), w(t)] = ρ|t−s|" in text
    assert "log σ = log σ0 + δ1 ns(week, 2)[1], τ = τ0 σ/σ0" in text
    assert "halves in 1.00 weeks (95% interval 0.400 to 2.50). No hazard depends on w." in text
    assert "a positive δ means more spread" in text
    assert "pain.noise_sd τ0" in text
    assert "pain.spread.ns(week, 2)[1] δ1 0.500 0.25 0.01 to 0.99" in text
    assert "independent, but for the correlation of errors" in text


@pytest.mark.parametrize(
    ("family", "scale", "letter"),
    [("gamma", "shape", "κ"), ("beta", "phi", "φ"), ("negative_binomial", "size", "r")],
)
def test_a_positive_coefficient_of_a_precision_means_less_spread(family, scale, letter):
    text = text_of({"family": family}, [own(scale), own("spread.arm", of_spread=True)])
    assert f"log {letter} = log {letter}0 + δ1 arm" in text
    assert "a positive δ means less spread" in text


@pytest.mark.parametrize("visits", [3, 24])
def test_an_unstructured_covariance_is_a_matrix_with_every_estimate_in_its_place(visits):
    sds = [own(f"sigma[{t}]", 100 + t, se=None, visits=(t,)) for t in range(visits)]
    pairs = [(s, t) for t in range(visits) for s in range(t)]
    values = {(s, t): (3 * s - t) / 100 for s, t in pairs}
    rhos = [own(f"rho[{s},{t}]", values[s, t], visits=(s, t)) for s, t in pairs]
    text = text_of({"serial": "unstructured", "random": None}, sds + rhos).replace("−", "-")
    assert "pain.rho" not in text
    assert "pain = m(t) + σt w(t), cor[w(s), w(t)] = ρst" in text
    for t in range(1, visits):
        row = [f"{values[s, t]:.2f}" for s in range(t)]
        if visits == 3:
            assert f"{t} {100 + t}(–) {'(0.25) '.join(row)}(0.25)" in text.replace(" (", "(")
        else:
            assert f"{t} {100 + t} {' '.join(row[:12])}" in text
            assert f"{t} {' '.join(row[12:])}" in text


@pytest.mark.parametrize(
    ("term", "kind", "advice"),
    [
        (
            "rho",
            "zero_variance",
            "no serial correlation at these gaps between visits: remove serial",
        ),
        ("rho", "perfect_correlation", "use a random intercept in place of serial"),
        ("noise_sd", "zero_variance", "no noise beside its serial errors: use serial: exponential"),
    ],
)
def test_a_boundary_of_the_errors_names_the_simpler_model(term, kind, advice):
    boundary = BoundaryRecord(kind=kind, parameter=f"pain.{term}")
    assert text_of(NOISY, [own(term, se=None)], boundaries=(boundary,)).count(advice) == 2


def test_a_correlation_over_a_short_unit_of_time_keeps_its_digits():
    assert decay(0.99999873, 2e-7) == "0.9999987"
    assert decay(0.99962, 0.00011) == "0.99962"
    assert decay(0.873, 0.02) == "0.873"
    assert decay(3.1e-20, 4e-19) == "3.10e−20"


def test_the_half_life_and_its_interval_follow_the_unit_of_time(tmp_path):
    def rho_in(unit):
        def edit(tables):
            tables["visits"]["t"] = tables["visits"]["t"] * unit
            tables["subjects"]["end"] = tables["subjects"]["end"] * unit
            return tables

        spec = spec_of(tmp_path / str(unit), {"serial": "exponential"}, 60, edit=edit)
        return next(e for e in fit_result(plan(spec).fitted().fit).estimates if e.decay)

    years, days = rho_in(1), rho_in(365)
    assert years.estimate**years.half_life == pytest.approx(0.5)
    for end in ("half_life", "half_life_lower", "half_life_upper"):
        assert getattr(days, end) == pytest.approx(365 * getattr(years, end), rel=0.002)
    # At an end of the interval, the correlation is about 1.96 SE from its estimate.
    width = 0.5 ** (1 / years.half_life_upper) - 0.5 ** (1 / years.half_life_lower)
    assert width == pytest.approx(2 * 1.96 * years.se, rel=0.03)

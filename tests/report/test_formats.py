import pytest

from jmreport.report import formats
from tests.report.examples import statistic


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "–"),
        (0.0, "0"),
        (-0.012345, "−0.0123"),
        (0.9996, "1.00"),
        (18282.4, "18,282"),
        (2.5e-9, "2.50e−09"),
    ],
)
def test_number(value, text):
    assert formats.number(value) == text


def test_a_rounded_zero_has_no_sign():
    assert formats.fixed(-0.0001, 2) == "0.00"


@pytest.mark.parametrize(
    ("p", "text"),
    [(10 / 201, "0.0498"), (0.0504, "0.0504"), (0.05, "0.050"), (1e-4, "0.0001"), (1.0, "1.000")],
)
def test_a_p_value_is_never_rounded_onto_the_threshold_or_zero(p, text):
    assert formats.p_value(p) == text


def test_a_value_just_outside_its_range_is_not_printed_as_its_end():
    assert formats.decimals(statistic(observed=0.0253, lower=-0.033, upper=0.0246)) == 4


def test_a_small_shift_keeps_two_digits():
    assert [formats.shift(x) for x in (1.234, -0.00312, 1e-12)] == ["1.23", "−0.0031", "0.00"]


def test_a_risk_is_never_rounded_to_certainty():
    risks = (0.0, 0.0004, 0.0312, 0.9996, None)
    assert list(map(formats.probability, risks)) == ["0.000", "<0.001", "0.031", ">0.999", "–"]


def test_a_long_word_may_wrap_but_never_inside_an_escaped_character():
    assert formats.breakable("sd(pain.week)") == "sd(pain.week)"
    assert formats.breakable("<" * 30) == "&lt;" * 16 + "<wbr>" + "&lt;" * 14


def test_letters_go_on_past_z():
    assert [formats.letter(k) for k in (0, 25, 26)] == ["A", "Z", "AA"]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(1.234, 5400.0, "1.23"), (0.0312, 0.18, "0.0312"), (12.3456, 0.012, "12.346")],
)
def test_a_large_standard_error_does_not_round_an_estimate_away(value, error, text):
    assert formats.estimate(value, error) == text


def test_a_diagnostic_is_not_rounded_onto_its_limit():
    assert formats.beside(1.0102, 1.01, 3) == "1.0102"
    assert formats.beside(399.7, 400, 0) == "399.7"

"""Six subjects, with a tie and a late entry. Throughout, r = exp(β).

    subject   A  B  C  D  E  F
    entry     0  0  0  0  0  1
    time      1  1  2  3  3  2.5
    event     1  1  0  0  0  1
    x         1  0  0  1  0  1

At time 1, A and B fail among A to E: F enters at 1, so is not yet at risk. At time 2.5, F fails
among D, E and F. Where a denominator's mean of x is m, its variance is m (1 − m).

Breslow: the denominators are 2r + 3 twice, and 2r + 1.
    U = 2 − 4r/(2r + 3) − 2r/(2r + 1) = 0  ⇒  2r² − 3r − 3 = 0  ⇒  r = (3 + √33)/4.
Efron: the second loses half of A and B, and becomes (3r + 5)/2.
    U = 2 − 2r/(2r + 3) − 3r/(3r + 5) − 2r/(2r + 1) = 0  ⇒  (8r + 6)(3r + 5) = 3r(2r + 3)(2r + 1)
      ⇒  12r³ − 49r − 30 = 0.
"""

import numpy as np
import pytest

from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import fit_cox, refit_without
from jmreport.inference.cox.residuals import score_residuals
from tests.inference.cox.cohorts import cohort

A, B, C, D, E, F = range(6)
SIX = cohort([1, 1, 2, 3, 3, 2.5], [1, 1, 0, 0, 0, 1], [1, 0, 0, 1, 0, 1], [0, 0, 0, 0, 0, 1])
BRESLOW = (3 + 33**0.5) / 4
EFRON = np.roots([12, 0, -49, -30]).real.max()


def variance(*means):
    return sum(mean * (1 - mean) for mean in means)


def step(events_with_x, *means):
    """U is zero in the full data, so the step is U₍₋ᵢ₎ / I₍₋ᵢ₎."""
    return (events_with_x - sum(means)) / variance(*means)


@pytest.mark.parametrize(
    ("ties", "r", "second", "second_with_x"),
    [
        ("breslow", BRESLOW, 2 * BRESLOW + 3, 2 * BRESLOW),
        ("efron", EFRON, (3 * EFRON + 5) / 2, 3 * EFRON / 2),
    ],
)
def test_the_fit(ties, r, second, second_with_x):
    fit = fit_cox(SIX, ties)
    assert fit.coefficients == pytest.approx([np.log(r)])
    assert fit.log_likelihood == pytest.approx(np.log(r * r / ((2 * r + 3) * second * (2 * r + 1))))
    information = variance(2 * r / (2 * r + 3), second_with_x / second, 2 * r / (2 * r + 1))
    assert fit.standard_errors == pytest.approx([information**-0.5])


def test_efron_one_step():
    r = EFRON
    first, second, last = 2 * r / (2 * r + 3), 3 * r / (3 * r + 5), 2 * r / (2 * r + 1)
    assert one_step(fit_cox(SIX, "efron"), np.arange(6))[0][:, 0] == pytest.approx(
        [
            step(1, r / (r + 3), last),  # without A the tie is gone
            step(2, 2 * r / (2 * r + 2), last),  # and without B
            step(2, 2 * r / (2 * r + 2), 3 * r / (3 * r + 3), last),  # C was only in the first set
            step(2, r / (r + 3), r / (r + 5), r / (r + 1)),  # D was in both
            step(2, 2 * r / (2 * r + 2), 3 * r / (3 * r + 3), 1),  # E too, and leaves x = 1 alone
            step(1, first, second),  # F takes the last set with it
        ]
    )


def test_breslow_one_step():
    r = BRESLOW
    steps = one_step(fit_cox(SIX, "breslow"), np.arange(6))[0][:, 0]
    assert steps[A] == pytest.approx(step(1, r / (r + 3), 2 * r / (2 * r + 1)))
    assert steps[D] == pytest.approx(step(2, r / (r + 3), r / (r + 3), r / (r + 1)))


def test_refits_without_the_late_entrant():
    # Breslow: 1 = 4r/(2r + 3), so r = 3/2. Efron: 1 = 2r/(2r + 3) + 3r/(3r + 5), so 6r² = 15.
    assert np.exp(
        refit_without(fit_cox(SIX, "breslow"), np.array([F])).coefficients
    ) == pytest.approx([1.5])
    assert np.exp(
        refit_without(fit_cox(SIX, "efron"), np.array([F])).coefficients
    ) == pytest.approx([2.5**0.5])


def test_efron_score_residuals():
    r = EFRON
    first, second, last = 2 * r + 3, (3 * r + 5) / 2, 2 * r + 1
    m1, m2, m3 = 2 * r / first, 1.5 * r / second, 2 * r / last
    own_event, at_risk = score_residuals(fit_cox(SIX, "efron"))
    assert own_event[:, 0] == pytest.approx([1 - (m1 + m2) / 2, -(m1 + m2) / 2, 0, 0, 0, 1 - m3])
    assert at_risk[:, 0] == pytest.approx(
        [
            -r * ((1 - m1) / first + (1 - m2) / second / 2),  # half of A is in the second
            m1 / first + m2 / second / 2,
            m1 / first + m2 / second,
            -r * ((1 - m1) / first + (1 - m2) / second + (1 - m3) / last),
            m1 / first + m2 / second + m3 / last,
            -r * (1 - m3) / last,
        ]
    )

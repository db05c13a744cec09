"""Interpolating over runs of risk sets gives what listing every member gives."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox import cover
from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import CoxNotConverged, fit_cox
from jmreport.inference.cox.residuals import score_residuals
from jmreport.inference.cox.stretches import Stretch
from tests.inference.cox.cohorts import brute_force_steps, score_and_information, simulated

SIZE = 400
LEVEL, SLOPE, START = np.random.default_rng(1).normal(size=(3, SIZE))
SPELLS = np.abs(START)[:, None] + [0, 0.01]


def curved(subjects, times):
    """Beside a steep trend that all share."""
    return (LEVEL[subjects] + SLOPE[subjects] * np.sqrt(times) + 300 * times)[:, None]


def kinked(subjects, times):
    return np.column_stack([np.abs(times - START[subjects]), LEVEL[subjects] * times])


def spell(subjects, times):
    during = (times > SPELLS[subjects, 0]) & (times <= SPELLS[subjects, 1])
    return (LEVEL[subjects] + 3.0 * during)[:, None]


def wavy_offset(subjects, times):
    return SLOPE[subjects] * np.sin(3 * times)


CASES = {
    "curved": {"varying": curved, "varying_offset": wavy_offset},
    "kinked": {"varying": kinked},
    "spell": {"varying": spell, "breaks": SPELLS},
}


def everything(data, ties):
    fit = fit_cox(data, ties)
    # Half the units are single subjects, and the others pairs.
    units = np.minimum(np.arange(SIZE), np.arange(SIZE) // 2 + SIZE // 4)
    return fit.coefficients, fit.standard_errors, *score_residuals(fit), *one_step(fit, units)


def share_in_stretches(fit):
    likelihood = fit.likelihood()
    pieces = [p for p in likelihood.cover.smooth_at(fit.coefficients) if isinstance(p, Stretch)]
    return sum(len(p.basis) * len(p.subject) for p in pieces) / likelihood.risk_sets.sizes.sum()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("ties", "grid", "strata"), [("efron", None, 2), ("efron", 100, 1), ("breslow", 100, 1)]
)
def test_fits_residuals_and_deletions_equal_those_of_listed_members(
    monkeypatch, case, ties, grid, strata
):
    data = replace(simulated(2, SIZE, grid, strata=strata), **CASES[case])
    monkeypatch.setattr(cover, "FEW_PAIRS", np.inf)
    expected = everything(data, ties)
    monkeypatch.setattr(cover, "FEW_PAIRS", 0)
    monkeypatch.setattr(cover, "FEW_SETS", 12)
    assert share_in_stretches(fit_cox(data, ties)) > 0.3
    for found, listed in zip(everything(data, ties), expected, strict=True):
        assert_allclose(found, listed, rtol=0, atol=1e-10 * np.abs(listed).max())


@pytest.mark.parametrize("outlier", [0, 1e8])
def test_the_fit_and_its_steps_equal_the_definition(outlier):
    data = simulated(3, 700, late=False, strata=1, varying=True)
    data.covariates[np.argsort(data.time)[350], 0] -= outlier
    fit, units = fit_cox(data, "efron"), np.arange(700)
    assert share_in_stretches(fit) > 0.5
    score, _ = score_and_information(data, "efron", fit.coefficients)
    assert np.abs(score * fit.standard_errors).max() < 1e-6
    longest = np.argsort(data.time)[-2:]
    expected = brute_force_steps(fit, units, longest)
    assert_allclose(one_step(fit, units)[0][longest], expected, 1e-9, 1e-12)


def test_a_term_of_time_alone_holds_no_information():
    data = simulated(3, 700, late=False, strata=1)
    with pytest.raises(CoxNotConverged) as stopped:
        fit_cox(replace(data, varying=lambda _, times: np.exp(times)[:, None]), "efron")
    assert stopped.value.uninformed == (2,)

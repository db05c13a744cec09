"""Against R's survival::coxph. The script coxph.R is the source of the values beside it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox.deletion import one_step
from jmreport.inference.cox.fit import fit_cox, refit_without
from jmreport.inference.cox.residuals import score_residuals
from tests.inference.cox.cohorts import Lines, cohort

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
pytestmark = pytest.mark.parametrize("ties", ["efron", "breslow"])


def channing(ties):
    table = pd.read_csv(ROOT / "studies/channing/data/subjects.csv").query("exit > entry")
    reference = pd.read_csv(ROOT / "tests/reference/channing.deletions.csv")
    reference = reference[reference.ties == ties].set_index("subject")
    assert sorted(reference.index) == sorted(table.id)
    fit = fit_cox(cohort(table.exit, table.died, table.male, table.entry), ties)
    return fit, reference.loc[table.id]


def test_channing_exact_shifts(ties):
    fit, reference = channing(ties)
    refits = np.array(
        [refit_without(fit, np.array([each])).coefficients for each in range(len(fit.data))]
    )
    shifts = (refits - fit.coefficients) / fit.standard_errors
    assert_allclose(shifts[:, 0], reference["shift"], atol=1e-7)


def test_channing_one_step_shifts(ties):
    fit, reference = channing(ties)
    shifts = one_step(fit, np.arange(len(fit.data)))[0] / fit.standard_errors
    assert_allclose(shifts[:, 0], reference.shift_one_step, atol=1e-7)


def test_channing_score_residuals(ties):
    fit, reference = channing(ties)
    assert_allclose(sum(score_residuals(fit))[:, 0], reference.score_residual, atol=1e-7)


def stratified(model, ties):
    table = pd.read_csv(HERE / "coxph.subjects.csv")
    fixed = table[["dose", "treated"] if model in ("fixed", "both") else []]
    lines = Lines(table.level.to_numpy(), table.slope.to_numpy())
    varying = lines if model in ("varying", "both") else None
    data = cohort(table.time, table.event, fixed, table.entry, table.site, table["shift"], varying)
    values = pd.read_csv(HERE / "coxph.values.csv")
    values = values[(values.model == model) & (values.ties == ties)]
    return fit_cox(data, ties), {name: rows.value for name, rows in values.groupby("quantity")}


@pytest.mark.parametrize("model", ["fixed", "both", "varying"])
def test_strata_offset_and_time_varying_terms(model, ties):
    fit, expected = stratified(model, ties)
    found = {
        "log_likelihood": fit.log_likelihood,
        "coefficients": fit.coefficients,
        "standard_errors": fit.standard_errors,
        "score_residuals": sum(score_residuals(fit))[:9].ravel(),
        "without_3_and_8": refit_without(fit, np.array([2, 7])).coefficients,
    }
    for quantity, value in found.items():
        assert_allclose(value, expected[quantity], atol=1e-8, rtol=0, err_msg=quantity)


def test_a_model_with_no_terms(ties):
    fit, expected = stratified("neither", ties)
    assert_allclose(fit.log_likelihood, expected["log_likelihood"], atol=1e-8, rtol=0)
    assert one_step(fit, np.arange(40))[0].shape == score_residuals(fit)[1].shape == (40, 0)
    assert refit_without(fit, np.array([0])).coefficients.shape == (0,)

"""`poly` through a run. It spans what plain powers span, so every answer must be theirs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jmreport
from jmreport.engine import plan
from jmreport.errors import InputError
from tests.estimands.trials import BY_ARM, SURVIVAL, trial
from tests.report.examples import wording
from tests.studies import own_study

# R 4.2: attr(poly(X, 3), "coefs")
X = [0, 0, 0.5, 1, 1, 2, 3.5, 5, 8, 10]
ALPHA, NORM2 = [3.1, 6.296319569, 4.922514432], [1, 10, 111.4, 747.902491, 4770.835353]


def one_visit_each(folder, term, x=X):
    visits = {"id": range(len(x)), "t": x, "y": np.sin(np.arange(len(x)))}
    endpoints = {"y": {"family": "gaussian", "formula": f"y ~ {term}"}}
    return own_study(folder, {"visits": visits}, endpoints=endpoints)


def joint(folder, time, line, age):
    tables, risk = trial(80), {"landmarks": 1, "window": 1, "parameters": "estimates"}
    death = {"status": "death", "formula": f"~ {age}", "association": {"y": ["slope", "area"]}}
    new = {"file": "new.csv", "id": "id", "time": "t"}
    spec = own_study(
        folder,
        tables,
        endpoints={"y": {"family": "gaussian", "formula": f"y ~ ({time}) * arm", "random": line}},
        survival=SURVIVAL | {"events": {"death": death}},
        estimands={"mean": {"kind": "mean", "endpoint": "y", "times": [0.7, 3]} | BY_ARM},
        residuals={"r": {"replicates": 2}},
        predictions={"new": risk | {"data": new}},
    )
    # One patient has too few ages and times for a basis of its own.
    patient = {"id": "new", "arm": "active", "age": 0.4, "t": [0, 0.8], "y": [0.5, 1]}
    pd.DataFrame(patient).to_csv(folder / "new.csv", index=False)
    return spec


def test_a_run_gives_the_answers_of_plain_powers(tmp_path):
    specs = (
        joint(tmp_path / "poly", "poly(t, 2)", "~ poly(t, 1)", "poly(age, 2)"),
        joint(tmp_path / "powers", "t + I(t^2)", "~ t", "age + I(age^2)"),
    )
    runs = [jmreport.run(spec, spec.parent / "run", jobs=1, formats="none") for spec in specs]
    for table, column in [
        ("estimands", "estimate"),
        ("estimands", "se"),
        ("predictions.new", "risk"),
        ("residuals.r", "residual"),
    ]:
        assert_allclose(*(run.tables[table][column] for run in runs), atol=2e-3)
    assert runs[0].results.checks[0].failed_replicates == {}
    fits = [jmreport.fit(spec) for spec in specs]
    assert fits[0].log_likelihood == pytest.approx(fits[1].log_likelihood, abs=1e-3)
    for patients in (None, "new"):
        means = (fit.predict([0.3, 4], patients=patients)["mean"] for fit in fits)
        assert_allclose(*means, atol=2e-3)
    # A hazard's basis counts each subject once.
    kept = {(p.part, p.term): p.norm2[1] for p in runs[0].results.data.polynomials}
    rows = len(trial(80)["visits"])
    assert kept == {("y", "poly(t, 2)"): rows, ("y", "poly(t, 1)"): rows} | {
        ("death", "poly(age, 2)"): 80
    }
    assert "orthogonal polynomials, each of length 1 over 80 rows" in wording(runs[0].results)
    assert jmreport.verify(runs[0].folder, rerun=True, jobs=1)


def test_the_kept_basis_is_rs(tmp_path):
    (kept,) = jmreport.fit(one_visit_each(tmp_path, "poly(t, 3)")).polynomials.itertuples()
    assert_allclose(kept.alpha, ALPHA, rtol=1e-8)
    assert_allclose(kept.norm2, NORM2, rtol=1e-8)


@pytest.mark.parametrize("term", ["poly(t, 4)", "poly(t, 4, raw = true)", "poly(sqrt(t), 3)"])
def test_the_slope_is_the_derivative(term, tmp_path):
    trajectory = plan(one_visit_each(tmp_path, term)).cohort.endpoints[0].trajectory
    who, t = np.zeros(3, np.intp), np.array([0.3, 4, 12])
    up, down = (trajectory.design(who, t + h).fixed for h in (1e-5, -1e-5))
    assert_allclose(trajectory.slope(who, t).fixed, (up - down) / 2e-5, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("poly(t, 3)", "needs 4 distinct values, and these rows have 3"),
        ("poly(t, 3, raw = TRUE)", "Lower the degree to 2"),
        ("poly(t, 0)", "whole number from 1 to 10"),
        ("poly(t, 1.5)", "whole number from 1 to 10"),
        ("poly(t, id)", "plain numbers"),
        ("poly(t, 2, degree = 2)", "takes one column"),
        ("poly(t, 2, raw = 'yes')", "TRUE or FALSE"),
        ("poly(t, 2, simple = TRUE)", "option"),
        ("log(poly(t, 2))", "cannot stand inside"),
    ],
)
def test_a_misuse_is_refused(term, message, tmp_path):
    with pytest.raises(InputError, match=message):
        plan(one_visit_each(tmp_path, term, [0, 1, 2] * 3))

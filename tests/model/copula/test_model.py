import csv
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from jmreport.inference.fitting import fit
from jmreport.inference.refit import refitted
from jmreport.model.copula import MOST_ENDPOINTS, CopulaModel
from jmreport.model.parameters.jacobian import reported_values
from jmreport.model.protocol import Boundary, Model, Scheme
from tests.arrays import small_study
from tests.model.copula.studies import TRUTH, Study, family_of, model_of, with_values

G, B, O, P, N = TRUTH  # noqa: E741
ROOT = Path(__file__).parents[3]
PROBITS = [family_of(B, "probit")] * 2


def simulate(model: Model, theta, data, rule, copies=1):
    rng = np.random.default_rng(1)
    courses = model.courses(theta, data, rule, Scheme.HELD, copies, rng)
    return courses.measured(data, rng)


def two_by_two(counts):
    return model_of(PROBITS, np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0))


def test_miners_agree_with_vgam():
    table = np.loadtxt(ROOT / "studies/miners/data/subjects.csv", delimiter=",", skiprows=1)
    with (ROOT / "tests/reference/miners.estimates.csv").open() as file:
        *rows, last = csv.DictReader(file)
    found = fit(*model_of(PROBITS, table[:, 2:], table[:, 1], ("breathless", "wheeze")))
    estimates, errors = (np.array([float(row[key]) for row in rows]) for key in ("estimate", "se"))
    assert found.names == [row["parameter"].replace(".age", ".x") for row in rows]
    assert (found.estimates - estimates) / errors == pytest.approx(0, abs=0.03)
    assert found.standard_errors == pytest.approx(errors, rel=0.02)
    assert found.log_likelihood == pytest.approx(float(last["estimate"]), abs=0.05)
    assert found.model.describe(found.rule) == ("copula", (), 0)


def test_a_balanced_table_gives_the_tetrachoric_correlation():
    found = fit(*two_by_two([40, 10, 10, 40]))
    assert found.estimates == pytest.approx([0, 0, np.cos(0.2 * np.pi)], abs=1e-4)
    assert not found.boundaries


def test_gaussian_endpoints_give_the_correlations_of_their_residuals():
    study = Study((G, G, G), 200)
    design = np.column_stack([np.ones(200), study.x])
    residuals = study.y - design @ np.linalg.lstsq(design, study.y)[0]
    expected = np.corrcoef(residuals.T)[np.triu_indices(3, 1)]
    found = fit(study.model, study.data)
    assert found.estimates[-3:] == pytest.approx(expected, abs=1e-4)
    assert found.standard_errors[-3:] == pytest.approx((1 - expected**2) / 200**0.5, rel=1e-2)


@pytest.mark.parametrize(("families", "directions"), [((N, G, B), 0), ((O, P, G, B), 2)])
def test_recovers_known_parameters(families, directions):
    study = Study(families, 1500, missing=0.1)
    found = fit(study.model, study.data)
    truth = [study.truth[name] for name in found.names]
    assert (found.estimates - truth) / found.standard_errors == pytest.approx(0, abs=3.5)
    assert len(found.model.describe(found.rule)[1]) == directions
    assert (found.last_change.estimates > 0) == (directions > 0)
    assert found.last_change.estimates < 0.02


@pytest.mark.parametrize("families", [(N, G), (B, O, P)])
def test_a_refit_reaches_what_a_fresh_fit_does(families):
    study = Study(families, 300, missing=0.1)
    first = fit(study.model, study.data)
    replicate = simulate(study.model, first.theta, study.data, first.rule)
    fresh = fit(study.model, replicate)
    found = reported_values(study.model.reported, refitted(first, replicate).theta)
    assert (found - fresh.estimates) / fresh.standard_errors == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(("absent", "into"), [(0, 1), (2, 1), (3, 2)])
def test_a_refit_merges_an_absent_level(absent, into):
    study = Study((O, B), 300)
    first = fit(study.model, study.data)
    study.y[study.y[:, 0] == absent, 0] = into
    found = study.model.reported(
        refitted(first, with_values(study.data, range(300), study.y)).theta
    )
    study.y[:, 0] -= study.y[:, 0] > absent
    three_levels = type(family_of(O))("logit", 3)
    fresh = fit(*model_of([three_levels, family_of(B)], study.y, study.x))
    assert [found[name] for name in fresh.names[2:]] == pytest.approx(fresh.estimates[2:], abs=2e-3)


def test_the_sampler_draws_from_the_likelihood():
    study, copies = Study((B, O, B), 30), 20_000
    rule, pair = study.rule(2), study.data.take(np.array([3, 7]))
    drawn = simulate(study.model, study.theta, pair, rule, copies)
    codes = np.array([8, 2, 1]) @ [values.y for values in drawn.measurements]
    cells = np.array(list(product(range(2), range(4), range(2))), float)
    for k, subject in enumerate(pair.subjects):
        likelihood = study.model.likelihood(with_values(study.data, [subject] * 16, cells), rule)
        p = np.exp(likelihood.evaluate(study.theta, 0).log_likelihoods)
        counts = np.bincount(codes[k::2].astype(int), minlength=16)
        assert stats.chisquare(counts, copies * p / p.sum()).pvalue > 0.001


def test_simulation_keeps_the_missing_cells_and_has_no_effects():
    study = Study((G, P), 30, missing=0.3)
    drawn = simulate(study.model, study.theta, study.data, study.rule(0), 2)
    for held, values in zip(~np.isnan(study.y.T), drawn.measurements, strict=True):
        assert values.unit.tolist() == np.flatnonzero(np.tile(held, 2)).tolist()
    effects = study.model.effects(study.theta, study.data, study.rule(0), 3, None)
    assert effects.shape == (3, 30, 0)


@pytest.mark.parametrize(
    "counts", [(50, 0, 20, 30), (50, 0, 0, 50), (0, 40, 60, 0), (500, 0, 480, 3), (90, 5, 5, 0)]
)
def test_an_empty_cell_is_named_as_a_perfect_correlation(counts):
    found = fit(*two_by_two(counts))
    assert found.boundaries == (Boundary("perfect_correlation", "cor(y0,y1)"),)
    assert np.isnan(found.standard_errors).tolist() == [False, False, True]


def test_only_the_pair_to_blame_is_named():
    study = Study((G, G, B), 200)
    study.y[:, 2] = study.y[:, 1] > 3
    found = fit(*model_of([family_of(f) for f in study.families], study.y, study.x))
    assert found.boundaries == (Boundary("perfect_correlation", "cor(y1,y2)"),)


def test_separation_is_named():
    study = Study((B, B), 200)
    arm = (study.x > 0).astype(float)
    study.y[arm == 1, 1] = 1
    found = fit(*model_of([family_of(B)] * 2, study.y, arm))
    assert found.boundaries == (Boundary("infinite", "y1.x"),)


@pytest.mark.parametrize("size", [1, MOST_ENDPOINTS + 1])
def test_too_few_or_too_many_endpoints_are_refused(size):
    with pytest.raises(ValueError, match="joins 2 to"):
        model_of([family_of(B)] * size, np.eye(10, size))


@pytest.mark.parametrize(("random", "causes"), [((1, 0), 0), ((0, 0), 1)])
def test_random_effects_and_survival_are_refused(random, causes):
    with pytest.raises(ValueError, match="no random effects and no survival"):
        CopulaModel(small_study((G, B), random, causes)[0].structure)

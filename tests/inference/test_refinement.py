"""Rules that are refined by subject, and posteriors with two peaks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from jmreport.engine import plan
from jmreport.inference import fitting, lifts, trials
from jmreport.inference.fit import objective_of
from jmreport.inference.lifts import in_few_groups, lifted, sparing
from jmreport.inference.optimize import newton
from jmreport.inference.refit import refitted
from jmreport.model.quadrature.rules import Rule
from tests.studies import own_study, variant


def test_only_the_subjects_to_blame_are_lifted():
    errors, rule = np.array([0.01, 0.01, 3.0, 0.01]), Rule((0, 2), np.empty(0))
    found = lifted(rule, 4, np.arange(4), errors, excess=1.5)
    assert (found.rungs, found.lifts.tolist()) == ((0, 2), [[0], [0], [1], [0]])
    at_the_top = Rule((0, 2), np.empty(0), np.array([[0], [0], [4], [0]]))
    assert lifted(at_the_top, 4, np.arange(4), errors, 1.5) is None


def test_subjects_with_little_of_the_error_keep_their_nodes():
    # Sizes 1, 1, 8 and 30 make twice the tolerance, so a fifth of the tolerance is a size of 4.
    errors, subjects = np.array([64.0, 1.0, 900.0, 1.0]), np.arange(4)
    once = sparing(Rule((3, 3, 0), np.empty(0)), 2, 1, subjects, errors, excess=2)
    assert (once.lifts + once.rungs[:2]).tolist() == [[3, 4], [3, 3], [3, 4], [3, 3]]
    twice = sparing(once, 2, 1, subjects, np.array([1.0, 900.0, 1.0, 64.0]), excess=2)
    assert (twice.rungs, twice.lifts.any()) == ((3, 4, 0), False)


@pytest.mark.parametrize("seed", range(5))
def test_grouping_takes_nodes_from_nobody(seed):
    own = -np.random.default_rng(seed).integers(0, 3, (200, 3))
    nodes = (20_000 * 1.4 ** own.sum(axis=1)).astype(int)
    found = in_few_groups(Rule((3, 3, 3), np.empty(0), own), nodes).lifts
    assert (own <= found).all()
    assert len(np.unique(found, axis=0)) < len(np.unique(own, axis=0))


def test_a_fit_refined_by_subject_is_that_of_a_fine_rule_for_all(tmp_path, monkeypatch):
    for module, name in (
        (trials, "WORTH_SPARING"),
        (lifts, "NODES_A_BLOCK"),
        (fitting, "FEW_NODES"),
    ):
        monkeypatch.setattr(module, name, 0)
    marker = {"family": "student_t", "formula": "log(bili) ~ year", "random": "~ year"}
    found = plan(variant("pbc-bilirubin", tmp_path, endpoints={"bilirubin": marker})).fitted().fit
    model, data = found.model, found.data
    assert found.rule.lifts.min() < 0
    objective = objective_of(model, data, Rule((7, 7, 1), found.rule.anchor))
    best = newton(objective, objective.start(found.theta, 2))
    exact = replace(found, theta=best.theta, information=best.last.evaluation.information)
    assert np.abs((found.estimates - exact.estimates) / exact.standard_errors).max() < 0.02
    np.testing.assert_allclose(found.standard_errors, exact.standard_errors, rtol=0.01)
    assert refitted(found, data.take(np.arange(300))).rule.lifts is None


def test_draws_under_t_errors_reach_a_far_shoulder(tmp_path):
    values = np.array([1.0, 2.2, 2.4])
    table = {"id": np.repeat(range(4), 3), "t": np.tile(range(3), 4)}
    table["y"] = np.append(values, np.linspace(-1, 1, 9))
    endpoint = {"family": "student_t", "formula": "y ~ 1", "random": "~ 1"}
    planned = plan(own_study(tmp_path, {"visits": table}, endpoints={"y": endpoint}))
    model, data = planned.model(), planned.cohort.dataset
    given = {"y.Intercept": 0.0, "y.sigma": 0.15, "y.df": 1.5, "sd(y.Intercept)": 0.9}
    theta, copies = model.internal(given), data.take(np.zeros(20_000, np.intp))
    effects = model.effects(theta, copies, model.start(data)[1], 1, np.random.default_rng(0))
    drawn = effects.ravel() * model.structure.endpoints[0].random_map[0, 0]

    b = np.linspace(-4, 5, 9001)
    mass = stats.norm.pdf(b, 0, 0.9) * stats.t.pdf(values, 1.5, b[:, None], 0.15).prod(axis=1)
    assert np.mean(drawn < 1.5) == pytest.approx(mass[b < 1.5].sum() / mass.sum(), abs=0.015)


def test_both_peaks_of_a_posterior_under_t_errors_are_integrated(tmp_path):
    # Each subject's values lie on two levels. The level nearer to zero has fewer of them.
    times, high = np.linspace(-1, 1, 9), np.array([1, 0, 1, 0, 1, 0, 1, 0, 1])
    y = np.array([np.where(high, top, 0.1) for top in (2.0, 2.5, 3.0, -2.5)])
    table = {"id": np.repeat(range(4), 9), "t": np.tile(times + 1, 4), "y": y.ravel()}
    endpoint = {"family": "student_t", "formula": "y ~ 1", "random": "~ t + I(t**2)"}
    planned = plan(own_study(tmp_path, {"visits": table}, endpoints={"y": endpoint}))
    model, data = planned.model(), planned.cohort.dataset
    names = list(model.reported(model.start(data)[0]))
    sds = dict(zip([n for n in names if n.startswith("sd(")], [1.5, 0.1, 0.05], strict=True))
    theta = model.internal(dict.fromkeys(names, 0.0) | sds | {"y.sigma": 0.2, "y.df": 2.0})
    found = model.likelihood(data, Rule((1,), theta)).evaluate(theta, 0).log_likelihoods

    axes = np.linspace(-4, 4, 121), np.linspace(-4, 4, 21), np.linspace(-4, 4, 21)
    u = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    eta = u * list(sds.values()) @ np.vander(times + 1, 3, increasing=True).T
    prior = stats.norm.logpdf(u).sum(axis=1) + np.log(np.prod([a[1] - a[0] for a in axes]))
    expected = [logsumexp(stats.t.logpdf(row, 2, eta, 0.2).sum(axis=1) + prior) for row in y]
    np.testing.assert_allclose(found, expected, atol=0.03)

"""Tipping points against delta-adjusted multiple imputation, which is written out here.

An imputer maps a shift for each subject to completed outcomes, (imputations, subjects). It uses the
same random numbers for every shift, so that the ends of Rubin's interval are smooth in the shift.
"""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, brentq, minimize
from scipy.special import expit, log_expit, logsumexp, softmax
from scipy.stats import norm

from tests.studies import analysed, own_study

IMPUTATIONS = 1000
WEEKS = np.array([0.0, 2, 4, 8])
EDGES = np.linspace(0, 2, 5)
ARMS = np.array(["control", "drug"])
BY_ARM = {"treatment": "arm", "reference": "control"}
NUMBERS = ["estimate", "lower", "upper"]


def rubin(completed, arm):
    """The difference between the arms' means, and the ends of its 95% interval."""
    control, drug = completed[:, arm == 0], completed[:, arm == 1]
    differences = drug.mean(axis=1) - control.mean(axis=1)
    within = sum(each.var(axis=1, ddof=1).mean() / each.shape[1] for each in (control, drug))
    error = np.sqrt(within + (1 + 1 / len(completed)) * differences.var(ddof=1))
    return differences.mean() + norm.ppf([0.5, 0.025, 0.975]) * error


def assert_agreement(result, imputer, arm):
    def pooled(shift):
        return rubin(imputer(np.where(ARMS[arm] == result.level, shift, none)), arm)

    none = float(result.on == "hazard")
    base, theirs = pooled(none), np.array([pooled(row.shift) for row in result.rows])
    # In standard errors. The two sides' models differ a little, and the imputations add 0.02.
    gaps = (rows_of(result) - theirs) / ((base[2] - base[1]) / 3.92)
    assert gaps.abs().to_numpy().max() < 0.15
    tip, end = result.tipping_point.shift, 1 + np.abs(base[1:]).argmin()
    found = brentq(lambda shift: pooled(shift)[end], none, tip**2 if none else 2 * tip, xtol=1e-3)
    assert tip - none == pytest.approx(found - none, rel=0.1)


def rows_of(result):
    return pd.DataFrame(map(dict, result.rows)).set_index("shift")[NUMBERS]


def tipped(folder, arm, estimand, tables, points=None, **model):
    """The analysis, with a tipping point for each arm unless others are given."""
    subjects = {"id": range(len(arm)), "arm": ARMS[arm]} | tables.get("subjects", {})
    points = points or {str(level): {"level": str(level)} for level in ARMS}
    spec = own_study(
        folder,
        tables | {"subjects": subjects},
        estimands={"answer": BY_ARM | estimand},
        tipping_points={name: {"estimand": "answer"} | own for name, own in points.items()},
        **model,
    )
    return analysed(spec)


def visits_of(y, times=WEEKS):
    who, visit = np.nonzero(~np.isnan(y))
    return {"id": who, "t": np.broadcast_to(times, y.shape)[who, visit], "y": y[who, visit]}


def with_dropout(y, chance, rng):
    """`chance` of leaving is a function of the last value seen."""
    leaves = np.cumsum(rng.random(y[:, 1:].shape) < chance(y[:, :-1]), axis=1) > 0
    return np.column_stack([y[:, 0], np.where(leaves, np.nan, y[:, 1:])])


def scores(rng, size=400, dropout=True):
    arm = (np.arange(size) % 5 < 2).astype(int)
    slopes = -0.3 - 0.3 * arm + rng.normal(0, 0.4, size)
    y = rng.normal(20, 3, (size, 1)) + np.outer(slopes, WEEKS) + rng.normal(0, 2, (size, 4))
    return arm, with_dropout(y, lambda last: dropout * expit(-2.2 + 0.3 * (last - 19)), rng)


def tipped_scores(folder, arm, visits, points=None, formula="y ~ t * arm"):
    endpoints = {"y": {"family": "gaussian", "formula": formula, "random": "~ t"}}
    estimand = {"kind": "mean", "times": [8]}
    return tipped(folder, arm, estimand, {"visits": visits}, points, endpoints=endpoints)


def normal_imputer(arm, y, rng):
    """Each visit's regression on the arm and the earlier visits is drawn from its posterior, which
    under monotone dropout draws from a multivariate normal with any covariance."""
    last = []
    for _ in range(IMPUTATIONS):
        known = np.column_stack([np.ones(len(arm)), arm, y[:, 0]])
        for values in y.T[1:]:
            seen = ~np.isnan(values)
            inverse = np.linalg.inv(known[seen].T @ known[seen])
            beta = inverse @ known[seen].T @ values[seen]
            squares = np.sum((values - known @ beta)[seen] ** 2)
            sigma = np.sqrt(squares / rng.chisquare(seen.sum() - len(beta)))
            beta += sigma * np.linalg.cholesky(inverse) @ rng.standard_normal(len(beta))
            drawn = rng.normal(known @ beta, sigma)
            known = np.column_stack([known, np.where(seen, values, drawn)])
        last.append(known[:, -1])
    completed = np.array(last)
    return lambda shift: completed + shift * np.isnan(y[:, -1])


def test_a_shift_in_a_gaussian_score_tips_where_imputation_does(tmp_path):
    rng = np.random.default_rng(0)
    arm, y = scores(rng)
    analysis = tipped_scores(tmp_path, arm, visits_of(y), formula="y ~ C(t) * arm")
    imputer = normal_imputer(arm, y, rng)
    control, drug = analysis.results.tipping_points
    assert control.tipping_point.shift < 0 < drug.tipping_point.shift
    for k, result in enumerate([control, drug]):
        assert result.leavers == np.isnan(y[arm == k, -1]).sum()
        assert_agreement(result, imputer, arm)


def logistic_imputer(arm, y, rng):
    """From a logit for each arm and visit with a normal intercept, fitted on a grid. The
    parameters are drawn from the normal approximation to their posterior."""
    grid, signs = np.linspace(-5, 5, 31), np.nan_to_num(2 * y - 1)[..., None]

    def predictors(theta):
        return theta[1:].reshape(2, -1)[..., None] + np.exp(theta[0]) * grid

    # Subjects with the same arm and answers have the same posterior.
    _, first, pattern = np.unique(np.c_[arm, signs[..., 0]], True, True, axis=0)

    def joint(theta):
        logs = log_expit(signs[first] * predictors(theta)[arm[first]]) * np.abs(signs[first])
        return (logs.sum(axis=1) - grid**2 / 2)[pattern]

    def deviance(theta):
        return -logsumexp(joint(theta), axis=1).sum()

    best = minimize(deviance, np.zeros(1 + 2 * y.shape[1])).x
    information = approx_fprime(best, lambda x: approx_fprime(x, deviance, 1e-4), 1e-4)
    logits = []
    for theta in rng.multivariate_normal(best, np.linalg.inv(information), IMPUTATIONS):
        below = softmax(joint(theta), axis=1).cumsum(axis=1) < rng.random((len(arm), 1))
        logits.append(predictors(theta)[arm, -1, below.sum(axis=1)])
    latent = logits + rng.logistic(size=np.shape(logits))
    return lambda shift: np.where(np.isnan(y[:, -1]), latent + shift > 0, y[:, -1])


def test_a_shift_in_a_binary_endpoints_logit_tips_where_imputation_does(tmp_path):
    rng, arm = np.random.default_rng(0), np.arange(500) % 2
    logits = rng.normal(0, 1.5, (500, 1)) + np.outer(0.05 - 0.22 * arm, WEEKS)
    y = 1.0 * (rng.logistic(logits) > 0)
    y = with_dropout(y, lambda last: 0.08 + 0.12 * last, rng)
    endpoints = {"y": {"family": "bernoulli", "formula": "y ~ C(t) * arm", "random": "~ 1"}}
    estimand = {"kind": "mean", "times": [8]}
    analysis = tipped(tmp_path, arm, estimand, {"visits": visits_of(y)}, endpoints=endpoints)
    imputer = logistic_imputer(arm, y, rng)
    for result in analysis.results.tipping_points:
        assert_agreement(result, imputer, arm)


def survival(death, relapse):
    events = {"death": {"status": "death"} | death, "relapse": {"status": "relapse"} | relapse}
    return {"time": "end", "status": "status", "censored": "none", "events": events}


def followed(death, relapse, rng):
    """For two years, unless lost before."""
    ends = np.array([death, relapse, np.minimum(rng.exponential(4, len(death)), 2)])
    return {
        "end": ends.min(axis=0),
        "status": np.array(["death", "relapse", "none"])[ends.argmin(0)],
    }


def is_lost(subjects):
    return (subjects["status"] == "none") & (subjects["end"] < 2)


def outcome(kind, subjects, waits):
    """At two years, where the lost go on to wait so long for death and for relapse."""
    lost = is_lost(subjects)
    end = subjects["end"] + lost * np.minimum(*waits)
    died = np.where(lost, (waits[0] < waits[1]) & (end < 2), subjects["status"] == "death")
    return died if kind == "risk" else np.minimum(end, 2)


def two_years(kind):
    return {"kind": kind, "times": [2]} | ({"event": "death"} if kind == "risk" else {})


def waiting_times(event, arm, subjects, rng):
    """From each subject's end, as a function of a factor on the hazard. That is constant in each
    arm and half year, and is drawn from its gamma posterior."""
    before = np.clip(subjects["end"][:, None] - EDGES[:-1], 0, 0.5)
    events = np.histogram2d(arm, subjects["end"], [2, EDGES], weights=subjects["status"] == event)
    exposure = np.eye(2)[:, arm] @ before
    rates = rng.gamma(events[0], 1 / exposure, (IMPUTATIONS, *exposure.shape))
    lost = is_lost(subjects)
    rates, ahead = rates[:, arm[lost]], 0.5 - before[lost]
    spent = np.cumsum(rates * ahead, axis=2) - rates * ahead
    needed = rng.exponential(size=(IMPUTATIONS, lost.sum(), 1))

    def waits(factor):
        found = np.zeros((IMPUTATIONS, len(arm)))
        left = needed / np.broadcast_to(factor, len(arm))[lost, None] - spent
        # The last half year has no end, so that a wait can outlast the study.
        found[:, lost] = np.clip(left / rates, 0, ahead + np.array([0, 0, 0, np.inf])).sum(axis=2)
        return found

    return waits


@pytest.mark.parametrize("kind", ["risk", "rmst"])
@pytest.mark.long
def test_a_factor_on_the_hazard_tips_where_imputed_event_times_do(tmp_path, kind):
    """For a risk it multiplies that event's hazard, and for event-free time both hazards. With a
    stiffer baseline the model would be more precise than the completed data's plain means."""
    rng, arm = np.random.default_rng(0), np.arange(600) % 2
    subjects = followed(rng.exponential(1 / (0.35 - 0.12 * arm)), rng.exponential(6, 600), rng)
    hazard = {"baseline": {"kind": "piecewise", "knots": EDGES[1:-1].tolist()}, "strata": "arm"}
    model = survival(hazard, deepcopy(hazard))
    analysis = tipped(tmp_path, arm, two_years(kind), {"subjects": subjects}, survival=model)
    death, relapse = (waiting_times(event, arm, subjects, rng) for event in ("death", "relapse"))

    def imputer(factor):
        return outcome(kind, subjects, [death(factor), relapse(factor if kind == "rmst" else 1)])

    for k, result in enumerate(analysis.results.tipping_points):
        assert result.leavers == is_lost(subjects)[arm == k].sum()
        assert_agreement(result, imputer, arm)


def test_a_lost_subjects_hazard_is_that_of_their_own_marker(tmp_path):
    """Imputed at the fit's estimates, from each subject's level given their values and survival."""
    rng, arm = np.random.default_rng(0), np.arange(300) % 2
    level = rng.normal(0, 1, 300)
    death = rng.exponential(np.exp(1.2 + 0.8 * arm - level))
    subjects = followed(death, rng.exponential(10, 300), rng)
    # Those with a high level are lost sooner, so the arm's mean hazard would not do.
    early = (level > 0.5) & (subjects["end"] > 0.3) & (rng.random(300) < 0.6)
    subjects["end"][early], subjects["status"][early] = 0.3, "none"
    times = np.array([0, 0.25, 1])
    y = np.where(times <= subjects["end"][:, None], rng.normal(level[:, None], 1, (300, 3)), np.nan)
    hazard = {"formula": "~ arm", "baseline": "exponential"}
    analysis = tipped(
        tmp_path,
        arm,
        two_years("risk"),
        {"subjects": subjects, "visits": visits_of(y, times)},
        {"lost": {"level": "drug", "shifts": [0.25, 4]}},
        endpoints={"y": {"family": "gaussian", "formula": "y ~ 1", "random": "~ 1"}},
        survival=survival(hazard | {"association": {"y": ["value"]}}, hazard),
    )
    p = analysis.tables["estimates"].set_index("parameter").estimate
    grid = p["y.Intercept"] + p["sd(y.Intercept)"] * np.linspace(-5, 5, 101)
    on_grid = np.exp(p["death.Intercept"] + p["death.arm[drug]"] + p["death.value(y)"] * grid)
    logs = np.nansum(norm.logpdf(y[..., None], grid, p["y.sigma"]), axis=1)
    logs += norm.logpdf(grid, p["y.Intercept"], p["sd(y.Intercept)"])
    posteriors = softmax(logs - np.outer(subjects["end"], on_grid), axis=1)
    rates = np.array([rng.choice(on_grid, 10_000, p=own) for own in posteriors]).T
    deaths = rng.exponential(1 / rates)
    relapses = rng.exponential(
        np.exp(-p["relapse.Intercept"] - p["relapse.arm[drug]"]), rates.shape
    )
    risks = [outcome("risk", subjects, [deaths / f, relapses])[:, arm == 1] for f in (0.25, 1, 4)]
    ours = rows_of(analysis.results.tipping_points[0]).estimate
    expected = np.mean(risks, axis=(1, 2)) - risks[1].mean()
    assert (ours[[0.25, 1, 4]] - ours[1]).to_numpy() == pytest.approx(expected, rel=0.01)


def difference(analysis):
    return analysis.tables["estimands"].query("quantity == 'difference'")[NUMBERS].to_numpy()[0]


def test_where_nobody_left_nothing_tips(tmp_path):
    arm, y = scores(np.random.default_rng(0), 100, dropout=False)
    analysis = tipped_scores(tmp_path, arm, visits_of(y))
    for result in analysis.results.tipping_points:
        assert (result.leavers, result.tipping_point, result.failure) == (0, None, None)
        assert rows_of(result).to_numpy() == pytest.approx(difference(analysis)[None])


@pytest.mark.parametrize("scatter", [0.1, 0.5])
def test_those_whose_last_visit_came_early_have_not_left(tmp_path, scatter):
    rng = np.random.default_rng(0)
    arm, y = scores(rng, 200)
    times = WEEKS + rng.normal(0, scatter, y.shape) * (WEEKS > 0)
    analysis = tipped_scores(tmp_path, arm, visits_of(y, times))
    leavers = [result.leavers for result in analysis.results.tipping_points]
    assert leavers == np.bincount(arm, np.isnan(y[:, -1])).tolist()


def test_a_given_window_serves_where_the_last_gap_is_short(tmp_path):
    rng = np.random.default_rng(0)
    arm, y = scores(rng, 100)
    times = np.tile([0.0, 4, 7, 8], (100, 1))
    times[:, -1] += rng.uniform(-0.8, 0.8, 100)
    points = {"wide": {"level": "drug", "window": 0.9}}
    (result,) = tipped_scores(tmp_path, arm, visits_of(y, times), points).results.tipping_points
    assert (result.window, result.leavers) == (0.9, np.isnan(y[arm == 1, -1]).sum())


def test_given_shifts_move_the_difference_by_the_share_who_left(tmp_path):
    arm, y = scores(np.random.default_rng(0), 200)
    points = {"given": {"level": "drug", "shifts": [2, -1, 0.5]}, "found": {"level": "drug"}}
    analysis = tipped_scores(tmp_path, arm, visits_of(y), points)
    table = analysis.tables["tipping_points"].query("name == 'given'").set_index("shift")
    # The tipping point has a row too, although it lies beyond the shifts that were asked for.
    tip = analysis.results.tipping_points[1].tipping_point.shift
    assert table.index.tolist() == [-1, 0, 0.5, 2, tip]
    assert table.upper[tip] == pytest.approx(0, abs=1e-4)
    assert table.loc[0, NUMBERS].tolist() == pytest.approx(difference(analysis))
    share = np.isnan(y[arm == 1, -1]).mean()
    assert table.estimate.tolist() == pytest.approx(difference(analysis)[0] + share * table.index)

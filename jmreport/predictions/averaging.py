"""From paired draws to each patient's risk, its interval, its contrasts and its diagnostics."""

from dataclasses import dataclass

import numpy as np

from jmreport.inference.posterior import diagnostics
from jmreport.model.arrays import Floats
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.likelihood.posterior_means import posteriors
from jmreport.model.parameters.jacobian import reported_values
from jmreport.model.quadrature.rules import Rule
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.paired import PairedDraws

BY_EVENT = ("risk", "lower", "upper", "mcse", "plug_in", "mean_hazard", "least", "greatest")
BY_PATIENT = ("pareto_k", "weights_ess", "effects_r_hat", "effects_ess", "grid_change")
GRID_TRIALS, AT_ONCE = 20, 32
MOST_NODES, MOST_REFINEMENTS = 3000, 4


@dataclass(frozen=True)
class MeanRisks:
    columns: dict[str, Floats]
    """(events, patients) for the keys of BY_EVENT, and (patients) for those of BY_PATIENT."""
    weights: Floats
    """(patients, draws), summing to one for each patient."""
    mean_thetas: Floats
    """(patients, parameters)"""
    mean_effects: Floats
    """(patients, effects)"""


def interval(values: Floats, weights: Floats) -> Floats:
    """The weighted 2.5% and 97.5% points along the last axis."""
    spread = np.broadcast_to(weights, values.shape)
    return np.quantile(values, [0.025, 0.975], axis=-1, weights=spread, method="inverted_cdf")


def over_posterior(landmark: Landmark, thetas: Floats, drawn: PairedDraws) -> MeanRisks:
    """Each patient's risk Σ w r(θ, b) over the paired draws, with Pareto-smoothed weights w, and
    its interval and diagnostics. `thetas` is (chains, draws, parameters)."""
    model, (chains, _, size) = landmark.fit.model, thetas.shape
    weights, shapes = diagnostics.smoothed_weights(drawn.log_weights)
    risk, pooled = np.vecdot(drawn.risks, weights), thetas.reshape(-1, size)
    # The weighted mean moves, to first order, as the plain mean of these terms.
    terms = (drawn.risks - risk[..., None]) * weights * len(pooled)
    effects = drawn.effects.reshape(*drawn.effects.shape[:2], *thetas.shape[:2])
    names, means = landmark.fit.names, weights @ reported_values(model.reported, pooled)
    mean_thetas = np.array([model.internal(dict(zip(names, row, strict=True))) for row in means])
    mean_effects = np.vecdot(drawn.effects, weights).T
    plug_in = [
        _own_risks(landmark.take(some), mean_thetas[some], mean_effects[some])
        for some in np.array_split(np.arange(len(landmark)), -(-len(landmark) // AT_ONCE))
    ]
    columns = _common(landmark, pooled, drawn, weights) | {
        "risk": risk,
        "mcse": diagnostics.error_of_mean(terms.reshape(*risk.shape, chains, -1)),
        "plug_in": np.hstack(plug_in),
        "mean_hazard": _risk_of(landmark, np.einsum("ckpd,pd->ckp", drawn.hazards, weights)),
        "pareto_k": shapes,
        "weights_ess": 1 / np.vecdot(weights, weights),
    }
    if len(effects):
        columns["effects_r_hat"] = diagnostics.r_hat(effects, "split").max(axis=0)
        columns["effects_ess"] = diagnostics.ess(effects, "mean").min(axis=0)
    return MeanRisks(columns, weights, mean_thetas, mean_effects)


def at_estimates(landmark: Landmark, theta: Floats, drawn: PairedDraws) -> MeanRisks:
    """With θ held, the means are integrals over b alone, and need no draws. The interval does."""
    _, patients, draws = drawn.risks.shape
    rule = landmark.fit.rule_within(MOST_NODES, MOST_REFINEMENTS)
    risk, hazard, mean_effects = over_effects(landmark, theta, rule)
    weights = np.full((patients, draws), 1 / draws)
    columns = _common(landmark, np.tile(theta, (draws, 1)), drawn, weights) | {
        "risk": risk,
        "mcse": np.zeros_like(risk),
        "plug_in": _risks_at(landmark, theta, mean_effects),
        "mean_hazard": _risk_of(landmark, hazard),
    }
    return MeanRisks(columns, weights, np.tile(theta, (patients, 1)), mean_effects)


def over_effects(landmark: Landmark, theta: Floats, rule: Rule) -> tuple[Floats, Floats, Floats]:
    """The mean risks (events, patients), hazards (events, cells, patients) and random effects."""
    structure, patients = landmark.structure, len(landmark)
    events, cells = len(structure.hazards), landmark.take(np.arange(1)).window.cells
    risk, hazard = np.empty((events, patients)), np.empty((events, cells, patients))
    mean_effects, nodes = np.empty((patients, structure.n_effects)), quadrature_of(structure, rule)
    for block, posterior in posteriors(structure, theta, landmark.history, nodes):
        window = landmark.take(block.units).window
        increments = window.increments(theta, posterior.nodes.values[:, 1:])
        risk[:, block.units] = np.vecdot(landmark.incidence(increments)[:, -1], posterior.weights)
        hazard[:, :, block.units] = np.vecdot(increments, posterior.weights)
        mean_effects[block.units] = posterior.mean_effects
    return risk, hazard, mean_effects


def _common(
    landmark: Landmark, thetas: Floats, drawn: PairedDraws, weights: Floats
) -> dict[str, Floats]:
    some = slice(None, None, -(-len(thetas) // GRID_TRIALS))
    finer = landmark.window_of(2).increments(thetas[some], drawn.effects[..., some].swapaxes(0, 1))
    changes = np.abs(_risk_of(landmark, finer) - drawn.risks[..., some])
    lower, upper = interval(drawn.risks, weights)
    return {
        "lower": lower,
        "upper": upper,
        "least": drawn.risks.min(axis=2),
        "greatest": drawn.risks.max(axis=2),
        "grid_change": changes.max(axis=(0, 2)),
    }


def _risks_at(landmark: Landmark, theta: Floats, effects: Floats) -> Floats:
    return landmark.incidence(landmark.window.increments(theta, effects[:, :, None]))[:, -1, :, 0]


def _own_risks(landmark: Landmark, thetas: Floats, effects: Floats) -> Floats:
    """Each patient's at its own θ. All are computed at each θ, to spare a design for each."""
    every = landmark.window.increments(thetas, np.repeat(effects[:, :, None], len(thetas), axis=2))
    return _risk_of(landmark, np.diagonal(every, axis1=2, axis2=3))


def _risk_of(landmark: Landmark, hazards: Floats) -> Floats:
    return landmark.incidence(hazards)[:, -1]

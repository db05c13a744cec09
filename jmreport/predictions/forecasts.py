"""One patient at one landmark, for the report: history, fitted course and risk curve."""

import numpy as np

from jmreport.inference.posterior.diagnostics import thinned
from jmreport.inference.trajectories import trajectories
from jmreport.model.arrays import Floats
from jmreport.predictions.averaging import MeanRisks, interval
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.paired import PairedDraws
from jmreport.results.predictions import EffectTrace, Forecast, RiskCurve

CURVE_CELLS, CURVE_DRAWS = 8, 500


def forecast(
    subject: str,
    k: int,
    landmark: Landmark,
    thetas: Floats,
    drawn: PairedDraws,
    averaged: MeanRisks,
) -> Forecast:
    """`thetas` is (chains, draws, parameters), and the patient is the landmark's k-th."""
    own, structure = landmark.take(np.array([k])), landmark.structure
    pooled, window = thetas.reshape(-1, thetas.shape[2]), own.window_of(1, CURVE_CELLS)
    # A systematic resample gives the curve's shape; the full set of draws gives where it ends.
    places = (np.arange(CURVE_DRAWS) + 0.5) / CURVE_DRAWS
    chosen = np.searchsorted(np.cumsum(averaged.weights[k]), places)
    steps = window.increments(pooled[chosen], drawn.effects[:, k][None, :, chosen])
    risks = landmark.incidence(steps[:, :, 0])
    shapes = (risks.mean(axis=2), *interval(risks, np.ones(CURVE_DRAWS)))
    times, curves = window.edges, []
    for cause in structure.hazards:
        parts = {}
        for name, shape in zip(("risk", "lower", "upper"), shapes, strict=True):
            rise = shape[cause.index] / max(shape[cause.index, -1], 1e-300)
            parts[name] = (0.0, *rise * averaged.columns[name][cause.index, k])
        curves.append(RiskCurve(event=cause.source.name, times=tuple(times), **parts))
    reported = structure.covariance.to_reported @ drawn.effects[:, k]
    theta, effects = averaged.mean_thetas[k], averaged.mean_effects[k : k + 1]
    return Forecast(
        subject=subject,
        landmark=own.start,
        trajectories=tuple(trajectories(structure, theta, own.history, effects)),
        curves=tuple(curves),
        effects=tuple(
            EffectTrace(effect=name, traces=thinned(values.reshape(len(thetas), -1)))
            for name, values in zip(structure.covariance.effect_names, reported, strict=True)
        ),
    )

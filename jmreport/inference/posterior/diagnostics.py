"""ArviZ's diagnostics on (..., chains, draws). A value that cannot be computed is NaN."""

from importlib import import_module
from typing import Any, cast

import numpy as np

from jmreport.model.arrays import Floats

FEWEST_TO_SMOOTH = 50


def _arviz() -> Any:
    return import_module("arviz_stats.base").array_stats  # slow, and most runs never need it


def _apply(name: str, values: Floats, **settings: Any) -> Floats:
    if values.shape[-1] < 8 or not values.size:
        return np.full(values.shape[:-2], np.nan)
    with np.errstate(all="ignore"):
        found = getattr(_arviz(), name)(values, **settings)
    # A chain that never moved has not mixed, whatever its variances say.
    return cast(Floats, np.where(np.ptp(values, axis=(-2, -1)) > 0, found, np.nan))


def r_hat(values: Floats, method: str = "rank") -> Floats:
    if values.shape[-2] == 1:
        half = values.shape[-1] // 2
        values = values[..., : 2 * half].reshape(*values.shape[:-2], 2, half)
    return _apply("rhat", values, method=method)


def ess(values: Floats, method: str = "bulk") -> Floats:
    return _apply("ess", values, method=method, prob=(0.05, 0.95) if method == "tail" else None)


def error_of_mean(values: Floats) -> Floats:
    """The Monte Carlo standard error, allowing for autocorrelation."""
    return np.where(np.ptp(values, axis=(-2, -1)) > 0, _apply("mcse", values), 0.0)


def smoothed_weights(log_weights: Floats) -> tuple[Floats, Floats]:
    """Pareto-smoothed weights that sum to one along the last axis, and each row's k̂."""
    log_weights = log_weights - log_weights.max(axis=1, keepdims=True)
    shapes, draws = np.full(len(log_weights), np.nan), log_weights.shape[1]
    if draws >= FEWEST_TO_SMOOTH:
        # The tail is at least this long. If it is flat there is nothing to smooth.
        tail = int(min(draws / 5, 3 * draws**0.5)) - 1
        uneven = np.partition(log_weights, -tail, axis=1)[:, -tail] < -1e-9
        shapes[~uneven] = 0.0
        if uneven.any():
            with np.errstate(all="ignore"):
                # This function negates what it is given.
                log_weights[uneven], shapes[uneven] = _arviz().psislw(-log_weights[uneven])
    weights = np.exp(log_weights)
    return weights / weights.sum(axis=1, keepdims=True), shapes


def thinned(chains: Floats, most: int = 8, points: int = 150) -> tuple[tuple[float, ...], ...]:
    """For a trace plot."""
    kept = chains[:most, :: -(-chains.shape[1] // points)]
    return tuple(tuple(float(f"{value:.6g}") for value in chain) for chain in kept)

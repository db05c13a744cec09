"""Means over the random effects at the estimates: of the endpoints, and of the effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jmreport.data import Patients
from jmreport.data.formulas.design import FormulaTrajectory
from jmreport.engine.fitted.arguments import refusal
from jmreport.errors import listed
from jmreport.inference.fit import Fit
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.families import Family
from jmreport.model.likelihood.blocks import Block
from jmreport.model.likelihood.ladders import quadrature_of
from jmreport.model.likelihood.posterior_means import posteriors
from jmreport.model.parameters.scaled_endpoint import ScaledEndpoint
from jmreport.model.parameters.structure import Structure
from jmreport.model.quadrature.nodes import Posterior
from jmreport.predictions.averaging import MOST_NODES, MOST_REFINEMENTS

# The trapezoid rule for a standard normal. Unlike Gauss–Hermite, it follows a steep logistic curve.
NORMAL_NODES = np.linspace(-14, 14, 561)
NORMAL_WEIGHTS = np.exp(-(NORMAL_NODES**2) / 2) / np.exp(-(NORMAL_NODES**2) / 2).sum()


def effect_means(fit: Fit) -> Floats:
    """E[b | measurements and follow-up] in the reported units: (subjects, effects)."""
    structure = fit.model.structure
    means = np.zeros((len(fit.data), structure.n_effects))
    for block, posterior in _posteriors(fit, structure, fit.data):
        means[block.units] = posterior.mean_effects
    return cast(Floats, means @ structure.covariance.to_reported.T)


def endpoint_means(
    fit: Fit,
    patients: Patients,
    levels: dict[str, tuple[str, ...]],
    times: Floats | None,
    given_data: bool,
) -> pd.DataFrame:
    """∫ E[Y(t) | b] p(b) db, where p is the subject's posterior, or else N(0, D).

    Under N(0, D) the predictor x'β + z'b is normal with variance z'Dz, so one dimension serves.
    """
    structure = fit.model.structure.applied_to(
        patients.endpoints, patients.causes, patients.recurrent
    )
    data, theta = patients.dataset.take(patients.chosen), fit.theta
    parts = [_Means.of(structure, j, theta, data, times) for j in range(len(structure.endpoints))]
    if given_data and structure.n_effects:
        for block, posterior in _posteriors(fit, structure, _as_known(data)):
            for unit, values, weights in zip(
                block.units, posterior.nodes.values, posterior.weights, strict=True
            ):
                for part in parts:
                    own = part.loadings[part.span(unit)]
                    part.fill(unit, own[:, 1:] @ values[1:][part.endpoint.effects], weights)
    else:
        factor = structure.covariance.factor(theta)
        for part in parts:
            sd = np.linalg.norm(part.loadings[:, 1:] @ factor[part.endpoint.effects], axis=1)
            for unit in part.rows.units:
                part.fill(unit, np.outer(sd[part.span(unit)], NORMAL_NODES), NORMAL_WEIGHTS)
    ids = np.array(patients.subject_ids, object)[data.subjects]
    tables = [part.table(ids, levels.get(part.endpoint.source.name, ())) for part in parts]
    table = pd.concat(tables, ignore_index=True)
    return table if times is None else table.drop(columns="observed")


@dataclass(frozen=True)
class _Means:
    """One endpoint's rows, filled in a subject at a time."""

    endpoint: ScaledEndpoint
    ancillary: Floats
    rows: Measurements
    family: Family
    loadings: Floats
    means: Floats
    """(rows, levels) for an ordinal endpoint, and else (rows, 1)."""

    @staticmethod
    def of(
        structure: Structure, j: int, theta: Floats, data: Dataset, times: Floats | None
    ) -> _Means:
        endpoint, rows = structure.endpoints[j], data.measurements[j]
        source = endpoint.source
        if times is not None:
            # Without a measurement, only a survival model vouches for a subject's covariates.
            vouched = structure.hazards and source.repeated
            vouched = vouched and (source.trials is not None or not source.family.takes_trials)
            units = np.arange(len(data)) if vouched else rows.units
            own = times if source.repeated else np.zeros(1)
            each = np.repeat(units, len(own))
            rows = Measurements(each, np.tile(own, len(units)), np.full(len(each), np.nan))
        subjects = data.subjects[rows.unit]
        _require_defined(endpoint, subjects, rows.time)
        return _Means(
            endpoint,
            theta[endpoint.ancillary],
            rows,
            source.family_at(subjects, rows.time),
            endpoint.loadings(theta, subjects, rows.time),
            np.full((len(rows), source.family.n_levels or 1), np.nan),
        )

    def span(self, unit: int) -> slice:
        return slice(*np.searchsorted(self.rows.unit, [unit, unit + 1]))

    def fill(self, unit: int, shifts: Floats, weights: Floats) -> None:
        """`shifts` is z'b, (the unit's rows, nodes)."""
        span = self.span(unit)
        if not len(shifts):
            return
        eta, family = self.loadings[span, :1] + shifts, self.family.take((span, None))
        if not family.n_levels:
            self.means[span, 0] = family.mean(eta, self.ancillary) @ weights
            return
        for level in range(family.n_levels):
            density = family.density(np.full((len(eta), 1), level, float), eta, self.ancillary, 0)
            self.means[span, level] = np.exp(density.log) @ weights

    def table(self, ids: NDArray[np.object_], levels: tuple[str, ...]) -> pd.DataFrame:
        rows, width = self.rows, self.means.shape[1]
        observed = np.equal.outer(rows.y, np.arange(width)) * 1.0 if levels else rows.y
        return pd.DataFrame(
            {
                "subject": np.repeat(ids[rows.unit], width),
                "time": np.repeat(rows.time, width),
                "endpoint": self.endpoint.source.name,
                "level": np.tile(np.array(levels or [""], object), len(rows)),
                "mean": self.means.ravel(),
                "observed": observed.ravel(),
            }
        )


def _require_defined(endpoint: ScaledEndpoint, subjects: Ints, times: Floats) -> None:
    design = endpoint.source.trajectory
    assert isinstance(design, FormulaTrajectory)
    for block, _ in (*design.fixed.changing, *design.random.changing, *design.offsets.changing):
        if not (good := block.has_value(subjects, times)).all():
            at = listed(f"{time:g}" for time in np.unique(times[~good]))
            cause = f"The formula of {endpoint.source.name} has no value at the time {at}."
            remedy = "Give times at which each term is finite, and each factor has a fitted level."
            raise refusal("times", cause, remedy)


def _as_known(data: Dataset) -> Dataset:
    """A new patient with no outcome is event-free up to its last visit or occurrence."""
    if data.follow_up is None:
        return data
    last = data.follow_up.entry.copy()
    for rows in data.measurements:
        np.maximum.at(last, rows.unit, rows.time)
    for seen in data.follow_up.recurrences.values():
        np.maximum.at(last, seen.unit, seen.time)
    time = np.where(np.isinf(data.follow_up.time), last, data.follow_up.time)
    return replace(data, follow_up=data.follow_up.until(time))


def _posteriors(fit: Fit, structure: Structure, data: Dataset) -> Iterator[tuple[Block, Posterior]]:
    if structure.n_effects:
        nodes = quadrature_of(structure, fit.rule_within(MOST_NODES, MOST_REFINEMENTS))
        yield from posteriors(structure, fit.theta, data, nodes)

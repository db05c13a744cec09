"""One subject's measurements beside its fitted course, for the report."""

from collections.abc import Iterator

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.parameters.structure import Structure
from jmreport.results.influence import TrajectoryRecord

GRID_POINTS = 40


def trajectories(
    structure: Structure, theta: Floats, own: Dataset, effects: Floats
) -> Iterator[TrajectoryRecord]:
    for endpoint, rows in zip(structure.endpoints, own.measurements, strict=True):
        if not len(rows):
            continue
        end = rows.time[-1] if own.follow_up is None else own.follow_up.time[0]
        course = np.linspace(rows.time[0], end * endpoint.source.repeated, GRID_POINTS)
        grid: Floats = np.unique(course if endpoint.source.between_visits else rows.time)
        each = np.zeros(len(grid), np.intp)
        eta = endpoint.predictor(theta, own, Measurements(each, grid, grid), effects)
        family = endpoint.source.family_at(own.subjects[each], grid)
        yield TrajectoryRecord(
            endpoint=endpoint.source.name,
            times=tuple(rows.time),
            observed=tuple(rows.y),
            grid=tuple(grid),
            fitted=tuple(family.mean(eta, theta[endpoint.ancillary])),
        )

"""One subject's measurements beside its fitted course, for the report."""

from collections.abc import Iterator

import numpy as np

from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset, Measurements
from jmreport.model.parameters.structure import Structure
from jmreport.results.influence import TrajectoryRecord

GRID_POINTS = 40


def trajectories(
    structure: Structure, theta: Floats, subject: Dataset, effects: Floats
) -> Iterator[TrajectoryRecord]:
    """Each endpoint's values and fitted mean, for a data set of one `subject`.

    `effects` is (1, effects).
    """
    for endpoint, rows in zip(structure.endpoints, subject.measurements, strict=True):
        if not len(rows):
            continue
        end = rows.time[-1] if subject.follow_up is None else subject.follow_up.time[0]
        course = np.linspace(rows.time[0], end * endpoint.source.repeated, GRID_POINTS)
        grid: Floats = np.unique(course if endpoint.source.between_visits else rows.time)
        each = np.zeros(len(grid), np.intp)
        eta = endpoint.predictor(theta, subject, Measurements(each, grid, grid), effects)
        family = endpoint.source.family_at(subject.subjects[each], grid)
        yield TrajectoryRecord(
            endpoint=endpoint.source.name,
            times=tuple(rows.time),
            observed=tuple(rows.y),
            grid=tuple(grid),
            fitted=tuple(family.mean(eta, theta[endpoint.ancillary])),
        )

"""Some patients at one landmark: all that is known of them then, and nothing later."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jmreport.data import Patients
from jmreport.inference.fit import Fit
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.risk import Window, history_until
from jmreport.model.structure import Structure

TIME_POINTS = 8
COMPETING_CELLS, POINTS_A_CELL = 12, 3


@dataclass(frozen=True)
class Landmark:
    fit: Fit
    structure: Structure
    """On these patients' designs, with their covariates held from the landmark on."""
    history: Dataset
    start: float
    stop: float

    @staticmethod
    def of(fit: Fit, patients: Patients, time: float, window: float) -> "Landmark":
        """The chosen patients who are at risk just after `time`."""
        endpoints = tuple(
            replace(e, trajectory=e.trajectory.held_after(time)) for e in patients.endpoints
        )
        structure = fit.model.structure.applied_to(endpoints, patients.causes)
        follow_up, chosen = patients.dataset.follow_up, np.sort(patients.chosen)
        assert follow_up is not None
        at_risk = chosen[(follow_up.entry[chosen] <= time) & (follow_up.time[chosen] > time)]
        history = history_until(patients.dataset.take(at_risk), time)
        return Landmark(fit, structure, history, time, time + window)

    def __len__(self) -> int:
        return len(self.history)

    @property
    def subjects(self) -> Ints:
        return self.history.subjects

    def take(self, units: Ints) -> "Landmark":
        return replace(self, history=self.history.take(units))

    @cached_property
    def window(self) -> Window:
        return self.window_of(1)

    def window_of(self, fineness: int, cells: int = 1) -> Window:
        """Competing risks need cells, within which their hazards keep nearly the same ratio."""
        points = TIME_POINTS * fineness
        if len(self.structure.causes) > 1:
            cells, points = COMPETING_CELLS * fineness, POINTS_A_CELL * fineness
        edges: Floats = np.linspace(self.start, self.stop, cells + 1)
        return Window.of(self.structure, self.subjects, edges, points, self.fit.theta)

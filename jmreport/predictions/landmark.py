"""Some patients at one landmark: all that is known of them then, and nothing later."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from jmreport.data import Patients
from jmreport.inference.fit import Fit
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.parameters.structure import Structure
from jmreport.model.predictive.risk import Window, history_until, incidence

TIME_POINTS = 8
COMPETING_CELLS, POINTS_A_CELL, HALVINGS = 12, 3, 12
GAP_HALVINGS = 5
SETTLED, FINEST, GRID_SUBJECTS = 2e-4, 8, 200


@dataclass(frozen=True)
class Landmark:
    fit: Fit
    structure: Structure
    """On these patients' designs, with their covariates held from the landmark on."""
    history: Dataset
    start: float
    stop: float
    fineness: int = 1

    @staticmethod
    def of(fit: Fit, patients: Patients, time: float, window: float) -> Landmark:
        """The chosen patients who are at risk just after `time`."""
        endpoints = tuple(
            replace(e, trajectory=e.trajectory.held_after(time)) for e in patients.endpoints
        )
        causes, recurrent = (
            tuple(replace(c, design=c.design.held_after(time)) for c in events)
            for events in (patients.causes, patients.recurrent)
        )
        structure = fit.model.structure.applied_to(endpoints, causes, recurrent)
        history = history_until(patients.dataset.take(patients.at_risk(time)), time)
        landmark = Landmark(fit, structure, history, time, time + window)
        return landmark.settled() if len(landmark) else landmark

    def __len__(self) -> int:
        return len(self.history)

    @property
    def subjects(self) -> Ints:
        return self.history.subjects

    def take(self, units: Ints) -> Landmark:
        return replace(self, history=self.history.take(units))

    def incidence(self, increments: Floats) -> Floats:
        """Each event's risk by the end of each cell, from increments (events, cells, ...)."""
        return incidence(increments, len(self.structure.causes))

    @cached_property
    def window(self) -> Window:
        return self.window_of(1)

    def window_of(self, fineness: int, cells: int = 1) -> Window:
        """The time nodes from the landmark to the horizon, `fineness` times as dense as usual.

        Competing risks need cells, within which their hazards keep nearly the same ratio.
        """
        fineness, causes = fineness * self.fineness, self.structure.hazards
        points, cuts = TIME_POINTS * fineness, np.empty(0)
        if len(causes) > 1 and self.structure.causes:
            cells, points = COMPETING_CELLS * fineness, POINTS_A_CELL + fineness - 1
            # A Weibull hazard changes fastest near time zero.
            near_zero = self.stop / cells * 0.5 ** (np.arange(1, HALVINGS * fineness) / fineness)
            cuts = np.concatenate([near_zero, *(cause.shared_breaks for cause in causes)])
            if any(cause.source.on_gap_time for cause in causes):
                # So does one on gap time, after an occurrence just before the landmark.
                first = (self.stop - self.start) / cells
                cuts = np.append(cuts, self.start + first * 0.5 ** np.arange(1, GAP_HALVINGS))
        cuts = cuts[(cuts > self.start) & (cuts < self.stop)]
        edges = np.union1d(np.linspace(self.start, self.stop, cells + 1), cuts)
        return Window.of(self.structure, self.history, edges, points, self.fit.theta)

    def settled(self) -> Landmark:
        """With a grid so fine that doubling it moves no risk at the estimates and b = 0."""
        some = self.take(np.arange(len(self))[:: max(len(self) // GRID_SUBJECTS, 1)])
        effects = np.zeros((len(some), self.structure.n_effects, 1))

        @cache
        def risks(fineness: int) -> Floats:
            increments = some.window_of(fineness).increments(self.fit.theta, effects)
            return self.incidence(increments)[:, -1]

        fineness = 1
        while fineness < FINEST and np.abs(risks(fineness) - risks(2 * fineness)).max() > SETTLED:
            fineness *= 2
        return replace(self, fineness=fineness)

"""A fitted study, which checks, deletions and predictions all start from."""

from dataclasses import dataclass

import numpy as np

from jmreport.data import Cohort
from jmreport.inference.fit import Fit
from jmreport.inference.posterior import Draws
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.observation.base import ObservationProcess
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.protocol import Scheme
from jmreport.seeds import Stream


@dataclass(frozen=True)
class Study:
    """All that a worker needs, and the names of the random streams."""

    cohort: Cohort
    fit: Fit
    master_seed: int
    randomizations: int
    posterior: Draws | None = None
    visits: FittedProcess | None = None
    """None without endpoints, or without checks."""

    @property
    def observation(self) -> ObservationProcess:
        return self.visits or self.cohort.own_visits

    def simulated(self, theta: Floats, scheme: Scheme, rng: np.random.Generator) -> Dataset:
        """One new study of the same subjects. Visits that depend on outcomes are never held."""
        courses = self.fit.model.courses(theta, self.fit.data, self.fit.rule, scheme, 1, rng)
        if scheme is Scheme.SIMULATED or (self.visits and self.visits.dependences):
            return self.observation.observe(courses, rng)
        return courses.measured(self.fit.data, rng)

    @property
    def effects_stream(self) -> Stream:
        return Stream(self.master_seed, "randomizations/effects", "random effects, given the data")

    def replicate_stream(self, reference: str, scheme: Scheme) -> Stream:
        return Stream(self.master_seed, f"replicates/{reference}/{scheme}", "simulated data set")

    def expectation_stream(self, scheme: Scheme) -> Stream:
        return Stream(self.master_seed, f"expectations/{scheme}", "inner simulations")

    def randomization_stream(self, check_id: str) -> Stream:
        return Stream(self.master_seed, f"randomizations/{check_id}", "residual randomizations")

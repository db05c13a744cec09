"""A fitted study, which checks, deletions and predictions all start from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.data import Cohort
from jmreport.inference.fit import Fit
from jmreport.inference.optimize import NotConverged
from jmreport.inference.posterior import Draws
from jmreport.inference.working import WorkingEstimator, is_hard
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.observation.base import ObservationProcess
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.protocol import Scheme
from jmreport.model.simulation.recurrences import Explosive
from jmreport.seeds import OBSERVED, Stream
from jmreport.spec.checks.reference import Refits

PILOTS = 4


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
    refits: Refits = "auto"

    @cached_property
    def refits_roughly(self) -> bool:
        """Whether the `refit` reference uses the working estimator."""
        return is_hard(self.fit) if self.refits == "auto" else self.refits == "working"

    @cached_property
    def working(self) -> WorkingEstimator:
        """For the replicates. Raises NotConverged."""
        return WorkingEstimator.of(self.fit, self._pilots(OBSERVED, 0))

    def working_estimates(self, index: int) -> Floats:
        """Of the observed data, from the start and information of a pilot replicate.

        A replicate starts from the observed data's maximum, and stops short of its own. The
        observed data must have as far to go, or they alone would be fitted exactly. Raises
        NotConverged.
        """
        working = self.working
        for pilot in self._pilots(index, 1):
            # A pilot can lack a level that the data have, and is then no start for them.
            with suppress(NotConverged):
                return working.started_from(pilot).estimates(self.fit.data)
        cause = "the observed data have no working estimates, so they need `refits: exact`"
        raise NotConverged(cause, working.start)

    def _pilots(self, index: int, use: int) -> Iterator[Dataset]:
        """Studies like the replicates, from an index of their stream that none of them has."""
        rng = self.replicate_stream("refit", Scheme.SIMULATED).generator(index).spawn(2)[use]
        for _ in range(PILOTS):
            with suppress(Explosive):
                yield self.simulated(self.fit.theta, Scheme.SIMULATED, rng)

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

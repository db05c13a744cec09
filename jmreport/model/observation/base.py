"""What every observation process provides."""

from typing import Protocol

import numpy as np

from jmreport.model.dataset import Dataset
from jmreport.model.simulation.courses import Courses


class ObservationProcess(Protocol):
    def observe(self, courses: Courses, rng: np.random.Generator) -> Dataset:
        """What a study would record of these subjects.

        The process decides when each is seen, which endpoints are measured, and when it leaves. It
        may ask for values a visit at a time, and let each decision rest on those seen so far.
        """

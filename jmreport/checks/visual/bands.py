"""All the summaries of one data set, and the bands that the replicates give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.checks.base import Check
from jmreport.checks.reference.ranking import rank_number
from jmreport.checks.reference.simulation import Reading
from jmreport.checks.visual.endpoints import EndpointSummary
from jmreport.checks.visual.events import EventSummary
from jmreport.checks.visual.groups import Arms
from jmreport.checks.visual.scales import Scale
from jmreport.data import Cohort
from jmreport.failures import Failure
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme
from jmreport.results.visual.checks import Bands
from jmreport.spec import Spec

LEVEL = 0.95
FEWEST_REPLICATES = 19
"""Their range is a band of 90%."""


@dataclass(frozen=True, eq=False)
class Summaries:
    arms: Arms
    endpoints: tuple[EndpointSummary, ...]
    events: tuple[EventSummary, ...]

    @staticmethod
    def of(spec: Spec, cohort: Cohort) -> Summaries:
        arms = Arms.of(spec, cohort)
        scales = (Scale.of(spec, cohort, j) for j in range(len(cohort.endpoints)))
        endpoints = tuple(EndpointSummary.of(scale, arms, cohort.dataset) for scale in scales)
        return Summaries(arms, endpoints, tuple(EventSummary.all_of(cohort, arms)))

    @property
    def parts(self) -> tuple[EndpointSummary | EventSummary, ...]:
        return *self.endpoints, *self.events

    def __call__(self, data: Dataset) -> Floats:
        """End to end."""
        blocks = (block.ravel() for part in self.parts for block in part.values(data))
        return np.concatenate([np.empty(0), *blocks])

    def beside(self, data: Dataset, bands: Bands | None = None) -> list[list[Floats]]:
        """For each endpoint and then each event, what its `record` takes."""
        flat = np.array([bands.lower, bands.median, bands.upper] if bands else [], float)
        found, used = [], 0
        for part in self.parts:
            found.append(blocks := list[Floats]())
            for block in part.values(data):
                own = flat[:, used : used + block.size] if bands else flat
                blocks.append(np.concatenate([block[None], own.reshape(len(flat), *block.shape)]))
                used += block.size
        return found


def best_suited(checks: Sequence[Check]) -> Check | None:
    """The check whose replicates are drawn: whole new studies if any are, at the estimates, and the
    most of them. Those given each subject's own values would follow the data whatever the model."""
    return max(
        (check for check in checks if check.scheme is not Scheme.CONDITIONAL),
        key=lambda check: (
            check.plan.replicates >= FEWEST_REPLICATES,
            check.scheme is Scheme.SIMULATED,
            check.plan.reference != "posterior",
            check.plan.replicates,
        ),
        default=None,
    )


def bands_of(source: Check, kept: Sequence[Reading | Failure | None]) -> Bands:
    """Each is pointwise, between the order statistics that would bound a check's statistic. A
    replicate that could not be simulated has kept nothing."""
    readings = [each for each in kept if isinstance(each, Reading)]
    found = Bands(
        reference=source.plan.reference, follow_up=source.scheme, replicates=len(readings)
    )
    failure = next((reading.failure for reading in readings if reading.failure), None)
    if failure or len(readings) < FEWEST_REPLICATES:
        return found.model_copy(update={"failure": failure})
    values = np.array([reading.values for reading in readings])
    ends = np.full((3, values.shape[1]), np.nan)
    for k, column in enumerate(values.T):
        # A bin that most replicates leave empty has no band.
        if len(defined := column[np.isfinite(column)]) >= max(FEWEST_REPLICATES, len(column) / 2):
            ranked = rank_number(np.append(defined[0], defined), "two_sided", 1 - LEVEL)
            ends[:, k] = ranked.lower[0], np.median(defined), ranked.upper[0]
    level = min(LEVEL, (len(values) - 1) / (len(values) + 1))
    lower, median, upper = map(tuple, ends)
    return Bands(**dict(found) | {"level": level, "lower": lower, "median": median, "upper": upper})

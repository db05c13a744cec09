"""The structure of a model: its endpoints, its causes and their design matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.families import Family
from jmreport.model.families.base import RowFacts

if TYPE_CHECKING:
    from jmreport.model.measurements.base import MeasurementModel

INTERCEPT, FRAILTY = "Intercept", "frailty"
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Rows:
    """Rows of a linear predictor, offset + fixed @ β + random @ b: (2) in docs/algorithm.md.

    `fixed` is (rows, coefficients), `random` is (rows, the endpoint's effects), and `offset` is
    (rows,).
    """

    fixed: Floats
    random: Floats
    offset: Floats


class Trajectory(Protocol):
    """An endpoint's design at any time, with knots and levels frozen."""

    @property
    def fixed_names(self) -> tuple[str, ...]:
        """INTERCEPT comes first, where the formula has one and the family takes one."""

    @property
    def random_names(self) -> tuple[str, ...]: ...

    @property
    def breaks(self) -> Floats:
        """(subjects, B) sorted times at which a subject's design jumps, padded with inf."""

    @property
    def knots(self) -> Floats:
        """The times at which a spline of time changes its polynomial."""

    def design(self, subjects: Ints, times: Floats) -> Rows:
        """One row for each pair of subject and time."""

    def slope(self, subjects: Ints, times: Floats) -> Rows:
        """The design's derivative in time. A jump adds nothing to it."""

    def held_after(self, time: float) -> Trajectory:
        """With each covariate kept at its value at `time` from then on. Time itself runs on."""


@dataclass(frozen=True)
class Endpoint:
    """One longitudinal or once-measured outcome: its distribution and its design."""

    name: str
    family: Family
    measurement: MeasurementModel
    trajectory: Trajectory
    repeated: bool
    """False for an endpoint measured once, whose rows all have time 0."""
    trials: Callable[[Ints, Floats], Floats] | None = None
    """Of a binomial endpoint, at each pair of subject and time."""
    between_visits: bool = True
    """False where time is a factor, so that the model has a value at the visits' times alone."""
    spread: Callable[[Ints, Floats], Floats] | None = None
    """The columns of its `spread` formula, likewise."""
    limits: Callable[[Ints, Floats], Floats] | None = None
    """The limits at which its values are censored, likewise, as (2, rows)."""

    def family_at(self, subjects: Ints, times: Floats) -> Family:
        """The family of one value at each pair of subject and time."""
        sources = self.trials, self.spread, self.limits
        facts = (each(subjects, times) if each else None for each in sources)
        return self.family.at(RowFacts(times, *facts))


@dataclass(frozen=True)
class Association:
    """A request that an endpoint, or a recurrent event's frailty, enter a hazard in one form."""

    owner: int
    """The place among the endpoints, followed by the recurrent events."""
    form: str
    """A key of ASSOCIATIONS."""
    by: str = ""
    """The column by which it is multiplied, if any."""
    lag: float = 0.0
    """How long before the current time the form is taken."""


@dataclass(frozen=True)
class HazardColumns:
    """What a hazard takes from the data. The first axes are (units, times), and the times have
    length one where nothing changes. `Cause.steady` has just the subjects."""

    covariates: Floats
    """(..., covariates), with no intercept column."""
    offset: Floats
    modifiers: Floats
    """(..., associations): what multiplies each, which is one unless it has a `by`."""

    def take(self, index: Any) -> HazardColumns:
        return HazardColumns(self.covariates[index], self.offset[index], self.modifiers[index])


class HazardDesign(Protocol):
    """A hazard's columns at any time."""

    @property
    def breaks(self) -> Floats:
        """(subjects, B) sorted times at which a subject's columns jump, or pass a knot of a
        spline of time, padded with inf."""

    def at(self, subjects: Ints, times: Floats) -> HazardColumns:
        """For each of these subjects, at its row of (units, times)."""

    def held_after(self, time: float) -> HazardDesign:
        """With each covariate kept at its value at `time` from then on. Time itself runs on."""


def moments_at_risk(breaks: Floats, at_risk: FollowUp) -> tuple[Ints, Floats]:
    """Units and times that meet every value of a design with these (units, B) `breaks`: one in each
    stretch between them, and the last moment. The place in a stretch differs from one to the next,
    so curves that agree at all of them are the same."""
    entry, last = at_risk.entry[:, None], at_risk.time[:, None]
    edges = np.sort(np.hstack([entry, breaks, last]).clip(entry, last))
    units, piece = np.nonzero(np.diff(edges) > 0)
    share = 0.05 + 0.9 * (GOLDEN * np.arange(len(piece)) % 1)
    times = edges[units, piece] + share * np.diff(edges)[units, piece]
    return np.append(units, np.arange(len(last))), np.append(times, np.nextafter(last, 0))


@dataclass(frozen=True)
class SteadyDesign:
    """Columns that are fixed at baseline, with one row for each subject."""

    columns: HazardColumns

    @property
    def breaks(self) -> Floats:
        return np.empty((len(self.columns.offset), 0))

    def at(self, subjects: Ints, times: Floats) -> HazardColumns:
        return self.columns.take(subjects[:, None])

    def held_after(self, time: float) -> SteadyDesign:
        return self


@dataclass(frozen=True)
class Cause:
    """One kind of event, with all that defines its hazard in the data's units."""

    name: str
    baseline: str
    """A key of BASELINES. The baseline owns the intercept."""
    covariate_names: tuple[str, ...]
    design: HazardDesign
    associations: tuple[Association, ...]
    knots: tuple[float, ...] = ()
    """The first entry (or look), the inner knots and the longest follow-up, if it takes knots."""
    strata: Ints | None = None
    """Each subject's place in `stratum_labels`."""
    stratum_labels: tuple[str, ...] = ()
    with_time: tuple[str, ...] = ()
    """The covariates, offsets and columns of a `by` that are functions of the current time."""
    time_alone: tuple[str, ...] = ()
    """The covariates that are functions of nothing else, and so only reshape the baseline."""
    carried_forward: tuple[str, ...] = ()
    """The data's columns in this hazard that change at visits."""
    steep_at_zero: bool = False
    """Whether a function of time has no finite slope at 0, as log(time) has not."""
    in_intervals: bool = False
    """Whether some of its events are known only to lie between two looks."""
    on_gap_time: bool = False
    """Of a recurrent event: the baseline and its knots count from the last occurrence. All else
    keeps the study's clock."""

    @property
    def changes(self) -> bool:
        """Whether any of its columns changes during follow-up."""
        return not isinstance(self.design, SteadyDesign)

    @property
    def contrasts(self) -> list[int]:
        """The covariates that tell subjects apart, which are all that a free baseline leaves."""
        return [k for k, name in enumerate(self.covariate_names) if name not in self.time_alone]

    def columns_at(self, subjects: Ints, times: Floats) -> HazardColumns:
        """One row for each pair of subject and time."""
        return self.design.at(subjects, times[:, None]).take(np.s_[:, 0])

    @property
    def steady(self) -> HazardColumns:
        """For a method that needs one value of each column for each subject."""
        if not isinstance(self.design, SteadyDesign):
            raise ValueError("this method needs hazard covariates that are fixed at baseline")
        return self.design.columns

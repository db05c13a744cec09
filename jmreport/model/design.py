"""The structure of a model: its endpoints, its causes and their design matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.families import Family
from jmreport.model.families.base import RowFacts

if TYPE_CHECKING:
    from jmreport.model.measurements.base import MeasurementModel

INTERCEPT = "Intercept"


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
    """A request that an endpoint enter a hazard, in one form."""

    endpoint: int
    form: str
    """A key of ASSOCIATIONS."""
    by: str = ""
    """The column by which it is multiplied, if any."""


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
        """(subjects, B) sorted times at which a subject's columns jump, padded with inf."""

    def at(self, subjects: Ints, times: Floats) -> HazardColumns:
        """For each of these subjects, at its row of (units, times)."""


@dataclass(frozen=True)
class SteadyDesign:
    """Columns that are fixed at baseline, with one row for each subject."""

    columns: HazardColumns

    @property
    def breaks(self) -> Floats:
        return np.empty((len(self.columns.offset), 0))

    def at(self, subjects: Ints, times: Floats) -> HazardColumns:
        return self.columns.take(subjects[:, None])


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
    """The first entry, the inner knots and the longest follow-up, if the baseline takes knots."""
    strata: Ints | None = None
    """Each subject's place in `stratum_labels`."""
    stratum_labels: tuple[str, ...] = ()

    @property
    def steady(self) -> HazardColumns:
        """For a method that needs one value of each column for each subject."""
        if not isinstance(self.design, SteadyDesign):
            raise ValueError("this method needs hazard covariates that are fixed at baseline")
        return self.design.columns

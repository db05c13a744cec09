"""What a Cox model is fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jmreport.model.arrays import Bools, Floats, Ints

Ties = Literal["efron", "breslow"]
Varying = Callable[[Ints, Floats], Floats]
"""(subjects, times) → (rows, terms). Asked only for times at which a subject is at risk."""


@dataclass(frozen=True)
class CoxData:
    """A subject is at risk on (entry, time]. Times are tied only if they are exactly equal."""

    entry: Floats
    time: Floats
    event: Bools
    strata: Ints
    offset: Floats
    covariates: Floats
    """(subjects, time-fixed terms). Their coefficients come before those of `varying`."""
    varying: Varying | None = None
    varying_offset: Varying | None = None
    """Gives (rows,), which adds to `offset`. It is only read beside `varying`."""
    breaks: Floats | None = None
    """(subjects, B): the times just after which those two can jump, padded with inf."""

    def __post_init__(self) -> None:
        columns = (self.entry, self.time, self.event, self.strata, self.offset)
        shapes = {column.shape for column in columns} | {self.covariates.shape[:-1]}
        if shapes != {(len(self),)}:
            raise ValueError("every array must have one row for each subject")
        if self.event.dtype != np.bool_:
            raise ValueError("event must be boolean")
        if not all(np.isfinite(values).all() for values in (*columns, self.covariates)):
            raise ValueError("times, offsets and covariates must be finite")
        if np.where(self.event, self.time <= self.entry, self.time < self.entry).any():
            raise ValueError("follow-up must end after entry")

    def __len__(self) -> int:
        return len(self.time)

    def terms(self, subjects: Ints, times: Floats) -> Floats:
        """The covariates of each subject at its time, as (rows, coefficients)."""
        fixed = self.covariates[subjects]
        if self.varying is None or not len(subjects):
            return fixed
        varying = self.varying(subjects, times)
        if not np.isfinite(varying).all():
            raise ValueError("time-varying terms must be finite")
        return np.hstack([fixed, varying])

    def offsets(self, subjects: Ints, times: Floats) -> Floats:
        fixed = self.offset[subjects]
        return fixed + self.varying_offset(subjects, times) if self.varying_offset else fixed

    def without(self, removed: Ints | Bools) -> CoxData:
        kept = np.delete(np.arange(len(self)), removed)

        def of_kept(given: Varying | None) -> Varying | None:
            return None if given is None else lambda subjects, times: given(kept[subjects], times)

        return CoxData(
            self.entry[kept],
            self.time[kept],
            self.event[kept],
            self.strata[kept],
            self.offset[kept],
            self.covariates[kept],
            of_kept(self.varying),
            of_kept(self.varying_offset),
            None if self.breaks is None else self.breaks[kept],
        )

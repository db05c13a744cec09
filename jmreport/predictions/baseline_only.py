"""The model to beat: the primary hazards, knowing each endpoint only as it was at the start."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.data import Patients
from jmreport.inference.fit import Fit
from jmreport.inference.fitting import fit
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset
from jmreport.model.design import Cause, HazardColumns, HazardDesign, SteadyDesign
from jmreport.model.joint import JointModel
from jmreport.model.parameters.structure import Structure


def baseline_only(study: Patients, patients: Patients, landmark: float) -> tuple[Fit, Patients]:
    """Its fit to the study, and the patients on its design.

    Each association gives way to its endpoint's first value, or to the study's mean of those. No
    indicator marks a missing value: an early event is one reason for it, so it would leak outcomes.
    The fit has the occurrences, but the patients' own are not watched for.
    """
    firsts = first_values(study, landmark)
    known = ~np.isnan(firsts)
    means = np.nansum(firsts, axis=0) / np.maximum(known.sum(axis=0), 1)
    assert study.dataset.follow_up is not None
    entry = study.dataset.follow_up.entry
    added = [_informative(cause, np.where(known, firsts, means), entry) for cause in study.events]

    def reduced(who: Patients) -> Patients:
        values = first_values(who, landmark)
        values = np.where(np.isnan(values), means, values)
        events = tuple(
            _with(cause, values, own) for cause, own in zip(who.events, added, strict=True)
        )
        causes, recurrent = events[: len(who.causes)], events[len(who.causes) :]
        data = Dataset(who.dataset.subjects, (), who.dataset.follow_up)
        return replace(
            who,
            dataset=data,
            endpoints=(),
            causes=causes,
            recurrent=recurrent,
            known_from=0 * who.known_from,
        )

    own = reduced(study)
    model = JointModel(Structure.of((), own.causes, own.dataset, True, own.recurrent))
    theirs = reduced(patients)
    assert theirs.dataset.follow_up is not None
    unwatched = replace(theirs.dataset, follow_up=replace(theirs.dataset.follow_up, recurrences={}))
    return fit(model, own.dataset), replace(theirs, dataset=unwatched)


def first_values(patients: Patients, landmark: float) -> Floats:
    """(subjects, endpoints), and NaN where there is none by the landmark. Those who enter later
    serve only the fit, and bring what was known at their entry."""
    data = patients.dataset
    assert data.follow_up is not None
    until = np.maximum(data.follow_up.entry, landmark)
    values = np.full((len(data), len(patients.endpoints)), np.nan)
    for j, (endpoint, rows) in enumerate(zip(patients.endpoints, data.measurements, strict=True)):
        seen = rows.where(rows.time <= until[rows.unit])
        who, first = np.unique(seen.unit, return_index=True)
        values[who, j] = seen.y[first]
        if endpoint.trials is not None:
            values[who, j] /= endpoint.trials(data.subjects[who], seen.time[first])
    return values


def _informative(cause: Cause, values: Floats, entry: Floats) -> list[int]:
    """The associated endpoints, less any whose first value the hazard's columns already give."""
    strata = np.zeros(len(values)) if cause.strata is None else cause.strata
    given = cause.columns_at(np.arange(len(entry)), entry).covariates
    columns = np.hstack([np.equal.outer(strata, np.unique(strata)), given])
    kept = []
    for j in sorted({each.owner for each in cause.associations if each.owner < values.shape[1]}):
        left = values[:, j] - columns @ np.linalg.lstsq(columns, values[:, j])[0]
        if (
            np.ptp(values[:, j]) > 1e-9 * np.abs(values[:, j]).max()
            and left.std() > 1e-3 * values[:, j].std()
        ):
            kept.append(j)
            columns = np.column_stack([columns, values[:, j]])
    return kept


@dataclass(frozen=True)
class _WithFirstValues:
    """A hazard's covariates and then `values`, which are (subjects, endpoints)."""

    design: HazardDesign
    values: Floats

    @property
    def breaks(self) -> Floats:
        return self.design.breaks

    def at(self, subjects: Ints, times: Floats) -> HazardColumns:
        given = self.design.at(subjects, times)
        values = np.repeat(self.values[subjects, None], given.covariates.shape[1], axis=1)
        covariates = np.concatenate([given.covariates, values], axis=2)
        return HazardColumns(covariates, given.offset, given.modifiers[..., :0])

    def held_after(self, time: float) -> _WithFirstValues:
        return replace(self, design=self.design.held_after(time))


def _with(cause: Cause, values: Floats, endpoints: list[int]) -> Cause:
    design: HazardDesign = _WithFirstValues(cause.design, values[:, endpoints])
    if not cause.changes:
        everyone = np.arange(len(values))
        design = SteadyDesign(design.at(everyone, np.zeros((len(values), 1))).take(np.s_[:, 0]))
    names = (*cause.covariate_names, *(f"first value {j + 1}" for j in endpoints))
    if cause.on_gap_time:  # the time since the last occurrence is not known at the start
        baseline = "exponential" if cause.baseline == "exponential" else "weibull"
        cause = replace(cause, on_gap_time=False, baseline=baseline, knots=())
    return replace(cause, covariate_names=names, design=design, associations=())

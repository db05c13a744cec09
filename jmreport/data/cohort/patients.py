"""Whom each prediction is for: the study's own subjects, or new patients on the study's design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jmreport.data.cohort.causes import BuiltCause, build_cause
from jmreport.data.cohort.endpoints import BuiltEndpoint, endpoint_for_patients
from jmreport.data.cohort.follow_up import read_any_follow_up, within_follow_up
from jmreport.data.cohort.histories import read_occurrences, unknown_gap_clocks, with_intervals
from jmreport.data.cohort.overlap import Identities, in_study
from jmreport.data.designs.outcomes import endpoint_outcomes
from jmreport.data.designs.patient_scope import PatientScope
from jmreport.data.designs.scope import Scope
from jmreport.data.sources.audit_trail import AuditTrail
from jmreport.data.sources.build_log import BuildLog
from jmreport.data.sources.opening import open_sources, patient_source_keys
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.subjects import join_subjects
from jmreport.data.storage.files import Files
from jmreport.errors import InputError, Problems, quoted, suggest
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp, Occurrences
from jmreport.model.design import Cause, Endpoint
from jmreport.spec import Spec, SpecFile
from jmreport.spec.predictions import NewPatients
from jmreport.spec.sources import Source


@dataclass(frozen=True, eq=False)
class Patients:
    subject_ids: tuple[str, ...]
    dataset: Dataset
    """A new patient with no outcome is censored at infinity."""
    endpoints: tuple[Endpoint, ...]
    causes: tuple[Cause, ...]
    chosen: Ints
    """Those to predict for, in the order in which the spec lists them."""
    new: bool
    known_from: Floats
    """When each is first known to have a value of all the changing covariates in a hazard."""
    in_study: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """The new patients who cannot be told apart from the study's own subjects."""
    recurrent: tuple[Cause, ...] = ()

    @property
    def events(self) -> tuple[Cause, ...]:
        """The terminal ones, and then the recurrent."""
        return *self.causes, *self.recurrent

    @property
    def listed(self) -> bool:
        """Whether only some were chosen, who need not represent the rest."""
        return len(self.chosen) < len(self.subject_ids)

    def choosing(self, chosen: Ints) -> Patients:
        return replace(self, chosen=chosen)

    def at_risk(self, time: float) -> Ints:
        """Those of the chosen who are at risk just after `time`, in order. That includes one whose
        event was found later, but may have happened by then: a risk is given its being free."""
        follow_up, chosen = self.dataset.follow_up, np.sort(self.chosen)
        assert follow_up is not None
        return chosen[(follow_up.entry[chosen] <= time) & (follow_up.time[chosen] > time)]


@dataclass(frozen=True)
class BuiltStudy:
    """The study's subjects, and what new patients' designs take over from them."""

    everyone: Patients
    endpoints: list[BuiltEndpoint]
    causes: list[BuiltCause]
    responses: dict[str, list[str]]
    selections: tuple[Selection, ...]
    recurrent: list[BuiltCause]

    @property
    def events(self) -> list[BuiltCause]:
        return self.causes + self.recurrent


def known_from(
    own: list[BuiltEndpoint], fitted: list[BuiltEndpoint], causes: Sequence[Cause], n_subjects: int
) -> Floats:
    """For each subject, the time by which every changing covariate in a hazard has been recorded.

    The fit takes a first value to hold before it too, but a prediction may not look ahead.
    """
    times = np.zeros(n_subjects)
    for j in {a.owner for cause in causes for a in cause.associations if a.owner < len(fitted)}:
        for column in fitted[j].carried_forward:
            rows = own[j].scope.owner(column)
            if (spare := rows.spare) is not None and (lent := rows.build_log.lent[rows.source]):
                spare = spare.take(np.isin(spare.rows, np.concatenate(lent)))
                np.fmax.at(times, spare.subjects, spare.times)
            rows = rows.take(~rows.cells(column).is_missing())
            who, first = np.unique(rows.subjects, return_index=True)
            times[who] = np.maximum(times[who], rows.times[first])
    return times


def build_patients(files: Files, name: str, study: BuiltStudy, trail: AuditTrail) -> Patients:
    settings = files.spec_file.spec.predictions[name]
    patients = study.everyone
    if settings.data is not None:
        patients = _new_patients(files, name, settings.data, study, trail)
    if settings.subjects is None:
        return patients
    index = {subject: i for i, subject in enumerate(patients.subject_ids)}
    group = "the new patients" if patients.new else "the study's subjects"
    Problems(
        files.spec_file.problem(
            ("predictions", name, "subjects", k),
            f"{quoted(subject)} is not among {group}.",
            f"{suggest(subject, index)} Ids are text, and `where` may have removed this one.",
        )
        for k, subject in enumerate(settings.subjects)
        if subject not in index
    ).raise_any()
    return patients.choosing(np.array([index[s] for s in settings.subjects], np.intp))


def _new_patients(
    files: Files, name: str, new: NewPatients, study: BuiltStudy, trail: AuditTrail
) -> Patients:
    spec_file, build_log = files.spec_file, BuildLog()
    spec, problems, key = spec_file.spec, build_log.problems, ("predictions", name, "data")
    keys = patient_source_keys(spec, name)
    sources = {endpoint: _source_of(spec, endpoint, new) for endpoint in spec.endpoints}
    opened = open_sources(files, keys, build_log, new.subjects, sources, new_patients=True)
    ids, joined = join_subjects(new.subjects, opened)
    # A table of occurrences gives neither covariates nor follow-up.
    others = (new.subjects, new.visits, *sources.values())
    selections = {source: rows for source, rows in joined.items() if source in others}
    rolls = list(selections.values())
    if not ids:
        problems.append(spec_file.problem(key, "There is no new patient.", "Give one a row."))
    problems.extend(
        spec_file.problem(
            key,
            f"The new patients have no record of {event}, on which their risks depend.",
            f"Give their occurrences under `recurrent: {{{event}: ...}}` or, if none of them has "
            f"had one, write `no_occurrences: [{event}]`.",
        )
        for event in spec.recurrent
        if event not in (*new.recurrent, *new.no_occurrences)
    )
    for endpoint, source in sources.items():
        with problems.gathering(), spec_file.at(*key):
            if source is None:
                _refuse_stray_measurements(spec_file, name, endpoint, selections, study)
            else:
                for column in study.responses[endpoint]:
                    selections[source].cells(column)
    problems.raise_any()

    assert spec.survival is not None
    with spec_file.at(*key):
        follow_up = read_any_follow_up(spec.survival, rolls, len(ids), study.selections)
    records = Scope(tuple(rolls), ids, {})
    follow_up = with_intervals(spec_file, follow_up, records, whole_file=False)[0]
    problems += unknown_gap_clocks(spec_file, follow_up)
    follow_up = _with_occurrences(spec, new, joined, follow_up)
    selections = within_follow_up(spec, selections, sources, study.responses, follow_up)
    own = {endpoint: selections[source] for endpoint, source in sources.items() if source}

    def scope_like(original: Scope, measured: Selection | None = None) -> PatientScope:
        outcomes = endpoint_outcomes(study.responses)
        scope = PatientScope((), ids, outcomes, study=original, measured=measured)
        return scope.within(measured, *selections.values())

    horizon = spec.predictions[name].landmarks[-1] + spec.predictions[name].window
    built, causes = [], []
    for original in study.endpoints:
        with problems.gathering():
            scope = scope_like(original.scope, own.get(original.endpoint.name))
            built.append(endpoint_for_patients(spec_file, original, scope, horizon))
    timed = (source for source in (new.visits, *sources.values()) if source and source.time)
    visits = tuple(selections[source] for source in dict.fromkeys(timed))
    for event in study.events:
        with problems.gathering():
            scope = replace(scope_like(event.scope), changing_in=visits)
            causes.append(build_cause(spec_file, event.cause.name, scope, follow_up, event).cause)
    problems.raise_any()

    measured = {endpoint: (rows, study.responses[endpoint][0]) for endpoint, rows in own.items()}
    trail.add_sources(build_log, keys, (joined | selections).values(), measured, rolls, name)
    everyone = np.arange(len(ids))
    dataset = Dataset(everyone, tuple(each.measurements for each in built), follow_up)
    endpoints = tuple(each.endpoint for each in built)
    known = known_from(built, study.endpoints, causes, len(ids))
    fitted = Identities.of(
        study.everyone.subject_ids, study.everyone.dataset, study.everyone.events
    )
    copies = np.flatnonzero(in_study(Identities.of(ids, dataset, causes), fitted))
    terminal, recurrent = tuple(causes[: len(study.causes)]), tuple(causes[len(study.causes) :])
    return Patients(ids, dataset, endpoints, terminal, everyone, True, known, copies, recurrent)


def _with_occurrences(
    spec: Spec, new: NewPatients, joined: dict[Source, Selection], follow_up: FollowUp
) -> FollowUp:
    none = Occurrences.at(np.empty(0, np.intp), np.empty(0))
    recurrences = {
        list(spec.hazards).index(name): none
        if name in new.no_occurrences
        else read_occurrences(name, event, joined[new.recurrent[name]], follow_up)
        for name, event in spec.recurrent.items()
    }
    return replace(follow_up, recurrences=recurrences)


def _source_of(spec: Spec, endpoint: str, new: NewPatients) -> Source | None:
    """None where the new patients have no measurement of the endpoint."""
    counterparts = {spec.data.subjects: new.subjects, spec.data.visits: new.visits}
    return new.endpoints.get(endpoint) or counterparts.get(spec.endpoints[endpoint].data)


def _refuse_stray_measurements(
    spec_file: SpecFile,
    name: str,
    endpoint: str,
    selections: dict[Source, Selection],
    study: BuiltStudy,
) -> None:
    """Values that were plainly meant as measurements must not be passed over in silence."""
    column = study.responses[endpoint][0]
    measured_in = spec_file.spec.endpoints[endpoint].data
    for source, selection in selections.items():
        has_other_use = any(
            each.has(column)
            and each.source != measured_in
            and (each.source.time is None) == (source.time is None)
            for each in study.selections
        )
        if selection.has(column) and not has_other_use:
            cause = f"{source.file} has the column {column}, but is not the source of {endpoint}."
            remedy = (
                f"Give it as a source under `endpoints: {{{endpoint}: ...}}`, with a `time` if "
                "it is measured at visits, or remove the column."
            )
            raise InputError([spec_file.problem(("predictions", name, "data"), cause, remedy)])

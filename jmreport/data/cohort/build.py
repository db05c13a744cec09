"""The order in which a cohort is built. Each stage notes all its problems before any is raised."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from jmreport.data.cohort.baseline import covariates_at_entry
from jmreport.data.cohort.causes import (
    BuiltCause,
    build_cause,
    continued_cause,
    require_usable_lags,
)
from jmreport.data.cohort.cohort import Cohort
from jmreport.data.cohort.deletion_units import deletion_units, require_estimable_deletions
from jmreport.data.cohort.endpoints import BuiltEndpoint, build_endpoint, continued_endpoint
from jmreport.data.cohort.estimands import build_estimands
from jmreport.data.cohort.follow_up import (
    read_follow_up,
    read_statuses,
    require_events,
    within_follow_up,
)
from jmreport.data.cohort.frailties import require_beyond_frailty
from jmreport.data.cohort.histories import with_intervals, with_recurrences
from jmreport.data.cohort.imported import Imported, read_draws, read_estimates
from jmreport.data.cohort.patients import BuiltStudy, Patients, build_patients, known_from
from jmreport.data.cohort.subgroups import subgroups
from jmreport.data.continuation.continued import Continuation
from jmreport.data.designs.event_times import misread_times, times_of_visits, uneven_looks
from jmreport.data.designs.hazard_scope import hazard_scope
from jmreport.data.designs.hidden_columns import hidden_columns
from jmreport.data.designs.outcomes import endpoint_outcomes, response_columns, survival_outcomes
from jmreport.data.designs.raw_responses import raw_responses
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Steps
from jmreport.data.formulas.polynomials import Polynomials
from jmreport.data.formulas.splines import Spline
from jmreport.data.readers.values import level_label
from jmreport.data.sources.audit_trail import AuditTrail
from jmreport.data.sources.build_log import BuildLog
from jmreport.data.sources.opening import column_names, named_files, open_sources, source_keys
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.subjects import join_subjects
from jmreport.data.sources.times import defined
from jmreport.data.statistics.discrepancies import build_statistic
from jmreport.data.statistics.residual_columns import residual_columns
from jmreport.data.statistics.shared_visits import require_copula_pairs, require_visit_pairs
from jmreport.data.storage.files import Files, Frames
from jmreport.data.storage.stored import StoredData
from jmreport.errors import InputError, Problem, Problems
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.observation.event_visits import scheduled
from jmreport.model.observation.own_visits import OwnVisits
from jmreport.spec import Spec, SpecFile, limits
from jmreport.spec.sources import Source

Selections = dict[Source | None, Selection]


def build_cohort(
    spec_file: SpecFile, frames: Frames | None = None, stored: StoredData | None = None
) -> Cohort:
    """Raises InputError for anything in the spec or its data that stands in the way of a fit."""
    specs = [each.spec for each in (spec_file, *spec_file.alternatives.values())]
    files = Files(spec_file, {} if frames is None else frames, stored, column_names(specs))
    files.require_frames_among([file for spec in specs for file in named_files(spec)])
    trail, problems, alternatives = AuditTrail(), Problems(), {}
    cohort = _cohort(files, trail)
    for name in spec_file.alternatives:
        with problems.gathering(), spec_file.in_alternative(name):
            own = files.of_alternative(name), trail.of_alternative(name)
            alternatives[name] = _cohort(*own, is_alternative=True)
    problems.raise_any()
    usage = trail.usage(files.digests)
    return replace(
        cohort,
        inputs=(stored or usage).inputs,
        used_cells=usage.cells,
        source_rows=usage.sources,
        alternatives=alternatives,
        built_from=stored,
    )


def _cohort(files: Files, trail: AuditTrail, *, is_alternative: bool = False) -> Cohort:
    """Of one model, and without the record of the files, which all models share."""
    spec_file, spec, stored, build_log = (
        files.spec_file,
        files.spec_file.spec,
        files.stored,
        BuildLog(),
    )
    problems = build_log.problems
    roll = spec.data.subjects or (spec.survival.data if spec.survival else None)
    own_sources = {name: endpoint.data for name, endpoint in spec.endpoints.items()}
    opened = open_sources(files, source_keys(spec), build_log, spec.data.subjects, own_sources)
    subject_ids, joined = join_subjects(roll, opened)
    if not subject_ids:
        problems.raise_any()
    selections: Selections = dict(joined.items())
    responses = {n: response_columns(e, selections[e.data]) for n, e in spec.endpoints.items()}
    outcomes = survival_outcomes(spec, _with_covariates(spec, joined)) | endpoint_outcomes(
        responses
    )
    scope = Scope((), subject_ids, outcomes)

    follow_up, unconfirmed = None, dict[str, Floats]()
    if spec.survival is not None:
        records = _scope_of(spec.survival.data, spec, scope, selections)
        follow_up = read_follow_up(spec_file, spec.survival, records, whole_file=stored is None)
        follow_up, unconfirmed = with_intervals(
            spec_file, follow_up, records, whole_file=stored is None
        )
        follow_up = with_recurrences(spec_file, follow_up, joined)
    followed = within_follow_up(spec, joined, own_sources, responses, follow_up)
    selections = dict(followed.items())
    scope = scope.within(selections.get(spec.data.subjects), *_with_covariates(spec, followed))
    scopes = {n: _scope_of(e.data, spec, scope, selections) for n, e in spec.endpoints.items()}

    built: list[BuiltEndpoint] = []
    for name in spec.endpoints:
        with problems.gathering():
            built.append(build_endpoint(spec_file, name, scopes[name], follow_up))
    events = _causes(spec_file, scope, joined, followed, responses, follow_up, problems)
    causes, terminal = tuple(each.cause for each in events), len(spec.hazards) - len(spec.recurrent)
    _require_few_effects(spec_file, built, problems)
    if len(built) < len(spec.endpoints):
        problems.raise_any()

    endpoints = tuple(each.endpoint for each in built)
    measurements = tuple(each.measurements for each in built)
    dataset = Dataset(np.arange(len(subject_ids)), measurements, follow_up)
    require_copula_pairs(spec_file, dataset, problems)
    require_visit_pairs(spec_file, dataset, problems)
    parts = [(each.endpoint.name, part) for each in built for part in each.blocks.values()]
    parts += [(each.cause.name, each.blocks) for each in events]
    columns = [column for _, part in parts for block in part.values() for column in block.columns]
    # Donors can be matched only on sound data.
    if follow_up is not None and not problems:
        used = [steps for _, steps in columns]
        used += [each.trials for each in built if each.trials is not None]
        used += [steps for each in built for steps in each.changing_limits]
        scope = replace(scope, continuation=Continuation.of(follow_up, used, scope.selections))
        scopes = {name: scope.within(*own.selections) for name, own in scopes.items()}
    continued = []
    for each in built:
        with problems.gathering():
            continued.append(continued_endpoint(spec_file, each, scope.continuation))
    hazards = []
    for event in events:
        with problems.gathering():
            require_usable_lags(spec_file, event, endpoints)
            hazards.append(continued_cause(spec_file, event, scope.continuation))
            if follow_up is not None and not problems:
                require_beyond_frailty(spec_file, event.cause, endpoints, follow_up)
    sources = tuple(own.selections[0] for own in scopes.values())
    statistics = {}
    for name in spec.discrepancies:
        with problems.gathering():
            statistics[name] = build_statistic(spec_file, name, scope, sources, endpoints, dataset)
    axes, groupings = residual_columns(spec_file, scopes, dataset, problems)
    groups = subgroups(spec_file, events, problems)
    units = deletion_units(spec_file, scope, problems)
    hidden = [
        column
        for each in events
        if follow_up is not None and not problems
        for column in hidden_columns(
            spec, each.cause.name, each.scope, followed, responses, follow_up
        )
    ]
    # A stored run may be from before these refusals, and must still open.
    if stored is None:
        if follow_up is not None and not problems:
            visits = _with_covariates(spec, followed)
            problems.extend(
                _misleading_times(spec_file, follow_up, records, visits, events, unconfirmed)
            )
            problems.extend(each.problem(spec_file) for each in hidden if each.is_hindsight)
        require_estimable_deletions(spec_file, units, causes, follow_up, problems)
    estimates, draws = _imported(files, trail, problems)
    problems.raise_any()

    measured = {name: (own.selections[0], responses[name][0]) for name, own in scopes.items()}
    timed = spec.survival.data if spec.survival else None
    rolls = [rows for source, rows in joined.items() if roll is None or source == timed]
    trail.add_sources(build_log, source_keys(spec), selections.values(), measured, rolls)
    # A prediction is for a real subject, so it takes nothing from a donor.
    known = known_from(built, built, causes, len(subject_ids))
    everyone = Patients(
        subject_ids,
        dataset,
        endpoints,
        causes[:terminal],
        dataset.subjects,
        False,
        known,
        recurrent=causes[terminal:],
    )
    study = BuiltStudy(
        everyone, built, events[:terminal], responses, tuple(selections.values()), events[terminal:]
    )
    patients = {}
    for name in spec.predictions:
        # An alternative stands without a prediction for which it lacks the patients or columns.
        with suppress(InputError) if is_alternative else problems.gathering():
            patients[name] = build_patients(files, name, study, trail)
    problems.raise_any()

    estimands = build_estimands(spec_file, study)

    continuation = scope.continuation
    statuses = read_statuses(spec.survival, records) if spec.survival else {}
    censored = spec.survival.censored if spec.survival else ()
    # The stored data no longer hold the rows that were left out.
    origin = stored or trail.left_out(files.digests)
    return Cohort(
        subject_ids=subject_ids,
        dataset=dataset,
        endpoints=tuple(continued),
        causes=tuple(hazards[:terminal]),
        recurrent=tuple(hazards[terminal:]),
        own_visits=continuation.own_visits(scheduled(endpoints, dataset).measurements)
        if continuation
        else OwnVisits(),
        bases={
            (name, term.label): block.basis
            for name, part in parts
            for term, block in part.items()
            if isinstance(block.basis, Spline | Polynomials)
        },
        levels={name: e.levels for name, e in spec.endpoints.items() if e.levels},
        carried_forward={
            name: continuation.with_visits(steps) if continuation else steps
            for name, steps in columns
            if steps.varies
        },
        computed_times={
            name: defined(rows) for name, (rows, _) in measured.items() if rows.has_computed_time
        },
        factor_levels=_factor_levels(columns),
        exclusions=origin.exclusions,
        patient_exclusions=origin.patient_exclusions,
        inputs=(),
        unconfirmed={name: lengths > 0 for name, lengths in unconfirmed.items()},
        hidden_columns=tuple(hidden),
        at_entry=covariates_at_entry(parts, dataset),
        censored_as={s: who for s, who in statuses.items() if s in censored},
        statistics=statistics,
        axes=axes,
        groupings=groupings,
        subgroups=groups,
        deletion_units=units,
        used_cells={},
        source_rows={},
        everyone=everyone,
        patients=patients,
        estimands=estimands,
        imported_estimates=estimates,
        imported_draws=draws,
        raw_responses=raw_responses(
            spec,
            responses,
            [
                (e.scope, e.rows, e.measurements.y, e.censoring.raw if e.censoring else None)
                for e in built
            ],
        ),
    )


def _misleading_times(
    spec_file: SpecFile,
    follow_up: FollowUp,
    records: Scope,
    visits: list[Selection],
    events: list[BuiltCause],
    unconfirmed: dict[str, Floats],
) -> Iterator[Problem]:
    spec = spec_file.spec
    assert spec.survival is not None
    if misread := list(misread_times(spec_file, follow_up)):
        yield from misread
        return
    yield from times_of_visits(spec_file, follow_up, read_statuses(spec.survival, records), visits)
    for each in events:
        if (name := each.cause.name) in unconfirmed:
            blocks = {v.label: each.blocks[v] for v in spec.hazards[name].variables}
            yield from uneven_looks(spec_file, name, blocks, follow_up, unconfirmed[name])


def _with_covariates(spec: Spec, selections: dict[Source, Selection]) -> list[Selection]:
    """A table of occurrences gives none, since its rows are themselves an outcome."""
    others = [spec.data.visits, *(e.data for e in (*spec.endpoints.values(), spec.survival) if e)]
    own = [event.data for event in spec.recurrent.values() if event.data not in others]
    return [rows for source, rows in selections.items() if source not in own]


def _scope_of(source: Source | None, spec: Spec, scope: Scope, selections: Selections) -> Scope:
    """A source's own columns win over the subject table's."""
    return scope.within(selections[source], selections.get(spec.data.subjects))


def _imported(
    files: Files, trail: AuditTrail, problems: Problems
) -> tuple[Imported | None, Imported | None]:
    spec, estimates, draws = files.spec_file.spec, None, None
    if spec.estimates is not None:
        with problems.gathering():
            estimates = read_estimates(files, spec.estimates.file, trail)
    if spec.posterior is not None and spec.posterior.file is not None:
        with problems.gathering():
            draws = read_draws(files, spec.posterior.file, trail)
    return estimates, draws


def _causes(
    spec_file: SpecFile,
    scope: Scope,
    joined: dict[Source, Selection],
    followed: dict[Source, Selection],
    responses: dict[str, list[str]],
    follow_up: FollowUp | None,
    problems: Problems,
) -> list[BuiltCause]:
    spec, survival = spec_file.spec, spec_file.spec.survival
    if survival is None or follow_up is None:
        return []
    records = _scope_of(survival.data, spec, scope, dict(joined.items()))
    if not problems:
        with problems.gathering():
            require_events(spec_file, follow_up)
    causes = []
    for name, event in spec.hazards.items():
        with problems.gathering():
            with spec_file.at(*spec.hazard_key(name), "formula"):
                scope = hazard_scope(spec, event, records, followed, responses)
            causes.append(build_cause(spec_file, name, scope, follow_up))
    return causes


def _require_few_effects(
    spec_file: SpecFile, built: list[BuiltEndpoint], problems: Problems
) -> None:
    effects = sum(len(each.endpoint.trajectory.random_names) for each in built)
    effects += len(spec_file.spec.recurrent)
    if effects > limits.RANDOM_EFFECTS:
        cause = f"The model has {effects} random effects, and the limit is {limits.RANDOM_EFFECTS}."
        remedy = "Simplify a `random` formula." if built else "Use fewer recurrent events."
        remedy += " Each recurrent event has one, its frailty." * bool(spec_file.spec.recurrent)
        problems.append(spec_file.problem(("endpoints" if built else "recurrent",), cause, remedy))


def _factor_levels(columns: Iterable[tuple[str, Steps]]) -> dict[str, dict[str, int]]:
    """How many subjects ever have each level of each text column. A column of one name in several
    sources is counted as one."""
    holders: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for name, steps in dict.fromkeys(columns):
        if steps.kind.labels:
            for code in np.unique(steps.values[~np.isnan(steps.values)]):
                having = steps.subjects[steps.values == code].tolist()
                holders[name][level_label(code, steps.kind)].update(having)
    return {name: {k: len(v) for k, v in levels.items()} for name, levels in holders.items()}

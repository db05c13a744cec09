"""One event of the spec as the strata, covariates and associations of its hazard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from jmreport.data.cohort.endpoints import require_own_names, require_running_time
from jmreport.data.continuation.continued import Continuation
from jmreport.data.designs.blocks import Domain, freeze_block, require_defined, reuse_block
from jmreport.data.designs.intervals import IntervalPoints
from jmreport.data.designs.knots import baseline_knots
from jmreport.data.designs.matrices import offset_matrix, side_by_side, term_matrix
from jmreport.data.designs.rank import require_beyond_baseline, require_full_rank
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.breaks import find_breaks
from jmreport.data.formulas.covariates import Steps
from jmreport.data.formulas.design import DesignMatrix, Indicators, TermColumns
from jmreport.data.formulas.hazard import FormulaHazard
from jmreport.data.formulas.subject_times import distinct_moments
from jmreport.data.readers.values import level_label
from jmreport.errors import Problems, RefusalError, listed
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.design import Association, Cause, Endpoint, moments_at_risk
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.model.hazards.baselines import BASELINES
from jmreport.model.hazards.clocks import Gaps
from jmreport.spec import SpecFile
from jmreport.spec.survival import HazardSettings, split_form
from jmreport.spec.syntax.expression import Call, Name
from jmreport.spec.syntax.formula import Formula, Variable, parse_formula

MOST_STRATA = 50
# Of the longest follow-up.
FIRST_MOMENT = 1e-9


@dataclass(frozen=True)
class BuiltCause:
    cause: Cause
    scope: Scope
    blocks: dict[Variable, TermColumns]
    horizon: float
    """The study's longest follow-up."""


def build_cause(
    spec_file: SpecFile,
    name: str,
    scope: Scope,
    follow_up: FollowUp,
    study: BuiltCause | None = None,
) -> BuiltCause:
    """With `study`, its knots and levels are kept, and nothing need be estimable."""
    spec = spec_file.spec
    index, event = list(spec.hazards).index(name), spec.hazards[name]
    builder = _Builder(spec_file, name, index, event, scope, follow_up, study)
    formula, n = parse_formula(event.formula, in_hazard=True), len(scope.subject_ids)
    matrix, (strata, labels) = builder.matrix(formula, "formula"), builder.strata()
    groups = list(builder.associations())
    design = FormulaHazard(
        matrix,
        offset_matrix(formula, builder.blocks, n),
        side_by_side((modifiers for _, modifiers in groups), n),
        FIRST_MOMENT * builder.horizon,
    )
    associations = tuple(association for group, _ in groups for association in group)
    if study is not None:
        cause = replace(study.cause, design=design.simplest, strata=strata)
        return BuiltCause(cause, scope, builder.blocks, study.horizon)
    timed = (c for m in design.matrices for c in m.names_using(lambda b: b.value.uses_time))
    # A baseline on gap time cannot stand in for a function of the study's time.
    on_gap_time = name in spec.recurrent and spec.recurrent[name].timescale == "gap"
    cause = Cause(
        name,
        event.baseline.kind,
        matrix.names,
        design.simplest,
        associations,
        strata=strata,
        stratum_labels=labels,
        with_time=tuple(dict.fromkeys(timed)),
        time_alone=() if on_gap_time else _time_alone(matrix),
        steep_at_zero=any(b.is_steep_at_zero(np.arange(n)) for b in builder.blocks.values()),
        carried_forward=tuple(
            dict.fromkeys(c for block in builder.blocks.values() for c in block.carried_forward)
        ),
        in_intervals=bool(follow_up.in_interval[follow_up.cause == index].any()),
        on_gap_time=on_gap_time,
    )
    if builder.is_sound:
        cause = builder.estimable(cause, matrix)
    return BuiltCause(cause, scope, builder.blocks, builder.horizon)


def continued_cause(
    spec_file: SpecFile, built: BuiltCause, continuation: Continuation | None
) -> Cause:
    """With covariates from each subject's donors, up to the longest follow-up."""
    cause = built.cause
    if continuation is None or continuation.donors is None or not cause.carried_forward:
        return cause
    assert isinstance(cause.design, FormulaHazard)
    continued, lent = cache(continuation.with_visits), continuation.donors.lent(continuation.visits)
    for variable, block in built.blocks.items():
        if block.carried_forward:
            with spec_file.at(*spec_file.spec.hazard_key(cause.name)):
                require_defined(variable, block.with_steps(continued), lent.unit, lent.time)
    return replace(cause, design=cause.design.with_steps(continued))


def require_usable_lags(
    spec_file: SpecFile, built: BuiltCause, endpoints: Sequence[Endpoint]
) -> None:
    everyone = np.arange(len(built.scope.subject_ids))
    for each in (each for each in built.cause.associations if each.lag):
        endpoint = endpoints[each.owner]
        with spec_file.at(
            *spec_file.spec.hazard_key(built.cause.name), "association", endpoint.name
        ):
            if each.lag >= built.horizon:
                cause = f"Nobody is followed for longer than the lag of {each.lag:g}."
                raise RefusalError(cause, "Give the lag in the unit of the times.")
            for form in ASSOCIATIONS[each.form].terms(endpoint.trajectory).values():
                with np.errstate(all="ignore"):
                    rows = form(endpoint.trajectory, everyone, np.zeros(len(everyone)))
                if not np.isfinite(np.column_stack([rows.fixed, rows.random, rows.offset])).all():
                    raise RefusalError(
                        f"Until the lag has passed, the hazard takes the {each.form} of "
                        f"{endpoint.name} at time 0, which is not finite.",
                        "Use a course that is smooth at 0, such as log(t + 1), or remove the lag.",
                    )


def _time_alone(matrix: DesignMatrix) -> tuple[str, ...]:
    alike = dict(zip(matrix.names, (matrix.steady == matrix.steady[0]).all(axis=0), strict=True))
    others = matrix.names_using(lambda block: not block.is_time_alone)
    timed = matrix.names_using(lambda block: block.is_time_alone)
    return tuple(name for name in timed if alike[name] and name not in others)


@dataclass(frozen=True)
class _Builder:
    spec_file: SpecFile
    name: str
    index: int
    event: HazardSettings
    scope: Scope
    follow_up: FollowUp
    study: BuiltCause | None
    blocks: dict[Variable, TermColumns] = field(default_factory=dict)

    @cached_property
    def key(self) -> tuple[str, ...]:
        return self.spec_file.spec.hazard_key(self.name)

    @cached_property
    def horizon(self) -> float:
        return self.study.horizon if self.study else float(self.follow_up.time.max())

    @property
    def is_sound(self) -> bool:
        """Bad rows could be why something cannot be estimated, so they are reported alone."""
        return self.study is None and not self.scope.selections[0].build_log.problems

    def matrix(self, formula: Formula, *place: str) -> DesignMatrix:
        """Only an association has an intercept: the baseline stands in for the formula's."""
        key, n, problems = (*self.key, *place), len(self.scope.subject_ids), Problems()
        for variable in (*formula.variables, *formula.offsets):
            with problems.gathering(), self.spec_file.at(*key):
                domain = self.domain(variable)
                self.blocks[variable] = block = (
                    reuse_block(variable, self.study.blocks[variable], self.scope, domain)
                    if self.study
                    else freeze_block(variable, self.scope, domain)
                )
                find_breaks([block.value] * block.value.uses_time, n, in_hazard=True)
        problems.raise_any()
        own = place == ("formula",)
        with self.spec_file.at(*key):
            return term_matrix(formula, self.blocks, n, with_intercept=not own, beside_baseline=own)

    def domain(self, variable: Variable) -> Domain:
        """Its rows set a spline's knots: the events for a function of time, and otherwise one for
        each spell of a subject's values, so that the number of visits does not matter."""
        scope, follow_up, n = self.scope, self.follow_up, len(self.scope.subject_ids)
        columns = [scope.covariate(name) for name in variable.columns]
        steps = [column for column in columns if isinstance(column, Steps)]
        of_time = variable.uses_current_time or len(steps) < len(columns)
        changes = of_time or any(each.varies for each in steps)
        subjects, times = np.arange(n), np.full(n, self.horizon if changes else 0.0)
        if changes and self.study is None:
            # Where its rows fall rests on the follow-up, which may be what is at fault.
            scope.selections[0].build_log.problems.raise_any()
            for name in variable.columns:
                require_running_time(scope, scope.owner(name), (name,))
            if of_time:
                events = follow_up.occurrences(self.index)
                subjects, times = events.unit, np.nextafter((events.after + events.time) / 2, 0)
            else:
                subjects, times = distinct_moments(
                    (each.subjects, np.maximum(each.starts, follow_up.entry[each.subjects]))
                    for each in steps
                )
        records = scope.selections[0].firsts
        places = np.searchsorted(records.subjects[:-1], subjects)
        rows = (
            replace(records.take(places), subjects=subjects, times=times)
            if len(records)
            else records
        )
        return Domain(rows, True, self.horizon if of_time else None, follow_up.entry)

    def strata(self) -> tuple[Ints | None, tuple[str, ...]]:
        """Each subject's stratum, among the combinations of levels that the study has."""
        if not self.event.strata:
            return None, ()
        levels = []
        for column in self.event.strata:
            with self.spec_file.at(*self.key, "strata"):
                why = "each subject belongs to one stratum"
                self.scope.require_constant(column, self.scope.covariate(column), why)
            factor = Variable(Call("C", (Name(column),)), column)
            matrix = self.matrix(Formula(None, False, ((factor,),), ()), "strata")
            block = self.blocks[factor]
            assert isinstance(block.basis, Indicators)
            codes = block.basis.levels[matrix.steady.argmax(axis=1)]
            levels.append([f"{column}={level_label(code, block.value.kind)}" for code in codes])
        own = [",".join(each) for each in zip(*levels, strict=True)]
        labels = self.study.cause.stratum_labels if self.study else tuple(sorted(set(own)))
        with self.spec_file.at(*self.key, "strata"):
            if unseen := sorted(set(own) - set(labels)):
                cause = f"The model was not fitted on the stratum {listed(unseen)}."
                raise RefusalError(cause, "Remove those patients by `where`.")
            if len(labels) > MOST_STRATA:
                cause = f"There are {len(labels):,} strata, and the limit is {MOST_STRATA}."
                raise RefusalError(cause, "Merge some levels.")
        return np.searchsorted(labels, own), labels

    def associations(self) -> Iterator[tuple[list[Association], DesignMatrix]]:
        """Those of each form and lag, with the columns that multiply them."""
        for endpoint, texts in self.event.association.items():
            j = [*self.spec_file.spec.endpoints, *self.spec_file.spec.recurrent].index(endpoint)
            terms, place = list(map(split_form, texts)), ("association", endpoint)
            for form, lag in dict.fromkeys(term[:2] for term in terms):
                # As in any formula, a factor drops its first level where the plain form stands.
                own = [term.by for term in terms if term[:2] == (form, lag)]
                plain, crossed = None in own, tuple(t for by in own if by for t in by.terms)
                matrix = self.matrix(Formula(None, plain, crossed, ()), *place)
                if self.is_sound:
                    with self.spec_file.at(*self.key, *place):
                        require_full_rank(self.while_at_risk(matrix)[0], intercept=plain)
                names = [""] * plain + list(matrix.names[plain:])
                yield [Association(j, form, name, lag) for name in names], matrix

    def while_at_risk(
        self, matrix: DesignMatrix, knots: tuple[float, ...] = ()
    ) -> tuple[DesignMatrix, Ints, Floats]:
        """A row for each value that the columns take, with its subject and time."""
        n = len(matrix.steady)
        if not matrix.changing:
            return matrix, np.arange(n), self.follow_up.time
        values = (block.value for block, _ in matrix.changing)
        breaks = find_breaks(values, n, in_hazard=True, shared=knots)
        subjects, times = moments_at_risk(breaks, self.follow_up)
        return DesignMatrix(matrix.names, matrix.at(subjects, times), ()), subjects, times

    def estimable(self, cause: Cause, matrix: DesignMatrix) -> Cause:
        """With its knots, once the data are known to bear on each parameter."""
        labels, follow_up = cause.stratum_labels or ("",), self.follow_up
        codes = np.zeros(len(follow_up.time)) if cause.strata is None else cause.strata
        within = np.equal.outer(codes, np.arange(len(labels)))
        clock, units = follow_up, np.arange(len(codes))
        if cause.on_gap_time:
            gaps = Gaps.of(follow_up, self.index)
            clock, units = gaps.waits, gaps.unit
        seen = clock.occurrences(self.index)
        events = dict(zip(labels, map(seen.where, within[units[seen.unit]].T), strict=True))
        to_fit = self.spec_file.spec.estimates is None
        with self.spec_file.at(*self.key, "strata"):
            if empty := [label for label, own in events.items() if to_fit and not len(own.unit)]:
                words = f"No subject has the event {cause.name} in the stratum {listed(empty)}."
                raise RefusalError(words, "Merge it with another, or use fewer `strata`.")
        with self.spec_file.at(*self.key, "baseline"):
            knots = baseline_knots(self.event.baseline, clock, events, to_fit)
        with self.spec_file.at(*self.key, "formula"):
            names, baseline = cause.covariate_names, BASELINES[cause.baseline](1.0, knots)
            require_own_names(names, sum(baseline.names, ()))
            strata = tuple(f"the stratum {label}" for label in labels[1:])
            matrix, subjects, times = self.while_at_risk(matrix, knots)
            columns = np.hstack([within[subjects, 1:], matrix.steady])
            require_full_rank(DesignMatrix(strata + names, columns, ()), intercept=True)
            if (cause.with_time or cause.carried_forward) and not cause.on_gap_time:
                # Nor may a term give a spline the course before the first look that it is denied.
                from_entry = knots and (float(follow_up.entry.min()), *knots[1:])
                for each in dict.fromkeys((knots, from_entry)):
                    shapes = replace(baseline, knots=each).span(0 * subjects, times)
                    require_beyond_baseline(matrix, shapes, within[subjects], cause.baseline)
            if cause.with_time and cause.in_intervals and to_fit:
                points = IntervalPoints.of(seen, knots)
                shapes = baseline.span(0 * points.subjects, points.times)
                own = cause.columns_at(points.subjects, points.times).covariates
                if points.hide(np.hstack([shapes, own])):
                    raise RefusalError(
                        f"The events lie in too few different intervals to tell the course of "
                        f"{listed(cause.with_time)} in time.",
                        "Put each step at the time of a visit, or use fewer terms in time.",
                    )
        return replace(cause, knots=knots)

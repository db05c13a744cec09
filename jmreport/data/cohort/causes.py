"""One event of the spec as the strata, covariates and associations of its hazard."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jmreport.data.cohort.endpoints import require_own_names
from jmreport.data.designs.blocks import Domain
from jmreport.data.designs.knots import baseline_knots
from jmreport.data.designs.matrices import freeze_blocks, offset_matrix, term_matrix
from jmreport.data.designs.rank import require_full_rank
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.design import DesignMatrix, Indicators, TermColumns
from jmreport.data.readers.values import level_label
from jmreport.errors import RefusalError, listed
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.model.design import Association, Cause, HazardColumns, SteadyDesign
from jmreport.model.hazards.baselines import BASELINES
from jmreport.spec import SpecFile
from jmreport.spec.survival import EventSettings, split_form
from jmreport.spec.syntax.expression import Call, Name
from jmreport.spec.syntax.formula import Formula, Variable, parse_formula

MOST_STRATA = 50


@dataclass(frozen=True)
class BuiltCause:
    cause: Cause
    scope: Scope
    blocks: dict[Variable, TermColumns]


def build_cause(
    spec_file: SpecFile,
    name: str,
    scope: Scope,
    study: BuiltCause | None = None,
    follow_up: FollowUp | None = None,
) -> BuiltCause:
    """With `study`, its knots and levels are kept, and nothing need be estimable."""
    survival = spec_file.spec.survival
    assert survival is not None
    builder = _Builder(spec_file, name, survival.events[name], scope, study)
    formula, n = parse_formula(builder.event.formula), len(scope.subject_ids)
    matrix, (strata, labels) = builder.matrix(formula, "formula"), builder.strata()
    offset = offset_matrix(formula, builder.blocks, n).steady.sum(axis=1)
    associations = dict(builder.associations())
    modifiers = np.reshape(list(associations.values()), (len(associations), n)).T
    cause = Cause(
        name,
        builder.event.baseline.kind,
        matrix.names,
        SteadyDesign(HazardColumns(matrix.steady, offset, modifiers)),
        tuple(associations),
        study.cause.knots if study else (),
        strata,
        labels,
    )
    if follow_up is not None and builder.is_sound:
        cause = builder.estimable(cause, follow_up, list(survival.events).index(name))
    return BuiltCause(cause, scope, builder.blocks)


@dataclass(frozen=True)
class _Builder:
    spec_file: SpecFile
    name: str
    event: EventSettings
    scope: Scope
    study: BuiltCause | None
    blocks: dict[Variable, TermColumns] = field(default_factory=dict)

    @cached_property
    def key(self) -> tuple[str, ...]:
        return "survival", "events", self.name

    @property
    def is_sound(self) -> bool:
        """Bad rows could be why something cannot be estimated, so they are reported alone."""
        return self.study is None and not self.scope.selections[0].build_log.problems

    def matrix(self, formula: Formula, *place: str) -> DesignMatrix:
        scope, key, records = self.scope, (*self.key, *place), self.scope.selections[0]
        # One row a subject, so that a spline's knots do not depend on the number of visits.
        domain = Domain(records.take(np.diff(records.subjects, prepend=-1) > 0), everyone=True)
        frozen = self.study.blocks if self.study else None
        self.blocks.update(freeze_blocks(self.spec_file, key, formula, scope, domain, frozen))
        with self.spec_file.at(*key):
            for column in formula.columns:
                why = "a hazard takes baseline covariates only"
                scope.require_constant(column, scope.covariate(column), why)
            return term_matrix(formula, self.blocks, len(scope.subject_ids), with_intercept=False)

    def strata(self) -> tuple[Ints | None, tuple[str, ...]]:
        """Each subject's stratum, among the combinations of levels that the study has."""
        if not self.event.strata:
            return None, ()
        levels = []
        for column in self.event.strata:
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

    def associations(self) -> Iterator[tuple[Association, Floats]]:
        """Each with the column that multiplies it."""
        for endpoint, texts in self.event.association.items():
            j = list(self.spec_file.spec.endpoints).index(endpoint)
            terms, place = list(map(split_form, texts)), ("association", endpoint)
            for form in dict.fromkeys(form for form, _ in terms):
                # As in any formula, a factor drops its first level where the plain form stands.
                plain = (form, None) in terms
                crossed = tuple(t for own, by in terms if own == form and by for t in by.terms)
                matrix = self.matrix(Formula(None, plain, crossed, ()), *place)
                if self.is_sound:
                    with self.spec_file.at(*self.key, *place):
                        require_full_rank(matrix, intercept=plain)
                yield from [(Association(j, form), np.ones(len(matrix.steady)))] * plain
                for name, column in zip(matrix.names, matrix.steady.T, strict=True):
                    yield Association(j, form, name), column

    def estimable(self, cause: Cause, follow_up: FollowUp, index: int) -> Cause:
        """With its knots, once the data are known to bear on each parameter."""
        labels = cause.stratum_labels or ("",)
        codes = np.zeros(len(follow_up.time)) if cause.strata is None else cause.strata
        within = np.equal.outer(codes, np.arange(len(labels)))
        events = dict(zip(labels, within.T & (follow_up.counts(index) > 0), strict=True))
        to_fit = self.spec_file.spec.estimates is None
        with self.spec_file.at(*self.key, "strata"):
            if empty := [label for label, own in events.items() if to_fit and not own.any()]:
                words = f"No subject has the event {cause.name} in the stratum {listed(empty)}."
                raise RefusalError(words, "Merge it with another, or use fewer `strata`.")
        with self.spec_file.at(*self.key, "baseline"):
            knots = baseline_knots(self.event.baseline, follow_up, events, to_fit)
        with self.spec_file.at(*self.key, "formula"):
            names = cause.covariate_names
            require_own_names(names, sum(BASELINES[cause.baseline](1.0, knots).names, ()))
            strata = tuple(f"the stratum {label}" for label in labels[1:])
            columns = np.hstack([within[:, 1:], cause.steady.covariates])
            require_full_rank(DesignMatrix(strata + names, columns, ()), intercept=True)
        return replace(cause, knots=knots)

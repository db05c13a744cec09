"""One event of the spec as the covariates and associations of its hazard."""

from dataclasses import dataclass

import numpy as np

from jmreport.data.blocks import Domain
from jmreport.data.design import Block
from jmreport.data.endpoints import require_own_names
from jmreport.data.matrices import freeze_blocks, offset_matrix, require_full_rank, term_matrix
from jmreport.data.scope import Scope
from jmreport.model.baselines import BASELINES
from jmreport.model.design import Association, Cause
from jmreport.spec import SpecFile
from jmreport.spec.formula import Variable, parse_formula


@dataclass(frozen=True)
class BuiltCause:
    cause: Cause
    scope: Scope
    blocks: dict[Variable, Block]


def build_cause(
    spec_file: SpecFile, name: str, scope: Scope, study: BuiltCause | None = None
) -> BuiltCause:
    """With `study`, its knots and levels are kept, and nothing need be estimable."""
    assert spec_file.spec.survival is not None
    event = spec_file.spec.survival.events[name]
    key = ("survival", "events", name, "formula")
    formula, records, n = parse_formula(event.formula), scope.selections[0], len(scope.subject_ids)
    # One row a subject, so that a spline's knots do not depend on the number of visits.
    domain = Domain(records.take(np.diff(records.subjects, prepend=-1) > 0), everyone=True)
    blocks = freeze_blocks(spec_file, key, formula, scope, domain, study.blocks if study else None)
    with spec_file.at(*key):
        for column in formula.columns:
            why = "an event's formula takes baseline covariates only"
            scope.require_constant(column, scope.covariate(column), why)
        matrix = term_matrix(formula, blocks, n, with_intercept=False)
        require_own_names(matrix.names, BASELINES[event.baseline](1.0).names[1])
        if study is None and not records.ledger.problems:
            require_full_rank(matrix.names, matrix.steady, intercept=True)
    endpoints = list(spec_file.spec.endpoints)
    associations = tuple(
        Association(endpoints.index(endpoint), form)
        for endpoint, forms in event.association.items()
        for form in forms
    )
    offset = offset_matrix(formula, blocks, n).steady.sum(axis=1)
    cause = Cause(name, event.baseline, matrix.names, matrix.steady, offset, associations)
    return BuiltCause(cause, scope, blocks)

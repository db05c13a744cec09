"""From a formula's terms to the columns of a design, with R's treatment contrasts."""

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

import numpy as np

from jmreport.data.designs.blocks import Domain, freeze_block, reuse_block
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.design import DesignMatrix, Indicators, TermColumns
from jmreport.errors import Problems, RefusalError
from jmreport.model.design import INTERCEPT
from jmreport.spec import SpecFile, limits
from jmreport.spec.document import KeyPath
from jmreport.spec.syntax.formula import Formula, Variable

_Column = tuple[tuple[TermColumns, int], ...]
"""The product of one column from each of some blocks."""


def freeze_blocks(
    spec_file: SpecFile,
    key: KeyPath,
    formula: Formula,
    scope: Scope,
    domain: Domain,
    frozen: dict[Variable, TermColumns] | None = None,
) -> dict[Variable, TermColumns]:
    """`frozen` holds the study's blocks, where these are for new patients."""
    blocks: dict[Variable, TermColumns] = {}
    problems = Problems()
    for variable in (*formula.variables, *formula.offsets):
        with problems.gathering(), spec_file.at(*key):
            if frozen is None:
                blocks[variable] = freeze_block(variable, scope, domain)
            else:
                blocks[variable] = reuse_block(variable, frozen[variable], scope, domain)
    problems.raise_any()
    return blocks


def term_matrix(
    formula: Formula,
    blocks: dict[Variable, TermColumns],
    n_subjects: int,
    *,
    with_intercept: bool,
    beside_baseline: bool = False,
) -> DesignMatrix:
    """Without `with_intercept`, thresholds or a baseline stand in for the formula's intercept.

    `beside_baseline`, that stands in for each term in time alone too. So a factor that is crossed
    with time gives differences from its first level, and leaves that level's hazard as it is.
    """
    intercept: list[_Column] = [()] if formula.intercept and with_intercept else []
    matrix = _matrix([*intercept, *_columns(formula, blocks, beside_baseline)], n_subjects)
    if len(set(matrix.names)) < len(matrix.names) or INTERCEPT in matrix.names[len(intercept) :]:
        raise RefusalError("Two parameters would have one name.", "Rename the column.")
    return matrix


def offset_matrix(
    formula: Formula, blocks: dict[Variable, TermColumns], n_subjects: int
) -> DesignMatrix:
    return _matrix([((blocks[offset], 0),) for offset in formula.offsets], n_subjects)


def side_by_side(matrices: Iterable[DesignMatrix], n_subjects: int) -> DesignMatrix:
    joined = _matrix([], n_subjects)
    for matrix in matrices:
        first = len(joined.names)
        moved = ((b, tuple((first + j, own) for j, own in uses)) for b, uses in matrix.changing)
        steady = np.hstack([joined.steady, matrix.steady])
        joined = DesignMatrix(joined.names + matrix.names, steady, (*joined.changing, *moved))
    return joined


def _columns(
    formula: Formula, blocks: dict[Variable, TermColumns], beside_baseline: bool
) -> Iterator[_Column]:
    spans_constant = formula.intercept
    # Where a factor can stand for the constant, a yes/no column keeps its one parameter.
    factors = [
        t for t in formula.terms if len(t) == 1 and isinstance(blocks[t[0]].basis, Indicators)
    ]
    total = 0
    for position, term in enumerate(formula.terms):
        choices = []
        for variable in term:
            block, rest = blocks[variable], set(term) - {variable}
            # A factor drops its first level where the term without it is already in the model.
            contrasts = isinstance(block.with_all_levels.basis, Indicators)
            if contrasts and not spans_constant and not (block.words and factors):
                contrasts, spans_constant = False, True
            in_baseline = beside_baseline and all(blocks[other].is_time_alone for other in rest)
            if contrasts and rest and not in_baseline:
                contrasts = any(rest <= set(earlier) for earlier in formula.terms[:position])
            block, first = (
                (block, int(not block.words)) if contrasts else (block.with_all_levels, 0)
            )
            choices.append([(block, k) for k in range(first, len(block.names))])
        total += prod(map(len, choices))
        if total > limits.DESIGN_COLUMNS:
            cause = f"The formula makes more than {limits.DESIGN_COLUMNS} columns."
            raise RefusalError(cause, "Use fewer levels or interactions.")
        yield from (column[::-1] for column in product(*choices[::-1]))


def _matrix(columns: list[_Column], n_subjects: int) -> DesignMatrix:
    uses: dict[TermColumns, list[tuple[int, int]]] = {}
    for j, column in enumerate(columns):
        for block, own in column:
            uses.setdefault(block, []).append((j, own))
    names = tuple(":".join(block.names[k] for block, k in c) or INTERCEPT for c in columns)
    steady = tuple((block, tuple(pairs)) for block, pairs in uses.items() if not block.varies)
    changing = tuple((block, tuple(pairs)) for block, pairs in uses.items() if block.varies)
    ones = DesignMatrix(names, np.ones((n_subjects, len(names))), steady)
    with np.errstate(all="ignore"):
        return DesignMatrix(names, ones.at(np.arange(n_subjects), np.zeros(n_subjects)), changing)

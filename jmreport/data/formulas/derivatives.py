"""Derivatives of a formula's expression. Conditions only jump, and so do covariates in time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jmreport.data.formulas.covariates import Time
from jmreport.data.formulas.interpreter import Expression, evaluate
from jmreport.model.arrays import Floats, Ints


def time_derivative(bound: Expression, subjects: Ints, times: Floats) -> Floats | float:
    return derivative(
        bound, lambda covariate: covariate.at(subjects, times), lambda each: isinstance(each, Time)
    )


def derivative(
    bound: Expression, lookup: Callable[[Any], Floats], moves: Callable[[Any], bool]
) -> Floats | float:
    """By the input whose payload `moves`. `lookup` gives each input's values."""
    if bound.operation == "input":
        return float(moves(bound.payload))
    slopes = [derivative(part, lookup, moves) for part in bound.arguments]
    if not any(np.any(slope) for slope in slopes):
        return 0.0
    values = [evaluate(part, lookup) for part in bound.arguments]
    with np.errstate(all="ignore"):
        # A part that stands still adds nothing, even where its factor is infinite.
        parts = zip(_partials(bound.operation, values), slopes, strict=True)
        return sum(
            np.where((slope == 0) | (factor == 0), 0.0, factor * slope) for factor, slope in parts
        )


def _partials(operation: str, values: list[Floats]) -> list[Floats | float]:
    match operation, values:
        case "+", _:
            return [1.0, 1.0]
        case "-", _:
            return [1.0, -1.0]
        case "*", [x, y]:
            return [y, x]
        case "/", [x, y]:
            return [1 / y, -x / y**2]
        case "**", [x, y]:
            return [y * x ** (y - 1), x**y * np.log(x)]
        case "log", [x]:
            return [1 / x]
        case "exp", [x]:
            return [np.exp(x)]
        case "sqrt", [x]:
            return [0.5 / np.sqrt(x)]
        case "if", [holds, _, _]:
            return [0.0, 1.0 * (holds == 1), 1.0 * (holds != 1)]
        case "abs", [x]:
            return [np.sign(x)]
    return [0.0] * len(values)

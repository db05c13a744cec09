"""The derivative in time of a formula's expression. Covariates and conditions only jump."""

import numpy as np

from jmreport.data.formulas.covariates import Time
from jmreport.data.formulas.interpreter import Expression
from jmreport.model.arrays import Floats, Ints


def time_derivative(bound: Expression, subjects: Ints, times: Floats) -> Floats | float:
    if bound.operation == "input":
        return float(isinstance(bound.payload, Time))
    slopes = [time_derivative(part, subjects, times) for part in bound.arguments]
    if not any(np.any(slope) for slope in slopes):
        return 0.0
    values = [part.at(subjects, times) for part in bound.arguments]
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

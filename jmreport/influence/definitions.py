"""The three definitions of a deletion, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jmreport.inference.deletion import LikelihoodDeletion
from jmreport.inference.fit import Fit
from jmreport.model.arrays import Floats, Ints
from jmreport.parallel import Mapper


@dataclass(frozen=True)
class CaseDeletion:
    """A deletion gives two rows: the changes, in the parameters' own units, and the factors by
    which their standard errors grow."""

    names: list[str]
    estimates: Floats
    standard_errors: Floats
    one_step: Floats
    """(2, units, parameters): both rows after one Newton step from the full fit."""
    exact: Callable[[Ints, Mapper], list[Floats | str]]
    """For each of these sorted units, the exact rows, or why there are none."""
    score_parts: tuple[Floats, Floats] | None = None
    """The score residual's parts: own events, and time at risk."""


def full(fit: Fit, units: Ints) -> CaseDeletion:
    """Removes all of a unit's data, and lets every parameter move."""
    deletion = LikelihoodDeletion.of(fit, np.eye(len(fit.theta)), units)
    return CaseDeletion(
        fit.names, fit.estimates, fit.standard_errors, deletion.one_step(), deletion.exact
    )


def conditional(fit: Fit, units: Ints) -> CaseDeletion:
    """Removes a unit's event records, and lets only the survival parameters move."""
    structure = fit.model.structure
    deletion = LikelihoodDeletion.of(fit, structure.survival_directions, units)
    names = structure.survival_names
    last = slice(-len(names), None)
    return CaseDeletion(
        names,
        fit.estimates[last],
        fit.standard_errors[last],
        deletion.one_step()[..., last],
        lambda *asked: [o if isinstance(o, str) else o[:, last] for o in deletion.exact(*asked)],
    )

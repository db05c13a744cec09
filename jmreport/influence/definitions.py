"""The three definitions of a deletion, behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.estimands.running import Estimated
from jmreport.inference.deletion import LikelihoodDeletion
from jmreport.inference.fit import Fit
from jmreport.influence.leading_rows import LeadingRows
from jmreport.model.arrays import Floats, Ints
from jmreport.parallel import Mapper
from jmreport.results.influence import LeftOut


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
    estimands: tuple[str, ...] = ()
    """The estimand behind each of the first names. Parameters follow them."""
    left_out: tuple[LeftOut, ...] = ()


def full(fit: Fit, units: Ints, estimands: Sequence[Estimated]) -> CaseDeletion:
    """Removes all of a unit's data, and lets every parameter move."""
    return _on_likelihood(
        fit, fit.free, units, fit.names, LeadingRows.of(estimands, fit.free, True)
    )


def conditional(fit: Fit, units: Ints, estimands: Sequence[Estimated]) -> CaseDeletion:
    """Removes a unit's event records, and lets only the survival parameters move. A frailty's SD
    and correlations are among them."""
    structure = fit.model.structure
    directions = fit.free_among(structure.survival_directions)
    rows = LeadingRows.of(estimands, directions, False)
    return _on_likelihood(fit, directions, units, structure.survival_names, rows)


def _on_likelihood(
    fit: Fit, directions: Floats, units: Ints, parameters: list[str], rows: LeadingRows
) -> CaseDeletion:
    deletion = LikelihoodDeletion.of(fit, directions, units, rows)
    parameters = [name for name in parameters if not fit.is_held[fit.names.index(name)]]
    own = [fit.names.index(name) for name in parameters]
    order = np.append(len(fit.names) + np.arange(len(rows.names)), own)
    return CaseDeletion(
        [*rows.names, *parameters],
        np.append(rows.estimates, fit.estimates[own]),
        np.append(rows.standard_errors, fit.standard_errors[own]),
        deletion.one_step()[..., order],
        lambda *asked: [o if isinstance(o, str) else o[:, order] for o in deletion.exact(*asked)],
        estimands=rows.estimands,
    )

"""Score residuals of the partial likelihood."""

import numpy as np

from jmreport.inference.cox.data import Ties
from jmreport.inference.cox.fit import CoxFit
from jmreport.inference.cox.information import inverse_root
from jmreport.inference.cox.stretches import Stretch
from jmreport.inference.cox.sums import RiskSetSums
from jmreport.inference.cox.ties import Denominators
from jmreport.inference.cox.tree import sum_by
from jmreport.model.arrays import Floats, Ints


def score_residuals(fit: CoxFit) -> tuple[Floats, Floats]:
    """Each (subjects, coefficients): the part from a subject's own event, x − x̄, and the part from
    its time at risk, −Σ (x − x̄) w dΛ, which includes the moment of that event.

    Their sum is not what deletion takes from the score, as it leaves each x̄ and dΛ unchanged.
    """
    likelihood, coefficients = fit.likelihood(), fit.coefficients
    own_event, at_risk = np.zeros((2, len(fit.data), len(coefficients)))
    means, surviving, failing = _increments(likelihood.sums(coefficients), fit.ties)
    if fit.data.varying is None:
        rows, event = likelihood.fixed, fit.data.event
        failed_at = likelihood.risk_sets.survived[event]
        own_event[event] = rows.terms[event] - means[failed_at]
        exposure = likelihood.survived_sets.sum_within(surviving)
        exposure[event] += failing[failed_at]
        return own_event, _at_risk(rows.terms, rows.predictor(coefficients), exposure)
    for piece in likelihood.cover.smooth_at(coefficients):
        if isinstance(piece, Stretch):
            at_points = piece.exposure(coefficients, surviving[piece.sets])[:, None]
            gaps = at_points[..., 1:] - piece.terms * at_points[..., :1]
            at_risk[piece.subject] += np.einsum("kn,knp->np", piece.weights(coefficients), gaps)
            continue
        fails, sets = piece.fails, piece.sets[piece.position]
        own_event[piece.subject[fails]] = piece.terms[fails] - means[sets[fails]]
        exposure = np.where(fails[:, None], failing[sets], surviving[sets])
        by_member = _at_risk(piece.terms, piece.predictor(coefficients), exposure)
        np.add.at(at_risk, piece.subject, by_member)
    return own_event, at_risk


def pulls(fit: CoxFit, subjects: Ints) -> Floats:
    """(subjects, coefficients): I⁻¹ times the sum of each subject's score residuals, given the
    subject of each row. Their squares sum to the variances of the sandwich."""
    likelihood = fit.likelihood()
    root = inverse_root(likelihood.total(likelihood.sums(fit.coefficients)).information)
    own_event, at_risk = score_residuals(fit)
    return np.asarray(
        sum_by(subjects, own_event + at_risk, int(subjects.max()) + 1) @ root @ root.T
    )


def _increments(sums: RiskSetSums, ties: Ties) -> tuple[Floats, Floats, Floats]:
    """For each set: x̄ averaged over its events, and Σ (1, x̄) dΛ for a member who survives it and
    for one who fails in it."""
    denominators, size = Denominators.of(sums, ties), len(sums.weight)
    means = denominators.averages(sums)[:, 0]
    increments = means / denominators.weight[:, None]
    return (
        sum_by(denominators.risk_set, means[:, 1:], size) / sums.event_counts[:, None],
        sum_by(denominators.risk_set, increments, size),
        sum_by(denominators.risk_set, denominators.fraction[:, None] * increments, size),
    )


def _at_risk(terms: Floats, predictor: Floats, exposure: Floats) -> Floats:
    weights = np.exp(np.where(exposure[:, 0] > 0, predictor, 0.0))
    return np.asarray(weights[:, None] * (exposure[:, 1:] - terms * exposure[:, :1]))

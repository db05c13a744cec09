"""The one-step deletion of every unit: one Newton step from the full fit, on the data left."""

from dataclasses import replace

import numpy as np

from jmreport.inference.cox.fit import CoxFit
from jmreport.inference.cox.information import inverse_root, uninformed
from jmreport.inference.cox.likelihood import PartialLikelihood
from jmreport.inference.cox.parts import UnitParts, lasting_parts, listed_parts
from jmreport.inference.cox.risk_sets import RiskSets, blocks
from jmreport.inference.cox.rows import Members
from jmreport.inference.cox.series import ShareSeries, StretchSeries
from jmreport.inference.cox.stretches import Stretch
from jmreport.inference.cox.sums import normalized
from jmreport.inference.cox.ties import derivatives
from jmreport.inference.cox.tree import gather, sum_by
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.by_unit import ByUnit

# Where less than this is left of a risk set's weight, or of the information in some direction,
# subtraction has cost too many digits, and what is left is summed afresh.
LITTLE_LEFT = 1e-3


def one_step(fit: CoxFit, units: Ints) -> tuple[Floats, Floats]:
    """The steps −I₍₋g₎⁻¹ (U − U₍₋g₎) at the full estimates, and the standard errors that I₍₋g₎
    gives. Each is (units, coefficients), in the data's units.

    `units` codes each subject's unit from 0. A row is NaN where I₍₋g₎ is singular.
    """
    if units.shape != (len(fit.data),) or units.dtype.kind not in "iu" or units.min() < 0:
        raise ValueError("units must give each subject a whole number from 0")
    changes = _DeletionChanges(fit, units.astype(np.intp))
    # In these coordinates the full information is the identity.
    root = inverse_root(changes.set_information.sum(axis=0))
    remaining = np.eye(len(root)) + root.T @ changes.information @ root
    little_left = (np.linalg.eigvalsh(remaining) < LITTLE_LEFT).any(axis=1)
    remaining[little_left] = np.eye(len(root))
    steps: Floats = np.linalg.solve(remaining, (changes.score @ root)[..., None])[..., 0] @ root.T
    errors = np.sqrt(np.vecdot(root @ np.linalg.inv(remaining), root))
    # Only a few units can each hold nearly all the information in a direction.
    for unit in np.flatnonzero(little_left):
        steps[unit], errors[unit] = _step_afresh(
            fit, np.flatnonzero(units == unit), changes.set_score.sum(axis=0)
        )
    return steps, errors


def _step_afresh(fit: CoxFit, removed: Ints, full_score: Floats) -> Floats:
    data, undefined = fit.data.without(removed), np.full((2, len(full_score)), np.nan)
    if not data.event.any():
        return undefined
    likelihood = PartialLikelihood(data, fit.ties, len(full_score))
    sums = likelihood.sums(fit.coefficients)
    left = likelihood.total(sums)
    if len(uninformed(left.information, sums)):
        return undefined
    root = inverse_root(left.information)
    return np.array([root @ root.T @ (left.scores[0] - full_score), np.linalg.norm(root, axis=1)])


def _one_at_a_time(risk_sets: RiskSets, units: Ints) -> Bools:
    """For each subject, whether its unit never has two in one risk set."""
    rows = np.flatnonzero(risk_sets.stop > risk_sets.first)
    rows = rows[np.lexsort((risk_sets.first[rows], units[rows]))]
    earlier, later = rows[:-1], rows[1:]
    meet = (units[earlier] == units[later]) & (risk_sets.first[later] < risk_sets.stop[earlier])
    return ~np.isin(units, units[later[meet]])


class _DeletionChanges:
    """What deleting each unit adds to the score and to the information."""

    def __init__(self, fit: CoxFit, units: Ints) -> None:
        self.likelihood, self.coefficients, self.units = fit.likelihood(), fit.coefficients, units
        self.sums = self.likelihood.sums(fit.coefficients)
        self.set_score, self.set_information = derivatives(self.sums, fit.ties)
        self.score = np.zeros((units.max() + 1, *self.set_score.shape[1:]))
        self.information = np.zeros((units.max() + 1, *self.set_information.shape[1:]))
        if fit.data.varying is None:
            self._delete_lasting(*lasting_parts(self.likelihood, units, fit.coefficients))
        else:
            self._delete_varying()

    def _delete_varying(self) -> None:
        cover, risk_sets = self.likelihood.cover, self.likelihood.risk_sets
        alone = _one_at_a_time(risk_sets, self.units)
        series = StretchSeries(self.sums, self.likelihood.ties, self.coefficients)
        for piece in cover.pieces(series.accepts, alone):
            if isinstance(piece, Stretch):
                self._add(self.units[piece.subject], *series.changes(piece))
            else:
                self._delete_listed(piece)
        for members in cover.listed(np.flatnonzero(~alone), slice(0, len(risk_sets))):
            self._delete_listed(members)

    def _delete_listed(self, members: Members) -> None:
        """With time-varying terms, each unit's part of each risk set is deleted separately."""
        keys = self.units[members.subject] * len(members.sets) + members.position
        keys, index, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        rest = ~self._delete_lone_survivors(members, sizes[index] == 1)
        left = np.bincount(index[rest], minlength=len(keys)) > 0
        listed = members.take(rest), keys[left], (np.cumsum(left) - 1)[index[rest]]
        for parts in listed_parts(*listed, self.coefficients, self.likelihood.block_rows):
            self._delete(parts)

    def _delete_lone_survivors(self, members: Members, alone: Bools) -> Bools:
        """Most parts are one subject who survives a set with one event. Gives those members.

        With r its weight over the others', and d its terms less the set's mean, deleting it adds
        r d to the score, and r times the set's information less r (1 + r) d d' to the information.
        """
        sums, position = self.sums[members.sets], members.position
        share = np.exp(members.predictor(self.coefficients)) / sums.weight[position]
        lone = alone & ~members.fails & (sums.event_counts[position] == 1) & (share < 0.5)
        odds, position = share[lone] / (1 - share[lone]), position[lone]
        units, unit = np.unique(self.units[members.subject[lone]], return_inverse=True)
        gaps = members.terms[lone] - normalized(sums.survivors + sums.failing)[position, 0, 1:]
        self.score[units] += sum_by(unit, odds[:, None] * gaps, len(units))
        squares = ByUnit((odds * (1 + odds))[:, None] * gaps, unit, len(units)).sums(gaps)
        whole = gather(unit, position, odds, self.set_information[members.sets], len(units))
        self.information[units] += whole - squares.swapaxes(0, 1)
        return np.asarray(lone)

    def _delete_lasting(self, parts: UnitParts, stops: Ints) -> None:
        # An event takes a denominator with it and changes Efron's fractions: no series for that.
        has_event = parts.sums.event_counts > 0
        self._delete(parts[has_event])
        parts, stops = parts[~has_event], stops[~has_event]
        series = ShareSeries(self.sums, self.likelihood.ties)
        small, part, risk_set = series.split(parts.risk_set, stops, parts.sums.weight)
        self._add(parts.unit, *series.changes(small, parts.sums.survivors))
        for block in blocks(np.ones_like(part), self.likelihood.block_rows):
            self._delete(replace(parts[part[block]], risk_set=risk_set[block]))

    def _delete(self, parts: UnitParts) -> None:
        whole = self.sums[parts.risk_set]
        left = whole - parts.sums
        score, information = derivatives(left, self.likelihood.ties)
        lost = np.flatnonzero((left.event_counts > 0) & (left.weight < LITTLE_LEFT * whole.weight))
        if len(lost):
            lost = lost[np.argsort(parts.risk_set[lost])]
            sizes = self.likelihood.risk_sets.sizes[parts.risk_set[lost]]
            for block in blocks(sizes, self.likelihood.block_rows):
                rows = lost[block]
                score[rows], information[rows] = self._derivatives_without(parts[rows])
        score -= self.set_score[parts.risk_set]
        information -= self.set_information[parts.risk_set]
        self._add(parts.unit, score, information)

    def _derivatives_without(self, parts: UnitParts) -> tuple[Floats, Floats]:
        subject, position = self.likelihood.risk_sets.members(parts.risk_set)
        stays = self.units[subject] != parts.unit[position]
        members = self.likelihood.cover.alone(parts.risk_set, subject[stays], position[stays])
        return derivatives(members.sums(self.coefficients), self.likelihood.ties)

    def _add(self, unit: Ints, score: Floats, information: Floats) -> None:
        units, unit = np.unique(unit, return_inverse=True)
        self.score[units] += sum_by(unit, score, len(units))
        self.information[units] += sum_by(unit, information, len(units))

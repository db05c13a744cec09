"""Lines up the estimands' stored rows for display."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import (
    EstimandResult,
    EstimandRow,
    Overturning,
    ReplicatedEstimate,
    TippingResult,
)
from jmreport.results.study import DataRecord


@dataclass(frozen=True)
class UnderModel:
    """One estimand's leading row under one model, beside the primary model's."""

    model: str
    primary: EstimandRow
    row: EstimandRow | None = None
    """In the primary model's units."""
    gap: str | None = None
    """Why there is nothing to compare."""
    rescaled: EstimandRow | None = None
    """In place of `row`, on a scale of its own: only its side of zero compares."""
    estimand: EstimandResult | None = None

    @property
    def move(self) -> float | None:
        if self.row is None or not self.primary.se:
            return None
        return ((self.row.estimate or 0) - (self.primary.estimate or 0)) / self.primary.se

    @property
    def distance(self) -> float:
        return abs(self.move or 0)

    @property
    def overturns(self) -> bool:
        row = self.row or self.rescaled
        if row is None or self.primary.p_value is None:
            return False
        turned = self.estimand is not None and self.estimand.scale == "decreasing"
        return _side(row) * (-1 if turned else 1) != _side(self.primary)


def _side(row: EstimandRow) -> int:
    return row.excludes_zero * (1 if (row.estimate or 0) > 0 else -1)


def beside_alternatives(
    estimand: EstimandResult, models: Sequence[ModelResult]
) -> list[UnderModel]:
    """One for each model, of which the primary comes first."""
    lead = estimand.rows[estimand.lead]
    found = [UnderModel(model.name, lead, lead) for model in models[:1]]
    for model in models[1:]:
        own = next((each for each in model.estimands if each.name == estimand.name), None)
        rows = [row for row in (own.rows if own else ()) if row.name("") == lead.name("")]
        if (gap := _gap(estimand, own, rows)) or own is None:
            found.append(UnderModel(model.name, lead, gap=gap))
        elif own.scale == "same":
            found.append(UnderModel(model.name, lead, rows[0], estimand=own))
        else:
            found.append(UnderModel(model.name, lead, rescaled=rows[0], estimand=own))
    return found


def _gap(
    primary: EstimandResult, own: EstimandResult | None, rows: list[EstimandRow]
) -> str | None:
    if own is None or own.failure:
        return own.failure if own else "the fit failed"
    if own.not_comparable:
        return own.not_comparable
    if own.zero_by_design and not primary.zero_by_design:
        return "it gives the treatment no effect"
    if own.held and not primary.held:
        return "it is held by design"
    if not rows or (own.reference, own.since) != (primary.reference, primary.since):
        return "it compares other levels, or from another time"
    if rows[0].rests_on:
        return f"it rests on {rows[0].rests_on}, for which the data give no finite estimate"
    return None if rows[0].lower is not None else "it has no interval"


def is_frail(found: Overturning) -> bool:
    """Whether it took fewer units than in nineteen of twenty studies with a right model."""
    if not (found.removed and found.right_model and found.one_step):
        return False
    return found.one_step < (found.right_model[0] or found.units)


def assumed_unaffected(estimand: EstimandResult, data: DataRecord) -> list[str]:
    """The endpoints that drive the hazards of a risk or an rmst, if the treatment is in none of
    their formulas."""
    if estimand.kind not in ("risk", "rmst") or not estimand.treatment or estimand.zero_by_design:
        return []
    hazards = [each for each in data.hazards if each in data.events or each.name == estimand.of]
    driving = [e for e in data.endpoints if any(e.name in each.association for each in hazards)]
    treatment = re.compile(rf"(?<![\w.]){re.escape(estimand.treatment)}(?![\w.])")
    return [] if any(treatment.search(e.formula) for e in driving) else [e.label for e in driving]


def tipped_row(estimand: EstimandResult, tipping: TippingResult) -> EstimandRow:
    return estimand.difference(tipping.compared, tipping.time, tipping.category)


def by_time_and_category(rows: Sequence[EstimandRow]) -> list[list[EstimandRow]]:
    return [list(group) for _, group in groupby(rows, lambda row: (row.time, row.category))]


def leading_estimates(
    replicated: Sequence[ReplicatedEstimate], estimands: Sequence[EstimandResult]
) -> list[ReplicatedEstimate]:
    """Each estimand's leading row, and the coefficients."""
    leading = {each.leading.name(each.name) for each in estimands if each.leading}
    return [each for each in replicated if not each.estimand or each.name in leading]

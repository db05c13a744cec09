"""Lines up a prediction's stored risks for display."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.results.predictions import Doubt, EventRisks, LandmarkResult, PredictionResult


@dataclass(frozen=True)
class RiskRow:
    subject: str
    landmark: float
    event: str
    doubt: Doubt | None
    risk: float | None
    lower: float | None
    upper: float | None
    mcse: float | None
    plug_in: float | None
    mean_hazard: float | None


@dataclass(frozen=True)
class RiskView:
    """The risks of one event, at one landmark."""

    at: LandmarkResult
    stored: EventRisks

    @property
    def biased(self) -> bool:
        """Whether its accuracy was stored by the method of version 0.2.0."""
        return self.stored.accuracy is not None and self.stored.accuracy.method == "pooled"

    @property
    def miscalibrated(self) -> str | None:
        """How the risks err, if the interval of observed over expected, or else that of the
        calibration slope, leaves out 1."""
        if (found := self.stored.accuracy) is None or self.biased:
            return None
        for interval, below, above in (
            (found.observed_over_expected, "too high", "too low"),
            (found.calibration_slope, "too extreme", "too much alike"),
        ):
            if interval and interval.upper is not None and interval.upper < 1:
                return below
            if interval and interval.lower is not None and interval.lower > 1:
                return above
        return None

    @property
    def rows(self) -> list[RiskRow]:
        at, e = self.at, self.stored
        columns = (at.doubts, e.risk, e.lower, e.upper, e.mcse, e.plug_in, e.mean_hazard)
        return [
            RiskRow(subject, at.landmark, e.event, *values)
            for subject, *values in zip(at.subjects, *columns, strict=True)
        ]

    def sample(self, most: int) -> list[RiskRow]:
        """Evenly by rank, from the highest risk to the lowest; those with no value come last."""
        ranked = sorted(self.rows, key=lambda row: np.inf if row.risk is None else -row.risk)
        return evenly(ranked, most)


def risk_views(prediction: PredictionResult) -> list[RiskView]:
    """Leaves out a landmark at which nobody is at risk."""
    return [RiskView(at, e) for at in prediction.landmarks if at.subjects for e in at.events]


def farthest_apart(views: Sequence[RiskView], contrast: str) -> RiskRow | None:
    """The row, of those not in doubt, whose risk differs most from this contrast."""
    pairs = ((row, getattr(row, contrast)) for view in views for row in view.rows if not row.doubt)
    gaps = [(abs(row.risk - v), row) for row, v in pairs if row.risk is not None and v is not None]
    return max(gaps, key=lambda gap: gap[0])[1] if gaps else None


def doubted(at: LandmarkResult) -> dict[Doubt, list[str]]:
    """The subjects whose predictions are inconclusive, by reason."""
    found: dict[Doubt, list[str]] = {}
    for subject, doubt in zip(at.subjects, at.doubts, strict=True):
        if doubt:
            found.setdefault(doubt, []).append(subject)
    return found


def evenly[T](items: Sequence[T], most: int) -> list[T]:
    """The first, the last, and others evenly between."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(place)] for place in places]

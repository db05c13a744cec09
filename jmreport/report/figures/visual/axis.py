"""An axis of an endpoint's values, which its panels share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.report.figures.panel import Floats, Panel, Ticks, floats, tick_label

WIDE_RATIO, MARGIN = 10, 0.07


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    """Its ends, as places."""
    logarithmic: bool = False

    @staticmethod
    def over(values: Iterable[Sequence[float | None]], transformed: bool = False) -> Axis:
        """Logarithmic where the model transforms values that are positive and far apart."""
        known = np.concatenate([np.empty(0), *map(floats, values)])
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
        logarithmic = bool(transformed and low > 0 and high > WIDE_RATIO * low)
        low, high = np.log10([low, high]) if logarithmic else (low, high)
        margin = MARGIN * ((high - low) or abs(high) or 1)
        return Axis(low - margin, high + margin, logarithmic)

    def places(self, values: Sequence[float | None]) -> Floats:
        return np.asarray(np.log10(floats(values))) if self.logarithmic else floats(values)

    def upright_on(self, panel: Panel, most_ticks: int = 5) -> None:
        panel.axes.set_ylim(self.low, self.high)
        panel.y_names = self._ticks(most_ticks)

    def across(self, panel: Panel, most_ticks: int = 4) -> None:
        panel.axes.set_xlim(self.low, self.high)
        panel.x_names = self._ticks(most_ticks)

    def _ticks(self, most: int) -> Ticks | None:
        if not self.logarithmic:
            return None
        powers = np.arange(np.floor(self.low), np.ceil(self.high) + 1)
        for steps in ([1, 2, 5], [1, 3], [1]):
            places = np.add.outer(powers, np.log10(steps)).ravel()
            places = places[(places >= self.low) & (places <= self.high)]
            if len(places) <= most:
                break
        return [
            (place, tick_label(float(f"{10**place:.1g}")))
            for place in places[:: -(-len(places) // most)]
        ]

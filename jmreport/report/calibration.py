"""The page of a calibration: how often each statistic flags, with and without a departure."""

from dataclasses import dataclass
from functools import cached_property

from jmreport.report.presentation import Presentation
from jmreport.report.templating import fragment, page
from jmreport.results.calibration import Calibration, Rate
from jmreport.results.checks import Label
from jmreport.results.provenance import Provenance


@dataclass(frozen=True)
class RateRow:
    check: str
    label: Label
    level: float
    rates: tuple[Rate | None, ...]
    """By scenario; None where the scenario lacks this statistic."""


@dataclass(frozen=True)
class CalibrationReport:
    calibration: Calibration
    provenance: Provenance

    def html(self) -> str:
        shown = {"provenance": self.provenance, "svg": self._svg, "document": "calibration"}
        return page("calibration/page.html", Presentation(), **self._values(), **shown)

    def figure(self) -> bytes:
        """An SVG file."""
        return self._svg.encode()

    @cached_property
    def _svg(self) -> str:
        return fragment("calibration/figure.svg", **self._values()).strip()

    def _values(self) -> dict[str, object]:
        return dict(self.calibration, rows=self._rows())

    def _rows(self) -> list[RateRow]:
        found = [
            {(rate.check, rate.label, rate.level): rate for rate in scenario.rates}
            for scenario in self.calibration.scenarios
        ]
        keys = dict.fromkeys(key for rates in found for key in rates)
        return [RateRow(*key, tuple(rates.get(key) for rates in found)) for key in keys]

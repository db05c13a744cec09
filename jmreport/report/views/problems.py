"""Gathers the flags into distinct problems, reads their direction, and ranks them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from jmreport.report.views.findings import excursions
from jmreport.results import Results
from jmreport.results.answer.repairs import Flag, Repair, Shift
from jmreport.results.checks import CheckResult, Statistic
from jmreport.results.study import EndpointRecord

# The kinds of statistic that see one fault. A kind that is not listed is an aspect of its own.
ASPECTS = {
    "distribution": ("qq", "histogram", "zeros"),
    "spread": ("spread", "dispersion"),
    "course": ("trend", "mean"),
    "serial": ("serial_correlation", "variogram"),
    "dependence": ("pearson", "spearman", "upper_tail", "lower_tail", "distance"),
    "effects": ("effect_qq", "skewness", "kurtosis"),
    "form": ("form", "curvature"),
    "memory": ("since_last", "number_so_far", "study_time"),
}
_ASPECT_OF = {kind: aspect for aspect, kinds in ASPECTS.items() for kind in kinds}
# These speak for a problem only where no plainer statistic does.
HARD_TO_READ = ("histogram", "variogram", "form", "distance")
# Each term of a hazard, and each endpoint before an event, can be wrong in its own way.
BY_TERM = ("proportional_hazards", "form", "last_residual")
# One sentence can name several endpoints that err in the same direction.
SHARED = ("serial_correlation", "last_residual")
TAIL_QUANTILE = 1.5
_COLUMN = r"(?:[\w.]+|`[^`]+`)"
RISING = re.compile(rf"{_COLUMN}|(?:log|log2|log10|log1p|sqrt)\({_COLUMN}(?: *\+ *[\d.]+)?\)")


@dataclass(frozen=True)
class Stretch:
    """Neighbouring points at which a curve lies on one side of its envelope."""

    above: bool
    start: float | None
    end: float | None
    place: str
    """Among the curve's points: low, middling or high, or most if it spans them."""
    gap: float
    """The observed curve's greatest distance from the expected one."""
    at: float | None
    observed: float | None
    expected: float | None
    """These three are at that point."""


@dataclass(frozen=True)
class Flagged:
    check: CheckResult
    statistic: Statistic

    @property
    def firm(self) -> bool:
        return self.check.holds(self.statistic)

    @property
    def distance(self) -> float | None:
        """In SDs of the replicates. Release 0.2.0 stored that only for a curve."""
        s = self.statistic
        return s.distance or (s.observed if s.curve else None)

    @property
    def size(self) -> float:
        """The distance or, failing that, a guess at it that is good only for ranking."""
        if self.distance is not None:
            return self.distance
        s = self.statistic
        width = (s.upper or 0) - (s.lower or 0)
        return 4 * abs((s.observed or 0) - (s.expected or 0)) / width if width else 0.0

    @property
    def higher(self) -> bool | None:
        """Whether the observed number is above what the model expects. A curve has stretches."""
        s = self.statistic
        if s.curve or s.observed is None or s.expected is None:
            return None
        return s.observed > s.expected

    @property
    def stretches(self) -> list[Stretch]:
        if (curve := self.statistic.curve) is None:
            return []
        outside, found = excursions(self.statistic), []
        sides = dict.fromkeys(outside.above, True) | dict.fromkeys(outside.below, False)
        pairs = zip(curve.observed, curve.expected, strict=True)
        gaps = [abs((y or 0) - (expected or 0)) for y, expected in pairs]
        for above, run in groupby(range(len(curve.x)), sides.get):
            if above is not None:
                points = list(run)
                k = max(points, key=gaps.__getitem__)
                ends = curve.x[points[0]], curve.x[points[-1]]
                peak = curve.x[k], curve.observed[k], curve.expected[k]
                found.append(Stretch(above, *ends, _place(points, len(gaps)), gaps[k], *peak))
        return found

    def widest(self, most: int) -> list[Stretch]:
        """The stretches with the greatest gaps, from left to right."""
        kept = sorted(self.stretches, key=lambda stretch: -stretch.gap)[:most]
        return [stretch for stretch in self.stretches if stretch in kept]

    @property
    def long_tails(self) -> tuple[bool | None, bool | None]:
        """Of a QQ curve: whether the data reach further than the model, below and above. None for
        a tail that stays in the envelope."""
        found = self.stretches
        low = [not each.above for each in found if (each.start or 0) <= -TAIL_QUANTILE]
        high = [each.above for each in found if (each.end or 0) >= TAIL_QUANTILE]
        return low[0] if low else None, high[-1] if high else None


@dataclass(frozen=True)
class Problem:
    aspect: str
    leads: list[Flagged]
    """The flag that speaks for it or, where several endpoints share it, one for each."""
    flags: list[Flagged]
    central: bool
    """It is in the endpoint or event of which the primary estimand is made."""
    repair: Repair | None
    """The leader that clears most of its flags."""

    @property
    def lead(self) -> Flagged:
        return self.leads[0]

    @property
    def firm(self) -> bool:
        return self.lead.firm

    @property
    def in_doubt(self) -> bool:
        return all(flag.check.in_doubt for flag in self.flags)

    @property
    def post_hoc(self) -> bool:
        return not any(flag.check.prespecified for flag in self.flags)

    @property
    def shift(self) -> Shift | None:
        return self.repair.largest_shift if self.repair else None

    @property
    def is_cleared(self) -> bool:
        return self.repair is not None and self.mended_by(self.repair) == "wholly"

    def mended_by(self, repair: Repair) -> Literal["wholly", "partly", "not"]:
        """By how many the repair clears of the flags that hold after adjustment."""
        firm = [flag for flag in self.flags if flag.firm]
        cleared = _cleared(repair, firm)
        return "wholly" if cleared == len(firm) else "partly" if cleared else "not"

    @property
    def rank(self) -> tuple[float, ...]:
        """Greatest first: by what mending it does to the answer, if that matters; then by whether
        it is in the estimand's own outcome; then by size."""
        shift = self.shift
        overturns = bool(shift and shift.changes_conclusion)
        move = abs(shift.in_se or 0) if shift and shift.matters else 0.0
        return self.firm, overturns, move, self.central, max(flag.size for flag in self.flags)


def problems(results: Results) -> list[Problem]:
    """In order of rank. The check of dropout tests the replicates, and so finds none."""
    faults = defaultdict(list)
    for check in results.checks:
        for s in check.statistics:
            if s.verdict == "flagged" and check.kind != "dropout":
                faults[_fault(check, s)].append(Flagged(check, s))
    alike = defaultdict(list)
    for fault, flags in faults.items():
        flags.sort(key=_clearest_first)
        alike[_sentence(flags[0]) or fault].append(flags)
    central = {estimand.of for estimand in results.estimands[:1]}
    if any(estimand.kind == "rmst" for estimand in results.estimands[:1]):
        central = {event.name for event in results.data.events}
    leaders = results.repairs.leaders if results.repairs else ()
    found = [_problem(parts, central, leaders) for parts in alike.values()]
    return sorted(found, key=lambda problem: problem.rank, reverse=True)


def is_upright(endpoint: EndpointRecord) -> bool:
    """Whether the modelled response is known to rise with the measured column."""
    return bool(RISING.fullmatch(endpoint.formula.partition("~")[0].strip()))


def _place(points: list[int], count: int) -> str:
    if 3 * len(points) > 2 * count:
        return "most"
    return ("low", "middling", "high")[3 * (points[0] + points[-1] + 1) // (2 * count)]


def _aspect(statistic: Statistic) -> str:
    return _ASPECT_OF.get(statistic.label.kind, statistic.label.kind)


def _fault(check: CheckResult, statistic: Statistic) -> Hashable:
    aspect, label = _aspect(statistic), statistic.label
    return aspect, frozenset(label.of) or check.id, label.against * (aspect in BY_TERM)


def _clearest_first(flag: Flagged) -> tuple[bool, bool, float]:
    return not flag.firm, flag.statistic.label.kind in HARD_TO_READ, -flag.size


def _sentence(flag: Flagged) -> Hashable:
    label = flag.statistic.label
    if label.kind not in SHARED:
        return None
    return label.kind, flag.higher, flag.firm, label.of if label.against else ()


def _cleared(repair: Repair, flags: Iterable[Flagged]) -> int:
    cleared = repair.clears or ()
    return sum(Flag(check=f.check.id, label=f.statistic.label) in cleared for f in flags)


def _problem(parts: list[list[Flagged]], central: set[str], leaders: Sequence[Repair]) -> Problem:
    leads = sorted((flags[0] for flags in parts), key=_clearest_first)
    flags = [flag for part in parts for flag in part]
    clearing = [repair for repair in leaders if _cleared(repair, flags)]
    return Problem(
        _aspect(leads[0].statistic),
        leads,
        flags,
        any(central.intersection(flag.statistic.label.of) for flag in leads),
        max(clearing, key=lambda repair: _cleared(repair, flags), default=None),
    )

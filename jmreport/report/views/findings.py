"""Sorts the stored verdicts into the groups that the text speaks of. No verdict is made here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jmreport.results.checks import CheckResult, Statistic, flags_in_order

ROUNDING = 1e-12


@dataclass(frozen=True)
class Tally:
    flagged: list[Statistic]
    firm: list[Statistic]
    """Flagged after adjustment too."""
    weak: list[Statistic]
    """Flagged before adjustment only."""
    unflagged: list[Statistic]
    inconclusive: list[Statistic]


def tally(check: CheckResult, statistics: Sequence[Statistic] | None = None) -> Tally:
    """Of the whole check, or of some of its statistics."""
    chosen = check.statistics if statistics is None else statistics
    flagged, unflagged, inconclusive = (
        [statistic for statistic in chosen if statistic.verdict == verdict]
        for verdict in ("flagged", "not flagged", "inconclusive")
    )
    firm = [statistic for statistic in flagged if check.holds(statistic)]
    weak = [statistic for statistic in flagged if not check.holds(statistic)]
    return Tally(flagged, firm, weak, unflagged, inconclusive)


def ran(checks: Iterable[CheckResult]) -> list[CheckResult]:
    """A check that could not run holds one row, of kind `all`."""
    return [
        check
        for check in checks
        if check.failure is None and all(s.label.kind != "all" for s in check.statistics)
    ]


def most_flagged(checks: Iterable[CheckResult]) -> list[tuple[CheckResult, Statistic]]:
    """The leading flag of each kind of check that has one, with the leading one of all first."""
    first: dict[str, tuple[CheckResult, Statistic]] = {}
    for check, statistic in flags_in_order(checks):
        first.setdefault(check.kind, (check, statistic))
    return list(first.values())


def by_subject_matter(statistics: Iterable[Statistic]) -> list[list[Statistic]]:
    """Those of one endpoint, pair or event together, whichever way round a pair is named."""
    groups = defaultdict(list)
    for statistic in statistics:
        groups[frozenset(statistic.label.of)].append(statistic)
    return list(groups.values())


def flagged_first(groups: Iterable[list[Statistic]], most: int) -> list[list[Statistic]]:
    """All the groups in their order, or as many as are allowed, by their least adjusted p."""

    def strength(group: list[Statistic]) -> float:
        return min((s.rank[0] for s in group if s.verdict == "flagged"), default=2.0)

    groups = list(groups)
    return groups if len(groups) <= most else sorted(groups, key=strength)[:most]


def across_orderings(statistics: Iterable[Statistic]) -> list[list[Statistic]]:
    """Each sequential statistic with its counterparts under the other orderings."""
    return [
        same
        for group in by_subject_matter(statistics)
        for _, same in in_order_of_appearance(group, "kind")
    ]


def in_order_of_appearance(
    statistics: Iterable[Statistic], part: str
) -> list[tuple[str, list[Statistic]]]:
    """Grouped by one part of the label. Jinja's own `groupby` would sort them."""
    groups = defaultdict(list)
    for statistic in statistics:
        groups[dict(statistic.label)[part]].append(statistic)
    return list(groups.items())


@dataclass(frozen=True)
class Excursions:
    """The points of a curve, by index, that lie outside its envelope."""

    above: list[int]
    below: list[int]


def excursions(statistic: Statistic) -> Excursions:
    """Only a flagged curve has any: the envelope of an inconclusive one is no test."""
    found, curve = Excursions([], []), statistic.curve
    if curve is None or statistic.verdict != "flagged":
        return found
    for k, (y, lower, upper) in enumerate(
        zip(curve.observed, curve.lower, curve.upper, strict=True)
    ):
        if y is not None and upper is not None and y > upper + ROUNDING:
            found.above.append(k)
        if y is not None and lower is not None and y < lower - ROUNDING:
            found.below.append(k)
    return found

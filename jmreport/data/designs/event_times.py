"""Event times that are each possible, but together cannot mean what the spec takes them to."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from jmreport.data.designs.schedule import days_in_unit, found_at_visits
from jmreport.data.formulas.design import Indicators, TermColumns
from jmreport.data.sources.selection import Selection
from jmreport.errors import Problem
from jmreport.model.arrays import Bools, Floats
from jmreport.model.dataset import ROUNDING, FollowUp, Occurrences
from jmreport.spec import SpecFile
from jmreport.spec.survival import EXACT

_ENOUGH, _NEARLY_ALL, _FEWEST_CENSORED = 20, 0.9, 5
_SLIVER = 1 / 25
# Days in a month and in a year, and weeks in a year.
_UNIT_RATIOS = np.array([30.4375, 365.25, 52.18])
# A bias in a log hazard ratio matters beyond both of the first two.
_LEAST_BIAS, _SHARE_OF_SE, _BEYOND_CHANCE = 0.05, 0.5, 3


def misread_times(spec_file: SpecFile, follow_up: FollowUp) -> Iterator[Problem]:
    """In another unit than the follow-up, or the ends of stretches in place of occurrences."""
    spec = spec_file.spec
    convert = "Convert it to the unit of `survival.time`, as in `{}: years * 365.25`."
    for k, name in enumerate(spec.hazards):
        seen, key = follow_up.occurrences(k), spec.hazard_key(name)
        if name not in spec.recurrent:
            if _starts_in_another_unit(seen):
                cause = (
                    f"Every `after` of {name} is under a 25th of the time at which it was found, "
                    "yet rises with that time, so it seems to be in another unit."
                )
                yield spec_file.problem((*key, "after"), cause, convert.format("after"))
        elif _occur_in_another_unit(seen.time / follow_up.time[seen.unit]):
            cause = (
                f"Every occurrence of {name} is in the first 25th of its subject's follow-up, so "
                "their times seem to be in another unit."
            )
            yield spec_file.problem((*key, "data"), cause, convert.format("time"))
        elif count := _closing_rows(seen, follow_up):
            cause = (
                f"{count:,} of {len(follow_up.time):,} subjects have an occurrence of {name} at "
                "the very end of follow-up, so the rows seem to be stretches at risk, as in "
                "counting-process data."
            )
            remedy = "Keep only the rows that end in an occurrence, as by `where: status == 1`."
            yield spec_file.problem((*key, "data"), cause, remedy)


def _starts_in_another_unit(seen: Occurrences) -> bool:
    """A baseline look on day 1, with one look long after, does not rise with the time."""
    own = seen.where((seen.after > 0) & (seen.after < seen.time))
    if len(own.unit) < _ENOUGH or (own.after > _SLIVER * own.time).any():
        return False
    varies = np.ptp(own.after) > 0 and np.ptp(own.time) > 0
    return bool(varies and np.corrcoef(own.after, own.time)[0, 1] > 0.7)


def _occur_in_another_unit(shares: Floats) -> bool:
    """Converted, they would fill the follow-up. Those that are truly early tail off anywhere."""
    if len(shares) < _ENOUGH:
        return False
    reach = shares.max() * _UNIT_RATIOS
    return bool(((reach > 0.7) & (reach < 1.1)).any() and np.median(shares) > shares.max() / 4)


def _closing_rows(seen: Occurrences, follow_up: FollowUp) -> int:
    """A death may well come with an occurrence, and a design may stop at everyone's third."""
    n, censored = len(follow_up.time), follow_up.censored
    closing = np.isin(
        np.arange(n), seen.unit[seen.time >= follow_up.time[seen.unit] * (1 - ROUNDING)]
    )
    if n < _ENOUGH or censored.sum() < _FEWEST_CENSORED:
        return 0
    if min(closing.mean(), closing[censored].mean()) <= _NEARLY_ALL:
        return 0
    return int(closing.sum()) if np.ptp(np.bincount(seen.unit, minlength=n)[closing]) else 0


def times_of_visits(
    spec_file: SpecFile,
    follow_up: FollowUp,
    statuses: Mapping[str, Bools],
    sources: Sequence[Selection],
) -> Iterator[Problem]:
    """Taken as exact, the time of the visit that found an event makes it seem later than it was."""
    spec = spec_file.spec
    for k, (name, event) in enumerate(spec.survival.events.items() if spec.survival else ()):
        if event.after == EXACT:
            continue
        own = follow_up.cause == k
        # In a composite, deaths between visits would hide the progressions that are on them.
        groups = {name: own} | {
            f"{name} with the status {status}": statuses[status]
            for status in (event.status if len(event.status) > 1 else ())
        }
        left, remedy = (
            "",
            "Add `after:` to the event, with the column of the last time known to be free of it. ",
        )
        if event.after is not None:
            left = f" that {event.after} leaves exact"
            remedy = (
                f"A cell of {event.after} that is empty, or equal to the time, means an exact "
                "time. Fill in the look before, or for a first look the entry, which is usually 0. "
            )
        remedy += "If it did happen at those times, " + (
            "give an `after` a moment before each."
            if follow_up.in_interval[own].any()
            else f"write `after: {EXACT}`."
        )
        for what, group in groups.items():
            exact = group & ~follow_up.in_interval
            if found := _on_a_schedule(follow_up, exact, sources, spec.data.time_unit):
                cause = (
                    f"{found[0]:,} of the {exact.sum():,} times of {what}{left} fall on the "
                    f"scheduled visits of {found[1]}, so it seems to have been found there, and "
                    "to have happened earlier. Taking such times as exact biases the hazard and "
                    "every risk."
                )
                yield spec_file.problem(spec.hazard_key(name), cause, remedy)
                break


def _on_a_schedule(
    follow_up: FollowUp, ended: Bools, sources: Sequence[Selection], unit: str | None
) -> tuple[int, str] | None:
    for visits in (each for each in sources if each.source.time):
        days = days_in_unit(unit or str(visits.time_name))
        if count := found_at_visits(follow_up, ended, visits.subjects, visits.times, days):
            return count, visits.table.file
    return None


def uneven_looks(
    spec_file: SpecFile,
    name: str,
    blocks: Mapping[str, TermColumns],
    follow_up: FollowUp,
    unconfirmed: Floats,
) -> Iterator[Problem]:
    """An event after a subject's last look is missed. So where a share u of a level's time at risk
    comes after last looks, its rate is too low by a factor of about 1 − u."""
    spec, everyone = spec_file.spec, np.arange(len(follow_up.time))
    events = follow_up.cause == list(spec.hazards).index(name)
    for label, block in blocks.items():
        if block.varies:
            continue
        values = block.value.at(everyone, follow_up.time)
        if isinstance(block.basis, Indicators):
            levels = block.basis.levels
        elif len(levels := np.unique(values)) != 2:
            continue
        groups = (values == level for level in levels)
        first, *others = (_unseen_share(follow_up, events, unconfirmed, each) for each in groups)
        for other in others:
            if first is None or other is None:
                continue
            bias = abs(np.log1p(-other[0]) - np.log1p(-first[0]))
            chance, se = np.sqrt(np.add(first[1:], other[1:]))
            if bias > max(_LEAST_BIAS, _SHARE_OF_SE * se, _BEYOND_CHANCE * chance):
                cause = (
                    f"Follow-up after the last look for {name} counts as free of it, and is "
                    f"{first[0]:.0%} of the time at risk in one level of {label} but "
                    f"{other[0]:.0%} in another. That biases their log hazard ratio by roughly "
                    f"{bias:.2f}, or {bias / se:.1f} standard errors."
                )
                remedy = (
                    "End a censored subject's follow-up at the last look. For deaths between "
                    "looks, model the first of either event: list both statuses in one event, "
                    "with the last look as everyone's `after`. If it is known that "
                    f"{name} had not happened by the end, empty those subjects' cells."
                )
                yield spec_file.problem((*spec.hazard_key(name), "after"), cause, remedy)
                return


def _unseen_share(
    follow_up: FollowUp, events: Bools, unconfirmed: Floats, group: Bools
) -> tuple[float, float, float] | None:
    """A level's u, the variance of its log(1 − u), and that of its log rate."""
    if not (events := events[group]).any():
        return None
    widths = (follow_up.time - follow_up.last_free)[group]
    at_risk = (follow_up.time - follow_up.entry)[group] - widths / 2
    # Under `after: end - 3`, a whole wait before everyone's end says nothing of their looks.
    unseen = np.where(
        np.isclose(unconfirmed[group], np.median(widths[events])), 0, unconfirmed[group]
    )
    share = float(unseen.sum() / at_risk.sum())
    variance = np.sum((unseen - share * at_risk) ** 2) / (at_risk.sum() - unseen.sum()) ** 2
    return share, float(variance), 1 / int(events.sum())

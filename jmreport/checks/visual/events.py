"""Each event's curve within each arm, by the estimator that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jmreport.checks.events import POINTS, time_grid
from jmreport.checks.visual.groups import FEWEST, FEWEST_COUNTED, Arms
from jmreport.data import Cohort
from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.hazards.kaplan_meier import at_risk, cumulative_incidence, mean_count
from jmreport.model.hazards.turnbull import interval_incidence
from jmreport.results.visual.courses import Course, Estimator, EventCourses, Series, SeriesKind

MOST_ROUND_TIMES = 10


@dataclass(frozen=True, eq=False)
class EventSummary:
    """Of one event. One within an interval counts when it is found, as in `events.incidence`."""

    name: str
    index: int
    terminal: int
    """How many terminal events the study has."""
    arms: Arms
    observed: FollowUp
    since: float

    @staticmethod
    def all_of(cohort: Cohort, arms: Arms) -> Iterator[EventSummary]:
        if (follow_up := cohort.dataset.follow_up) is None:
            return
        since = max(time_grid(follow_up.take(who))[0] for who in arms.members)
        # Rounded up, since it is one subject's time of entry.
        unit = 10 ** np.floor(np.log10((follow_up.time.max() - since) / POINTS))
        since = float(f"{np.ceil(since / unit - 1e-9) * unit:z.12g}")
        for k, cause in enumerate((*cohort.causes, *cohort.recurrent)):
            yield EventSummary(cause.name, k, len(cohort.causes), arms, follow_up, since)

    @property
    def kind(self) -> SeriesKind:
        if self.index >= self.terminal:
            return "mean_count"
        return "event_free" if self.terminal == 1 else "incidence"

    @property
    def estimator(self) -> Estimator:
        if self.index >= self.terminal:
            return "ghosh_lin" if self.terminal else "nelson_aalen"
        return "kaplan_meier" if self.terminal == 1 else "aalen_johansen"

    def curve(self, follow_up: FollowUp, times: Floats, true_times: bool = False) -> Floats:
        """With `true_times`, of the times at which events happened within their intervals."""
        later = follow_up.since(self.since)
        if self.kind == "mean_count":
            return mean_count(later, self.index, times)
        if true_times:
            found = interval_incidence(follow_up, self.terminal, self.since, times)
        else:
            found = cumulative_incidence(later, self.terminal, times)
        return np.asarray(1 - found[0] if self.kind == "event_free" else found[self.index])

    @cached_property
    def round_times(self) -> Floats:
        """Multiples of 1, 2 or 5 times a power of ten, within the curves' span."""
        last = self.observed.time.max()
        least = (last - self.since) / (MOST_ROUND_TIMES - 1)
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
        step = steps[np.argmax(steps >= least)]
        counts = np.arange(np.ceil(self.since / step - 1e-9), np.floor(last / step + 1e-9) + 1)
        return np.array([float(f"{time:z.12g}") for time in counts * step])

    def at_risk(self, who: Ints, times: Floats) -> Ints:
        """At the start, those who have just entered count too."""
        return at_risk(self.observed.take(who), np.maximum(times, np.nextafter(self.since, np.inf)))

    def coarse_times(self, who: Ints) -> Floats:
        """Round times with enough at risk, between which come no events or enough subjects'."""
        seen, times, before = self.observed.take(who).occurrences(self.index), [], self.since
        for time in self.round_times[self.at_risk(who, self.round_times) >= FEWEST]:
            having = np.unique(seen.unit[(seen.time > before) & (seen.time <= time)])
            if time > before and not 0 < len(having) < FEWEST_COUNTED:
                times.append(before := time)
        return np.array(times, float)

    @cached_property
    def grids(self) -> dict[int, tuple[Ints, Floats]]:
        """By arm, its subjects and the times at which it is compared with the replicates."""
        found = {}
        for arm, who in enumerate(self.arms.members):
            end = time_grid(self.observed.take(who))[-1]
            even = np.linspace(self.since, end, POINTS + 1)[1:]
            times = self.coarse_times(who) if self.arms.aggregate else even[even > self.since]
            if len(times):
                found[arm] = who, times
        return found

    def values(self, data: Dataset) -> Iterator[Floats]:
        """For each arm, (1, times)."""
        assert data.follow_up is not None
        for who, times in self.grids.values():
            yield self.curve(data.follow_up.take(who), times)[None]

    def course(self, arm: int, times: Floats, numbers: Floats) -> Course:
        return Course(
            arm=self.arms.labels[arm],
            times=tuple(times),
            subjects=tuple(self.at_risk(self.arms.members[arm], times).tolist()),
            series=(Series.holding(self.kind, "", numbers),),
        )

    def record(self, data: Dataset, numbers: Sequence[Floats]) -> EventCourses:
        """As an endpoint's."""
        each = zip(self.grids.items(), numbers, strict=True)
        courses = tuple(self.course(arm, times, block[:, 0]) for (arm, (_, times)), block in each)
        return EventCourses(
            event=self.name, estimator=self.estimator, since=self.since, courses=courses
        )

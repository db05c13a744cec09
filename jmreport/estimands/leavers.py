"""Whom a tipping point concerns: the subjects of one arm who were not seen through to its time."""

from dataclasses import dataclass

import numpy as np

from jmreport.data import Cohort
from jmreport.data.cohort.estimands import Standardization
from jmreport.errors import RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Bools, Ints
from jmreport.model.dataset import ROUNDING, Measurements
from jmreport.model.design import Cause
from jmreport.results.answer.estimands import Shifted
from jmreport.spec import SpecFile
from jmreport.spec.answer.estimands import EstimandSettings, TippingSettings
from jmreport.spec.fields import choose
from jmreport.spec.syntax.levels import find_level


@dataclass(frozen=True)
class Leavers:
    name: str
    settings: TippingSettings
    level: str
    compared: str
    """The arm whose difference from the reference is followed."""
    on: Shifted
    time: float | None
    window: float | None
    members: Ints
    """Everyone in the arm."""
    left: Bools
    """For each member."""

    @staticmethod
    def of(spec_file: SpecFile, name: str, cohort: Cohort) -> Leavers:
        """Raises InputError."""
        spec, key = spec_file.spec, ("tipping_points", name)
        settings = spec.tipping_points[name]
        with spec_file.at(*key, "estimand"):
            estimand = spec.estimands[choose(settings.estimand, "estimand", spec.estimands)]
            _require_tippable(estimand, cohort)
        design = cohort.estimands[settings.estimand]
        assert isinstance(design, Standardization)
        assert design.patterns is not None
        with spec_file.at(*key, "estimand"):
            if estimand.kind == "risk":
                _require_total_time((*cohort.causes, *cohort.recurrent)[design.part])
            if not (design.through_endpoints or design.through_hazards):
                raise RefusalError(
                    f"{estimand.treatment} is in none of the formulas behind {settings.estimand}, "
                    "so the difference is zero by design and has no interval to tip.",
                    "Add it to one of those formulas, or remove the tipping point.",
                )
        levels = [arm.level for arm in design.arms]
        with spec_file.at(*key, "level"):
            arm = _place(settings.level, levels)
            members = design.arms[arm].members[design.patterns[design.arms[arm].members] >= 0]
            if not len(members):
                raise RefusalError(f"Nobody had the level {levels[arm]}.", "Use one of the arms.")
        with spec_file.at(*key, "compared"):
            compared = _place(settings.compared, levels) if settings.compared else arm or 1
            if not compared or arm not in (0, compared):
                cause = f"The leavers of {levels[arm]} have no part in that comparison."
                raise RefusalError(cause, "Remove `compared`, or name an arm beside the reference.")
        with spec_file.at(*key, "time"):
            time = _time(settings.time, estimand.times)
        with spec_file.at(*key):
            _require_keys_suit(settings, estimand)
        data, window = cohort.dataset, None
        on: Shifted = "hazard"
        if estimand.kind != "mean":
            assert data.follow_up is not None
            left = data.follow_up.censored & (data.follow_up.time < (time or 0) * (1 - ROUNDING))
        else:
            on = "values" if cohort.endpoints[design.part].family.additive else "predictor"
            rows = data.measurements[design.part]
            last = np.full(len(data), -np.inf)
            last[rows.unit] = rows.time
            if time is not None:
                window = _half_a_gap(rows, time) if settings.window is None else settings.window
            left = last < (0 if time is None else time - (window or 0) - ROUNDING * abs(time))
        return Leavers(
            name, settings, levels[arm], levels[compared], on, time, window, members, left[members]
        )


def _half_a_gap(rows: Measurements, time: float) -> float:
    """Of the usual gap that ends nearest the time, since the visits of those who stay scatter."""
    gaps = np.flatnonzero((np.diff(rows.unit) == 0) & (np.diff(rows.time) > 0))
    if not len(gaps):
        return 0.0
    distances = np.abs(rows.time[gaps + 1] - time)
    nearest = gaps[distances <= np.quantile(distances, 0.1)]
    return float(np.median(np.diff(rows.time)[nearest]) / 2)


def _place(level: str, levels: list[str]) -> int:
    if (place := find_level(level, levels)) is None:
        raise RefusalError(f"The estimand has no level {quoted(level)}.", suggest(level, levels))
    return place


def _time(given: float | None, times: tuple[float, ...]) -> float | None:
    if given is not None and given not in times:
        remedy = f"Use one of {listed(f'{t:g}' for t in times)}." if times else "Remove it."
        raise RefusalError(f"The estimand has no time {given:g}.", remedy)
    return max(times, default=None) if given is None else given


def _require_tippable(estimand: EstimandSettings, cohort: Cohort) -> None:
    if estimand.treatment is None:
        cause = "A tipping point needs arms to compare, and this estimand has no `treatment`."
        raise RefusalError(cause, "Use a mean, a risk or an rmst that has one.")
    if estimand.among == "event_free" or estimand.since:
        cause = "It is not known whether a leaver was among the event-free."
        raise RefusalError(cause, "Use an estimand with neither `among` nor `since`.")
    if cohort.imported_estimates is not None:
        cause = "Imported estimates have no covariance matrix, and so give no interval to tip."
        raise RefusalError(cause, "Remove the tipping point, or `estimates`.")
    follow_up = cohort.dataset.follow_up
    if estimand.kind != "mean" and follow_up is not None and follow_up.entry.any():
        cause = "With late entry, an arm's subjects do not stand for everyone at time 0."
        raise RefusalError(cause, "Use a mean, or count the time from each subject's entry.")


def _require_total_time(event: Cause) -> None:
    if event.on_gap_time:
        raise RefusalError(
            f"{event.name} is on gap time, where each leaver has a clock of its own and a factor "
            "on its hazard is no factor on its count. There is no tipping point for that.",
            "Remove the tipping point, or use `timescale: total`.",
        )


def _require_keys_suit(settings: TippingSettings, estimand: EstimandSettings) -> None:
    if estimand.kind != "mean" and settings.window is not None:
        raise RefusalError("`window` is for the visits behind a mean.", "Remove it.")
    if estimand.kind != "mean" and min(settings.shifts, default=1) <= 0:
        cause = "These shifts are factors on a hazard, so each must be above 0."
        raise RefusalError(cause, "Write 2 for twice the hazard, and 0.5 for half.")

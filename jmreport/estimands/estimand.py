"""One estimand as a function of the parameters: each arm's value, and how the arms compare."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from jmreport.data import Cohort
from jmreport.data.cohort.estimands import Standardization
from jmreport.estimands.averages import Population, origin_of, quotient
from jmreport.estimands.event_curves import Curve, EventCurves
from jmreport.estimands.responses import Response
from jmreport.model.arrays import Floats, Ints
from jmreport.model.parameters.jacobian import jacobian, reported_values
from jmreport.model.parameters.structure import Structure
from jmreport.model.protocol import Model
from jmreport.results.answer.estimands import EstimandRow, Quantity
from jmreport.spec.answer.estimands import EstimandSettings

FIRST_CELLS, MOST_CELLS, PILOT_PATTERNS, SETTLED = 3, 192, 6, 3e-4
# Of the stretch that a risk spans. If nobody had entered for longer, its start is extrapolated.
UNOBSERVED_SHARE = 0.1


@dataclass(frozen=True)
class Estimand:
    name: str
    settings: EstimandSettings
    design: Standardization
    model: Model
    rows: tuple[EstimandRow, ...]
    """What each number is, without the numbers."""
    anchor: Floats
    """The parameters for which the time nodes were chosen."""
    cells: int = FIRST_CELLS

    @staticmethod
    def of(
        name: str, settings: EstimandSettings, cohort: Cohort, model: Model, theta: Floats
    ) -> Estimand:
        design = cohort.estimands[name]
        assert isinstance(design, Standardization)
        estimand = Estimand(name, settings, design, model, (), theta)
        return replace(estimand, rows=tuple(estimand._rows(cohort))).settled(theta)

    @property
    def lead(self) -> int:
        """The row that stands for the estimand: the first arm's difference at the last time."""
        return self.leading_rows[-max(len(self.design.arms) - 1, 1)]

    @cached_property
    def leading_rows(self) -> list[int]:
        """The differences or, with no treatment, the values; of one category, if it has any."""
        wanted = "difference" if self.settings.treatment else "value"
        categories = list(dict.fromkeys(row.category for row in self.rows))
        category = categories[max(self.design.category - 1, 0)]
        return [
            k for k, r in enumerate(self.rows) if (r.quantity, r.category) == (wanted, category)
        ]

    @property
    def since(self) -> float:
        """The time at which a risk's subjects are event-free."""
        origins = (cause.origin for cause in self.model.structure.causes)
        return max(self.settings.since or 0.0, *origins, 0.0)

    @property
    def is_count(self) -> bool:
        """Whether it is the mean count of a recurrent event."""
        return self.settings.kind == "risk" and self.design.part >= len(self.model.structure.causes)

    @cached_property
    def effect_is_held(self) -> bool:
        """Whether `fixed` holds every parameter that the treatment acts through. A difference in
        risk then still has an error, from the baseline, but its sign was given and is no test."""
        treatment, parameters = (self.settings.treatment or "").casefold(), self.model.parameters
        if not treatment:
            return False
        if self.settings.kind == "mean" and self.settings.among == "everyone":
            endpoint = self.model.structure.endpoints[self.design.part].source.name
            parameters = tuple(each for each in parameters if each.part == endpoint)
        uncounted = {
            cause.source.name
            for cause in self.model.structure.recurrent
            if self.settings.kind != "risk" or cause.index != self.design.part
        }
        parameters = tuple(each for each in parameters if each.part not in uncounted)
        acting = [
            each.name
            for each in parameters
            if treatment in f"{each.term} {each.stratum}".casefold()
            or (each.association and self.design.through_endpoints)
        ]
        return bool(acting) and self.model.held.values.keys() >= set(acting)

    def ceiling(self, row: EstimandRow) -> float | None:
        """An arm's value lies between 0 and this, which may be inf. None if it may be below 0."""
        kind = self.settings.kind
        if kind == "contrast" or (kind == "mean" and self._endpoint_family_is_additive):
            return None
        if self.is_count:
            return np.inf
        if kind != "mean":
            return 1.0 if kind == "risk" else float(row.time or 0) - self.since
        subjects, counts = self._patterns
        family = self.response(subjects, row.time or 0.0).family
        upper = 1.0 if family.n_levels else np.ravel(family.limits[1])
        return float(np.average(upper + 0 * counts, weights=counts))

    def response(self, subjects: Ints, time: float) -> Response:
        endpoint = self.model.structure.endpoints[self.design.part]
        return Response.of(endpoint, subjects, time, self.settings.per_trial)

    def curve(self, curves: EventCurves) -> Curve:
        is_risk = self.settings.kind == "risk"
        return curves.risk(self.design.part) if is_risk else curves.event_free_time()

    def jets(self, theta: Floats, kept: Floats | None = None) -> Floats:
        """(rows, 1 + parameters + patterns): see `averages`. `kept` is 1 or 0 for each subject."""
        if self.settings.kind == "contrast":
            weights = np.array(
                [self.settings.weights.get(p.name, 0) for p in self.model.parameters]
            )
            values = reported_values(self.model.reported, theta)
            return np.append(weights @ values, weights @ jacobian(self.model.reported, theta))[None]
        subjects, counts = self._patterns
        if kept is not None:
            counts = np.bincount(self._pattern_of + 1, kept)[1:].astype(float)
        found: dict[tuple[int, int], Floats] = {}

        def under(endpoints: int, hazards: int) -> Floats:
            """With the endpoints of one arm and the hazards of another."""
            key = endpoints * self.design.through_endpoints, hazards * self.design.through_hazards
            if key not in found:
                population = Population(
                    self._structure(*key), subjects, counts, self.cells, self.anchor
                )
                found[key] = self._values(population, theta)
            return found[key]

        columns = []
        for arm, quantity in self._quantities:
            own, reference = under(arm, arm), under(0, 0)
            if quantity in ("direct", "indirect"):
                between = under(0, arm)
                columns.append(between - reference if quantity == "direct" else own - between)
            elif quantity == "ratio":
                columns.append(quotient(own, reference))
            else:
                columns.append(own if quantity == "value" else own - reference)
        return np.stack(columns, axis=1).reshape(len(self.rows), -1)

    def pulls(self, jets: Floats, n_subjects: int) -> Floats:
        """(subjects, rows): what each subject's covariates add to the averages in these jets."""
        by_pattern = jets[:, 1 + len(self.anchor) :].T
        if self.settings.kind == "contrast":
            return np.zeros((n_subjects, len(jets)))
        return np.asarray(by_pattern[self._pattern_of] * (self._pattern_of >= 0)[:, None])

    @property
    def _endpoint_family_is_additive(self) -> bool:
        return self.model.structure.endpoints[self.design.part].family.additive

    @property
    def _pattern_of(self) -> Ints:
        assert self.design.patterns is not None
        return self.design.patterns

    @cached_property
    def _patterns(self) -> tuple[Ints, Floats]:
        codes, first, counts = np.unique(self._pattern_of, return_index=True, return_counts=True)
        return first[codes >= 0], counts[codes >= 0].astype(float)

    @cached_property
    def _quantities(self) -> list[tuple[int, Quantity]]:
        compared: list[Quantity] = ["value", "difference"]
        if self.settings.kind != "mean":
            compared += ["ratio", "direct", "indirect"]
        elif not self._endpoint_family_is_additive:
            compared += ["ratio"]
        return [(0, "value"), *product(range(1, len(self.design.arms)), compared)]

    def _structure(self, endpoints: int, hazards: int) -> Structure:
        courses, events = self.design.arms[endpoints], self.design.arms[hazards]
        return self.model.structure.applied_to(courses.endpoints, events.causes, events.recurrent)

    def _values(self, population: Population, theta: Floats) -> Floats:
        """One jet for each time and category."""
        settings, times = self.settings, np.array(self.settings.times or [0.0])
        everyone = population.size(theta)
        if settings.kind == "mean":
            surviving = (times > self._origin) & (settings.among == "event_free")
            sums = partial(population.mean_sums, theta, self.design.part)
            sizes = np.tile(everyone, (len(times), 1))
            if surviving.any():
                survival = population.event_sums(theta, times[surviving], EventCurves.survival)
                sizes[surviving] = survival[0]
            each = zip(times, surviving, sizes, strict=True)
            return np.vstack([quotient(sums(t, settings.per_trial, s), n) for t, s, n in each])
        if self.is_count:
            return self._mean_counts(population, theta)
        if self.since == self._origin:
            return quotient(population.event_sums(theta, times, self.curve)[0], everyone)
        times = np.append(self.since, times)
        curve, survival = population.event_sums(theta, times, self.curve, EventCurves.survival)
        return quotient(curve[1:] - curve[0], survival[0])

    def _mean_counts(self, population: Population, theta: Floats) -> Floats:
        by = partial(population.count_sum, theta, self.design.part)
        counts, size = np.array([by(time) for time in self.settings.times]), population.size(theta)
        if self.since > self._origin:
            counts -= by(self.since)
            if self.model.structure.causes:
                since = np.array([self.since])
                size = population.event_sums(theta, since, EventCurves.survival)[0, 0]
        return quotient(counts, size)

    @property
    def _origin(self) -> float:
        return origin_of(self.model.structure)

    def settled(self, theta: Floats) -> Estimand:
        """With so many cells of time that twice as many move no value, in a few patterns."""
        if self.settings.kind in ("contrast", "mean") and self.settings.among == "everyone":
            return self
        subjects = self._patterns[0][:: -(-len(self._patterns[0]) // PILOT_PATTERNS)]

        # A count has no ceiling, and the arm with the most occurrences needs the most cells.
        arms = range(len(self.design.arms) if self.is_count else 1)

        def values(cells: int) -> Floats:
            pilots = (
                Population(self._structure(k, k), subjects, np.ones(len(subjects)), cells, theta)
                for k in arms
            )
            return np.concatenate([self._values(pilot, theta)[:, 0] for pilot in pilots])

        cells, coarse = FIRST_CELLS, values(FIRST_CELLS)
        while np.abs((fine := values(2 * cells)) - coarse).max() > SETTLED * np.abs(fine).max():
            if cells >= MOST_CELLS:
                raise FloatingPointError("the times lie too far out to integrate the hazard")
            cells, coarse = 2 * cells, fine
        return replace(self, anchor=theta, cells=cells)

    def _rows(self, cohort: Cohort) -> Iterator[EstimandRow]:
        if self.settings.kind == "contrast":
            yield EstimandRow()
            return
        levels: tuple[str, ...] = ()
        if self.settings.kind == "mean":
            levels = cohort.levels.get(cohort.endpoints[self.design.part].name, ())
        times: tuple[float | None, ...] = self.settings.times or (None,)
        for time, category, (arm, quantity) in product(
            times, levels[1:] or ("",), self._quantities
        ):
            arms = [self.design.arms[k] for k in {arm, arm * (quantity == "value")}]
            yield EstimandRow(
                time=time,
                level=self.design.arms[arm].level,
                category=category,
                quantity=quantity,
                extrapolated=time is not None
                and any(self._is_extrapolated(time, each.members, cohort) for each in arms),
            )

    def _is_extrapolated(self, time: float, members: Ints, cohort: Cohort) -> bool:
        """For one arm. A level that nobody had, such as a dose between two, goes by everyone."""
        members = members if len(members) else np.arange(len(cohort.dataset))
        follow_up, is_mean = cohort.dataset.follow_up, self.settings.kind == "mean"
        if is_mean and cohort.endpoints[self.design.part].repeated:
            rows = cohort.dataset.measurements[self.design.part]
            seen = rows.time[np.isin(rows.unit, members)]
            if not seen.min(initial=np.inf) <= time <= seen.max(initial=-np.inf):
                return True
        if follow_up is None or (is_mean and self.settings.among == "everyone"):
            return False
        entry, end = follow_up.entry[members].min(), follow_up.time[members].max()
        unobserved = entry - self.since > UNOBSERVED_SHARE * (time - self.since)
        return bool(time > end or unobserved)

"""What is in store for simulated subjects, whether or not anybody is there to see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jmreport.model.arrays import Floats, Ints
from jmreport.model.dataset import Dataset, FollowUp
from jmreport.model.design import Cause, Endpoint
from jmreport.model.likelihood.ladders import Quadrature
from jmreport.model.parameters.structure import Structure
from jmreport.model.simulation.event_times import Hazards
from jmreport.model.simulation.recurrences import MOST_OCCURRENCES, continued

# Times the largest observed count. An event that happens daily is no explosion.
BEYOND_OBSERVED = 20


@dataclass
class Unmeasured:
    """Visits about to be measured, with one array for each endpoint's rows."""

    schedule: Dataset
    predictors: list[Floats]
    scores: list[Floats | None]
    """Standard normals that set the values' quantiles; None draws them independently."""


@dataclass(frozen=True)
class Courses:
    """Copy c of unit i of `origin` is unit c * len(origin) + i."""

    structure: Structure
    theta: Floats
    origin: Dataset
    effects: Floats
    """(copies, units of `origin`, effects)"""
    quadrature: Quadrature | None = None
    """For the hazards, if there are any."""
    keeps_events: bool = False
    """The effects were drawn given the follow-up in `origin`, so that stands as far as it goes."""
    scores: Floats | None = None
    """(copies, units of `origin`, endpoints): a copula's normal scores."""
    alter: Callable[[Unmeasured, np.random.Generator], None] | None = None
    """Plants a departure from the model."""

    @property
    def sources(self) -> Ints:
        """The unit of `origin` that each is a copy of."""
        return np.tile(np.arange(len(self.origin)), len(self.effects))

    @property
    def endpoints(self) -> list[Endpoint]:
        return [endpoint.source for endpoint in self.structure.endpoints]

    @property
    def causes(self) -> list[Cause]:
        return [cause.source for cause in self.structure.causes]

    def some(self, copies: slice) -> Courses:
        scores = None if self.scores is None else self.scores[copies]
        return replace(self, effects=self.effects[copies], scores=scores)

    def followed(self, until: Floats, rng: np.random.Generator) -> FollowUp:
        """Each unit from its entry to its first terminal event, at the true time, or to `until`."""
        assert self.origin.follow_up is not None
        assert self.quadrature is not None
        subjects = self.origin.subjects[self.sources]
        known = self.origin.follow_up.take(self.sources)
        if not self.structure.causes:
            return FollowUp.event_free(until.copy(), known.entry)
        effects = self.effects.reshape(len(subjects), self.structure.n_effects)
        points, copies = self.quadrature.time_points, len(self.effects)
        since = known.time if self.keeps_events else known.entry
        hazards = Hazards(self.structure, self.theta, points, subjects, effects, since, copies)
        drawn = hazards.draw(until, rng)
        kept = ~known.censored & self.keeps_events
        time = np.where(kept, known.time, drawn.time)
        cause = np.where(kept, known.cause, drawn.cause)
        if len(units := np.flatnonzero(kept & known.in_interval)):
            time[units] = hazards.within_intervals(units, known.take(units), rng)
        return FollowUp(known.entry, time, cause)

    def with_occurrences(self, data: Dataset, rng: np.random.Generator) -> Dataset:
        """With those of each recurrent event, up to the end of follow-up. Raises Explosive."""
        if not self.structure.recurrent:
            return data
        assert self.origin.follow_up is not None
        assert data.follow_up is not None
        own, recurrences = self.origin.follow_up, {}
        effects = self.effects.reshape(len(data), self.structure.n_effects)
        for cause in self.structure.recurrent:
            stands = self.keeps_events and cause.index in own.recurrences
            known = (own if stands else own.until(own.entry)).take(self.sources)
            most = max(MOST_OCCURRENCES, BEYOND_OBSERVED * int(own.counts(cause.index).max()))
            recurrences[cause.index] = continued(
                cause, self.theta, data.subjects, effects, known, data.follow_up.time, rng, most
            )
        return replace(data, follow_up=replace(data.follow_up, recurrences=recurrences))

    def first_states(self, rng: np.random.Generator) -> list[Floats]:
        """For `measured`, where it is called visit by visit: what each endpoint's errors carry."""
        return [e.measurement.first_state(e.family, len(self.sources), rng) for e in self.endpoints]

    def measured(
        self, schedule: Dataset, rng: np.random.Generator, states: list[Floats] | None = None
    ) -> Dataset:
        """With a value in each row. The schedule has every unit, or one copy that all share."""
        shape = (len(self.sources) // len(schedule), len(schedule))
        effects = self.effects.reshape(*shape, self.effects.shape[2])
        endpoints = self.structure.endpoints
        draft = Unmeasured(schedule.stacked(shape[0]), [], [])
        for j, (endpoint, rows) in enumerate(zip(endpoints, schedule.measurements, strict=True)):
            draft.predictors.append(endpoint.predictor(self.theta, schedule, rows, effects).ravel())
            units = draft.schedule.measurements[j].unit
            draft.scores.append(None if self.scores is None else self.scores[..., j].take(units))
        if self.alter is not None:
            self.alter(draft, rng)
        states = self.first_states(rng) if states is None else states
        drafted = draft.schedule.measurements, draft.predictors, draft.scores, states
        return draft.schedule.with_values(
            e.source.measurement.sample(
                e.family_of(draft.schedule, rows),
                self.theta[e.ancillary],
                rows,
                eta,
                scores,
                state,
                rng,
            )
            for e, rows, eta, scores, state in zip(endpoints, *drafted, strict=True)
        )

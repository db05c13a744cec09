"""Which decisions rest on which values, by forward selection with score tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from jmreport.model.arrays import Bools
from jmreport.model.observation.choices import ChoiceModel
from jmreport.model.observation.decisions import Decision
from jmreport.model.observation.past import ASPECTS, Past

LEVEL = 0.05
# With fewer choices than these, one far value would decide a score test.
FEWEST_CHOICES, FEWEST_FOR_HINGES = 5, 20


@dataclass(frozen=True)
class Dependence:
    """One option of one decision becomes more or less likely with one aspect of an endpoint."""

    decision: int
    option: int
    endpoint: int
    aspect: int
    p_value: float
    """When it was chosen, given the dependences chosen before it."""


@dataclass(frozen=True)
class SelectedModels:
    models: tuple[ChoiceModel, ...]
    """One for each decision."""
    tested: tuple[frozenset[tuple[int, int]], ...]
    """For each decision, the pairs of an option and an endpoint on which the data bear."""
    dependences: tuple[Dependence, ...]
    p_value: float
    """Of no decision resting on any value, by Bonferroni. NaN where nothing could be tested."""


def select(decisions: Sequence[Decision], past: Past) -> SelectedModels:
    searches = [_Search(k, decision, past) for k, decision in enumerate(decisions)]
    tested = tuple(frozenset((c.option, c.endpoint) for c in s.candidates) for s in searches)
    p_values = [each.p_value for search in searches for each in search.candidates]
    overall = min(min(p_values) * len(p_values), 1.0) if p_values else np.nan
    for search in searches:
        search.grow(LEVEL / max(len(p_values), 1))
    chosen = tuple(each for search in searches for each in search.chosen)
    return SelectedModels(tuple(search.model for search in searches), tested, chosen, overall)


def without_dependence(decision: Decision, past: Past) -> ChoiceModel:
    return _Search(0, decision, past).model


class _Search:
    def __init__(self, index: int, decision: Decision, past: Past) -> None:
        self.index, self.decision, self.past = index, decision, past
        choices, self.chosen = decision.choices, list[Dependence]()
        self.model = choices.start()
        counts = choices.totals(
            choices.seen * (np.count_nonzero(choices.seen, axis=1) == 1)[:, None]
        )
        # An option that everybody takes at some time, or nobody, says nothing there.
        open_to = np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts).sum(axis=0)
        # The first option is the one that the others are compared with.
        self.options = [k for k in range(1, len(open_to)) if open_to[k] >= FEWEST_CHOICES]
        self.few = open_to < FEWEST_FOR_HINGES
        self.free = np.zeros((choices.features.shape[1], len(open_to)), bool)
        self.free[: past.neutral, self.options] = True
        self._refit()

    def grow(self, level: float) -> None:
        """One at a time, since an option that becomes likelier makes all the others less so."""
        while found := [each for each in self.candidates if each.p_value <= level]:
            self.chosen.append(best := min(found, key=lambda each: each.p_value))
            self.free |= self._slopes(best.option, best.endpoint, best.aspect)
            self._refit()

    def _refit(self) -> None:
        choices, known = self.decision.choices, self.decision.known
        if len(choices.strata):
            self.model = choices.fitted(self.model, self.free)
        places = [
            place
            for place in product(self.options, range(known.shape[1]), range(len(ASPECTS)))
            if known[:, place[1], place[2]].any() and not self.free[self._slopes(*place)].any()
        ]
        # A straight line has the most power where it is right, and the hinges where it is not.
        sets = [
            self._slopes(*place, straight)
            for place in places
            for straight in (True, self.few[place[0]])
        ]
        p_values = choices.score_tests(self.model, self.free, sets) if sets else np.empty(0)
        least = np.minimum(2 * p_values.reshape(-1, 2).min(axis=1), 1)
        self.candidates = [
            Dependence(self.index, *place, float(p)) for place, p in zip(places, least, strict=True)
        ]

    def _slopes(self, option: int, endpoint: int, aspect: int, straight: bool = False) -> Bools:
        columns, slopes = self.past.columns(endpoint, aspect), np.zeros_like(self.free)
        slopes[columns.start if straight else columns, option] = True
        return slopes

"""One data set with the parameters that it is judged by, and the work that checks share on it."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast

from jmreport.inference.refit import Refit
from jmreport.inference.study import Study
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Dataset
from jmreport.model.observation.decisions import Decision
from jmreport.model.protocol import Scheme
from jmreport.seeds import OBSERVED

INNER_SIMULATIONS = 20
ROWS_AT_ONCE = 500_000


class Memo(dict[Hashable, Any]):
    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self:
            self[key] = make()
        return cast(T, self[key])


@dataclass(frozen=True)
class Sample:
    study: Study
    data: Dataset
    theta: Floats
    index: int
    by_schedule: Memo = field(default_factory=Memo)
    """For what depends only on θ, visits and follow-up; samples that share those share this."""
    memo: Memo = field(default_factory=Memo)
    refit: Refit | None = None
    """Where θ was estimated from these data by an exact refit."""

    @staticmethod
    def observed(
        study: Study, references: Iterable[str], index: int = OBSERVED
    ) -> dict[str, Sample]:
        """The study's own data, estimated as each reference's replicates are. References with the
        same estimates share one sample. Raises NotConverged."""
        reported = Sample(study, study.fit.data, study.fit.theta, index)
        samples = dict.fromkeys(references, reported)
        if "refit" in samples and study.refits_roughly:
            samples["refit"] = Sample(study, reported.data, study.working_estimates(index), index)
        return samples

    def name(self, endpoint: int) -> str:
        return self.study.cohort.endpoints[endpoint].name

    @cached_property
    def effects(self) -> Floats:
        """(randomizations, units, effects): draws of b, given all of each subject's data."""
        fit, rng = self.study.fit, self.study.effects_stream.generator(self.index)
        return fit.model.effects(self.theta, self.data, fit.rule, self.study.randomizations, rng)

    @cached_property
    def decisions(self) -> list[Decision]:
        """Who was seen when, and what was known by then."""
        return self.study.visits.decisions.made_in(self.data) if self.study.visits else []

    def simulations(self, scheme: Scheme) -> Iterator[tuple[Dataset, int]]:
        """The inner simulations at this sample's θ: stacked data sets, each with its count."""
        size = len(self.data) + sum(map(len, self.data.measurements))
        at_once = max(1, ROWS_AT_ONCE // size)
        parts = self._simulate(scheme, at_once)
        if at_once >= INNER_SIMULATIONS:
            return iter(self.memo.once(scheme, lambda: list(parts)))
        if scheme is Scheme.SIMULATED:
            return parts
        # Too large to keep whole, but they differ from the data only in their values.
        values = (([rows.y for rows in part.measurements], copies) for part, copies in parts)
        kept = self.memo.once(scheme, lambda: list(values))
        return ((self.data.stacked(copies).with_values(ys), copies) for ys, copies in kept)

    def _simulate(self, scheme: Scheme, at_once: int) -> Iterator[tuple[Dataset, int]]:
        fit, rng = self.study.fit, self.study.expectation_stream(scheme).generator(self.index)
        draw = partial(fit.model.courses, self.theta, self.data, fit.rule, scheme)
        # Drawing effects given data costs a burn-in, however few copies it serves.
        whole = None if scheme is Scheme.SIMULATED else draw(INNER_SIMULATIONS, rng)
        for done in range(0, INNER_SIMULATIONS, at_once):
            copies = min(at_once, INNER_SIMULATIONS - done)
            if whole is None:
                yield self.study.cohort.own_visits.observe(draw(copies, rng), rng), copies
            else:
                yield whole.some(slice(done, done + copies)).measured(self.data, rng), copies

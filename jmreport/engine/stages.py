"""A run's stages, each of which yields a record and some files and needs no other's memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter

import pandas as pd
from pydantic import Field

from jmreport.checks.reference.batches import BatchStore
from jmreport.checks.reference.replicates import Replicates
from jmreport.model.arrays import Floats
from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import Overturning, ReplicatedEstimate, TippingResult
from jmreport.results.answer.repairs import RepairsResult
from jmreport.results.base import Record
from jmreport.results.checks import CheckResult
from jmreport.results.influence import DeletionResult
from jmreport.results.posterior import PosteriorResult
from jmreport.results.predictions import PredictionResult
from jmreport.results.visual.checks import Bands
from jmreport.seeds import Stream


class Timings(dict[str, float]):
    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self[stage] = perf_counter() - started


class Findings(Record):
    posterior: PosteriorResult | None = None
    alternatives: tuple[ModelResult, ...] = ()
    overturning: tuple[Overturning, ...] = ()
    tipping_points: tuple[TippingResult, ...] = ()
    replicated: tuple[ReplicatedEstimate, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    bands: Bands | None = None
    repairs: RepairsResult | None = None
    deletions: tuple[DeletionResult, ...] = ()
    predictions: tuple[PredictionResult, ...] = ()
    streams: tuple[tuple[Stream, int, int], ...] = ()
    """Each with the start and the stop of its indices."""
    seconds: dict[str, float] = Field(default_factory=dict)

    @staticmethod
    def spans(streams: dict[Stream, range]) -> tuple[tuple[Stream, int, int], ...]:
        return tuple((stream, indices.start, indices.stop) for stream, indices in streams.items())


@dataclass(frozen=True)
class StageOutput:
    findings: Findings
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    replicates: dict[str, Replicates] = field(default_factory=dict)
    draws: Floats | None = None


@dataclass
class Stages(BatchStore):
    """Runs each stage, and gathers what all stages give. Replicates are let go."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    streams: dict[Stream, range] = field(default_factory=dict)
    replicated: tuple[ReplicatedEstimate, ...] = ()
    bands: Bands | None = None
    timings: Timings = field(default_factory=Timings)

    def start_from(self, theta: Floats) -> None:
        """Every stage rests on these estimates."""

    def once(self, name: str, work: Callable[[], StageOutput]) -> StageOutput:
        def timed() -> StageOutput:
            started, outcome = perf_counter(), work()
            seconds = outcome.findings.seconds or {name: perf_counter() - started}
            findings = outcome.findings.model_copy(update={"seconds": seconds})
            return replace(outcome, findings=findings)

        outcome = self.outcome(name, timed)
        self.tables |= outcome.tables
        self.streams |= {s: range(start, stop) for s, start, stop in outcome.findings.streams}
        self.replicated += outcome.findings.replicated
        self.bands = outcome.findings.bands or self.bands
        self.timings.update(outcome.findings.seconds)
        return outcome

    def outcome(self, name: str, work: Callable[[], StageOutput]) -> StageOutput:
        return work()

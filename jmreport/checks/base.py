"""What a check is: some statistics of one data set, observed or simulated alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from jmreport.checks.sample import Sample
from jmreport.inference.study import Study
from jmreport.inference.summaries import ratio
from jmreport.model.arrays import Floats, Ints
from jmreport.model.protocol import Scheme
from jmreport.results.checks import CheckResult, Label, Scatter
from jmreport.seeds import OBSERVED, Stream
from jmreport.spec.checks.reference import AutomaticChecks, SimulatedCheck

SCATTER_POINTS = 1500
# Statistics of n residuals vary by about 1/√n. Far less than that is the optimizer's tolerance.
RESOLUTION = 0.03


@dataclass(frozen=True)
class Value:
    """One statistic: a single number, or a curve over `x`."""

    values: Floats
    x: Floats | None = None
    randomization_sd: float = np.nan
    resolution: float = 0.0
    """Replicates that differ by less than this were all matched by their fits."""
    expectation: Floats | None = None
    """Under the data set's own estimates, where the statistic is centred on it."""
    noise: float = 0.0
    """The variance that it owes to randomization, and to simulating `expectation`."""
    matched: bool = False
    """The model's own terms span it, so under any reference agreement says nothing. It is
    read of the observed data alone."""

    @staticmethod
    def averaged(randomized: Floats, rows: int, x: Floats | None = None) -> Value:
        """From a statistic of residuals, with one value or curve for each randomization."""
        randomized = randomized.reshape(len(randomized), -1)
        count, resolution = len(randomized), RESOLUTION / max(rows, 1) ** 0.5
        mean = randomized.sum(axis=0) / count
        if count == 1:
            return Value(mean, x, resolution=resolution)
        variances = np.square(randomized - mean).sum(axis=0) / (count - 1)
        return Value(
            mean, x, variances.max() ** 0.5, resolution, noise=variances.sum() / randomized.size
        )

    def centred_on(self, inner: Floats) -> Value:
        """With the expectation from the same statistic of inner simulations, one in each row."""
        inner = inner.reshape(len(inner), -1)
        defined = np.isfinite(inner)
        count = defined.sum(axis=0) * (2.0 * defined.sum(axis=0) > len(inner))
        mean = ratio(np.sum(inner, axis=0, where=defined), count)
        noise = ratio(np.sum((inner - mean) ** 2, axis=0, where=defined), count * (count - 1))
        return replace(self, expectation=mean, noise=self.noise + float(noise.mean()))

    @property
    def centred(self) -> Floats:
        return self.values if self.expectation is None else self.values - self.expectation


Values = dict[Label, Value]


@dataclass(frozen=True)
class Details:
    """What a check shows of the observed data, beside its statistics."""

    scatters: tuple[Scatter, ...] = ()
    table: pd.DataFrame | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Check(ABC):
    plan: CheckResult
    """The result, less everything that has to be computed."""

    @property
    def scheme(self) -> Scheme:
        return Scheme(self.plan.follow_up)

    @property
    def inner_scheme(self) -> Scheme | None:
        """The simulations behind its expectations, if the check centres its statistics."""
        return None

    @property
    def randomizes(self) -> bool:
        """Whether `measure` draws from the generator that it is given."""
        return True

    @property
    def uses_effects(self) -> bool:
        """Whether it reads `Sample.effects`."""
        return self.plan.target == "conditional" and self.randomizes

    def streams(self, study: Study) -> dict[Stream, int]:
        """The random streams that the check draws from, each with its first index."""
        has_pilot = self.plan.reference == "refit" and study.refits_roughly
        first = OBSERVED if has_pilot else 1
        streams = {study.replicate_stream(self.plan.reference, self.scheme): first}
        if self.randomizes:
            streams[study.randomization_stream(self.plan.id)] = OBSERVED
        if self.uses_effects and study.fit.model.structure.n_effects:
            streams[study.effects_stream] = OBSERVED
        if self.inner_scheme is not None:
            streams[study.expectation_stream(self.inner_scheme)] = OBSERVED
        return streams

    @abstractmethod
    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        """Leaves out what does not apply to this data set."""

    def duplicates(self, sample: Sample, rng: np.random.Generator) -> set[Label]:
        """The statistics that on this design are others under another name."""
        return set()

    def details(self, sample: Sample, rng: np.random.Generator) -> Details:
        return Details()


@dataclass(frozen=True)
class GivenEffectsCheck(Check):
    """Its only randomness is in `Sample.effects`."""

    @property
    def randomizes(self) -> bool:
        return False

    @property
    def uses_effects(self) -> bool:
        return True


def check_plan(
    kind: str,
    name: str,
    settings: SimulatedCheck | AutomaticChecks,
    target: Any = "population",
    scheme: Scheme | None = None,
    **others: Any,
) -> CheckResult:
    """A check's settings, as its result holds them. `others` are any further fields."""
    usual = Scheme.SIMULATED if settings.reference == "refit" else Scheme.HELD
    shared = settings.model_dump(include={"reference", "replicates", "level", "prespecified"})
    return CheckResult(
        id=f"{kind}.{name}",
        kind=kind,
        target=target,
        follow_up=(scheme or usual).value,
        **{"prespecified": True, "rests_on_visits": target != "sequential"} | shared | others,
    )


def scatter(of: tuple[str, ...], against: str, x: Floats, y: Floats) -> Scatter:
    rows = thinned_rows(x, y, SCATTER_POINTS)
    return Scatter(of=of, against=against, x=tuple(x[rows]), y=tuple(y[rows].round(3)))


def thinned_rows(x: Floats, y: Floats, most: int) -> Ints:
    """Evenly spaced rows, and the extremes, which a reader must not be spared."""
    rows = np.arange(len(y))
    if len(y) <= most:
        return rows
    extremes = [np.argsort(axis, kind="stable")[end] for axis in (x, y) for end in np.s_[:10, -10:]]
    return np.unique(np.concatenate([rows[:: -(-len(y) // most)], *extremes]))

"""Whether the observation process describes who was seen when.

A decision's *surprise* is whether it was made, less its chance under the process. If the process is
right, nothing that was known by then predicts the surprise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from jmreport.checks.base import Check, Value, Values
from jmreport.checks.sample import Sample
from jmreport.model.arrays import Floats
from jmreport.model.observation.decisions import Decision
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.observation.past import ASPECTS
from jmreport.model.observation.timetable import LATE, LEAVING, SOON, STOPPING
from jmreport.results.checks import Label

OPTIONS = {"leaving": [LEAVING, STOPPING], "visit_gap": [SOON, LATE], "missing": [1]}
THRESHOLDS = ndtri([0.1, 0.25, 0.5, 0.75, 0.9])
# A score with less variance than this many decisions have is mostly the luck of one of them.
LEAST_VARIANCE = 1.0
COVARIATES = 4


@dataclass(frozen=True)
class DropoutCheck(Check):
    @property
    def randomizes(self) -> bool:
        return False

    def measure(self, sample: Sample, rng: np.random.Generator) -> Values:
        process, values = sample.study.visits, Values()
        assert process is not None
        for decision, model, tested in zip(
            sample.decisions, process.models, process.tested, strict=True
        ):
            chances = model.chances(decision.choices.strata, decision.choices.features)
            surprise, variances = decision.choices.made(chances) - chances, chances * (1 - chances)
            against = "" if decision.cell is None else sample.name(decision.cell)
            for j in sorted({endpoint for _, endpoint in tested}):
                directions = _directions(process, decision, j)
                for kind in ("missing",) if against else ("leaving", "visit_gap"):
                    if ks := [k for k in OPTIONS[kind] if (k, j) in tested]:
                        scores = _scores(decision, directions, surprise[:, ks], variances[:, ks])
                        label = Label(kind=kind, of=(sample.name(j),), against=against)
                        values[label] = Value(np.abs(scores).max(initial=0)[None])
        values = dict(sorted(values.items(), key=lambda item: list(OPTIONS).index(item[0].kind)))
        return values | dict(_covariate_changes(sample, process))


def _covariate_changes(sample: Sample, process: FittedProcess) -> Iterator[tuple[Label, Value]]:
    """Replicates hold each covariate's course. That is wrong of one which responds to the values,
    as rescue medication does, and its next change is then predicted by them."""
    decision = sample.decisions[-1]
    totals, strata = decision.choices.totals, decision.choices.strata
    goes_on = (decision.times[:, 1] > decision.times[:, 0]).astype(float)

    def centred(x: NDArray[Any]) -> Floats:
        return np.asarray(
            (x - (totals(x * goes_on) / np.maximum(totals(goes_on), 1))[strata]) * goes_on
        )

    for name, steps in sample.study.cohort.carried_forward.items():
        now, then = (np.nan_to_num(steps.at(decision.subjects, t)) for t in decision.times.T)
        change = centred(1.0 * (then != now) if steps.kind.labels else then - now)
        now = centred(now)
        surprise = change - now * (now @ change) / max(float(now @ now), 1e-300)
        if (size := float(np.abs(surprise).max(initial=0))) <= 1e-9 * np.abs(then).max(initial=0):
            continue
        variances = (
            goes_on * (totals((surprise / size) ** 2) / np.maximum(totals(goes_on), 1))[strata]
        )
        for j in range(decision.known.shape[1]):
            scores = _scores(
                decision,
                _directions(process, decision, j),
                surprise[:, None] / size,
                variances[:, None],
            )
            label = Label(kind="covariate_change", of=(sample.name(j),), against=name)
            yield label, Value(np.abs(scores).max()[None])


def _directions(process: FittedProcess, decision: Decision, j: int) -> Floats:
    """(rows, directions): ways in which a decision could rest on endpoint j. Most are beyond the
    process: thresholds in each aspect, and an effect that differs by time or by a covariate."""
    aspects = decision.known[:, j, : len(ASPECTS)]
    strata = decision.choices.strata
    modifiers = [strata - strata.mean() if len(strata) else strata]
    modifiers += list(process.decisions.past.covariates[decision.subjects, :COVARIATES].T)
    beyond = (aspects[:, :, None] > THRESHOLDS).reshape(
        len(aspects), len(ASPECTS) * len(THRESHOLDS)
    )
    return np.column_stack([aspects, beyond, *(aspects[:, 0] * each for each in modifiers)])


def _scores(decision: Decision, directions: Floats, surprise: Floats, variances: Floats) -> Floats:
    """Σ surprise · h / its SD, as (options, directions), with h centred in each stratum of time."""
    totals, scores = decision.choices.totals, []
    for own, weights in zip(surprise.T, variances.T, strict=True):
        means = totals(directions * weights[:, None]) / (totals(weights) + 1e-12)[:, None]
        centred = directions - means[decision.choices.strata]
        scores.append(own @ centred / np.sqrt(np.maximum(weights @ centred**2, LEAST_VARIANCE)))
    return np.array(scores)

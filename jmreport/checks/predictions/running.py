"""Runs one prediction section: every landmark, for every patient at risk there."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from jmreport.checks.predictions import averaging
from jmreport.checks.predictions.accuracy import Outcomes, accuracy
from jmreport.checks.predictions.averaging import BY_EVENT, BY_PATIENT
from jmreport.checks.predictions.forecasts import forecast
from jmreport.checks.predictions.landmark import Landmark
from jmreport.checks.predictions.paired import generator_indices, paired_draws
from jmreport.checks.predictions.sources import Source, Sources
from jmreport.data import Patients
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.results.predictions import (
    Accuracy,
    Doubt,
    EventRisks,
    Forecast,
    LandmarkResult,
    PredictionResult,
)
from jmreport.spec.predictions import PredictionSettings

MOST_PARETO_K = 0.7
FEATURED = 3
# SDs beyond the most extreme of the study's subjects: a slip in the units, and no patient.
FAR_OUTSIDE = 10
PAIRS_AT_ONCE, CELLS_A_PAIR = 4_000_000, 6
REPORTED = BY_EVENT[:6]
COLUMNS = ["subject", "event", "landmark", "window", *REPORTED, *BY_PATIENT]
COLUMNS += ["refitted", "extrapolated", "sample", "inconclusive"]


@dataclass
class _Found:
    """One landmark's numbers, filled in a part at a time."""

    landmark: Landmark
    columns: dict[str, Floats]
    doubts: list[Doubt | None]
    refitted: list[int] = field(default_factory=list)
    forecasts: dict[int, Forecast] = field(default_factory=dict)

    @staticmethod
    def empty(landmark: Landmark) -> "_Found":
        shape = (len(landmark.structure.causes), len(landmark))
        columns: dict[str, Floats] = {name: np.full(shape, np.nan) for name in BY_EVENT}
        columns |= {name: np.full(shape[1], np.nan) for name in BY_PATIENT}
        return _Found(landmark, columns, [None] * len(landmark))


@dataclass(frozen=True)
class Prediction:
    settings: PredictionSettings
    patients: Patients
    sources: Sources

    @property
    def plan(self) -> PredictionResult:
        """The result, less everything that has to be computed."""
        settings = self.settings
        own = "reweighted" if settings.parameters == "posterior" else "in_sample"
        sample = "new_patients" if self.patients.new else "folds" if settings.folds else own
        return PredictionResult.model_validate(
            settings.model_dump(include={"parameters", "window", "folds"})
            | {"id": self.sources.check_id, "sample": sample}
        )

    def run(self) -> tuple[PredictionResult, pd.DataFrame]:
        settings, study, plan = self.settings, self.sources.study, self.plan
        sample = plan.sample
        if study.fit.failure or (settings.parameters == "posterior" and study.posterior is None):
            failure = "the fit failed" if study.fit.failure else "there are no posterior draws"
            return plan.model_copy(update={"failure": failure}), pd.DataFrame(columns=COLUMNS)
        if settings.folds:
            sources = self.sources.folds(settings.folds, settings.parameters)
        else:
            sources = [
                self.sources.whole(self.patients.chosen, settings.parameters, self.patients.new)
            ]
        landmarks = [
            Landmark.of(study.fit, self.patients, s, settings.window) for s in settings.landmarks
        ]
        featured = self._featured(landmarks)
        found = [self._predict(landmark, sources, featured) for landmark in landmarks]
        results = tuple(self._result(each, sample) for each in found)
        forecasts = tuple(f.forecasts[k] for k in featured for f in found if k in f.forecasts)
        rows = [
            row
            for each, r in zip(found, results, strict=True)
            for row in self._rows(each, r, sample)
        ]
        result = plan.model_copy(update={"landmarks": results, "forecasts": forecasts})
        return result, pd.DataFrame(rows, columns=COLUMNS)

    def _featured(self, landmarks: list[Landmark]) -> list[int]:
        chosen = self.patients.chosen
        present = np.sum([np.isin(chosen, landmark.subjects) for landmark in landmarks], axis=0)
        wanted = present > 0 if self.settings.subjects else present >= max(present.max(), 1)
        return [int(subject) for subject in chosen[wanted][:FEATURED]]

    def _predict(self, landmark: Landmark, sources: list[Source], featured: list[int]) -> _Found:
        found = _Found.empty(landmark)
        for doubt, marked in _unpredictable(landmark, self.patients).items():
            for k in np.flatnonzero(marked):
                found.doubts[k] = doubt
            left_out = landmark.subjects[marked]
            sources = [replace(s, members=np.setdiff1d(s.members, left_out)) for s in sources]
        for source in sources:
            places = self._fill(found, source, featured)
            if not source.conditioning.add_history:
                continue
            for k in places[~(found.columns["pareto_k"][places] <= MOST_PARETO_K)]:
                if self.sources.sampler is None or source.doubt:
                    found.doubts[k] = source.doubt or "unstable_weights"
                    continue
                subject, shape = int(landmark.subjects[k]), found.columns["pareto_k"][k]
                self._fill(
                    found,
                    self.sources.afresh(landmark, subject, source, self.patients.new),
                    featured,
                )
                found.columns["pareto_k"][k] = shape
                found.refitted.append(subject)
        return found

    def _fill(self, found: _Found, source: Source, featured: list[int]) -> Ints:
        places = np.flatnonzero(np.isin(found.landmark.subjects, source.members))
        for k in places.tolist():
            found.doubts[k] = source.doubt
            found.forecasts.pop(int(found.landmark.subjects[k]), None)
        for values in found.columns.values():
            values[..., places] = np.nan
        if source.thetas is None:
            return places
        pooled = source.thetas.reshape(-1, source.thetas.shape[2])
        cells = found.landmark.take(places[:1]).window.cells if len(places) else 1
        at_once = max(1, PAIRS_AT_ONCE // (len(pooled) * -(-cells // CELLS_A_PAIR)))
        for number, first in enumerate(range(0, len(places), at_once), 1):
            part = found.landmark.take(places[first : first + at_once])
            name = f"{part.start!r}/{source.name}/{number}"
            stream = self.sources.stream(name, "random effects", generator_indices(len(pooled)))
            drawn = paired_draws(part, pooled, source.conditioning, stream, self.sources.workers)
            if self.settings.parameters == "posterior":
                averaged = averaging.over_posterior(part, source.thetas, drawn)
            else:
                averaged = averaging.at_estimates(part, pooled[0], drawn)
            for column, values in averaged.columns.items():
                found.columns[column][..., places[first : first + at_once]] = values
            for k in map(int, np.flatnonzero(np.isin(part.subjects, featured))):
                subject = int(part.subjects[k])
                label = self.patients.subject_ids[subject]
                found.forecasts[subject] = forecast(label, k, part, source.thetas, drawn, averaged)
        return places

    def _result(self, found: _Found, sample: str) -> LandmarkResult:
        landmark, columns, ids = found.landmark, found.columns, self.patients.subject_ids
        follow_up = landmark.fit.data.follow_up
        assert follow_up is not None
        events = tuple(
            EventRisks(
                event=cause.source.name,
                accuracy=self._accuracy(found, cause.index)
                if sample in ("reweighted", "folds")
                else None,
                **{name: tuple(columns[name][cause.index]) for name in REPORTED},
            )
            for cause in landmark.structure.causes
        )

        def worst(name: str, extreme: np.ufunc) -> float:
            return float(extreme.reduce(columns[name].ravel(), initial=np.nan))

        return LandmarkResult(
            landmark=landmark.start,
            subjects=tuple(ids[subject] for subject in landmark.subjects),
            not_at_risk=len(self.patients.chosen) - len(landmark),
            extrapolated=bool(landmark.stop > follow_up.time.max()),
            events=events,
            doubts=tuple(found.doubts),
            pareto_k=tuple(columns["pareto_k"]),
            refitted=tuple(ids[subject] for subject in found.refitted),
            least_draw=worst("least", np.fmin),
            greatest_draw=worst("greatest", np.fmax),
            grid_change=worst("grid_change", np.fmax),
            effects_r_hat=worst("effects_r_hat", np.fmax),
            effects_ess=worst("effects_ess", np.fmin),
        )

    def _accuracy(self, found: _Found, cause: int) -> Accuracy | None:
        """Withheld for a chosen few, and where any of the risks is in doubt."""
        landmark = found.landmark
        if self.settings.subjects or any(found.doubts) or not len(landmark):
            return None
        assert landmark.fit.data.follow_up is not None
        follow_up = landmark.fit.data.follow_up.take(landmark.subjects)
        causes = range(len(landmark.structure.causes))
        stream = self.sources.stream(f"{landmark.start!r}/accuracy", "bootstrap resamples", causes)
        # The sum s + w can fall just short of a time that was typed as that very sum.
        outcomes = Outcomes(
            follow_up, cause, round(landmark.stop, 10), found.columns["risk"][cause]
        )
        return accuracy(outcomes, stream.generator(cause))

    def _rows(self, found: _Found, result: LandmarkResult, sample: str) -> list[tuple[object, ...]]:
        return [
            (
                *(subject, event.event, result.landmark, self.settings.window),
                *(found.columns[name][cause, k] for name in REPORTED),
                *(found.columns[name][k] for name in BY_PATIENT),
                *(subject in result.refitted, result.extrapolated, sample, result.doubts[k]),
            )
            for cause, event in enumerate(result.events)
            for k, subject in enumerate(result.subjects)
        ]


def _unpredictable(landmark: Landmark, patients: Patients) -> dict[Doubt, Bools]:
    far = np.zeros(len(landmark), bool)
    for own, fitted in zip(
        landmark.structure.causes, landmark.fit.model.structure.causes, strict=True
    ):
        reach = np.abs(fitted.covariates).max(axis=0) + FAR_OUTSIDE
        far |= (np.abs(own.covariates[landmark.subjects]) > reach).any(axis=1)
    unknown = patients.known_from[landmark.subjects] > landmark.start
    return {"covariate_far_out": far, "covariate_unknown": unknown}

"""Runs one prediction section: every landmark, for every patient at risk there."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from jmreport.data import Patients
from jmreport.inference.posterior.diagnostics import smoothed_weights
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.predictions import averaging
from jmreport.predictions.accuracy import accuracy
from jmreport.predictions.averaging import BY_EVENT, BY_PATIENT
from jmreport.predictions.forecasts import forecast
from jmreport.predictions.intervals import placed_outcomes, too_uncertain, unknown_outcomes
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.outcomes import Outcomes
from jmreport.predictions.paired import PairedDraws, generator_indices, paired_draws
from jmreport.predictions.ranking import (
    BLOCK,
    RiskPairs,
    RiskRanking,
    pair_signs,
    random_blocks,
    tied_ranks,
)
from jmreport.predictions.scoring import followed, validation
from jmreport.predictions.sources import ParameterSource, ParameterSources
from jmreport.results.predictions import (
    Accuracy,
    Doubt,
    EventRisks,
    Forecast,
    LandmarkResult,
    PredictionResult,
    Validation,
)
from jmreport.spec.predictions import PredictionSettings

MOST_PARETO_K = 0.7
FEATURED = 3
# SDs beyond the most extreme of the study's subjects: a slip in the units, and no patient.
FAR_OUTSIDE = 10
PAIRS_AT_ONCE, CELLS_A_PAIR = 4_000_000, 6
FEWEST_AT_ONCE = 20
REPORTED = BY_EVENT[:6]
COLUMNS = ["subject", "event", "landmark", "window", *REPORTED, *BY_PATIENT]
COLUMNS += ["refitted", "extrapolated", "sample", "inconclusive"]


@dataclass
class LandmarkRisks:
    """One landmark's numbers, filled in a part at a time."""

    landmark: Landmark
    columns: dict[str, Floats]
    doubts: list[Doubt | None]
    refitted: list[int] = field(default_factory=list)
    forecasts: dict[int, Forecast] = field(default_factory=dict)
    blocks: list[RiskPairs] = field(default_factory=list)
    """Only where accuracy is measured. Their signs have a first axis of events."""

    @property
    def in_doubt(self) -> Bools:
        return np.array([doubt is not None for doubt in self.doubts], bool)

    @staticmethod
    def empty(landmark: Landmark) -> LandmarkRisks:
        shape = (len(landmark.structure.hazards), len(landmark))
        columns: dict[str, Floats] = {name: np.full(shape, np.nan) for name in (*BY_EVENT, "pull")}
        columns |= {name: np.full(shape[1], np.nan) for name in BY_PATIENT}
        return LandmarkRisks(landmark, columns, [None] * len(landmark))


@dataclass(frozen=True)
class Prediction:
    settings: PredictionSettings
    patients: Patients
    sources: ParameterSources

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

    @property
    def scored(self) -> bool:
        """Accuracy needs the whole cohort, out of sample."""
        return self.plan.sample != "in_sample" and not self.patients.listed

    @property
    def _by_pairs(self) -> bool:
        """New patients' risks owe nothing to their futures, and so are ranked as they stand."""
        return self.scored and not self.patients.new

    def run(self) -> tuple[PredictionResult, pd.DataFrame]:
        settings, study, plan = self.settings, self.sources.study, self.plan
        if study.fit.failure or (settings.parameters == "posterior" and study.posterior is None):
            failure = "the fit failed" if study.fit.failure else "there are no posterior draws"
            return plan.model_copy(update={"failure": failure}), pd.DataFrame(columns=COLUMNS)
        found = self.at_landmarks()
        featured = self._featured([each.landmark for each in found])
        results = tuple(map(self._result, found))
        forecasts = tuple(f.forecasts[k] for k in featured for f in found if k in f.forecasts)
        rows = [
            row
            for each, r in zip(found, results, strict=True)
            for row in self._rows(each, r, plan.sample)
        ]
        result = plan.model_copy(update={"landmarks": results, "forecasts": forecasts})
        return result, pd.DataFrame(rows, columns=COLUMNS)

    def at_landmarks(self) -> list[LandmarkRisks]:
        settings, study = self.settings, self.sources.study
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
        return [self._predict(landmark, sources, featured) for landmark in landmarks]

    def usable(self, found: LandmarkRisks) -> Ints:
        """The places of those whose risks can be set against their outcomes."""
        return np.flatnonzero(followed(self.patients, found.landmark.subjects) & ~found.in_doubt)

    def rankings(self, found: LandmarkRisks) -> list[RiskRanking]:
        """One for each event, of those who are `usable`."""
        study, columns = self.sources.study, found.columns
        theta = study.fit.theta
        if self.settings.parameters == "posterior":
            assert study.posterior is not None
            theta = study.posterior.pooled.mean(axis=0)
        if self.patients.new:
            places = self.usable(found)
            common = averaging.over_effects(found.landmark.take(places), theta, study.fit.rule)[0]
            # Where the model gives everyone one risk, only Monte Carlo error tells them apart.
            orders = np.where(
                [[tied_ranks(c).any()] for c in common], columns["risk"][:, places], common
            )
            return [
                replace(RiskRanking.of(order, 0 * places), risks=risks[places])
                for order, risks in zip(orders, columns["risk"], strict=True)
            ]
        common = averaging.over_effects(found.landmark, theta, study.fit.rule)[0]
        return [
            RiskRanking(
                risks, [replace(b, signs=b.signs[k]) for b in found.blocks], common[k], pull
            )
            for k, (risks, pull) in enumerate(zip(columns["risk"], columns["pull"], strict=True))
        ]

    def outcomes(self, subjects: Ints, event: int, start: float) -> tuple[Bools, Outcomes] | None:
        """Which of these were at risk at the landmark, and their outcomes. None where events in
        intervals leave too much to chance."""
        everyone = self.patients.dataset.follow_up
        assert everyone is not None

        def shares() -> Floats:
            # A subject's event has one time, at every landmark and for every model.
            stream = self.sources.stream("event times", "times within intervals", range(1))
            return stream.generator(0).random(len(everyone.time))[subjects]

        window = everyone.take(subjects), event, start, start + self.settings.window
        return None if too_uncertain(*window) else placed_outcomes(*window, shares)

    def _featured(self, landmarks: list[Landmark]) -> list[int]:
        chosen = self.patients.chosen
        present = np.sum([np.isin(chosen, landmark.subjects) for landmark in landmarks], axis=0)
        wanted = present > 0 if self.settings.subjects else present >= max(present.max(), 1)
        return [int(subject) for subject in chosen[wanted][:FEATURED]]

    def _predict(
        self, landmark: Landmark, sources: list[ParameterSource], featured: list[int]
    ) -> LandmarkRisks:
        found = LandmarkRisks.empty(landmark)
        for doubt, marked in unpredictable(landmark, self.patients).items():
            for k in np.flatnonzero(marked):
                found.doubts[k] = doubt
            left_out = landmark.subjects[marked]
            sources = [replace(s, members=np.setdiff1d(s.members, left_out)) for s in sources]
        for source in sources:
            places = self._fill(found, source, featured, self._by_pairs)
            if not source.conditioning.add_history:
                continue
            for k in places[~(found.columns["pareto_k"][places] <= MOST_PARETO_K)]:
                if self.sources.sampler is None or source.doubt:
                    found.doubts[k] = source.doubt or "unstable_weights"
                    continue
                subject, shape = int(landmark.subjects[k]), found.columns["pareto_k"][k]
                pull = found.columns["pull"][:, k].copy()
                afresh = self.sources.afresh(landmark, subject, source, self.patients.new)
                self._fill(found, afresh, featured)
                found.columns["pareto_k"][k], found.columns["pull"][:, k] = shape, pull
                if self._by_pairs and not afresh.doubt:
                    self._compare_afresh(
                        found, k, replace(afresh, conditioning=source.conditioning)
                    )
                found.refitted.append(subject)
        return found

    def _fill(
        self,
        found: LandmarkRisks,
        source: ParameterSource,
        featured: list[int],
        compare: bool = False,
    ) -> Ints:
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
        at_once = max(FEWEST_AT_ONCE, PAIRS_AT_ONCE // (len(pooled) * -(-cells // CELLS_A_PAIR)))
        name = f"{found.landmark.start!r}/{source.name}"
        rng = None
        if len(places) > (min(at_once, BLOCK) if compare else at_once):
            stream = self.sources.stream(f"{name}/blocks", "assignment to blocks", range(1))
            rng = stream.generator(0)
        for number, share in enumerate(random_blocks(len(places), at_once, rng), 1):
            part = found.landmark.take(places[share])
            drawn = self._drawn(part, source, f"{name}/{number}")
            if self.settings.parameters == "posterior":
                averaged = averaging.over_posterior(part, source.thetas, drawn)
            else:
                averaged = averaging.at_estimates(part, pooled[0], drawn)
            for column, values in averaged.columns.items():
                found.columns[column][..., places[share]] = values
            if compare:
                risks, weights = drawn.risks, averaged.weights
                if self.settings.parameters == "estimates":
                    risks, weights = averaged.columns["risk"][..., None], np.ones((len(part), 1))
                pull = np.abs(averaged.columns["risk"] - risks.mean(axis=2))
                found.columns["pull"][:, places[share]] = pull * source.conditioning.remove_record
                found.blocks += [
                    RiskPairs(places[share][some], pair_signs(risks[:, some], weights[some]))
                    for some in random_blocks(len(part), BLOCK, rng)
                ]
            for k in map(int, np.flatnonzero(np.isin(part.subjects, featured))):
                subject = int(part.subjects[k])
                label = self.patients.subject_ids[subject]
                found.forecasts[subject] = forecast(label, k, part, source.thetas, drawn, averaged)
        return places

    def _drawn(self, part: Landmark, source: ParameterSource, name: str) -> PairedDraws:
        assert source.thetas is not None
        pooled = source.thetas.reshape(-1, source.thetas.shape[2])
        stream = self.sources.stream(name, "random effects", generator_indices(len(pooled)))
        return paired_draws(part, pooled, source.conditioning, stream, self.sources.workers)

    def _compare_afresh(self, found: LandmarkRisks, place: int, source: ParameterSource) -> None:
        """A refitted subject meets its block under its own draws, weighted for each other one."""
        block = next(block for block in found.blocks if place in block.members)
        name = f"{found.landmark.start!r}/{source.name}/block"
        drawn = self._drawn(found.landmark.take(block.members), source, name)
        own = block.members == place
        weights = smoothed_weights(np.where(own[:, None], 0.0, drawn.log_weights))[0]
        signs = pair_signs(drawn.risks, weights)
        block.signs[:, own], block.signs[:, :, own] = signs[:, own], signs[:, :, own]

    def _result(self, found: LandmarkRisks) -> LandmarkResult:
        landmark, columns, ids = found.landmark, found.columns, self.patients.subject_ids
        follow_up = landmark.fit.data.follow_up
        assert follow_up is not None
        counts = validation(self.patients, landmark.subjects, found.in_doubt)
        events = tuple(
            EventRisks(
                event=cause.source.name,
                accuracy=measured,
                unknown_outcomes=self._unknown(found, cause.index),
                **{name: tuple(columns[name][cause.index]) for name in REPORTED},
            )
            for cause, measured in zip(
                landmark.structure.hazards, self._accuracy(found, counts), strict=True
            )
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
            validation=counts,
        )

    def _unknown(self, found: LandmarkRisks, event: int) -> int:
        landmark, follow_up = found.landmark, self.patients.dataset.follow_up
        assert follow_up is not None
        scored = follow_up.take(landmark.subjects[self.usable(found)])
        return unknown_outcomes(scored, event, landmark.start, landmark.stop) * self.scored

    def _accuracy(self, found: LandmarkRisks, counts: Validation | None) -> list[Accuracy | None]:
        """For each event. A doubt of a study subject's risk can stem from its outcome, so none of
        them may be left out."""
        landmark, causes = found.landmark, range(len(found.landmark.structure.hazards))
        withheld = counts.withheld if counts else any(found.doubts)
        if not self.scored or withheld or not len(places := self.usable(found)):
            return [None] * len(causes)
        subjects = landmark.subjects[places]
        stream = self.sources.stream(f"{landmark.start!r}/accuracy", "bootstrap resamples", causes)

        def measured(k: int, ranking: RiskRanking) -> Accuracy | None:
            if (placed := self.outcomes(subjects, k, landmark.start)) is None:
                return None
            at_risk, outcomes = placed
            data = self.patients.dataset.take(subjects[at_risk])
            return accuracy(outcomes, data, ranking.among(at_risk), stream.generator(k))

        return [measured(k, ranking) for k, ranking in enumerate(self.rankings(found))]

    def _rows(
        self, found: LandmarkRisks, result: LandmarkResult, sample: str
    ) -> list[tuple[object, ...]]:
        own = np.isin(found.landmark.subjects, self.patients.in_study)
        return [
            (
                *(subject, event.event, result.landmark, self.settings.window),
                *(found.columns[name][cause, k] for name in REPORTED),
                *(found.columns[name][k] for name in BY_PATIENT),
                *(subject in result.refitted, result.extrapolated),
                *("in_sample" if own[k] else sample, result.doubts[k]),
            )
            for cause, event in enumerate(result.events)
            for k, subject in enumerate(result.subjects)
        ]


def unpredictable(landmark: Landmark, patients: Patients) -> dict[Doubt, Bools]:
    far = np.zeros(len(landmark), bool)
    study, follow_up = landmark.fit.data.subjects, landmark.fit.data.follow_up
    assert follow_up is not None
    # A changing covariate may reach its usual values only later.
    seen = np.column_stack([np.full(len(study), landmark.start), follow_up.time])
    for own, fitted in zip(
        landmark.structure.hazards, landmark.fit.model.structure.hazards, strict=True
    ):
        theirs = np.abs(fitted.columns(study, seen).covariates).max(axis=(0, 1))
        mine = own.columns(landmark.subjects, np.full((len(landmark), 1), landmark.start))
        far |= (np.abs(mine.covariates[:, 0]) > theirs + FAR_OUTSIDE).any(axis=1)
    unknown = patients.known_from[landmark.subjects] > landmark.start
    return {"covariate_far_out": far, "covariate_unknown": unknown}

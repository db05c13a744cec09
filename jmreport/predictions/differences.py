"""Each model's accuracy less the primary's: the same subjects, pairs, weights and resamples.

Every model is held at its estimates: those of the other folds for the study's own subjects, and
those of the whole study for new patients.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jmreport.data import Patients
from jmreport.failures import Failure, attempt
from jmreport.inference.fit import Fit
from jmreport.inference.study import Study
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import FollowUp
from jmreport.predictions.accuracy import auc, bootstrap, brier, interval_of, weighting_of
from jmreport.predictions.averaging import MOST_NODES, MOST_REFINEMENTS, over_effects
from jmreport.predictions.baseline_only import baseline_only
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.outcomes import CensoringWeights
from jmreport.predictions.ranking import TIED, RiskRanking
from jmreport.predictions.running import Prediction, unpredictable
from jmreport.predictions.scoring import followed, too_many
from jmreport.predictions.sources import Estimates, fold_estimates
from jmreport.results.predictions import BASELINE_ONLY, PRIMARY, AccuracyDifference, Interval

FOLDS = 10
_NONE = Interval(value=0, lower=0, upper=0)


@dataclass(frozen=True)
class _Risks:
    values: Floats
    """(causes, subjects), and NaN where the model gives none."""
    common: Floats
    """The same at the whole study's estimates, by which censoring is weighted."""
    on_boundary: bool

    @property
    def lacking(self) -> Bools:
        return np.asarray(np.isnan(self.values).any(axis=0))


@dataclass(frozen=True)
class _Rival:
    fit: Fit
    patients: Patients
    estimates: list[Estimates]
    """One for each fold."""

    def risks(self, subjects: Ints, fold: Ints, time: float, window: float) -> _Risks | Failure:
        """Of these subjects, who are all at risk just after `time`."""
        landmark = Landmark.of(self.fit, self.patients.choosing(subjects), time, window)
        sound = ~np.any(list(unpredictable(landmark, self.patients).values()), axis=0)
        rule = self.fit.rule_within(MOST_NODES, MOST_REFINEMENTS)
        values = np.full((len(self.patients.events), len(subjects)), np.nan)
        for k, estimates in enumerate(self.estimates):
            if len(own := np.flatnonzero(sound & (fold == k))):
                values[:, own] = over_effects(landmark.take(own), estimates.theta, rule)[0]
        common = values.copy()
        if len(self.estimates) > 1 and len(own := np.flatnonzero(sound)):
            common[:, own] = over_effects(landmark.take(own), self.fit.theta, self.fit.rule)[0]
        found = _Risks(values, common, any(each.on_boundary for each in self.estimates))
        if too_many(found.lacking):
            return Failure(f"it gives no risk for {found.lacking.sum()} of {len(subjects)} at risk")
        return found


@dataclass(frozen=True)
class Differences:
    prediction: Prediction
    name: str
    others: Mapping[str, Study | Failure]

    @property
    def folds(self) -> int | None:
        return None if self.prediction.patients.new else self.prediction.settings.folds or FOLDS

    def fields(self) -> dict[str, object]:
        """Those of the prediction's result. An error here leaves its risks standing."""
        rows = attempt(self._rows)
        if isinstance(rows, Failure):
            rows = tuple(
                AccuracyDifference(landmark=time, event=cause.name, model=model, failure=rows.cause)
                for time in self.prediction.settings.landmarks
                for cause in self.prediction.patients.events
                for model in (PRIMARY, *self.others, BASELINE_ONLY)
            )
        return {"differences": rows, "difference_folds": self.folds} if rows else {}

    def _rows(self) -> tuple[AccuracyDifference, ...]:
        """Empty where there is nothing to score."""
        patients, settings = self.prediction.patients, self.prediction.settings
        everyone = patients.dataset.subjects
        known = everyone[followed(patients, everyone)]
        if not self.others or not self.prediction.scored or not len(known):
            return ()
        sources, rows = self.prediction.sources, list[AccuracyDifference]()
        fold = sources.fold_of(self.folds) if self.folds else np.zeros(len(everyone), np.intp)
        primary = attempt(partial(self._rival, sources.study.fit, patients))
        rivals = {PRIMARY: primary}
        for name, other in self.others.items():
            rivals[name] = attempt(partial(self._alternative, other))
        for time in settings.landmarks:
            if not len(subjects := patients.choosing(known).at_risk(time)):
                continue
            rivals[BASELINE_ONLY] = attempt(partial(self._baseline_only, time))
            risks = {
                name: rival
                if isinstance(rival, Failure)
                else attempt(partial(rival.risks, subjects, fold[subjects], time, settings.window))
                for name, rival in rivals.items()
            }
            rows += self._compared(time, subjects, fold[subjects], risks)
        return tuple(rows)

    def _rival(self, fit: Fit, patients: Patients) -> _Rival | Failure:
        sources = self.prediction.sources
        if fit.failure is not None:
            return Failure(f"its fit failed: {fit.failure}")
        if self.folds is None:
            return _Rival(fit, patients, [Estimates.of(fit)])
        if fit.information is None:
            return Failure("its estimates were imported, so it cannot be refitted without a fold")
        if fit is sources.study.fit:
            each = sources.refits(self.folds)
        else:
            each = fold_estimates(fit, sources.fold_of(self.folds), self.folds, sources.workers)
        if None in each:
            return Failure(f"its refit failed in {each.count(None)} of {self.folds} folds")
        return _Rival(fit, patients, [estimates for estimates in each if estimates])

    def _alternative(self, other: Study | Failure) -> _Rival | Failure:
        if isinstance(other, Failure):
            return Failure(f"its fit failed: {other.cause}")
        if (theirs := other.cohort.patients.get(self.name)) is None:
            return Failure("it lacks this prediction")
        study = self.prediction.sources.study
        pairs = (study.cohort.everyone, other.cohort.everyone), (self.prediction.patients, theirs)
        if any((a.subject_ids, a.new) != (b.subject_ids, b.new) for a, b in pairs):
            return Failure("it has other subjects")
        if not all(_same_events(*pair) for pair in pairs):
            return Failure("it has other events or follow-up")
        return self._rival(other.fit, theirs)

    def _baseline_only(self, time: float) -> _Rival | Failure:
        everyone = self.prediction.sources.study.cohort.everyone
        return self._rival(*baseline_only(everyone, self.prediction.patients, time))

    def _compared(
        self, time: float, subjects: Ints, fold: Ints, risks: dict[str, _Risks | Failure]
    ) -> Iterator[AccuracyDifference]:
        patients, sources = self.prediction.patients, self.prediction.sources
        failures = {name: own.cause for name, own in risks.items() if isinstance(own, Failure)}
        given = {name: own for name, own in risks.items() if isinstance(own, _Risks)}
        kept = np.ones(len(subjects), bool)
        for own in given.values():
            kept &= ~own.lacking
        causes = range(len(patients.events))
        stream = sources.stream(f"{time!r}/differences", "bootstrap resamples", causes)
        for k in causes:
            placed, scored = self.prediction.outcomes(subjects[kept], k, time), kept.copy()
            if placed is not None:
                scored[kept] = placed[0]
            data = patients.dataset.take(subjects[scored])
            rankings = {
                name: replace(
                    RiskRanking.of(own.values[k, scored], fold[scored]),
                    common=own.common[k, scored],
                )
                for name, own in given.items()
            }
            found, why = {}, "the primary model cannot be scored"
            if placed is None:
                why = "too many outcomes are unknown, since their events lie in intervals"
            elif PRIMARY in given:
                why = "no case can be set against someone followed event-free"
                if (outcomes := placed[1]).telling:
                    weighting = weighting_of(outcomes, data, rankings[PRIMARY])
                    found = _paired(rankings, weighting, stream.generator(k))
            for name in risks:
                row = {"landmark": time, "event": patients.events[k].name, "model": name}
                if name in found:
                    known = {"subjects": len(data), "on_boundary": given[name].on_boundary}
                    yield AccuracyDifference.model_validate(row | known | found[name])
                else:
                    yield AccuracyDifference.model_validate(
                        row | {"failure": failures.get(name, why)}
                    )


def _paired(
    rankings: dict[str, RiskRanking], weighting: CensoringWeights, rng: np.random.Generator
) -> dict[str, dict[str, object]]:
    """The measures of each model, the primary being the first. Empty if no fold has a pair."""
    case, primary = weighting.outcomes.case, rankings[PRIMARY]

    def measures(copies: Floats) -> Floats:
        weights = weighting.weights(copies)
        each = [(auc(r, case, weights), brier(r.risks, case, weights)) for r in rankings.values()]
        return np.transpose(each, (2, 0, 1))

    values = measures(np.ones((1, len(case))))[0]
    if np.isnan(values).any():
        return {}
    resampled, found = bootstrap(measures, len(case), rng), {}
    for k, (name, ranking) in enumerate(rankings.items()):
        gaps = map(
            interval_of, values[k] - values[0], (resampled[:, k] - resampled[:, 0]).T, strict=True
        )
        same = np.allclose(ranking.risks, primary.risks, rtol=TIED, atol=0)
        area, error = (None, None) if name == PRIMARY else (_NONE, _NONE) if same else gaps
        found[name] = {"auc": values[k, 0], "brier": values[k, 1]}
        found[name] |= {"auc_difference": area, "brier_difference": error}
    return found


def _same_events(one: Patients, other: Patients) -> bool:
    a, b = one.dataset.follow_up, other.dataset.follow_up
    if a is None or b is None or [c.name for c in one.events] != [c.name for c in other.events]:
        return False
    return all(map(np.array_equal, _record(a), _record(b), strict=True))


def _record(follow_up: FollowUp) -> list[Floats | Ints]:
    """Without the starts of intervals: a model that takes found times as exact can be scored."""
    seen = (own.unit for _, own in sorted(follow_up.recurrences.items()))
    times = (own.time for _, own in sorted(follow_up.recurrences.items()))
    return [follow_up.entry, follow_up.time, follow_up.cause, *seen, *times]

"""python -m validation.accuracy [DESIGN ...]: the accuracy of predictions, against known truths.

Each simulated study has 200 subjects, followed for up to 8 years and seen every half year. It is
scored at year 1 for a window of 3, by the default and by ten folds at the estimates. The target is
the true score's AUC on the same subjects' uncensored outcomes or, where withdrawal depends on the
marker, the value that the same predictions have on those outcomes.

The same model is also scored, at its estimates, on 2,000 new patients. The slope on their
uncensored outcomes is the target of every method's calibration slope.
"""

import argparse
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy import special, stats

from jmreport.engine.posterior import with_posterior
from jmreport.model.arrays import Bools, Floats
from jmreport.parallel import Workers
from jmreport.predictions.accuracy import accuracy, auc, weighting_of
from jmreport.predictions.outcomes import Outcomes
from jmreport.predictions.running import Prediction
from jmreport.predictions.slope import calibration_slope
from jmreport.predictions.sources import ParameterSources
from validation.files import Tables, planned_from

SUBJECTS, END, LANDMARK, WINDOW = 200, 8.0, 1.0, 3.0
NEW_PATIENTS = 2000
VISITS, ERROR_SD, NOISE = np.arange(0, END, 0.5), 0.5, [f"x{k}" for k in range(12)]
AT_LANDMARK = {"landmarks": [LANDMARK], "window": WINDOW}
PREDICTIONS = {
    "default": AT_LANDMARK,
    "folds": AT_LANDMARK | {"parameters": "estimates", "folds": 10},
}
ROUND = 10


@dataclass(frozen=True)
class Design:
    formula: str
    levels: tuple[float, ...] = (0.0,)
    """Log hazard ratios of equally likely arms."""
    association: float = 0.0
    """Of a marker that is a standard normal random intercept, measured with error."""
    leaving: float = 0.0
    """Log odds ratio of withdrawing after a visit, for each unit of the marker seen there."""
    competing: float = 0.0
    """The hazard of another event. With it, half of the subjects enter during the first 2 years."""


DESIGNS = {
    "arm": Design("~ arm", (-0.3, 0.3)),
    "three_levels": Design("~ arm", (-0.6, 0.0, 0.6)),
    "noise": Design("~ " + " + ".join(NOISE)),
    "weak_marker": Design("~ 1", association=0.3),
    "withdrawal": Design("~ 1", association=1.0, leaving=1.0),
    "competing_late": Design("~ arm", (-0.4, 0.4), competing=0.06),
}


def simulate(design: Design, rng: np.random.Generator, size: int) -> tuple[Tables, Floats, Bools]:
    """The tables, each subject's true score, and whether it would have been a case."""
    arm, level = rng.integers(len(design.levels), size=size), rng.standard_normal(size)
    log_ratio = np.array(design.levels)[arm]
    entry = np.maximum(rng.uniform(-2, 2, size), 0) * bool(design.competing)
    death = entry + rng.exponential(10 * np.exp(-log_ratio - design.association * level))
    other = entry + rng.exponential(1 / max(design.competing, 1e-9), size)
    marker = level[:, None] + rng.normal(0, ERROR_SD, (size, len(VISITS)))
    censoring = np.minimum(entry + rng.exponential(30, size), END)
    if design.leaving:
        leaves = rng.random(marker.shape) < special.expit(-3 + design.leaving * marker)
        gone = np.where(leaves, VISITS + rng.uniform(0, 0.5, marker.shape), END)
        censoring = np.minimum(censoring, gone.min(axis=1))
    ends = np.array([censoring, death, other])
    subjects = {"id": np.arange(size), "entry": entry, "years": ends.min(axis=0)}
    subjects |= {"status": ends.argmin(axis=0), "arm": np.array(list("abc"))[arm]}
    subjects |= dict(zip(NOISE, rng.standard_normal((len(NOISE), size)), strict=True))
    who, visit = np.nonzero(ends.min(axis=0)[:, None] >= VISITS)
    visits = {"id": who, "year": VISITS[visit], "marker": marker[who, visit]}
    # Everyone at risk has the same visits, so the true risk rises with their mean.
    score = log_ratio + design.association * marker[:, VISITS <= LANDMARK].mean(axis=1)
    case = death <= np.minimum(other, LANDMARK + WINDOW)
    return {"subjects": subjects, "visits": visits}, score, case


def spec_of(design: Design, index: int, draws: int) -> dict[str, Any]:
    events: dict[str, Any] = {"death": {"status": [1], "formula": design.formula}}
    spec: dict[str, Any] = {
        "jmreport": 1,
        "study": {"id": "accuracy", "title": "A simulated trial", "version": "1"},
        "seeds": {"master": index},
        "data": {"subjects": {"file": "subjects.csv", "id": "id"}},
        "survival": {"time": "years", "status": "status", "censored": [0], "events": events},
        "posterior": {"chains": 1, "draws": draws},
    }
    if design.association:
        spec["data"]["visits"] = {"file": "visits.csv", "id": "id", "time": "year"}
        marker = {"family": "gaussian", "formula": "marker ~ 1", "random": "~ 1"}
        spec["endpoints"], events["death"]["association"] = {"marker": marker}, {"marker": "value"}
    if design.competing:
        spec["survival"]["entry"], events["other"] = "entry", {"status": [2]}
    new = {role: own | {"file": f"new_{own['file']}"} for role, own in spec["data"].items()}
    external = AT_LANDMARK | {"parameters": "estimates", "data": new}
    return spec | {"predictions": {"external": external} | PREDICTIONS}


def one_study(name: str, index: int, draws: int) -> Iterator[dict[str, Any]]:
    """A row for each method and measure. One short chain is scored whether or not it has mixed."""
    design, rng = DESIGNS[name], np.random.default_rng([zlib.crc32(name.encode()), index])
    own, new = simulate(design, rng, SUBJECTS), simulate(design, rng, NEW_PATIENTS)
    tables = {**own[0], **{f"new_{table}": rows for table, rows in new[0].items()}}
    planned = planned_from(spec_of(design, index, draws), tables)
    study = with_posterior(planned.fitted(), planned.posterior, Workers())[0]
    fresh_slope = np.nan
    for method, settings in planned.spec_file.spec.predictions.items():
        patients = study.cohort.patients[method]
        _, true_score, would_be_case = new if patients.new else own
        prediction = Prediction(
            settings, patients, ParameterSources(study, method, planned.posterior, Workers())
        )
        (found,) = prediction.at_landmarks()
        if "refit_failed" in found.doubts:
            continue
        found.doubts = [None] * len(found.doubts)
        ranking, data = (
            prediction.rankings(found)[0],
            patients.dataset.take(found.landmark.subjects),
        )
        outcomes = Outcomes(data.follow_up, 0, LANDMARK + WINDOW)
        measured = accuracy(outcomes, data, ranking, rng)
        ids = np.array(patients.subject_ids, int)[found.landmark.subjects]
        case, score, alike = would_be_case[ids], true_score[ids], np.ones((1, len(ids)))
        area = stats.mannwhitneyu(score[case], score[~case]).statistic / case.sum() / (~case).sum()
        if design.leaving:
            area = auc(ranking, case, alike)[0]
        if patients.new:
            fresh_slope = calibration_slope(ranking.risks, case, alike)[0]
        groups = weighting_of(outcomes, data, ranking).groups
        shares = np.bincount(groups, case) / np.bincount(groups)
        pairs = {"auc": (measured.auc, area), "slope": (measured.calibration_slope, fresh_slope)}
        pairs["brier"] = measured.brier, np.mean((case - ranking.risks) ** 2)
        pairs["ratio"] = measured.observed_over_expected, case.mean() / ranking.risks.mean()
        # The number of groups varies, so each is named by the sixth of the subjects that it holds.
        for k, group in enumerate(np.quantile(groups, np.arange(1, 12, 2) / 12, method="lower"), 1):
            pairs[f"observed {k}"] = measured.groups[group].observed, shares[group]
        for measure, (interval, target) in pairs.items():
            labels = {"design": name, "method": method, "measure": measure, "study": index}
            yield labels | dict(interval) | {"target": target}


def _studies(draws: int, studies: Sequence[tuple[str, int]]) -> list[list[dict[str, Any]]]:
    return [list(one_study(name, index, draws)) for name, index in studies]


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """`covers` is the share of intervals that hold the mean target, or for a slope the study's own.
    A slope divides by an estimated effect and has no steady mean, so read its medians."""
    keys = ["design", "method", "measure"]
    truth = rows.groupby(keys).target.transform("mean").mask(rows.measure == "slope", rows.target)
    rows = rows.assign(bias=rows.value - rows.target, covers=truth.between(rows.lower, rows.upper))
    means = {name: (name, "mean") for name in ("value", "target", "bias", "covers")}
    medians = {f"median_{name}": (name, "median") for name in ("value", "target")}
    return rows.groupby(keys).agg(
        studies=("study", "size"), **means, error=("bias", "sem"), **medians
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.accuracy")
    parser.add_argument("designs", nargs="*", metavar="DESIGN", help=", ".join(DESIGNS))
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=cpu_count())
    parser.add_argument("--out", type=Path, default=Path("output/validation/accuracy.csv"))
    options = parser.parse_args()
    if unknown := set(options.designs) - set(DESIGNS):
        parser.error(f"no such design: {', '.join(unknown)}")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    rows, task = [], partial(_studies, options.draws)
    for first in range(0, options.studies, ROUND):
        indices = range(first, min(first + ROUND, options.studies))
        studies = [(name, index) for name in options.designs or DESIGNS for index in indices]
        rows += [row for own in Workers(options.jobs).map("Studies", task, studies) for row in own]
        pd.DataFrame(rows).to_csv(options.out, index=False)
    print(summary(pd.DataFrame(rows)).round(3).to_string())


if __name__ == "__main__":
    main()

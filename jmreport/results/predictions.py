"""Risks in a window after each landmark, their numerical checks, and their accuracy."""

from typing import Literal

from jmreport.results.base import Number, Numbers, Record
from jmreport.results.influence import TrajectoryRecord

Doubt = Literal[
    "chain_not_mixed",
    "unstable_weights",
    "refit_failed",
    "fit_on_boundary",
    "fold_on_boundary",
    "covariate_unknown",
    "covariate_far_out",
]
"""Why a prediction is inconclusive. Its weights are unstable where k̂ is above 0.7, or cannot be
computed, and there is no refit to be had, as with imported draws."""

PRIMARY, BASELINE_ONLY = "primary", "baseline only"


class Interval(Record):
    """With a 95% bootstrap interval over subjects, which holds the predictions fixed."""

    value: Number
    lower: Number
    upper: Number


class CalibrationGroup(Record):
    subjects: int
    predicted: Number
    observed: Interval


class Accuracy(Record):
    """Weighted for censoring. Those with another event first count as not having this one."""

    events: int
    other_events: int
    censored: int
    """Within the window, and so known only through the weights."""
    event_free: int
    auc: Interval
    brier: Interval
    null_brier: Number
    """Of giving everyone the observed risk."""
    groups: tuple[CalibrationGroup, ...]
    method: Literal["pooled", "pairwise"] = "pooled"
    """`pooled` is the biased method of version 0.2.0, which ranked risks from different parameters
    against each other, under one censoring curve."""
    calibration_slope: Interval | None = None
    """Of the outcome on the logit of the risk. It has no value where the risks do not vary, or
    part all cases from all controls. This and the next are None in runs from before them."""
    observed_over_expected: Interval | None = None


class Validation(Record):
    """The new patients at risk at a landmark, each counted under the first of these that fits."""

    in_study: int
    """They cannot be told apart from the study's own subjects."""
    no_outcome: int
    in_doubt: int
    usable: int
    withheld: Literal["listed", "in_doubt"] | None = None
    """Why even those are not scored: `subjects` chose among them, or too many are in doubt."""


class AccuracyDifference(Record):
    """One model's accuracy out of sample, and that less the primary model's."""

    landmark: float
    event: str
    model: str
    failure: str | None = None
    subjects: int | None = None
    auc: Number = None
    brier: Number = None
    auc_difference: Interval | None = None
    brier_difference: Interval | None = None
    on_boundary: bool = False
    """Some of the estimates behind its risks lie on a boundary."""


class EventRisks(Record):
    """One entry for each of the landmark's subjects. Of a recurrent event, the risk is that of its
    next occurrence."""

    event: str
    risk: Numbers
    lower: Numbers
    upper: Numbers
    mcse: Numbers
    plug_in: Numbers
    mean_hazard: Numbers
    accuracy: Accuracy | None = None
    """Only out of sample, for the whole cohort, with events and event-free subjects to compare."""
    unknown_outcomes: int = 0
    """Of those to be scored, how many had an event in an interval that leaves open whether they
    were at risk, or whether they are cases. Those events are placed at random in their intervals,
    unless that would leave too much to chance, and accuracy is then withheld."""


class LandmarkResult(Record):
    landmark: float
    subjects: tuple[str, ...]
    not_at_risk: int
    """Subjects who had left, had an event or not yet entered, and so get no prediction."""
    extrapolated: bool
    """The window ends after the longest follow-up."""
    events: tuple[EventRisks, ...]
    doubts: tuple[Doubt | None, ...]
    pareto_k: Numbers
    """Of each subject's weights, before any refit; None at the estimates."""
    refitted: tuple[str, ...]
    """Subjects whose k̂ was above 0.7, for whom the posterior was sampled afresh."""
    least_draw: Number
    greatest_draw: Number
    """The range of the risks over all single draws."""
    grid_change: Number
    """The largest change in a single draw's risk, on a time grid twice as fine."""
    effects_r_hat: Number
    effects_ess: Number
    """The worst over all subjects' random effects."""
    validation: Validation | None = None
    """For new patients, unless all can be scored or none has an outcome."""


class RiskCurve(Record):
    """From the landmark to the end of its window, with a 95% interval."""

    event: str
    times: Numbers
    risk: Numbers
    lower: Numbers
    upper: Numbers


class EffectTrace(Record):
    effect: str
    traces: tuple[Numbers, ...]


class Forecast(Record):
    """One patient at one landmark. Trajectories are at the mean parameters and effects."""

    subject: str
    landmark: float
    trajectories: tuple[TrajectoryRecord, ...]
    curves: tuple[RiskCurve, ...]
    effects: tuple[EffectTrace, ...]


class PredictionResult(Record):
    id: str
    parameters: Literal["posterior", "estimates"]
    window: float
    folds: int | None
    sample: Literal["new_patients", "reweighted", "folds", "in_sample"]
    """How each subject's own later data were kept out of the parameters; `in_sample` if not."""
    failure: str | None = None
    landmarks: tuple[LandmarkResult, ...] = ()
    forecasts: tuple[Forecast, ...] = ()
    """For the first few subjects listed, or else the first few by id at the last landmark."""
    differences: tuple[AccuracyDifference, ...] = ()
    """With `alternatives`: by landmark and event, the primary model, each alternative, and the
    baseline-only model."""
    difference_folds: int | None = None
    """None for new patients, who need no folds."""

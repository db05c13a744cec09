"""The rows of the validation study: a truth, and the statistics that exist to find it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from jmreport.spec.checks.reference import Refits
from validation import hard_model
from validation.estimates import Design
from validation.event_histories import DESIGNS
from validation.generator import Conduct, Truth

Targets = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Row:
    departure: str
    truth: Truth = field(default_factory=Truth)
    targets: Targets = ()
    """Check and statistic. With none, every statistic is of interest."""
    conduct: Conduct = field(default_factory=Conduct)
    whole_report: bool = False
    """Every check runs, although some are targets."""
    fixed: bool = False
    """Each `refit` check runs with `fixed` instead."""
    both_orderings: bool = False
    marker: dict[str, object] = field(default_factory=dict)
    """Keys that replace those of the marker's endpoint."""
    death: dict[str, object] = field(default_factory=dict)
    """The same for the event."""
    marker_alone: bool = False
    """The study has no count."""
    design: Design | None = None
    """Another spec and generator, in place of all the above."""
    refits: Refits = "exact"
    """The studies share one pool of replicates, so none may choose its own estimator."""
    studies_of: str | None = None
    """Another row, whose very studies this one checks."""

    def of_interest(self, table: pd.DataFrame) -> pd.DataFrame:
        pairs = zip(table.check, table.statistic, strict=True)
        return table[[pair in self.targets or not self.targets for pair in pairs]]


POPULATION, CONDITIONAL = "residuals.population", "residuals.conditional"
SEQUENTIAL, ORDERINGS, PAIR = "residuals.sequential", "sequential.orderings", "(marker, seizures)"
OVER_TIME, FORM, EFFECTS = "events.proportional_hazards", "events.form", "effects.distribution"

# None of these rules is a logistic regression on hinges of normal scores, as the fitted process is.
PATTERNS = {
    "weak": Conduct(withdraws=lambda seen: ndtr(-1.12 + 0.2 * seen.marker)),
    "strong": Conduct(withdraws=lambda seen: -np.expm1(-0.125 * np.exp(1.5 * seen.marker))),
    "threshold": Conduct(withdraws=lambda seen: np.where(seen.marker > 0.9, 0.7, 0.05)),
    "change": Conduct(withdraws=lambda seen: np.where(seen.change > 0.5, 0.6, 0.08)),
    "stopping": Conduct(stops=lambda seen: ndtr(-1.2 + seen.marker)),
    "retests": Conduct(retested=lambda seen: np.where(seen.marker > 0.6, 0.8, 0.02)),
    "uncounted": Conduct(uncounted=lambda seen: np.where(seen.marker > 0.4, 0.7, 0.05)),
    "visit_at_death": Conduct(visit_at_death=0.8),
}
AT_RANDOM = {
    "withdrawing_at_random": Conduct(withdraws=lambda seen: 0.13),
    "uncounted_at_random": Conduct(uncounted=lambda seen: 0.25),
    "complete": Conduct(),
}
"""Each loses as many measurements as the patterns that it stands beside."""
BESIDE = dict.fromkeys(
    ("weak", "strong", "threshold", "change", "stopping"), "withdrawing_at_random"
) | {
    "uncounted": "uncounted_at_random",
    "retests": "complete",
    "visit_at_death": "complete",
}
SEVERAL_FAULTS = Row(
    "several faults at once, each too small to be found every time",
    Truth(
        bend=0.06,
        age_effect=0.3,
        dependence=-0.2,
        extra_zeros=0.04,
        classes=0.8,
        crossing=2.5,
        early_hazard=2.3,
    ),
    (
        (POPULATION, "trend(marker, age)"),
        (POPULATION, "trend(marker, time)"),
        (CONDITIONAL, "trend(marker, time)"),
        (SEQUENTIAL, "trend(marker, time)"),
        *(
            (f"associations.{target}", "pearson" + PAIR)
            for target in ("population", "conditional", "sequential")
        ),
        ("discrepancies.zeros", "discrepancy"),
        ("discrepancies.correlation", "discrepancy"),
        ("discrepancies.conditional_zeros", "discrepancy"),
        ("events.incidence", "incidence(death)"),
        (OVER_TIME, "proportional_hazards(death, arm)"),
        (EFFECTS, "kurtosis(marker, Intercept)"),
    ),
)

SERIAL = (SEQUENTIAL, "serial_correlation(marker)"), (SEQUENTIAL, "variogram(marker)")
EXPONENTIAL = {"serial": "exponential"}
# For each: the truth, the keys that state it, those of a model without it, and what finds that.
ADDITIONS: dict[str, tuple[Truth, dict[str, object], dict[str, object], Targets]] = {
    "exponential": (Truth(autocorrelation=0.5), {**EXPONENTIAL}, {}, SERIAL),
    "noise": (
        Truth(autocorrelation=0.4, noise=0.3),
        {"serial": "exponential_with_noise"},
        {**EXPONENTIAL},
        SERIAL,
    ),
    "unstructured": (
        Truth(echo=0.5, spread_growth=0.14, association=lambda marker, time: 0 * marker),
        {"serial": "unstructured", "random": None},
        {**EXPONENTIAL, "random": None, "spread": "~ year"},
        SERIAL,
    ),
    "spread": (
        Truth(spread_growth=0.14),
        {"spread": "~ year"},
        {},
        ((SEQUENTIAL, "spread(marker, time)"), (CONDITIONAL, "spread(marker, time)")),
    ),
    "limits": (
        Truth(floor=-0.8, ceiling=1.5),
        {"limits": {"lower": -0.8, "upper": 1.5}},
        {},
        ((POPULATION, "qq(marker)"), (SEQUENTIAL, "qq(marker)")),
    ),
    "poly": (
        Truth(bend=0.06, association=lambda marker, time: marker + 0.06 * (time - 2) ** 2),
        {"formula": "marker ~ poly(year, 2) + arm"},
        {},
        ((SEQUENTIAL, "trend(marker, time)"), (CONDITIONAL, "trend(marker, time)")),
    ),
    "log_link": (
        Truth(exponentiated=True),
        {"link": "log"},
        {},
        ((POPULATION, "qq(marker)"), (SEQUENTIAL, "qq(marker)")),
    ),
    "no_correlation": (Truth(), {**EXPONENTIAL}, {}, ()),
}
CONDUCT_OF = {"exponential": PATTERNS["strong"], "noise": PATTERNS["retests"]}
CONDUCT_OF |= {"unstructured": PATTERNS["threshold"]}


def _with_and_without(name: str) -> dict[str, Row]:
    truth, stated, lacking, targets = ADDITIONS[name]
    right = Row("none", truth, (), CONDUCT_OF.get(name, Conduct()), marker_alone=True)
    wrong = replace(right, departure=f"{stated} is left out", targets=targets, marker=lacking)
    rows = {f"with_{name}": replace(right, marker=stated)}
    return rows | {f"without_{name}": wrong} if targets else rows


CROSSING = Truth(crossing=3, log_hazard=-1.98)
ENDING = Truth(association=lambda marker, time: 1.5 * marker * (time < 1), log_hazard=-1.9)
# Each truth, with the keys of the event that state it.
CHANGES: dict[str, tuple[Truth, dict[str, object]]] = {
    "crossing": (CROSSING, {"formula": "~ arm + arm:I(time > 2)"}),
    "ending": (ENDING, {"association": {"marker": ["value", "value:I(time > 1)"]}}),
    "switching": (Truth(switching=0.4), {"formula": "~ arm + switched"}),
}

ROWS = {
    "right": Row("none", both_orderings=True),
    "right_fixed": Row("none", fixed=True),
    **{
        name: Row(
            "none",
            conduct=conduct,
            both_orderings=name == "uncounted",
        )
        for name, conduct in PATTERNS.items()
    },
    "boundary": Row(
        "none; the model has a random slope whose variance is nil", marker={"random": "~ year"}
    ),
    **{name: row for each in ADDITIONS for name, row in _with_and_without(each).items()},
    **{
        f"with_{name}": Row("none", truth, death=stated, marker_alone=True)
        for name, (truth, stated) in CHANGES.items()
    },
    **{name: Row("none", design=DESIGNS[name]) for name in DESIGNS if name != "as_if_exact"},
    **{
        f"power_{name}": replace(SEVERAL_FAULTS, conduct=conduct)
        for name, conduct in (PATTERNS | AT_RANDOM).items()
    },
    "crossing": Row(
        "the arm's hazard ratio is 3 up to year 2, and then 1/3",
        CROSSING,
        ((OVER_TIME, "proportional_hazards(death, arm)"),),
        whole_report=True,
    ),
    "u_shape": Row(
        "the log hazard rises with the square of the marker",
        Truth(association=lambda marker, time: 0.6 * marker**2),
        tuple((FORM, f"{kind}(death, value(marker))") for kind in ("form", "curvature")),
        whole_report=True,
    ),
    "ending": Row(
        "the association is 1.5 for a year, and then 0",
        ENDING,
        ((OVER_TIME, "proportional_hazards(death, value(marker))"),),
        whole_report=True,
    ),
    "mixture": Row(
        "the marker's intercepts form two equal classes, four SDs apart",
        Truth(classes=0.8),
        tuple((EFFECTS, f"{kind}(marker, Intercept)") for kind in ("effect_qq", "kurtosis")),
        whole_report=True,
    ),
    "missing_association": Row(
        "each unit of the count's log mean adds 1.2 to the log hazard",
        Truth(count_association=1.2),
        (("events.association", "missing_association(death, value(seizures))"),),
    ),
    "terminal_rise": Row(
        "the marker is higher by 0.5 in the year before a death",
        Truth(terminal_rise=0.5),
        (("events.last_visit", "last_residual(death, marker)"),),
    ),
    "unforeseen": Row(
        "none; a high marker leads to withdrawal in one arm, and a low one in the other",
        targets=(("dropout.outcomes", "leaving(marker)"),),
        conduct=Conduct(withdraws=lambda seen: ndtr(-1.3 + seen.marker * (2 * seen.arm - 1))),
    ),
    "distribution": Row(
        "marker errors t with 3 df; counts negative binomial with size 5",
        Truth(marker_tails=3, count_size=5),
        (
            (CONDITIONAL, "qq(marker)"),
            (CONDITIONAL, "histogram(marker)"),
            (CONDITIONAL, "dispersion(seizures)"),
        ),
    ),
    "serial_and_zeros": Row(
        "marker errors autoregressive, 0.5 from visit to visit; 6% of counts set to zero",
        Truth(autocorrelation=0.5, extra_zeros=0.06),
        (
            (POPULATION, "serial_correlation(marker)"),
            (CONDITIONAL, "serial_correlation(marker)"),
            (SEQUENTIAL, "serial_correlation(marker)"),
            (POPULATION, "variogram(marker)"),
            (CONDITIONAL, "variogram(marker)"),
            (SEQUENTIAL, "variogram(marker)"),
            (CONDITIONAL, "zeros(seizures)"),
            ("discrepancies.zeros", "discrepancy"),
            ("discrepancies.conditional_zeros", "discrepancy"),
        ),
    ),
    "mean_and_spread": Row(
        "marker mean bent by 0.05 (t − 2)², and higher by 0.4 for ten years of age and by 0.6 at "
        "one site; its error SD grows 15% a year",
        Truth(bend=0.05, spread_growth=0.14, age_effect=0.4, site_effect=0.6),
        (
            (CONDITIONAL, "trend(marker, time)"),
            (CONDITIONAL, "spread(marker, time)"),
            (POPULATION, "trend(marker, age)"),
            (POPULATION, "mean(marker)"),
        ),
    ),
    "dependence": Row(
        "right margins; normal scores at one visit correlated 0.35",
        Truth(dependence=0.35),
        (
            *(("associations.population", s + PAIR) for s in ("pearson", "spearman", "distance")),
            (ORDERINGS, "pearson" + PAIR),
            ("associations.sequential", "pearson" + PAIR),
            ("discrepancies.correlation", "discrepancy"),
        ),
    ),
    "tails": Row(
        "right margins; a t copula with 0.25 df and zero correlation",
        Truth(copula_tails=0.25),
        tuple(("associations.conditional", s + PAIR) for s in ("upper_tail", "lower_tail")),
    ),
    "hazard": Row(
        "hazard three times as high in the second year",
        Truth(early_hazard=3),
        (("events.incidence", "incidence(death)"), ("discrepancies.early_deaths", "discrepancy")),
    ),
    "hard": Row("none", design=hard_model.HARD),
    "power_hard": Row(
        SEVERAL_FAULTS.departure,
        targets=hard_model.TARGETS,
        whole_report=True,
        design=hard_model.WITH_FAULTS,
    ),
}
ROWS |= {
    f"{name}_working": replace(ROWS[name], refits="working", studies_of=name)
    for name in ("right", "power_complete", "hard", "power_hard")
}

"""The rows of the validation study: a truth, and the statistics that exist to find it."""

from dataclasses import dataclass

import pandas as pd

from validation.generator import Truth


@dataclass(frozen=True)
class Row:
    departure: str
    truth: Truth
    targets: tuple[tuple[str, str], ...] = ()
    """Check and statistic. With none, every check runs, under both references."""

    def of_interest(self, table: pd.DataFrame) -> pd.DataFrame:
        pairs = zip(table.check, table.statistic, strict=True)
        return table[[pair in self.targets or not self.targets for pair in pairs]]


POPULATION, CONDITIONAL = "residuals.population", "residuals.conditional"
SEQUENTIAL, PAIR = "sequential.orderings", "(marker, seizures)"

ROWS = {
    "right": Row("none", Truth()),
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
            (SEQUENTIAL, "pearson" + PAIR),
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
    "dropout": Row(
        "each unit of the marker quadruples the odds of withdrawing, and of missing the next visit",
        Truth(leaving=1.4, skipping=1.4),
        (("dropout.outcomes", "leaving(marker)"), ("dropout.outcomes", "visit_gap(marker)")),
    ),
    "missing": Row(
        "each unit of the marker doubles the odds that the count is missing at that visit",
        Truth(uncounted=0.7),
        (("dropout.outcomes", "missing(marker, seizures)"),),
    ),
}

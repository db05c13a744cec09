"""python -m validation.monte_carlo_error: risks' stated errors, against repeated runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import yaml
from joblib import cpu_count

from jmreport.engine.analysis import analyse
from jmreport.parallel import Workers
from validation.files import planned_from

SPEC = Path(__file__).parents[1] / "studies/pbc/bilirubin.yaml"
SEEDS = 50


def risks(seeds: Sequence[int]) -> list[pd.DataFrame]:
    spec, tables = yaml.safe_load(SPEC.read_text()), []
    for section in ("residuals", "discrepancies", "deletions"):
        del spec[section]
    del spec["predictions"]["risk_at_estimates"]
    for source in ("subjects", "visits"):
        spec["data"][source]["file"] = str(SPEC.parent / spec["data"][source]["file"])
    spec["automatic_checks"] = {"reference": "none"}
    spec["posterior"] = {"chains": 4, "draws": 250}
    for seed in seeds:
        analysis = analyse(planned_from(spec | {"seeds": {"master": seed}}, {}), Workers())
        tables.append(analysis.tables["predictions.posterior_risk"])
    return tables


def main() -> None:
    subjects = pd.concat(Workers(cpu_count()).map("Seeds", risks, range(SEEDS))).groupby("subject")
    ratios = subjects.mcse.mean() / subjects.risk.std()
    low, median, high = ratios.quantile([0.05, 0.5, 0.95])
    print(f"Stated error over the SD across {SEEDS} seeds, for {len(ratios)} subjects:")
    print(f"median {median:.3f}; 90% of subjects between {low:.2f} and {high:.2f}")


if __name__ == "__main__":
    main()

"""python -m validation.monte_carlo_error: risks' stated errors, against repeated runs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml
from joblib import cpu_count

from jmreport.engine import plan
from jmreport.engine.analysis import analyse
from jmreport.parallel import Workers

SPEC = Path(__file__).parents[1] / "studies/pbc/bilirubin.yaml"
SEEDS = 50


def risks(seeds):
    spec, tables = yaml.safe_load(SPEC.read_text()), []
    for section in ("residuals", "discrepancies", "deletions"):
        del spec[section]
    del spec["predictions"]["risk_at_estimates"]
    for source in ("subjects", "visits"):
        spec["data"][source]["file"] = str(SPEC.parent / spec["data"][source]["file"])
    with TemporaryDirectory() as folder:
        for seed in seeds:
            changed = {"seeds": {"master": seed}, "automatic_checks": {"reference": "none"}}
            changed["posterior"] = {"chains": 4, "draws": 250}
            Path(folder, "study.yaml").write_text(yaml.safe_dump(spec | changed))
            analysis = analyse(plan(Path(folder, "study.yaml")), Workers())
            tables.append(analysis.tables["predictions.posterior_risk"])
    return tables


def main():
    subjects = pd.concat(Workers(cpu_count()).map("Seeds", risks, range(SEEDS))).groupby("subject")
    ratios = subjects.mcse.mean() / subjects.risk.std()
    low, median, high = ratios.quantile([0.05, 0.5, 0.95])
    print(f"Stated error over the SD across {SEEDS} seeds, for {len(ratios)} subjects:")
    print(f"median {median:.3f}; 90% of subjects between {low:.2f} and {high:.2f}")


if __name__ == "__main__":
    main()

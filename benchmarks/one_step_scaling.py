"""python -m benchmarks.one_step_scaling: one-step deletions of every subject, as studies grow."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from benchmarks.timing import STUDIES, seconds
from jmreport.checks.influence.deletions import run_deletion
from jmreport.engine import plan
from jmreport.parallel import Workers, one_core
from jmreport.spec.deletions import DeletionSettings

SIZES = (10_000, 100_000)


def write_study(folder, n, linked):
    """The bilirubin spec on simulated subjects, with or without the marker in the hazard."""
    rng = np.random.default_rng(n)
    level, slope = rng.normal(0.5, 1, n), rng.normal(0.2, 0.15, n)
    drug, age = rng.integers(0, 2, n), rng.normal(50, 10, n)
    death = rng.exponential(np.exp(3 - level - 0.04 * (age - 50)))
    years = np.minimum(death, rng.uniform(3, 12, n))
    status = np.where(years == death, "dead", "alive")
    subject, year = np.nonzero(years[:, None] >= np.arange(12))
    bili = np.exp(level[subject] + slope[subject] * year + rng.normal(0, 0.35, len(year)))
    (folder / "data").mkdir()
    subjects = {"id": np.arange(n), "years": years, "status": status, "drug": drug, "age": age}
    pd.DataFrame(subjects).to_csv(folder / "data/subjects.csv", index=False)
    visits = pd.DataFrame({"id": subject, "year": year, "bili": bili})
    visits.to_csv(folder / "data/visits.csv", index=False)
    spec = yaml.safe_load((STUDIES / "pbc/bilirubin.yaml").read_text())
    if not linked:
        del spec["survival"]["events"]["death"]["association"]
    (folder / "study.yaml").write_text(yaml.safe_dump(spec))
    return folder / "study.yaml"


def times_at(n):
    times = {}
    for linked, kinds in ((True, ("conditional", "full")), (False, ("risk_set",))):
        with TemporaryDirectory() as folder:
            study = plan(write_study(Path(folder), n, linked)).fitted()
        for kind in kinds:
            settings = DeletionSettings(kind=kind, refit=0)
            times[kind] = seconds(lambda a=(study, "all", settings): run_deletion(*a, Workers()))
    return times


def main():
    with one_core():
        small, large = map(times_at, SIZES)
    for kind in small:
        print(
            f"{kind:12} {SIZES[0]:,}: {small[kind]:5.2f} s   {SIZES[1]:,}: {large[kind]:5.2f} s"
            f"   ratio {large[kind] / small[kind]:.1f}"
        )


if __name__ == "__main__":
    main()

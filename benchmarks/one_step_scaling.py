"""python -m benchmarks.one_step_scaling: one-step deletions of every subject, as studies grow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.simulated import Shape, write_study
from benchmarks.timing import seconds
from jmreport.engine import plan
from jmreport.influence.deletions import run_deletion
from jmreport.parallel import Workers, one_core
from jmreport.spec.deletions import DeletionSettings

SIZES = (10_000, 100_000)


def times_at(n: int) -> dict[str, float]:
    times = {}
    for linked, kinds in ((True, ("conditional", "full")), (False, ("risk_set",))):
        with TemporaryDirectory() as folder:
            study = plan(write_study(Path(folder), Shape(n, linked=linked))).fitted()
        for kind in kinds:
            settings = DeletionSettings(kind=kind, refit=0)
            times[kind] = seconds(lambda a=(study, "all", settings): run_deletion(*a, Workers()))
    return times


def main() -> None:
    with one_core():
        small, large = map(times_at, SIZES)
    for kind in small:
        print(
            f"{kind:12} {SIZES[0]:,}: {small[kind]:5.2f} s   {SIZES[1]:,}: {large[kind]:5.2f} s"
            f"   ratio {large[kind] / small[kind]:.1f}"
        )


if __name__ == "__main__":
    main()

"""python -m benchmarks.workers: the PBC study's refits on one worker, on two, and on Dask."""

from collections.abc import Sequence
from time import perf_counter

from distributed import LocalCluster

from benchmarks.timing import STUDIES
from jmreport.checks.reference.battery import run_checks
from jmreport.engine import plan
from jmreport.engine.workers import workers_for
from jmreport.parallel import Workers, one_core, silent

MANY, EMPTY_TASKS = 100, 1200


def main() -> None:
    planned = plan(STUDIES / "pbc/study.yaml")
    study, checks = planned.fitted(), [c for c in planned.checks if c.plan.reference == "refit"]
    refits, found = max(check.plan.replicates for check in checks), []

    def timed(label: str, workers: Workers) -> tuple[float, float]:
        """The seconds of the whole stage, and those of its tasks."""
        marks = [perf_counter()]
        watched = Workers(workers.jobs, lambda *_: marks.append(perf_counter()), workers.cluster)
        with one_core():
            found.append(run_checks(study, checks, watched).results)
        whole = perf_counter() - marks[0]
        print(f"{label:18}{whole:6.1f} s, the same results: {found[-1] == found[0]}", flush=True)
        return whole, marks[-1] - marks[1]

    one, tasks = timed("one worker", Workers(1))
    print(f"  {one / timed('two workers', Workers(2))[0]:.2f} times as fast")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **settings) as cluster,
        workers_for(None, silent, cluster.scheduler_address) as workers,
    ):
        print(f"  {one / timed('two Dask workers', workers)[0]:.2f} times as fast")
        wide = Workers(MANY, silent, workers.cluster)
        started = perf_counter()
        wide.map("", _nothing, range(EMPTY_TASKS))
        sending = (perf_counter() - started) / EMPTY_TASKS
    each, alone = tasks / refits, one - tasks
    print(f"a task {each:.3f} s; sending one {1000 * sending:.1f} ms; not shared out {alone:.1f} s")
    projected = alone + refits * sending + each * -(-refits // MANY)
    print(f"{MANY} workers, projected: {projected:.1f} s, {one / projected:.0f} times as fast")


def _nothing(items: Sequence[int]) -> list[int]:
    return list(items)


if __name__ == "__main__":
    main()

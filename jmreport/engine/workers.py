"""Where a run's tasks go: to local cores, or to a Dask cluster."""

from contextlib import AbstractContextManager, nullcontext

from joblib import cpu_count

from jmreport.engine.cluster import cluster_workers
from jmreport.errors import InputError, Problem
from jmreport.parallel import Progress, Workers


def workers_for(
    jobs: int | None, progress: Progress, scheduler: str | None = None
) -> AbstractContextManager[Workers]:
    local = Workers(local_jobs(jobs), progress)
    return nullcontext(local) if scheduler is None else cluster_workers(scheduler, progress)


def local_jobs(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise InputError([Problem("jobs", f"{jobs} workers can do nothing.", "Give 1 or more.")])
    return int(min(jobs or cpu_count(), 4 * cpu_count()))

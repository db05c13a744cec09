"""Where a run's tasks go: to local cores, or to a Dask cluster."""

from contextlib import AbstractContextManager, nullcontext

from joblib import cpu_count

from jmreport.engine.cluster import cluster_workers
from jmreport.errors import InputError, Problem
from jmreport.parallel import Progress, Workers


def workers_for(
    jobs: int | None, progress: Progress, scheduler: str | None = None
) -> AbstractContextManager[Workers]:
    if jobs is not None and jobs < 1:
        raise InputError([Problem("jobs", f"{jobs} workers can do nothing.", "Give 1 or more.")])
    if scheduler is not None:
        return cluster_workers(scheduler, progress)
    return nullcontext(Workers(min(jobs or cpu_count(), 4 * cpu_count()), progress))

"""python -m benchmarks.against_jm: the bilirubin model and the whole PBC study, beside R's JM."""

from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.peers import peer_figures
from benchmarks.processes import usage_of
from benchmarks.timing import STUDIES, seconds
from jmreport.engine import plan
from jmreport.inference.refit import refitted
from jmreport.influence.deletions import run_deletion
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme
from jmreport.parallel import Workers, one_core
from jmreport.spec.deletions import DeletionSettings

REPLICATES = 100


def our_times() -> dict[str, tuple[float, str, int]]:
    """Each task's seconds, with JM's matching task and how many of those it stands for."""
    planned = plan(STUDIES / "pbc/bilirubin.yaml")
    study, rng = planned.fitted(), np.random.default_rng(1)
    fit, full = study.fit, DeletionSettings(kind="full")
    replicates = [study.simulated(fit.theta, Scheme.SIMULATED, rng) for _ in range(REPLICATES)]
    without_one = [fit.data.take(np.delete(np.arange(312), i)) for i in (0, 49, 99, 199, 299)]

    def each_refit(data_sets: list[Dataset]) -> float:
        return seconds(lambda: [refitted(fit, data) for data in data_sets], 3) / len(data_sets)

    fitting = seconds(lambda: planned.fitted().fit.standard_errors, 11)
    deleting = seconds(lambda: run_deletion(study, "all", full, Workers()), 3)
    return {
        "fit with standard errors": (fitting, "fit", 1),
        "refit without one subject": (each_refit(without_one), "refit", 1),
        "refit of a simulated study": (each_refit(replicates), "refit", 1),
        "all 312 full deletions": (deleting, "refit", 312),
    }


def main() -> None:
    with one_core():
        ours = our_times()
    peer = peer_figures("jm.R", STUDIES / "pbc/data")
    for task, (own, their_task, count) in ours.items():
        line = f"{task:28} {1000 * own:8.1f} ms"
        if peer:
            theirs = count * peer[their_task]
            line += f"   JM {theirs:7.2f} s   {theirs / own:5.0f} times as fast"
        print(line)
    with TemporaryDirectory() as folder:
        whole = usage_of(
            "-m", "jmreport", "run", STUDIES / "pbc/study.yaml", "--out", folder, "--jobs", 2
        )
    print(f"studies/pbc/study.yaml on two cores {whole.seconds:.0f} s, {whole.megabytes:.0f} MB")
    if peer:
        print(f"  as long as {whole.seconds / peer['fit']:.1f} of JM's fits")
    else:
        print("R's JM is not installed, so there is no peer to compare with.")


if __name__ == "__main__":
    main()

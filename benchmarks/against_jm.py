"""python -m benchmarks.against_jm: the bilirubin model and the whole PBC study, beside R's JM."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.hard_models import Draft, bilirubin_spec
from benchmarks.peers import peer_figures
from benchmarks.processes import usage_of
from benchmarks.timing import STUDIES, seconds, stage_seconds
from jmreport.engine import plan
from jmreport.inference.refit import refitted
from jmreport.influence.deletions import run_deletion
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Scheme
from jmreport.parallel import Workers, one_core
from jmreport.spec.deletions import DeletionSettings

REPLICATES = 100


def fit_in_a_command() -> float:
    """The seconds that `jmreport run` records for its fit, which is the first of its process."""
    with TemporaryDirectory() as folder:
        spec = Draft(bilirubin_spec()).write(folder, automatic_checks={"reference": "none"})
        usage_of("-m", "jmreport", "run", spec, "--out", Path(folder, "run"), "--jobs", 1)
        return stage_seconds(Path(folder, "run"))["fit"]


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
        "fit from the command line": (median(fit_in_a_command() for _ in range(3)), "fit", 1),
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
        used = usage_of(
            "-m", "jmreport", "run", STUDIES / "pbc/study.yaml", "--out", folder, "--jobs", 2
        )
        stages = stage_seconds(Path(folder))
    print(f"studies/pbc/study.yaml on two cores, in {used.megabytes:.0f} MB")
    for label, spent in ("all", used.seconds), ("less repairs", used.seconds - stages["repairs"]):
        print(f"  {label}: {spent:.0f} s" + (f", {spent / peer['fit']:.0f} units" if peer else ""))
    print("  " + ", ".join(f"{stage} {spent:.0f} s" for stage, spent in stages.items()))
    if not peer:
        print("R's JM is not installed, so there is no peer to compare with.")


if __name__ == "__main__":
    main()

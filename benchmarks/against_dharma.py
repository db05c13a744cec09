"""python -m benchmarks.against_dharma: residual checks with refits on one core, beside DHARMa."""

from benchmarks.peers import peer_figures
from benchmarks.timing import STUDIES, seconds
from jmreport.checks.reference.battery import run_checks
from jmreport.engine import plan
from jmreport.parallel import Workers, one_core


def our_time(study: str) -> tuple[float, int]:
    """The seconds of the fit and the residual check, and its number of refits."""
    planned = plan(STUDIES / study / "study.yaml")
    (check,) = (each for each in planned.checks if each.plan.id == "residuals.population")
    assert check.plan.reference == "refit"
    with one_core():
        own = seconds(lambda: run_checks(planned.fitted(), [check], Workers()), 3)
    return own, check.plan.replicates


def main() -> None:
    for study in ("epilepsy", "toenail"):
        own, refits = our_time(study)
        print(f"{study}, {refits} refits: {own:.2f} s")
        peer = peer_figures("dharma.R", study, STUDIES / study / "data/visits.csv", str(refits))
        for package, theirs in (peer or {}).items():
            print(f"  DHARMa over {package:8} {theirs:6.1f} s   {theirs / own:4.0f} times as long")
        if not peer:
            print("  DHARMa, lme4 or glmmTMB is not installed, so there is no peer.")


if __name__ == "__main__":
    main()

"""python -m benchmarks.five_markers: 16 random effects and two causes, beside JMbayes2.

JMbayes2 takes about ten minutes.
"""

from benchmarks.peers import peer_figures
from benchmarks.timing import STUDIES, seconds
from jmreport.engine import plan


def main() -> None:
    planned, studies = plan(STUDIES / "pbc/five_markers.yaml"), []
    ours = seconds(lambda: studies.append(planned.fitted()))
    fit = studies[0].fit
    print(f"{ours:.0f} s, {fit.failure or 'converged'}; {fit.model.describe(fit.rule)}")
    print(fit.last_change, flush=True)
    if peer := peer_figures("jmbayes2.R", STUDIES / "pbc/data", "five_markers"):
        theirs = peer["starting_fits"] + peer["posterior"]
        print(f"JMbayes2 {theirs:.0f} s, {theirs / ours:.1f} times as long")
    else:
        print("R's JMbayes2 is not installed, so there is no peer to compare with.")


if __name__ == "__main__":
    main()

"""python -m benchmarks.against_vajointsurv: the fit of two markers on lines, on one core."""

from benchmarks.hard_models import MARKERS, endpoints, on_pbc
from benchmarks.peers import peer_figures
from benchmarks.timing import STUDIES, seconds
from jmreport.parallel import one_core


def main() -> None:
    planned = on_pbc(endpoints(MARKERS, "gaussian")).planned()
    with one_core():
        ours = seconds(lambda: planned.fitted().fit.standard_errors, 7)
    peer = peer_figures("vajointsurv.R", STUDIES / "pbc/data")
    beside = (
        f"VAJointSurv {peer['fit']:.2f} s, {peer['fit'] / ours:.0f} times" if peer else "no peer"
    )
    print(f"fit with standard errors: {1000 * ours:.0f} ms; {beside}")


if __name__ == "__main__":
    main()

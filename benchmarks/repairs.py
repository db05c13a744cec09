"""python -m benchmarks.repairs [SPEC ...]: the repairs beside the checks that they follow."""

import sys
from pathlib import Path
from time import process_time

from benchmarks.timing import STUDIES
from jmreport.checks.reference.battery import run_checks
from jmreport.engine import plan
from jmreport.parallel import Workers, one_core
from jmreport.repairs.search import repairs_of

SHIPPED = ["epilepsy/poisson", "btheb/study", "cgd/study", "toenail/study", "pbc/bilirubin"]


def main() -> None:
    for spec in map(Path, sys.argv[1:] or [STUDIES / f"{name}.yaml" for name in SHIPPED]):
        planned = plan(spec)
        with one_core():
            study, started = planned.fitted(), process_time()
            checks = run_checks(study, planned.checks, Workers()).results
            checked = process_time()
            found = repairs_of(planned.spec_file, planned.cohort, study, checks, Workers())
        times = f"checks {checked - started:.1f} s, repairs {process_time() - checked:.1f} s"
        print(f"{spec.parent.name}/{spec.name}: {times}, {len(found.tried)} tried", flush=True)


if __name__ == "__main__":
    main()

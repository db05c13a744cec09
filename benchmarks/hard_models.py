"""python -m benchmarks.hard_models [MODEL ...]: whole runs with 200 refitted replicates.

They are on one core and without reports. The unit is one fit of the bilirubin model by R's JM.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import yaml

from benchmarks.peers import peer_figures
from benchmarks.timing import STUDIES
from jmreport.engine import Plan, plan
from jmreport.engine.analysis import analyse
from jmreport.parallel import Workers, one_core

MARKERS = {"bilirubin": "log(bili)", "albumin": "albumin"}
FOUR_MARKERS = MARKERS | {"platelets": "sqrt(platelet)", "prothrombin": "log(protime)"}
SIGNS = {"ascites": "ascites", "hepatomegaly": "hepato", "spiders": "spiders"}


def endpoints(responses: dict[str, str], family: str, course: str = "year") -> dict[str, Any]:
    return {
        name: {"family": family, "formula": f"{response} ~ {course}", "random": f"~ {course}"}
        for name, response in responses.items()
    }


def on_pbc(own: dict[str, Any], *targets: str) -> Plan:
    """The value of each endpoint drives death. `targets` are those of its residual checks."""
    spec = yaml.safe_load((STUDIES / "pbc/bilirubin.yaml").read_text())
    spec = {key: spec[key] for key in ("jmreport", "study", "seeds", "data", "survival")}
    for table in ("subjects", "visits"):
        spec["data"][table]["file"] = str(STUDIES / f"pbc/data/{table}.csv")
    spec["survival"]["events"]["death"]["association"] = {name: ["value"] for name in own}
    spec |= {"endpoints": own, "residuals": {target: {"target": target} for target in targets}}
    with TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        return plan(Path(folder, "study.yaml"))


def mixed() -> Plan:
    own = endpoints({"hepatomegaly": "hepato"}, "bernoulli")
    own |= endpoints({"edema": "edema"}, "ordinal")
    own["edema"]["levels"] = ["none", "mild", "severe"]
    return on_pbc(own | endpoints({"bilirubin": "log(bili)"}, "student_t"), "population")


MODELS = {
    "four_markers": lambda: on_pbc(
        endpoints(FOUR_MARKERS, "gaussian", "ns(year, 2)"), "population", "conditional"
    ),
    "three_signs": lambda: on_pbc(endpoints(SIGNS, "bernoulli"), "population"),
    "mixed": mixed,
    "toenail": lambda: plan(STUDIES / "toenail/slopes.yaml"),
    "five_markers": lambda: plan(STUDIES / "pbc/five_markers.yaml"),
}


def main() -> None:
    peer = peer_figures("jm.R", STUDIES / "pbc/data")
    print(f"JM's fit: {peer['fit']:.2f} s" if peer else "R's JM is not installed.", flush=True)
    for name in sys.argv[1:] or MODELS:
        with one_core():
            started = process_time()
            results = analyse(MODELS[name](), Workers()).results
            spent = process_time() - started
        failed = max(sum(check.failed_replicates.values()) for check in results.checks)
        units = f", {spent / peer['fit']:.0f} units" if peer else ""
        outcome = results.fit.failure or f"{failed} failed replicates"
        print(f"{name}: {spent:.0f} s{units}; {outcome}", flush=True)


if __name__ == "__main__":
    main()

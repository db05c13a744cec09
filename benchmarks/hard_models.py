"""python -m benchmarks.hard_models [MODEL ...]: whole runs with 200 refitted replicates.

They are on one core and without repairs or reports. The unit is JM's fit of the bilirubin model.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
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


@dataclass(frozen=True)
class Draft:
    """A spec, and those of its tables that are not yet files."""

    spec: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @staticmethod
    def shipped(name: str) -> Draft:
        spec = yaml.safe_load((path := STUDIES / name).read_text())
        for table in {"subjects", "visits"} & spec["data"].keys():
            spec["data"][table]["file"] = str(path.parent / spec["data"][table]["file"])
        return Draft(spec)

    def write(self, folder: Path | str, **sections: object) -> Path:
        for name, table in self.tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        path = Path(folder, "study.yaml")
        path.write_text(yaml.safe_dump(self.spec | sections, sort_keys=False))
        return path

    def planned(self, **sections: object) -> Plan:
        with TemporaryDirectory() as folder:
            return plan(self.write(folder, **sections))


def bilirubin_spec() -> dict[str, Any]:
    """The model alone."""
    spec = Draft.shipped("pbc/bilirubin.yaml").spec
    return {
        key: spec[key] for key in ("jmreport", "study", "seeds", "data", "endpoints", "survival")
    }


def on_pbc(own: dict[str, Any], *targets: str, forms: tuple[str, ...] = ("value",)) -> Draft:
    """These forms of each endpoint drive death. `targets` are those of its residual checks."""
    spec = bilirubin_spec()
    spec["survival"]["events"]["death"]["association"] = {name: list(forms) for name in own}
    residuals = {target: {"target": target} for target in targets}
    return Draft(spec | {"endpoints": own, "residuals": residuals})


def mixed() -> Draft:
    own = endpoints({"hepatomegaly": "hepato"}, "bernoulli")
    own |= endpoints({"edema": "edema"}, "ordinal")
    own["edema"]["levels"] = ["none", "mild", "severe"]
    return on_pbc(own | endpoints({"bilirubin": "log(bili)"}, "student_t"), "population")


def sites() -> Draft:
    """Ten copies of the trial, dealt out to 200 sites that act on the marker and on the hazard."""
    tables = {
        name: pd.concat([table.assign(id=table["id"] + 1000 * k) for k in range(10)])
        for name in ("subjects", "visits")
        for table in [pd.read_csv(STUDIES / f"pbc/data/{name}.csv")]
    }
    # Exact copies would look like rows that have no error of measurement.
    visits = tables["visits"]
    visits["bili"] *= np.exp(np.random.default_rng(1).normal(0, 0.05, len(visits)))
    # Dealt in the order of their outcomes, so that every site has deaths.
    subjects = tables["subjects"].sort_values(["status", "id"])
    tables["subjects"] = subjects.assign(site=[f"s{k % 200}" for k in range(len(subjects))])
    spec = bilirubin_spec()
    for name in tables:
        spec["data"][name]["file"] = f"{name}.csv"
    spec["endpoints"]["bilirubin"]["formula"] += " + site"
    spec["survival"]["events"]["death"]["formula"] += " + site"
    return Draft(spec | {"residuals": {"population": {"target": "population"}}}, tables)


MODELS = {
    "four_markers": lambda: on_pbc(
        endpoints(FOUR_MARKERS, "gaussian", "ns(year, 2)"), "population", "conditional"
    ),
    "three_signs": lambda: on_pbc(endpoints(SIGNS, "bernoulli"), "population"),
    "mixed": mixed,
    "t_errors": lambda: on_pbc(endpoints(MARKERS, "student_t"), "population"),
    "value_and_slope": lambda: on_pbc(
        endpoints({"bilirubin": "log(bili)"}, "gaussian", "ns(year, 3)"),
        "population",
        forms=("value", "slope"),
    ),
    "sites": sites,
    "toenail": lambda: Draft.shipped("toenail/slopes.yaml"),
    "five_markers": lambda: Draft.shipped("pbc/five_markers.yaml"),
}


def main() -> None:
    peer = peer_figures("jm.R", STUDIES / "pbc/data")
    print(f"JM's fit: {peer['fit']:.2f} s" if peer else "R's JM is not installed.", flush=True)
    for name in sys.argv[1:] or MODELS:
        with one_core():
            started = process_time()
            results = analyse(MODELS[name]().planned(repairs="none"), Workers()).results
            spent = process_time() - started
        failed = max(sum(check.failed_replicates.values()) for check in results.checks)
        units = f", {spent / peer['fit']:.0f} units" if peer else ""
        outcome = results.fit.failure or f"{failed} failed replicates"
        print(f"{name}: {spent:.0f} s{units}; {outcome}", flush=True)


if __name__ == "__main__":
    main()

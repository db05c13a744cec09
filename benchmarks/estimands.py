"""python -m benchmarks.estimands: each kind of estimand with its standard errors, in fits."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import yaml

from benchmarks.simulated import Shape, write_study
from benchmarks.timing import STUDIES
from jmreport.engine import Plan, plan
from jmreport.estimands.running import estimand_results
from jmreport.parallel import one_core

REPEATS, LARGER = 5, Shape(3000, endpoints=2, covariates=4)


def kinds(endpoint: str, **arms: object) -> dict[str, dict[str, object]]:
    at_times = arms | {"times": [2, 5]}
    each = {
        "contrast": {"kind": "contrast", "weights": {f"{endpoint}.year": 5}},
        "mean": at_times | {"kind": "mean", "endpoint": endpoint},
        "risk": at_times | {"kind": "risk"},
        "rmst": at_times | {"kind": "rmst"},
    }
    return each | {"mean_among_event_free": each["mean"] | {"among": "event_free"}}


def bilirubin(folder: Path) -> Path:
    spec = yaml.safe_load((STUDIES / "pbc/bilirubin.yaml").read_text())
    for table in ("subjects", "visits"):
        spec["data"][table]["file"] = str(STUDIES / "pbc" / spec["data"][table]["file"])
    spec["estimands"] = kinds("bilirubin", treatment="drug", reference=0)
    (path := folder / "bilirubin.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return path


def larger(folder: Path) -> Path:
    """The treatment is in every formula, and no two subjects share their covariates."""
    arms = {"treatment": "x0", "reference": 0, "levels": [0, 1]}
    return write_study(folder, LARGER, estimands=kinds("y0", **arms))


def cpu_seconds(planned: Plan, name: str) -> tuple[float, float]:
    """Of a fit with its standard errors, and then of one estimand. The fit is new each time, so
    that every estimand pays for the sandwich."""
    spec = planned.spec_file.spec
    alone = spec.model_copy(update={"estimands": {name: spec.estimands[name]}})
    started = process_time()
    study = planned.fitted()
    _ = study.fit.standard_errors
    fitted = process_time()
    (result,) = estimand_results(alone, study.cohort, study.fit)
    if result.failure:
        raise SystemExit(f"{name} failed: {result.failure}")
    return fitted - started, process_time() - fitted


def main() -> None:
    for study in (bilirubin, larger):
        with TemporaryDirectory() as folder, one_core():
            planned = plan(study(Path(folder)))
            for name in planned.spec_file.spec.estimands:
                times = [cpu_seconds(planned, name) for _ in range(REPEATS)]
                fit, own = map(median, zip(*times, strict=True))
                print(
                    f"{study.__name__:10} {name:22} {1000 * own:7.1f} ms"
                    f"   fit {1000 * fit:7.1f} ms   {own / fit:5.2f} fits"
                )


if __name__ == "__main__":
    main()

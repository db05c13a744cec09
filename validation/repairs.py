"""python -m validation.repairs [ROW ...]: whether repairs find what was planted, and what they do
to the estimate."""

import argparse
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from joblib import cpu_count

from jmreport.checks.base import Check
from jmreport.engine import Plan, plan
from jmreport.engine.answer.improving import STEPS, stages
from jmreport.estimands.running import estimand_results
from jmreport.inference.study import Study
from jmreport.parallel import Workers
from jmreport.repairs.search import ranked, repairs_of
from jmreport.results.answer.estimands import EstimandRow
from jmreport.spec import load_spec
from validation.misfits import SPECS, simulate, true_effect
from validation.study import pooled_rates

# Each is about the size at which some flag survives adjustment in four studies of five.
PLANTED = {
    "time_trend": ("marker", 0.115),
    "covariate": ("marker", 0.51),
    "interaction": ("marker", 0.6),
    "random_slope": ("marker", 0.27),
    "serial_correlation": ("marker", 0.39),
    "spread": ("marker", 0.12),
    "heavy_tails": ("marker", 0.175),
    "transformation": ("marker", 0.125),
    "limit": ("marker", 0.1),
    "overdispersion": ("count", 0.068),
    "zero_inflation": ("count", 0.034),
    "dependence": ("two", 0.5),
    "baseline": ("deaths", 0.73),
    "association": ("deaths", 0.58),
    "changing_effect": ("deaths", 0.56),
}
PAIRS = [
    ("time_trend", "heavy_tails"),
    ("covariate", "serial_correlation"),
    ("random_slope", "time_trend"),
    ("interaction", "spread"),
]


@dataclass(frozen=True)
class Row:
    design: str
    sizes: Sequence[dict[str, float]] = field(default_factory=lambda: [{}])
    """The studies take these in turn."""
    improves: bool = False
    is_biased: bool = False


def _sized(*kinds: str) -> dict[str, float]:
    return {kind: PLANTED[kind][1] for kind in kinds}


ROWS = {kind: Row(design, [_sized(kind)]) for kind, (design, _) in PLANTED.items()} | {
    "two_at_once": Row("marker", [_sized(*pair) for pair in PAIRS], improves=True),
    "right": Row("marker", improves=True),
    "right_withdrawal": Row("deaths", [{"withdrawal": 0.5}], improves=True),
    "biased_mean": Row("marker", [{"random_slope": 0.7, "withdrawal": 0.7}], True, True),
    "biased_risk": Row("deaths", [{"changing_effect": 0.9}], True, True),
}


def _trial(name: str, index: int) -> tuple[Plan, dict[str, pd.DataFrame], dict[str, float]]:
    row, rng = ROWS[name], np.random.default_rng([zlib.crc32(name.encode()), index])
    frames = simulate(row.design, sizes := row.sizes[index % len(row.sizes)], rng)
    content = yaml.safe_dump(SPECS[row.design], sort_keys=False).encode()
    return plan(load_spec(Path("study.yaml"), content), frames), frames, sizes


def _fitted(name: str, index: int) -> tuple[Study, list[Check]]:
    planned = _trial(name, index)[0]
    return replace(planned.fitted(), master_seed=index), planned.checks


def _outcomes(name: str, indices: Sequence[int]) -> list[dict[str, float | str]]:
    return [outcome(name, index) for index in indices]


def outcome(name: str, index: int) -> dict[str, float | str]:
    """Repairs are tried whether or not a check flags, as under `repairs: always`."""
    (planned, frames, sizes), row = _trial(name, index), ROWS[name]
    if not row.improves:
        tried = ranked(planned.spec_file, planned.cohort, planned.fitted(), Workers())[1]
        best = tried[0][1]
        return {
            "ranks first": best.kind == name,
            "first and proposed": best.kind == name and best.proposed,
            "failed fits": np.mean([bool(repair.failure) for _, repair in tried]),
            "leader": best.kind,
        }
    path, truth = list(stages(planned, STEPS, Workers(), frames)), true_effect(row.design, sizes)
    kinds = [stage.repair.kind for stage in path if stage.repair]
    first, last = (_effect(stage.planned, stage.study) for stage in (path[0], path[-1]))
    found: dict[str, float | str] = {
        "any proposed": bool(kinds),
        "finds all": set(sizes) - {"withdrawal"} <= set(kinds),
        "covers before": _covers(first, truth),
        # On another scale it is another estimand, and counts as a miss.
        "covers after improve": _covers(last, truth) and "transformation" not in kinds,
        "leader": ", ".join(kinds),
    }
    return found | (_consequences(planned, path[0].study, truth) if row.is_biased else {})


def _effect(planned: Plan, study: Study) -> EstimandRow | None:
    return estimand_results(planned.spec_file.spec, study.cohort, study.fit)[0].leading


def _covers(row: EstimandRow | None, truth: float) -> bool:
    return bool(row and row.lower is not None and row.lower <= truth <= (row.upper or 0))


def _consequences(planned: Plan, study: Study, truth: float) -> dict[str, float]:
    """As the report's first page gives them."""
    together = repairs_of(planned.spec_file, planned.cohort, study, (), Workers()).together
    shift, before = together and together.largest_shift, _effect(planned, study)
    assert before is not None
    error = ((before.estimate or 0) - truth) / (before.se or np.nan)
    moved = (shift.in_se or 0) if shift else 0.0
    return {
        "bias before, SE": error,
        "bias after, SE": error + moved,
        "square error before": error**2,
        "square error after": (error + moved) ** 2,
        "nearer": abs(error + moved) < abs(error),
        "said to matter": bool(shift and shift.matters),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.repairs")
    parser.add_argument("rows", nargs="*", metavar="ROW", choices=ROWS)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=cpu_count())
    parser.add_argument("--power", action="store_true", help="give the checks' power instead")
    options = parser.parse_args()
    workers, studies = Workers(options.jobs), options.studies
    for name in options.rows or (PLANTED if options.power else ROWS):
        if options.power:
            rates = pooled_rates(name, partial(_fitted, name), studies, studies, workers)
            power = rates.query("statistic == 'some p_adjusted'").flagged.item()
            print(f"{name}: some flag survives adjustment in {power:.3f}", flush=True)
            continue
        found = pd.DataFrame(workers.map(name, partial(_outcomes, name), range(studies)))
        means = found.drop(columns="leader").astype(float).mean().round(3).to_dict()
        print(f"{name}: {means}; {found.leader.value_counts().head(4).to_dict()}", flush=True)


if __name__ == "__main__":
    main()

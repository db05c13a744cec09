"""python -m validation.convergence: whether the fit finds its maximum in ordinary studies.

`age` fits studies on the age scale under each baseline. `sweep` varies the origin and unit of time,
the family, the baseline, the association and the size, and lists each fit that fails.
"""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from jmreport.errors import InputError
from jmreport.inference.fit import Fit, objective_of
from jmreport.inference.optimize import NotConverged, newton
from jmreport.inference.starting import starting_point
from jmreport.model.quadrature.rules import Rule
from jmreport.parallel import Workers
from validation.files import planned_from
from validation.ordinary import ALPHA, BASELINES, Design

Case = tuple[Design, int]
FINE_RUNG, LEGS, STEPS_A_LEG = 5, 4, 6


def age_cases(studies: int) -> list[Case]:
    kinds = product(BASELINES, (False, True), range(studies))
    return [(Design(baseline=baseline, random_slope=slope), k) for baseline, slope, k in kinds]


def sweep_cases(studies: int, first: int = 0) -> list[Case]:
    seeds = range(first, first + studies)
    return [(Design.drawn(np.random.default_rng([13, k])), k) for k in seeds]


def outcome(design: Design, seed: int) -> dict[str, Any]:
    row = asdict(design) | {"seed": seed}
    try:
        planned = planned_from(design.spec, design.tables(np.random.default_rng([14, seed])))
    except InputError as refusal:
        return row | {"failure": f"refused: {refusal.problems[0].cause}"}
    began, fit = process_time(), planned.fitted().fit
    row["seconds"] = process_time() - began
    values = dict(zip(fit.names, zip(fit.estimates, fit.standard_errors, strict=True), strict=True))
    value, error = values.get("death.value(y)", (np.nan, np.nan))
    return row | {
        "failure": fit.failure,
        "climb": climb(fit) if fit.failure else None,
        "boundary": ", ".join(sorted({boundary.kind for boundary in fit.boundaries})),
        "value": value,
        "covered": abs(value - ALPHA) < 1.959964 * error,
    }


def climb(fit: Fit) -> str:
    """Looks for a maximum that the fit has missed: Newton's method, on a fine and fixed rule.

    Gives the gain in log-likelihood and the size of the scaled associations, where an ordinary one
    is about 1, after each few steps. Both keep rising where there is no maximum.
    """
    model, data, links = fit.model, fit.data, fit.model.structure.causes[0].alpha
    theta, rule = starting_point(model, data)
    objective = objective_of(model, data, Rule((FINE_RUNG,) * len(rule.rungs), theta))
    point, path = objective.start(theta, 2), []
    first = point.value
    for _ in range(LEGS):
        try:
            found = newton(objective, point, patience=STEPS_A_LEG)
        except NotConverged:
            return ", ".join([*path, "runs off"])
        point = found.last
        path.append(f"{point.value - first:.1f} at {np.linalg.norm(point.theta[links]):.0f}")
        if not found.stalled:
            return ", ".join([*path, "stops"])
    return ", ".join(path)


def _outcomes(cases: Sequence[Case]) -> list[dict[str, Any]]:
    return [outcome(*case) for case in cases]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.convergence")
    parser.add_argument("part", choices=["age", "sweep"])
    parser.add_argument("--studies", type=int, help="100 for each row of age, and 300 for sweep")
    parser.add_argument("--first-seed", type=int, default=0, help="of the sweep")
    parser.add_argument("--jobs", type=int, default=cpu_count())
    options = parser.parse_args()
    if options.part == "age":
        cases, by = age_cases(options.studies or 100), ["baseline", "random_slope"]
    else:
        cases, by = sweep_cases(options.studies or 300, options.first_seed), ["origin"]
    found = pd.DataFrame(Workers(options.jobs).map("Studies", _outcomes, cases))
    found = found.assign(converged=found.failure.isna(), on_boundary=found.boundary > "")
    columns = {"seed": "size", "converged": "sum", "on_boundary": "sum", "seconds": "median"}
    if options.part == "age":
        columns |= {"value": "mean", "covered": "mean"}
    print(found.groupby(by).agg(columns).rename(columns={"seed": "studies"}).round(3).to_string())
    if not found.converged.all():
        print(found.loc[~found.converged, :"climb"].to_string(index=False))


if __name__ == "__main__":
    main()

"""One endpoint of the spec as its measurements, family and trajectory."""

from dataclasses import dataclass

import numpy as np

from jmreport.data.blocks import Domain
from jmreport.data.breaks import find_breaks
from jmreport.data.design import FormulaTrajectory
from jmreport.data.matrices import freeze_blocks, offset_matrix, require_full_rank, term_matrix
from jmreport.data.responses import read_response, require_variation
from jmreport.data.scope import Scope
from jmreport.errors import RefusalError
from jmreport.model.dataset import FollowUp, Measurements
from jmreport.model.design import Endpoint
from jmreport.model.families import FAMILIES
from jmreport.spec import SpecFile
from jmreport.spec.formula import parse_formula

_NO_RANDOM_EFFECTS = "~ 0"


@dataclass(frozen=True)
class BuiltEndpoint:
    endpoint: Endpoint
    measurements: Measurements
    carried_forward: tuple[str, ...]


def build_endpoint(
    spec_file: SpecFile, name: str, scope: Scope, follow_up: FollowUp | None
) -> BuiltEndpoint:
    spec, key = spec_file.spec, ("endpoints", name)
    settings, problems = spec.endpoints[name], scope.selections[0].ledger.problems
    family = FAMILIES[settings.family](settings.link, len(settings.levels))
    fixed = parse_formula(settings.formula)
    random = parse_formula(settings.random or _NO_RANDOM_EFFECTS)
    assert fixed.response is not None
    with spec_file.at(*key, "formula"):
        rows, y = read_response(name, fixed.response, family, settings.levels, scope)
        # Bad rows could be the reason for a lack of variation, so they are reported alone.
        if not problems or not len(y):
            require_variation(y, settings.levels)

    events = spec.survival.events.values() if spec.survival else ()
    in_hazard = any(name in event.association for event in events)
    horizon = float(follow_up.time.max()) if follow_up and in_hazard and not problems else None
    repeated, n = rows.source.time is not None, len(scope.subject_ids)
    domain = Domain(rows, everyone=in_hazard or (repeated and bool(events)), horizon=horizon)
    blocks, matrices = {}, {}
    for part, formula in (("formula", fixed), ("random", random)):
        blocks[part] = freeze_blocks(spec_file, (*key, part), formula, scope, domain)
        with spec_file.at(*key, part):
            own_intercept = family.takes_intercept or part == "random"
            matrix = term_matrix(formula, blocks[part], n, with_intercept=own_intercept)
            if not problems:
                with np.errstate(all="ignore"):
                    values = matrix.at(rows.subjects, rows.times)
                require_full_rank(matrix.names, values, intercept=formula.intercept)
            matrices[part] = matrix

    every_block = [block for part in blocks.values() for block in part.values()]
    with spec_file.at(*key, "formula"):
        require_own_names(matrices["formula"].names, family.parameter_names)
        breaks = find_breaks(every_block, n, in_hazard=in_hazard)
    offsets = offset_matrix(fixed, blocks["formula"], n)
    trajectory = FormulaTrajectory(matrices["formula"], matrices["random"], offsets, breaks)
    return BuiltEndpoint(
        Endpoint(name, family, trajectory, repeated),
        Measurements(rows.subjects, rows.times, y),
        tuple(column for block in every_block for column in block.carried_forward),
    )


def require_own_names(columns: tuple[str, ...], reserved: tuple[str, ...]) -> None:
    for name in sorted(set(columns) & set(reserved)):
        cause = f"The covariate {name} has the name of one of the model's own parameters."
        raise RefusalError(cause, f"Write I({name}), or rename the column.")

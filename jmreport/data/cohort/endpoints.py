"""One endpoint of the spec as its measurements, family and trajectory."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from jmreport.data.cohort.baseline_rows import refuse_baseline_rows
from jmreport.data.cohort.errors import refuse_tied_rows, with_serial, with_spread
from jmreport.data.continuation.continued import Continuation
from jmreport.data.designs.blocks import Domain, require_defined
from jmreport.data.designs.censoring import Censoring, read_censored
from jmreport.data.designs.limits import CarriedLimits
from jmreport.data.designs.matrices import freeze_blocks, offset_matrix, term_matrix
from jmreport.data.designs.patient_scope import PatientScope
from jmreport.data.designs.rank import require_full_rank
from jmreport.data.designs.responses import read_response, require_variation
from jmreport.data.designs.scope import Scope
from jmreport.data.designs.trials import read_trials
from jmreport.data.formulas.breaks import find_breaks
from jmreport.data.formulas.covariates import Steps
from jmreport.data.formulas.design import DesignMatrix, FormulaTrajectory, TermColumns
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.ties import order_of_ties
from jmreport.errors import RefusalError
from jmreport.model.arrays import Floats
from jmreport.model.dataset import FollowUp, Measurements
from jmreport.model.design import Endpoint
from jmreport.model.families import FAMILIES, Family
from jmreport.model.families.extended.censored import Censored
from jmreport.model.measurements import measurement_model
from jmreport.spec import SpecFile
from jmreport.spec.syntax.formula import Variable, parse_formula
from jmreport.spec.syntax.times import TIME, names_as_expression

_NO_RANDOM_EFFECTS = "~ 0"


@dataclass(frozen=True)
class BuiltEndpoint:
    endpoint: Endpoint
    measurements: Measurements
    rows: Selection
    scope: Scope
    blocks: dict[str, dict[Variable, TermColumns]]
    """Of `formula`, `random` and `spread`."""
    spread: DesignMatrix
    trials: Steps | None
    censoring: Censoring | None
    limits: CarriedLimits | None

    @property
    def changing_limits(self) -> list[Steps]:
        """Those that come with a borrowed visit."""
        lent = self.limits.sides if self.limits and self.censoring and self.censoring.lent else ()
        return [steps for steps in lent if steps.varies]

    @property
    def carried_forward(self) -> list[str]:
        return [
            c for part in self.blocks.values() for b in part.values() for c in b.carried_forward
        ]


def build_endpoint(
    spec_file: SpecFile, name: str, scope: Scope, follow_up: FollowUp | None
) -> BuiltEndpoint:
    settings, problems = spec_file.spec.endpoints[name], scope.selections[0].build_log.problems
    family = FAMILIES[settings.family](settings.link, len(settings.levels))
    rows, y, censoring = _measured(spec_file, name, family, scope)
    # Bad rows could be the reason for a lack of variation, so they are reported alone.
    if not problems or not len(y):
        with spec_file.at("endpoints", name, "formula"):
            require_variation(y, settings.levels)
    horizon = float(follow_up.time.max()) if follow_up and not problems else None
    if not problems:
        with spec_file.at("endpoints", name, "serial"):
            family = with_serial(family, settings.serial, rows)
    trajectory, spread, blocks = _designs(spec_file, name, family, scope, rows, horizon)
    if censoring is not None:
        family = Censored(family.link, inner=family)
    if spread.names and not problems:
        family = with_spread(family, spread, rows)
    if not problems and not family.discrete:
        variables = [*blocks["formula"].items(), *blocks["random"].items()]
        # Values that are piled at a limit are equal, but not by definition.
        exact = censoring.raw.exact if censoring else np.full(len(y), True)
        with spec_file.at("endpoints", name, "formula"):
            refuse_baseline_rows(
                spec_file.spec, settings.response, y[exact], rows.take(exact), scope, variables
            )
    repeated = rows.source.time is not None
    smooth = not any(block.is_factor_of_time for part in blocks.values() for block in part.values())
    smooth = smooth and settings.serial != "unstructured"
    endpoint = Endpoint(
        name, family, measurement_model(family), trajectory, repeated, between_visits=smooth
    )
    return _built(spec_file, endpoint, scope, rows, y, blocks, spread, censoring)


def require_running_time(scope: Scope, rows: Selection, columns: tuple[str, ...]) -> None:
    """Beside `time: days / 7`, days would stand still between visits, in another unit."""
    if not rows.has_computed_time or rows.source.wide:
        return
    parts = {name.casefold() for name in names_as_expression(str(rows.source.time))}
    for name in (name for name in columns if name.casefold() in parts):
        column = scope.covariate(name)
        if isinstance(column, Steps) and column.varies and not column.kind.labels:
            raise RefusalError(
                f"{name} is only a part of the time, {rows.source.time}, so it would stand still "
                "between visits.",
                f"Write `{TIME}` in its place, which is the value of that expression.",
            )


def continued_endpoint(
    spec_file: SpecFile, built: BuiltEndpoint, continuation: Continuation | None
) -> Endpoint:
    """With covariates from the donors who lend the visits, up to the longest follow-up."""
    endpoint, trajectory = built.endpoint, built.endpoint.trajectory
    if continuation is None or continuation.donors is None or not endpoint.repeated:
        return endpoint
    assert isinstance(trajectory, FormulaTrajectory)
    continued, lent = cache(continuation.with_visits), continuation.donors.lent(built.measurements)
    any_visit = continuation.donors.lent(continuation.visits)
    for part, blocks in built.blocks.items():
        for variable, block in blocks.items():
            if block.carried_forward:
                rows = lent if block.value.uses_time else any_visit
                with spec_file.at("endpoints", endpoint.name, part):
                    require_defined(variable, block.with_steps(continued), rows.unit, rows.time)
    if built.trials is not None:
        endpoint = replace(endpoint, trials=continued(built.trials).at)
    if built.limits is not None and built.changing_limits:
        endpoint = replace(endpoint, limits=built.limits.with_steps(continued).at)
    if built.spread.names:
        endpoint = replace(endpoint, spread=built.spread.with_steps(continued).at)
    return replace(endpoint, trajectory=trajectory.with_steps(continued))


def endpoint_for_patients(
    spec_file: SpecFile, study: BuiltEndpoint, scope: PatientScope, horizon: float
) -> BuiltEndpoint:
    name, family = study.endpoint.name, study.endpoint.family
    rows, y, censoring = scope.selections[0].take(np.empty(0, np.intp)), np.empty(0), None
    if scope.measured is not None:
        rows, y, censoring = _measured(spec_file, name, family, scope, study.censoring)
    trajectory, spread, blocks = _designs(spec_file, name, family, scope, rows, horizon, study)
    endpoint = replace(study.endpoint, trajectory=trajectory, trials=None, limits=None)
    return _built(spec_file, endpoint, scope, rows, y, blocks, spread, censoring)


def designs_like(spec_file: SpecFile, study: BuiltEndpoint, scope: Scope) -> Endpoint:
    """The study's endpoint, on other values of its own subjects' covariates."""
    endpoint, rows = study.endpoint, study.rows
    trajectory = _designs(spec_file, endpoint.name, endpoint.family, scope, rows, None, study)[0]
    return replace(endpoint, trajectory=trajectory)


def _built(
    spec_file: SpecFile,
    endpoint: Endpoint,
    scope: Scope,
    rows: Selection,
    y: Floats,
    blocks: dict[str, dict[Variable, TermColumns]],
    spread: DesignMatrix,
    censoring: Censoring | None,
) -> BuiltEndpoint:
    column, trials = spec_file.spec.endpoints[endpoint.name].trials, None
    if column is not None and len(rows):
        with spec_file.at("endpoints", endpoint.name, "trials"):
            trials = read_trials(column, scope, rows, y)
        endpoint = replace(endpoint, trials=trials.at)
    if spread.names:
        endpoint = replace(endpoint, spread=spread.at)
    if limits := CarriedLimits.of(censoring, rows) if censoring and len(rows) else None:
        endpoint = replace(endpoint, limits=limits.at)
    measurements = Measurements(rows.subjects, rows.times, y)
    return BuiltEndpoint(
        endpoint, measurements, rows, scope, blocks, spread, trials, censoring, limits
    )


def _measured(
    spec_file: SpecFile, name: str, family: Family, scope: Scope, study: Censoring | None = None
) -> tuple[Selection, Floats, Censoring | None]:
    settings, censoring = spec_file.spec.endpoints[name], None
    if settings.limits is None:
        with spec_file.at("endpoints", name, "formula"):
            rows, y = read_response(name, settings.response, family, settings.levels, scope)
    else:
        with spec_file.at("endpoints", name, "limits"):
            rows, y, censoring = read_censored(name, settings, family, scope, study)
    refuse_tied_rows(settings.serial, rows, y, is_study=not isinstance(scope, PatientScope))
    order = order_of_ties(rows, y) if rows.source.same_time == "keep" else np.arange(len(y))
    return rows.take(order), y[order], censoring.take(order) if censoring else None


def _designs(
    spec_file: SpecFile,
    name: str,
    family: Family,
    scope: Scope,
    rows: Selection,
    horizon: float | None,
    study: BuiltEndpoint | None = None,
) -> tuple[FormulaTrajectory, DesignMatrix, dict[str, dict[Variable, TermColumns]]]:
    """Of the predictor, and of the spread less its intercept. With `study`, its knots and levels
    are kept, and nothing need be estimable."""
    spec, key, n = spec_file.spec, ("endpoints", name), len(scope.subject_ids)
    settings = spec.endpoints[name]
    fixed = parse_formula(settings.formula)
    random = parse_formula(settings.random or _NO_RANDOM_EFFECTS)
    events = spec.hazards.values()
    in_hazard = any(event.follows_trajectory(name) for event in events)
    repeated = settings.data is not None and settings.data.time is not None
    everyone = any(repeated or name in event.association for event in events)
    spread = parse_formula(settings.spread)
    blocks, matrices = {}, {}
    for part, formula in (("formula", fixed), ("random", random), ("spread", spread)):
        domain = Domain(rows, everyone, horizon if in_hazard and part != "spread" else None)
        frozen = study.blocks[part] if study else None
        if study is None:
            with spec_file.at(*key, part):
                require_running_time(scope, scope.selections[0], formula.columns)
        blocks[part] = freeze_blocks(spec_file, (*key, part), formula, scope, domain, frozen)
        with spec_file.at(*key, part):
            own_intercept = family.takes_intercept if part == "formula" else part == "random"
            matrix = term_matrix(formula, blocks[part], n, with_intercept=own_intercept)
            if study is None and not rows.build_log.problems:
                require_full_rank(matrix, rows, intercept=formula.intercept)
            matrices[part] = matrix

    with spec_file.at(*key, "formula"):
        require_own_names(matrices["formula"].names, family.parameter_names)
        variables = [b.value for part in ("formula", "random") for b in blocks[part].values()]
        breaks = find_breaks(variables, n, in_hazard=in_hazard)
    offsets = offset_matrix(fixed, blocks["formula"], n)
    trajectory = FormulaTrajectory(matrices["formula"], matrices["random"], offsets, breaks)
    return trajectory, matrices["spread"], blocks


def require_own_names(columns: tuple[str, ...], reserved: tuple[str, ...]) -> None:
    for name in sorted(set(columns) & set(reserved)):
        cause = f"The covariate {name} has the name of one of the model's own parameters."
        raise RefusalError(cause, f"Write I({name}), or rename the column.")

"""`improve`: the best repair, again and again, into a new spec."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log
from pathlib import Path

from jmreport.alternatives.fitted import Fitted
from jmreport.checks.reference.battery import run_checks
from jmreport.checks.reference.multiplicity import multiplicity
from jmreport.data.storage.files import Frames
from jmreport.engine.planning import Plan, plan
from jmreport.engine.posterior import with_posterior
from jmreport.engine.workers import workers_for
from jmreport.errors import InputError, Problem, RunFailed, listed
from jmreport.estimands.running import estimand_results
from jmreport.failures import Failure
from jmreport.inference.study import Study
from jmreport.parallel import Progress, Workers, one_core, silent
from jmreport.repairs.clearing import discrepancies_of
from jmreport.repairs.edits import Edit
from jmreport.repairs.search import ranked
from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.answer.repairs import Repair
from jmreport.results.checks import Multiplicity
from jmreport.spec import load_spec
from jmreport.spec.answer.alternatives import Values
from jmreport.spec.loading import spec_text
from jmreport.spec.rewriting import moved_paths, rewritten
from jmreport.spec.text_files import write_new

STEPS = 8


@dataclass(frozen=True)
class Step:
    repair: Repair | None
    """None for the model that was given."""
    bic: float
    """On the raw columns' scale, and in the first model's measure."""
    flags: Multiplicity
    estimand: EstimandResult | None
    """The primary one."""
    passed_over: tuple[tuple[Repair, str], ...] = ()
    """Repairs of this model that led and were not applied, and why."""


@dataclass(frozen=True)
class Improvement:
    spec: Path
    steps: tuple[Step, ...]
    unfinished: bool
    """The limit on the steps was reached while a repair was still proposed."""


@dataclass(frozen=True)
class Stage:
    """One model on the way."""

    planned: Plan
    study: Study
    repair: Repair | None
    bic: float
    passed_over: tuple[tuple[Repair, str], ...] = ()
    can_go_on: bool = False


def improve(
    spec: Path | str,
    out: Path | str,
    steps: int = STEPS,
    jobs: int | None = None,
    *,
    data: Frames | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Improvement:
    """Apply the best repair, up to `steps` times, and write the spec to the new file `out`.

    Each model on the way has all of the spec's checks. A bad spec, data file or argument raises
    InputError before anything is fitted or written.
    """
    out = Path(out)
    planned = _planned_at(out, plan(spec, data), steps, data)
    with workers_for(jobs, progress, scheduler) as workers, one_core():
        found = []
        for stage in stages(planned, steps, workers, data):
            found.append(_step(stage, workers))
    write_new(out, stage.planned.spec_file.content)
    return Improvement(out, tuple(found), stage.can_go_on)


def _planned_at(out: Path, given: Plan, steps: int, data: Frames | None) -> Plan:
    """The same study, from a spec that stands at `out`."""
    spec_file = given.spec_file
    if out.exists(follow_symlinks=False):
        raise InputError([Problem(str(out), "This file exists.", "Name a new one with `--out`.")])
    if steps < 1:
        raise InputError([Problem("steps", f"{steps} steps can do nothing.", "Give 1 or more.")])
    if spec_file.spec.estimates is not None:
        cause = "Imported estimates are no maximum, so no repair can be compared with them."
        raise InputError([spec_file.problem("estimates", cause, "Remove them.")])
    text = spec_text(spec_file.content)
    paths = moved_paths(text, spec_file.path.parent, out.parent, data or ())
    content = rewritten(text, paths).encode() if paths else spec_file.content
    out.parent.mkdir(parents=True, exist_ok=True)
    return plan(load_spec(out, content), data)


def stages(
    planned: Plan, steps: int, workers: Workers, data: Frames | None = None
) -> Iterator[Stage]:
    """The given model, and then each repaired one. Raises RunFailed if the first has no fit."""
    study = planned.fitted()
    if study.fit.failure is not None:
        raise RunFailed(f"The fit failed, so no repair can be tried: {study.fit.failure}.")
    model = Fitted(planned.spec_file.spec, planned.cohort, study.fit)
    value = study.fit.log_likelihood + model.log_jacobian
    stage: Stage | None = Stage(
        planned, study, None, model.n_free * log(len(study.fit.data)) - 2 * value
    )
    for _ in range(steps + 1):
        if stage is None:
            return
        following, passed_over = _following(stage, workers, data)
        yield replace(stage, passed_over=tuple(passed_over), can_go_on=following is not None)
        stage = following


def _following(
    stage: Stage, workers: Workers, data: Frames | None
) -> tuple[Stage | None, list[tuple[Repair, str]]]:
    """By the best repair that the whole spec allows, and that its full fit bears out."""
    trials, tried = ranked(stage.planned.spec_file, stage.planned.cohort, stage.study, workers)
    # A rough fit here marks a repair after which every step would take minutes, so it goes last.
    tried.sort(key=lambda each: each[1].screened)
    passed_over = []
    for edit, best in (each for each in tried if each[1].proposed):
        planned = _applied(stage.planned, edit, data)
        if isinstance(planned, str):
            passed_over.append((best, planned))
            continue
        study = planned.fitted()
        repaired = Fitted(planned.spec_file.spec, study.cohort, study.fit)
        found = trials.judged(edit, Failure(study.fit.failure) if study.fit.failure else repaired)
        if found.proposed:
            return Stage(planned, study, found, stage.bic + (found.bic_change or 0)), passed_over
        passed_over.append((best, found.failure or "its full fit gains too little"))
    return None, passed_over


def _applied(planned: Plan, edit: Edit, data: Frames | None) -> Plan | str:
    """The whole spec with this edit, or why it cannot have it."""
    spec_file, spec = planned.spec_file, planned.spec_file.spec
    if edit.rescales:
        held = [f"fixed.{name}" for name in spec.fixed if edit.target in name]
        priors = spec.posterior.priors if spec.posterior else ()
        held += [f"posterior.priors.{name}" for name in priors if edit.target in name]
        if tied := discrepancies_of(spec, edit.target) + held:
            return f"{listed(tied)} would mean something else on the new scale"
    history = [*spec.study.chosen_on_data, f"{edit.target}: {edit.does}"]
    changes: Values = edit.change | {"study": {"chosen_on_data": history}}
    content = rewritten(spec_text(spec_file.content), changes).encode()
    try:
        return plan(load_spec(spec_file.path, content), data)
    except InputError as error:
        return error.problems[0].cause.rstrip(".")


def _step(stage: Stage, workers: Workers) -> Step:
    planned, study = stage.planned, stage.study
    spec = planned.spec_file.spec
    if planned.posterior and any(check.plan.reference == "posterior" for check in planned.checks):
        study = with_posterior(study, planned.posterior, workers)[0]
    flags = multiplicity(run_checks(study, planned.checks, workers).results)
    estimand = next(iter(estimand_results(spec, study.cohort, study.fit)), None)
    return Step(stage.repair, stage.bic, flags, estimand, stage.passed_over)

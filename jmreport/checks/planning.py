"""The checks that a spec asks for, and those that every report carries."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from jmreport.checks.associations import AssociationCheck, natural_pairing
from jmreport.checks.base import Check, check_plan
from jmreport.checks.discrepancies import DiscrepancyCheck
from jmreport.checks.dropout import DropoutCheck
from jmreport.checks.effects import EffectsCheck
from jmreport.checks.events import EventCheck, Subgroup, time_grid
from jmreport.checks.hazards import (
    FormCheck,
    LastVisitCheck,
    MissingAssociationCheck,
    ProportionalHazardsCheck,
    absent_associations,
    with_a_form,
)
from jmreport.checks.recurrences import (
    CountsCheck,
    MeanCountCheck,
    TimeScaleCheck,
    count_thresholds,
)
from jmreport.checks.residuals import ResidualCheck
from jmreport.checks.sequential import SequentialCheck
from jmreport.checks.variogram import LagBins
from jmreport.data import Cohort
from jmreport.model.observation.decisions import by_completeness
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.protocol import Scheme
from jmreport.parallel import one_core
from jmreport.spec import Spec


def plan_checks(spec: Spec, cohort: Cohort) -> tuple[list[Check], FittedProcess | None]:
    """With the observation process behind their references, which needs no fit of the model."""
    builders = [_residuals, _associations, _sequential, _discrepancies]
    builders += AUTOMATIC if spec.automatic_checks.reference != "none" else []
    checks = [check for build in builders for check in build(spec, cohort)]
    if not checks or not cohort.endpoints:
        return checks, None
    with one_core():
        visits = FittedProcess.of(
            cohort.endpoints, cohort.causes, cohort.dataset, cohort.own_visits
        )
    return [_unheld(check) if visits.dependences else check for check in checks], visits


def _unheld(check: Check) -> Check:
    """Held visits would be those that the observed values brought about, not a replicate's."""
    scheme = Scheme.SIMULATED if check.scheme is Scheme.HELD else check.scheme
    changed = {"follow_up": scheme.value, "redraws_visits": True}
    return replace(check, plan=check.plan.model_copy(update=changed))


def _places(spec: Spec, names: Sequence[str]) -> tuple[int, ...]:
    return tuple(map(list(spec.endpoints).index, names))


def _residuals(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    lag_bins = tuple(map(LagBins.of, cohort.dataset.measurements if spec.residuals else ()))
    for name, settings in spec.residuals.items():
        plan = check_plan("residuals", name, settings, settings.target)
        endpoints = _places(spec, settings.endpoints)
        yield ResidualCheck(plan, endpoints, settings.against, settings.by, lag_bins)


def _associations(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    rows = cohort.dataset.measurements
    for name, settings in spec.associations.items():
        endpoints, chosen = _places(spec, settings.endpoints), settings.pairing
        pairs = tuple(
            (j, k, natural_pairing(rows[j], rows[k]) if chosen == "auto" else chosen)
            for j, k in combinations(endpoints, 2)
        )
        plan = check_plan("associations", name, settings, settings.target)
        yield AssociationCheck(plan, endpoints, pairs, settings.statistics)


def _sequential(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    for name, settings in spec.sequential.items():
        orderings = tuple(_places(spec, ordering) for ordering in settings.orderings)
        # Any other ordering leaves out something that was known when a value was measured.
        partial_view = orderings != (by_completeness(cohort.endpoints, cohort.dataset),)
        plan = check_plan("sequential", name, settings, "sequential", rests_on_visits=partial_view)
        yield SequentialCheck(plan, orderings)


def _discrepancies(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    for name, settings in spec.discrepancies.items():
        statistic, scheme = cohort.statistics[name], None
        if settings.target == "conditional":
            scheme = Scheme.CONDITIONAL
        elif statistic.involves_events:
            scheme = Scheme.SIMULATED
        words = {"expression": settings.statistic, "question": settings.question}
        plan = check_plan(
            "discrepancies",
            name,
            settings,
            settings.target,
            scheme,
            alternative=settings.alternative,
            **words,
        )
        yield DiscrepancyCheck(plan, statistic)


def _events(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    data, causes = cohort.dataset, (*cohort.causes, *cohort.recurrent)
    if data.follow_up is None:
        return
    plan = partial(check_plan, "events", settings=spec.automatic_checks, scheme=Scheme.SIMULATED)
    groups = tuple(
        Subgroup(label, who, time_grid(data.follow_up.take(who)))
        for label, who in ({"": data.subjects} | cohort.subgroups).items()
    )
    raw = partial(plan, rests_on_visits=bool(cohort.endpoints))
    scores = partial(plan, target="conditional", rests_on_visits=False)
    if terminal := len(cohort.causes):
        yield EventCheck(raw("incidence"), groups)
    if cohort.recurrent:
        counts = map(data.follow_up.counts, range(terminal, len(causes)))
        yield MeanCountCheck(raw("mean_count"), groups)
        yield CountsCheck(raw("counts"), tuple(map(count_thresholds, counts)))
        yield TimeScaleCheck(scores("time_scale"))
    if any(cause.contrasts or cause.associations for cause in causes):
        yield ProportionalHazardsCheck(scores("proportional_hazards"))
    shaped = tuple(with_a_form(cause, data.follow_up) for cause in causes)
    if any(shaped) or any(cause.associations for cause in causes):
        yield FormCheck(scores("form"), shaped)
    absent = tuple(
        absent_associations(cause, cohort.endpoints, data, len(cohort.recurrent) * (k < terminal))
        for k, cause in enumerate(causes)
    )
    if any(absent):
        yield MissingAssociationCheck(scores("association"), absent)
    repeated = tuple(j for j, endpoint in enumerate(cohort.endpoints) if endpoint.repeated)
    if repeated and terminal:
        yield LastVisitCheck(plan("last_visit", target="conditional"), repeated)


def _effects(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    if cohort.recurrent or any(endpoint.trajectory.random_names for endpoint in cohort.endpoints):
        settings = spec.automatic_checks
        yield EffectsCheck(
            check_plan("effects", "distribution", settings, "conditional", rests_on_visits=False)
        )


def _dropout(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    rows = cohort.dataset.measurements
    once = [len(r) for r, e in zip(rows, cohort.endpoints, strict=True) if not e.repeated]
    if len(once) < len(rows) or (len(once) > 1 and min(once) < len(cohort.dataset)):
        plan = check_plan(
            "dropout",
            "outcomes",
            spec.automatic_checks,
            alternative="greater",
            rests_on_visits=False,
        )
        yield DropoutCheck(plan)


AUTOMATIC = [_events, _effects, _dropout]
"""Each yields those of its checks that apply to a study, and every report carries them."""

"""The checks that a spec asks for, and those that every report carries."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from jmreport.checks.associations import AssociationCheck, natural_pairing
from jmreport.checks.base import Check
from jmreport.checks.discrepancies import DiscrepancyCheck
from jmreport.checks.dropout import DropoutCheck
from jmreport.checks.events import EventCheck, time_grid
from jmreport.checks.residuals import ResidualCheck
from jmreport.checks.sequential import SequentialCheck
from jmreport.data import Cohort
from jmreport.model.protocol import Scheme
from jmreport.results.checks import CheckResult
from jmreport.spec import Spec
from jmreport.spec.checks.reference import AutomaticChecks, SimulatedCheck


def plan_checks(spec: Spec, cohort: Cohort) -> list[Check]:
    builders = (_residuals, _associations, _sequential, _discrepancies, _automatic)
    return [check for build in builders for check in build(spec, cohort)]


def _plan(
    kind: Any,
    name: str,
    settings: SimulatedCheck | AutomaticChecks,
    target: Any = "population",
    scheme: Scheme | None = None,
    **others: Any,
) -> CheckResult:
    usual = Scheme.SIMULATED if settings.reference == "refit" else Scheme.HELD
    shared = settings.model_dump(include={"reference", "replicates", "level", "prespecified"})
    return CheckResult(
        id=f"{kind}.{name}",
        kind=kind,
        target=target,
        follow_up=(scheme or usual).value,
        **{"prespecified": True} | shared | others,
    )


def _places(spec: Spec, names: Sequence[str]) -> tuple[int, ...]:
    return tuple(map(list(spec.endpoints).index, names))


def _residuals(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    for name, settings in spec.residuals.items():
        plan = _plan("residuals", name, settings, settings.target)
        yield ResidualCheck(plan, _places(spec, settings.endpoints), settings.against, settings.by)


def _associations(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    rows = cohort.dataset.measurements
    for name, settings in spec.associations.items():
        endpoints, chosen = _places(spec, settings.endpoints), settings.pairing
        pairs = tuple(
            (j, k, natural_pairing(rows[j], rows[k]) if chosen == "auto" else chosen)
            for j, k in combinations(endpoints, 2)
        )
        plan = _plan("associations", name, settings, settings.target)
        yield AssociationCheck(plan, endpoints, pairs, settings.statistics)


def _sequential(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    for name, settings in spec.sequential.items():
        orderings = tuple(_places(spec, ordering) for ordering in settings.orderings)
        yield SequentialCheck(_plan("sequential", name, settings, "sequential"), orderings)


def _discrepancies(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    for name, settings in spec.discrepancies.items():
        statistic, scheme = cohort.statistics[name], None
        if settings.target == "conditional":
            scheme = Scheme.CONDITIONAL
        elif statistic.involves_events:
            scheme = Scheme.SIMULATED
        words = {"expression": settings.statistic, "question": settings.question}
        plan = _plan(
            "discrepancies",
            name,
            settings,
            settings.target,
            scheme,
            alternative=settings.alternative,
            **words,
        )
        yield DiscrepancyCheck(plan, statistic)


def _automatic(spec: Spec, cohort: Cohort) -> Iterator[Check]:
    settings, follow_up = spec.automatic_checks, cohort.dataset.follow_up
    if settings.reference == "none":
        return
    if follow_up is not None:
        plan = _plan("events", "incidence", settings, scheme=Scheme.SIMULATED)
        yield EventCheck(plan, time_grid(follow_up))
    rows = cohort.dataset.measurements
    once = [len(r) for r, e in zip(rows, cohort.endpoints, strict=True) if not e.repeated]
    gaps = len(once) > 1 and min(once) < len(cohort.dataset)
    if tested := tuple(
        j for j, endpoint in enumerate(cohort.endpoints) if endpoint.repeated or gaps
    ):
        yield DropoutCheck(_plan("dropout", "outcomes", settings), tested)

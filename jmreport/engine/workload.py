"""What makes a spec dear to run, in counts that its data give. Nothing is timed."""

from collections.abc import Iterator

import numpy as np

from jmreport.checks.reference.simulation import sharing_replicates
from jmreport.data.cohort.deletion_units import why_no_risk_sets
from jmreport.engine.planning import Plan
from jmreport.inference.posterior import Sampler
from jmreport.model.design import FRAILTY
from jmreport.spec.deletions import SUBJECT

MANY_MEASUREMENTS, MANY_VISITS, MANY_PAIRS, MANY_REFITS = 50_000, 100, 10**6, 20


def dear_parts(planned: Plan) -> Iterator[str]:
    """Each with its place in the spec, and what would make it cheaper if anything can."""
    yield from _model(planned)
    yield from _alternatives(planned)
    yield from _checks(planned)
    yield from _deletions(planned)
    yield from _sampling(planned)


def _model(planned: Plan) -> Iterator[str]:
    cohort = planned.cohort
    if (measurements := int(cohort.dataset.visit_counts.sum())) >= MANY_MEASUREMENTS:
        yield f"data: each fit and each replicate goes through {measurements:,} measurements."
    effects = {
        endpoint.name: len(endpoint.trajectory.random_names)
        for endpoint in cohort.endpoints
        if not endpoint.family.normal_errors and endpoint.trajectory.random_names
    }
    if (count := sum(effects.values())) > 1:
        yield (
            f"endpoints: {count} random effects are in endpoints that are not linear and gaussian, "
            f"or have limits ({', '.join(effects)}). Each can make every fit about ten times as "
            "slow."
        )
    if cohort.recurrent and count + len(cohort.recurrent) > 1:
        yield (
            f"recurrent: each event ({', '.join(cause.name for cause in cohort.recurrent)}) adds a "
            "frailty, which can make every fit about ten times as slow."
        )


def _alternatives(planned: Plan) -> Iterator[str]:
    for name, alternative in planned.alternatives.items():
        yield from (f"alternatives.{name}: {part}" for part in _model(alternative))


def _checks(planned: Plan) -> Iterator[str]:
    for group in sharing_replicates(planned.checks):
        if group[0].plan.reference == "refit":
            refits = max(check.plan.replicates for check in group)
            if refits >= MANY_REFITS:
                names = ", ".join(check.plan.id for check in group)
                yield f"{names}: the model is refitted to each of {refits:,} replicates."
    most_visits = planned.cohort.dataset.visit_counts.max(axis=1, initial=0)
    spec = planned.spec_file.spec
    checked = {f"sequential.{name}": sum(c.orderings, ()) for name, c in spec.sequential.items()}
    for kind in ("residuals", "associations"):
        named = getattr(spec, kind).items()
        checked |= {f"{kind}.{name}": c.endpoints for name, c in named if c.target == "sequential"}
    for name, endpoints in checked.items():
        for endpoint, visits in zip(planned.cohort.endpoints, most_visits, strict=True):
            if (
                endpoint.name in endpoints
                and not endpoint.family.normal_errors
                and visits >= MANY_VISITS
            ):
                yield (
                    f"{name}: the work can grow with the square of a subject's visits, "
                    f"and one has {visits:,} of {endpoint.name}."
                )


def _deletions(planned: Plan) -> Iterator[str]:
    cohort = planned.cohort
    for name, deletion in planned.spec_file.spec.deletions.items():
        units = len(cohort.units(deletion.unit)[1])
        refits = units if deletion.refit == "all" else min(units, deletion.refit)
        if refits >= MANY_REFITS:
            yield (
                f"deletions.{name}: {refits:,} refits, each without one {deletion.unit}. "
                "`refit: 10` would refit only the ten with the largest one-step shifts."
            )
        grouped = deletion.kind == "risk_set" and deletion.unit != SUBJECT
        if grouped and (follow_up := cohort.dataset.follow_up) is not None:
            linked = [
                k
                for k, cause in enumerate((*cohort.causes, *cohort.recurrent))
                if any(each.form != FRAILTY for each in cause.associations)
                and not why_no_risk_sets(cause, k, follow_up)
            ]
            times = sum(len(np.unique(follow_up.occurrences(k).time)) for k in linked)
            if times * len(cohort.dataset) >= MANY_PAIRS:
                yield (
                    f"deletions.{name}: the association terms of up to {len(cohort.dataset):,} "
                    f"subjects are evaluated at each of {times:,} event times."
                )


def _sampling(planned: Plan) -> Iterator[str]:
    sampler = planned.posterior
    if isinstance(sampler, Sampler):
        draws = sampler.chains * sampler.draws
        yield f"posterior: each of {draws:,} draws, and of the warm-up, goes through all the data."
    for name, prediction in planned.spec_file.spec.predictions.items():
        sampled = prediction.parameters == "posterior"
        if prediction.folds:
            again = "fitted and its posterior sampled" if sampled else "fitted"
            yield f"predictions.{name}: the model is {again} again in {prediction.folds} folds."
        if sampled:
            yield (
                f"predictions.{name}: each risk is computed at every posterior draw, and a subject "
                "with much influence needs its own chains. `parameters: estimates` needs neither."
            )

"""What each estimand is averaged over: its arms, and the subjects who lend their covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jmreport.data.cohort.arms import Arm, build_arms
from jmreport.data.cohort.endpoints import BuiltEndpoint
from jmreport.data.cohort.patients import BuiltStudy
from jmreport.data.formulas.covariates import Steps
from jmreport.data.formulas.design import TermColumns
from jmreport.errors import InputError, Problem, RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Bools, Ints
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.spec import SpecFile
from jmreport.spec.answer.estimands import EstimandSettings
from jmreport.spec.fields import choose
from jmreport.spec.syntax.levels import find_level


@dataclass(frozen=True, eq=False)
class Standardization:
    """A contrast of parameters has no arms."""

    part: int = 0
    """The place of its endpoint or event. Recurrent events come after the terminal ones."""
    arms: tuple[Arm, ...] = ()
    """The reference comes first."""
    patterns: Ints | None = None
    """Each subject's pattern of covariates, or −1 for one with neither those nor a measurement."""
    category: int = 0
    """The leading level of an ordinal endpoint."""
    through_endpoints: bool = False
    through_hazards: bool = False
    """Whether the treatment is in those of the formulas behind this estimand."""
    in_model: bool = True
    """Whether it is in any formula at all."""


def build_estimands(
    spec_file: SpecFile, study: BuiltStudy
) -> dict[str, Standardization | tuple[Problem, ...]]:
    """Problems are handed back, since they refuse a spec but leave an alternative standing."""
    found: dict[str, Standardization | tuple[Problem, ...]] = {}
    for name, settings in spec_file.spec.estimands.items():
        try:
            is_contrast = settings.kind == "contrast"
            found[name] = Standardization() if is_contrast else _built(spec_file, name, study)
        except InputError as error:
            found[name] = error.problems
    return found


def _built(spec_file: SpecFile, name: str, study: BuiltStudy) -> Standardization:
    spec, key = spec_file.spec, ("estimands", name)
    settings, is_mean = spec.estimands[name], spec.estimands[name].kind == "mean"
    hazards, part, category = not is_mean or settings.among == "event_free", 0, 0
    with spec_file.at(*key, "among" if is_mean else "kind"):
        if hazards:
            _require_events(settings, study)
    behind = study.causes * hazards
    if settings.kind == "risk":
        with spec_file.at(*key, "event"):
            part = _place(settings.event, "event", [each.cause.name for each in study.events])
        if part >= len(study.causes):
            behind.append(study.events[part])
    endpoints = {
        association.owner
        for each in behind
        for association in each.cause.associations
        if ASSOCIATIONS[association.form].follows_trajectory
    }
    columns: list[tuple[str, Steps]] = []
    if is_mean:
        with spec_file.at(*key, "endpoint"):
            part = _place(settings.endpoint, "endpoint", list(spec.endpoints))
        endpoints.add(part)
        with spec_file.at(*key):
            category = _category(settings, spec.endpoints[list(spec.endpoints)[part]].levels)
            columns += _trials(settings, study.endpoints[part])
    of_endpoints = [block for j in endpoints for block in _blocks(study.endpoints[j])]
    of_hazards = [block for each in behind for block in each.blocks.values()]
    columns += [c for block in of_endpoints + of_hazards for c in block.columns]
    treatment = (settings.treatment or "").casefold()

    def acts_in(blocks: list[TermColumns]) -> bool:
        return any(label.casefold() == treatment for b in blocks for label, _ in b.columns)

    others = [(label, steps) for label, steps in columns if label.casefold() != treatment]
    with spec_file.at(*key):
        _require_baseline(others)
    arms = build_arms(spec_file, name, study, endpoints, behind, others)
    kept = np.full(len(study.everyone.dataset), True)
    if is_mean:
        with spec_file.at(*key, "times"):
            kept = _having_a_mean(settings, study.endpoints[part])
    values = [np.zeros(len(kept)), *(steps.values for _, steps in others)]
    table = np.column_stack(values)
    kept = kept & ~np.isnan(table).any(axis=1)
    patterns = np.full(len(table), -1)
    patterns[kept] = np.unique(table[kept], axis=0, return_inverse=True)[1].ravel()
    anywhere = any(acts_in(_blocks(each)) for each in study.endpoints)
    anywhere |= any(acts_in(list(each.blocks.values())) for each in study.events)
    paths = acts_in(of_endpoints), acts_in(of_hazards)
    return Standardization(part, arms, patterns, category, *paths, anywhere or not treatment)


def _require_events(settings: EstimandSettings, study: BuiltStudy) -> None:
    if not study.events:
        raise RefusalError("This estimand needs a `survival` section.", "Add one, or remove it.")
    if settings.kind != "risk" and not study.causes:
        raise RefusalError(
            "Event-free means free of the terminal events, and this study has only recurrent ones.",
            "Remove `among`."
            if settings.kind == "mean"
            else "Use `kind: risk` for the mean count, or model the first occurrence as an event "
            "under `survival`.",
        )


def _place(name: str | None, kind: str, names: list[str]) -> int:
    if name is None and len(names) != 1:
        raise RefusalError(f"The estimand names no `{kind}`.", suggest("", names))
    return 0 if name is None else names.index(choose(name, kind, names))


def _blocks(built: BuiltEndpoint) -> list[TermColumns]:
    """No mean depends on the spread."""
    return [block for part in ("formula", "random") for block in built.blocks[part].values()]


def _category(settings: EstimandSettings, levels: Sequence[str]) -> int:
    if settings.category is None:
        return len(levels) // 2
    if not levels:
        raise RefusalError("Only an ordinal endpoint has a `category`.", "Remove it.")
    if not (place := find_level(settings.category, levels)):
        cause = f"{quoted(settings.category)} is not one of the levels above the lowest."
        raise RefusalError(cause, suggest(settings.category, levels[1:]))
    return place


def _trials(settings: EstimandSettings, built: BuiltEndpoint) -> list[tuple[str, Steps]]:
    if settings.per_trial and built.trials is None:
        raise RefusalError("Only a binomial endpoint has a mean `per_trial`.", "Remove it.")
    if built.trials is None or settings.per_trial:
        return []
    if built.trials.varies:
        cause = "The number of trials changes after baseline, so there is no one mean count."
        raise RefusalError(cause, "Add `per_trial: true` for the chance of a success.")
    return [("trials", built.trials)]


def _require_baseline(columns: list[tuple[str, Steps]]) -> None:
    if changing := [label for label, steps in columns if steps.varies]:
        raise RefusalError(
            f"{listed(dict.fromkeys(changing))} changes after baseline, so it cannot be "
            "standardized: its values under another treatment, or after a subject left, are not "
            "known.",
            "Use its baseline value in the formula, or write it in terms of the time, as in "
            "C(week). A `contrast` needs no standardizing.",
        )


def _having_a_mean(settings: EstimandSettings, built: BuiltEndpoint) -> Bools:
    """A subject with no measurement may lack a covariate, or have a level that was never fitted."""
    endpoint, everyone = built.endpoint, np.arange(len(built.scope.subject_ids))
    needs_times = endpoint.repeated or settings.among == "event_free"
    if needs_times != bool(settings.times):
        if needs_times:
            raise RefusalError("This mean needs `times`.", "List them, as in [8].")
        raise RefusalError(f"{endpoint.name} is measured once, so has no `times`.", "Remove them.")
    if settings.among == "event_free" and settings.times[0] < 0:
        raise RefusalError("Nobody is at risk before time 0.", "Give times of at least 0.")
    kept = np.full(len(everyone), True)
    for time in settings.times if endpoint.repeated else (0.0,):
        for block in _blocks(built):
            kept &= block.has_value(everyone, np.full(len(everyone), time))
        if not kept[built.measurements.units].all():
            raise RefusalError(
                f"The formula of {endpoint.name} has no value at the time {time:g}.",
                "Give times at which each term is finite, and each factor has a fitted level.",
            )
    return kept

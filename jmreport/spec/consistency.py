"""Sections that are each valid, but contradict one another."""

from collections.abc import Iterator

from jmreport.errors import quoted, suggest
from jmreport.model.copula import MOST_ENDPOINTS
from jmreport.model.families import FAMILIES
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.spec.document import KeyPath
from jmreport.spec.endpoints import EndpointSettings
from jmreport.spec.predictions import NewPatients
from jmreport.spec.report import CriterionSettings
from jmreport.spec.sources import Source
from jmreport.spec.study import Spec
from jmreport.spec.survival import split_form
from jmreport.spec.syntax.expression import names_in, parse_statistic
from jmreport.spec.syntax.formula import parse_formula
from jmreport.spec.syntax.times import TIME, names_as_expression

Conflicts = Iterator[tuple[KeyPath, str, str]]
Refusal = tuple[str, str]
"""A cause and its remedy."""


def conflicts(spec: Spec) -> Conflicts:
    """The place, cause and remedy of each conflict in a resolved spec."""
    if not spec.endpoints and spec.survival is None:
        yield (), "The study has nothing to model.", "Add `endpoints`, `survival` or both."
    yield from _endpoints(spec)
    yield from _survival(spec)
    yield from _hazards(spec)
    yield from _copula(spec)
    yield from _checks(spec)
    yield from _deletions(spec)
    yield from _predictions(spec)
    yield from _imported_estimates(spec)
    yield from _criteria(spec)


def _endpoints(spec: Spec) -> Conflicts:
    for name, endpoint in spec.endpoints.items():
        if endpoint.data is None:
            remedy = "Give `data.visits`, `data.subjects` or its own `data`."
            yield ("endpoints", name), "The endpoint has no data.", remedy
        elif endpoint.random and not endpoint.data.time and _is_additive(endpoint):
            yield (
                ("endpoints", name, "random"),
                "With one measurement a subject, a random effect cannot be told from the error.",
                "Remove `random`, or give the endpoint a source with a `time`.",
            )


def _is_additive(endpoint: EndpointSettings) -> bool:
    return FAMILIES[endpoint.family](endpoint.link).additive


def _survival(spec: Spec) -> Conflicts:
    if (survival := spec.survival) is None:
        if spec.recurrent:
            cause = "A recurrent event needs each subject's time at risk."
            yield ("recurrent",), cause, "Add `survival`, with the `time` at which follow-up ended."
        return
    if survival.data is None:
        yield ("survival",), "Follow-up has no data.", "Give `data.subjects` or its own `data`."
    if not spec.hazards:
        remedy = "Add `events:` with one or more entries, or a `recurrent` section."
        yield ("survival", "events"), "Follow-up has no event.", remedy
    elif survival.events and survival.status is None:
        yield ("survival", "status"), "This key is required.", "Add `status:` with its value."
    elif survival.censored and survival.status is None:
        cause = "There is no `status` whose values these could be."
        yield ("survival", "censored"), cause, "Remove `censored`."
    for name in spec.recurrent:
        if name.lower() in map(str.lower, survival.events):
            cause = f"{quoted(name)} names both a recurrent and a terminal event."
            yield ("recurrent", name), cause, "Rename one."


def _hazards(spec: Spec) -> Conflicts:
    for name, event in spec.hazards.items():
        path = spec.hazard_key(name)
        if name.lower() in map(str.lower, spec.endpoints):
            yield path, f"{quoted(name)} names both an event and an endpoint.", "Rename one."
        for owner, texts in event.association.items():
            forms = [split_form(text).form for text in texts]
            judge = _with_endpoint if owner in spec.endpoints else _with_recurrent
            if refusal := judge(spec, name, owner, forms):
                yield (*path, "association", owner), *refusal


def _with_recurrent(spec: Spec, event: str, owner: str, forms: list[str]) -> Refusal | None:
    if event == owner:
        return f"The frailty of {owner} is already in its own hazard.", "Remove the association."
    if event in spec.recurrent:
        return (
            f"{event} has a frailty of its own, so an effect of the frailty of {owner} cannot be "
            "told from the correlation between the two.",
            "Remove the association. `dependence: correlated` links the two frailties.",
        )
    if others := [form for form in forms if not ASSOCIATIONS[form].of_recurrent]:
        return f"{owner} is a recurrent event, so it has no `{others[0]}`.", "Use [frailty]."
    return None


def _with_endpoint(spec: Spec, event: str, owner: str, forms: list[str]) -> Refusal | None:
    endpoint = spec.endpoints[owner]
    if any(ASSOCIATIONS[form].of_recurrent for form in forms):
        return f"{owner} is an endpoint, so it has no `frailty`.", "Use [random_effects]."
    if endpoint.serial == "unstructured":
        return (
            f"With `serial: unstructured`, {owner} has no trajectory of its own for a hazard to "
            "follow.",
            "Use `random` with `serial: exponential`, or remove the association.",
        )
    if endpoint.random is None:
        return (
            f"{owner} has no random effects, so nothing links it to the hazard.",
            "Give it `random: ~ 1`, or remove the association.",
        )
    if endpoint.data and "slope" in forms:
        columns = map(str.casefold, parse_formula(endpoint.random).columns)
        if not _names_of_time(endpoint.data).intersection(columns):
            return (
                f"{owner} has no random slope, so nothing links it to the hazard.",
                "Add the time to its `random`, or remove `slope`.",
            )
    return None


def _names_of_time(source: Source) -> set[str]:
    """Only the file can tell an expression from a column with an odd name."""
    text = source.time or ""
    return {text.casefold(), *([TIME] if set(names_as_expression(text)) - {text} else [])}


def _copula(spec: Spec) -> Conflicts:
    if spec.dependence != "copula":
        return
    remedy = "Use `dependence: correlated` with random effects instead."
    if len(spec.endpoints) < 2:
        yield ("dependence",), "A copula needs two or more endpoints.", "Remove `dependence`."
    if len(spec.endpoints) > MOST_ENDPOINTS:
        yield ("dependence",), f"A copula takes at most {MOST_ENDPOINTS} endpoints.", "Use fewer."
    for section in ("survival", "recurrent"):
        if getattr(spec, section):
            yield ("dependence",), f"A copula takes no `{section}` section.", remedy
    for name, endpoint in spec.endpoints.items():
        if endpoint.random is not None:
            yield ("endpoints", name, "random"), "A copula takes no random effects.", remedy
        if endpoint.has_spread:
            cause = "A copula takes one scale for each endpoint."
            yield ("endpoints", name, "spread"), cause, "Remove `spread`, or `dependence`."
        if endpoint.limits is not None:
            cause = "A copula takes no censored values."
            yield ("endpoints", name, "limits"), cause, "Remove `limits`, or `dependence`."
        if endpoint.data is not None and endpoint.data.time is not None:
            cause = "A copula joins endpoints that are measured once, but this one has visits."
            yield ("endpoints", name), cause, remedy


def _checks(spec: Spec) -> Conflicts:
    for section, needed in (("residuals", 1), ("sequential", 1), ("associations", 2)):
        if len(spec.endpoints) < needed:
            for name in getattr(spec, section):
                cause = f"This check needs {'an endpoint' if needed == 1 else 'two endpoints'}."
                yield (section, name), cause, "Remove it, or add to `endpoints`."
    if not any(endpoint.random for endpoint in spec.endpoints.values()):
        # Earlier errors are something for a residual to be conditional on.
        serial = any(endpoint.serial != "none" for endpoint in spec.endpoints.values())
        for section in (*("residuals", "associations") * (not serial), "discrepancies"):
            for name, check in getattr(spec, section).items():
                if check.target == "conditional":
                    cause = "The model has no random effects to condition on."
                    yield (section, name, "target"), cause, "Use `target: population`."
    if spec.automatic_checks.by and (
        spec.survival is None or spec.automatic_checks.reference == "none"
    ):
        cause = "`by` splits the check of the events' incidence, and there is no such check."
        yield ("automatic_checks", "by"), cause, "Remove it, or give `by` to a check of residuals."
    events = set(spec.hazards)
    for name, discrepancy in spec.discrepancies.items():
        used = names_in(parse_statistic(discrepancy.statistic))
        if discrepancy.target == "conditional" and events.intersection(used):
            yield ("discrepancies", name, "statistic"), *CONDITIONAL_ON_EVENTS


CONDITIONAL_ON_EVENTS = (
    "A conditional discrepancy simulates no events, so its statistic cannot use them.",
    "Use `target: population`.",
)


def _deletions(spec: Spec) -> Conflicts:
    for name, deletion in spec.deletions.items():
        if deletion.kind != "full" and spec.survival is None:
            cause = f"A {deletion.kind} deletion needs a `survival` section."
            yield ("deletions", name, "kind"), cause, "Use `kind: full`."


def _predictions(spec: Spec) -> Conflicts:
    imported_draws = spec.posterior is not None and spec.posterior.file is not None
    for name, prediction in spec.predictions.items():
        path = ("predictions", name)
        if spec.survival is None:
            yield path, "A prediction needs a `survival` section.", "Add one, or remove this."
        imported = imported_draws and prediction.parameters == "posterior"
        if prediction.folds is not None and (imported or spec.estimates is not None):
            cause = "Each fold needs a new fit, but this model was fitted elsewhere."
            yield (*path, "folds"), cause, "Remove `folds`; new patients can go under `data`."
        if prediction.data is not None:
            yield from _new_patients(spec, (*path, "data"), prediction.data)


def _new_patients(spec: Spec, path: KeyPath, new: NewPatients) -> Conflicts:
    for key in ("recurrent", "no_occurrences"):
        for name in getattr(new, key):
            if name not in spec.recurrent:
                cause = f"The study has no recurrent event {quoted(name)}."
                yield (*path, key), cause, suggest(name, spec.recurrent)
            elif key == "no_occurrences" and name in new.recurrent:
                yield (*path, key), f"{name} also has a source of occurrences.", "Remove one."
    for name, endpoint in spec.endpoints.items():
        if endpoint.data is None:
            continue
        repeated, given = endpoint.data.time is not None, new.endpoints.get(name)
        has_own_source = endpoint.data not in (spec.data.visits, spec.data.subjects)
        if given is not None and (given.time is not None) != repeated:
            cause = f"In the study, {name} is measured {'at visits' if repeated else 'once'}."
            remedy = "Name the column of each visit's `time`." if repeated else "Remove `time`."
            yield (*path, "endpoints", name), cause, remedy
        # Its own source may pick its rows by `where`, so the shared visits cannot stand in.
        if given is None and has_own_source and repeated and new.visits is not None:
            cause = f"{name} has its own source in the study, but none for the new patients."
            yield path, cause, f"Give one under `endpoints: {{{name}: ...}}`."


def _imported_estimates(spec: Spec) -> Conflicts:
    if spec.estimates is None:
        return
    as_they_stand = "Imported estimates are checked as they stand"
    if spec.alternatives:
        cause = f"{as_they_stand}. They are no maximum, so no fit can be compared with them."
        yield ("alternatives",), cause, "Remove `estimates`, so that every model is fitted here."
    if spec.repairs != "none":
        cause = f"{as_they_stand}. They are no maximum, so no repair can be compared with them."
        yield ("repairs",), cause, "Use `repairs: none`, or remove `estimates`."
    for path, reference in spec.references():
        if reference == "refit":
            yield path, f"{as_they_stand}, so nothing is refitted.", "Use `reference: fixed`."
    for name, deletion in spec.deletions.items():
        if deletion.kind != "risk_set":
            cause = f"{as_they_stand}, but a {deletion.kind} deletion refits the model."
            yield ("deletions", name, "kind"), cause, "Use `kind: risk_set`, or remove it."
    if spec.posterior is None or spec.posterior.file is None:
        for path in spec.posterior_uses() or ([("posterior",)] if spec.posterior else []):
            remedy = "Give that model's draws as `posterior.file`, or remove this."
            yield path, f"{as_they_stand}, so no posterior is sampled.", remedy


def _criteria(spec: Spec) -> Conflicts:
    for name, criterion in (spec.report.context.criteria if spec.report.context else {}).items():
        path = ("report", "context", "criteria", name)
        named = (
            ("checks", "check", criterion.checks, spec.check_ids()),
            ("of", "endpoint or event", [criterion.of], [*spec.endpoints, *spec.hazards]),
            ("prediction", "prediction", [criterion.prediction], list(spec.predictions)),
        )
        for key, what, words, known in named:
            for word in filter(None, words):
                if word not in known:
                    remedy = suggest(word, known) if known else "Add one, or remove the criterion."
                    yield (*path, key), f"The study has no {what} {quoted(word)}.", remedy
        if lacking := _lacking(spec, criterion):
            yield path, f"This criterion needs {lacking}.", "Add that, or remove the criterion."


def _lacking(spec: Spec, criterion: CriterionSettings) -> str | None:
    if criterion.kind == "no_flag":
        return None if spec.check_ids() else "a check"
    if criterion.kind != "auc" and not spec.estimands:
        return "an entry under `estimands`"
    if criterion.under == "repairs" and spec.repairs == "none":
        return "`repairs: auto` or `always`"
    if criterion.under == "alternatives" and not spec.alternatives:
        return "an entry under `alternatives`"
    if criterion.under == "deletions" and all(
        d.kind == "risk_set" for d in spec.deletions.values()
    ):
        return "a `full` or `conditional` deletion"
    return None

"""What is wrong with the estimands and tipping points of a spec, found before any fit."""

from collections.abc import Iterator

from jmreport.data import Cohort
from jmreport.data.cohort.estimands import Standardization
from jmreport.errors import Problems, RefusalError, quoted, suggest
from jmreport.estimands.leavers import Leavers
from jmreport.model.parameters.naming import names_of
from jmreport.model.protocol import Model
from jmreport.spec import SpecFile
from jmreport.spec.answer.estimands import EstimandSettings
from jmreport.spec.document import KeyPath


def require_estimands(spec_file: SpecFile, cohort: Cohort, model: Model) -> None:
    """Raises InputError."""
    problems = Problems()
    for name, settings in spec_file.spec.estimands.items():
        design, key = cohort.estimands[name], ("estimands", name)
        if not isinstance(design, Standardization):
            problems += design
        elif not design.in_model:
            cause = f"{settings.treatment} is in no formula, so the model gives it no effect."
            remedy = "Add it to the formula of an endpoint or an event."
            problems.append(spec_file.problem((*key, "treatment"), cause, remedy))
        for place, refusal in _conflicts(settings, model):
            problems.append(spec_file.problem((*key, *place), refusal.cause, refusal.remedy))
    problems.raise_any()
    for name in spec_file.spec.tipping_points:
        with problems.gathering():
            Leavers.of(spec_file, name, cohort)
    problems.raise_any()


def undefined(name: str, settings: EstimandSettings, cohort: Cohort, model: Model) -> str | None:
    """Why this model, which may be an alternative, has no such estimand."""
    design = cohort.estimands[name]
    causes = [] if isinstance(design, Standardization) else [each.cause for each in design]
    causes += [refusal.cause for _, refusal in _conflicts(settings, model)]
    return f"this model does not define it ({causes[0].rstrip('.')})" if causes else None


def _conflicts(settings: EstimandSettings, model: Model) -> Iterator[tuple[KeyPath, RefusalError]]:
    names = names_of(model.parameters)
    for name in settings.weights:
        if name not in names:
            cause = f"The model has no parameter {quoted(name)}."
            yield ("weights", name), RefusalError(cause, suggest(name, names))
    origin = max((cause.origin for cause in model.structure.causes), default=0.0)
    if origin and settings.kind in ("risk", "rmst"):
        cause = f"The baseline hazard begins at the first entry, {origin:g}."
        if settings.times[0] <= origin or (settings.since is not None and settings.since < origin):
            yield ("times",), RefusalError(cause, "Give later `times`, and no earlier `since`.")

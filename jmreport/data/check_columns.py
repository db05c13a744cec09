"""The columns that residual checks and deletions ask for."""

import numpy as np

from jmreport.data.covariates import Covariate, Grouping
from jmreport.data.interpreter import input_of, number
from jmreport.data.scope import Scope
from jmreport.data.values import meant_as_numbers
from jmreport.errors import Problems, RefusalError, listed
from jmreport.model.arrays import Ints
from jmreport.model.dataset import Dataset
from jmreport.spec import SpecFile
from jmreport.spec.deletions import SUBJECT
from jmreport.spec.residuals import BUILT_IN_AXES


def residual_columns(
    spec_file: SpecFile, scopes: dict[str, Scope], observed: Dataset, problems: Problems
) -> tuple[dict[tuple[str, int], Covariate], dict[tuple[str, int], Grouping]]:
    """`against` and `by`, keyed by the column's name and the endpoint's index."""
    axes: dict[tuple[str, int], Covariate] = {}
    groupings: dict[tuple[str, int], Grouping] = {}
    for check, settings in spec_file.spec.residuals.items():
        for endpoint in settings.endpoints:
            scope, j = scopes[endpoint], list(scopes).index(endpoint)
            for name in settings.against:
                if name not in BUILT_IN_AXES:
                    with problems.gathering(), spec_file.at("residuals", check, "against"):
                        axes[name, j] = _axis(name, scope)
            for name in settings.by:
                with problems.gathering(), spec_file.at("residuals", check, "by"):
                    groupings[name, j] = scope.grouping(name, observed.measurements[j].time)
    return axes, groupings


def _axis(name: str, scope: Scope) -> Covariate:
    scope.owner(name, BUILT_IN_AXES)
    covariate = scope.covariate(name)
    if covariate.kind.labels and not meant_as_numbers(covariate.kind.labels):
        cause = (
            f"{name} holds text ({listed(covariate.kind.labels, 5)}), but an axis needs numbers."
        )
        raise RefusalError(cause, "List it under `by`, which compares its groups.")
    number(input_of(covariate, covariate.kind, name))
    scope.require_everyone(name, covariate, "`against` needs one for everyone")
    return scope.continued(name, covariate)


def deletion_units(
    spec_file: SpecFile, scope: Scope, problems: Problems
) -> dict[str, tuple[Ints, tuple[str, ...]]]:
    everyone = np.arange(len(scope.subject_ids))
    units = {SUBJECT: (everyone, scope.subject_ids)}
    for check, settings in spec_file.spec.deletions.items():
        name = settings.unit
        if name in units:
            continue
        with problems.gathering(), spec_file.at("deletions", check, "unit"):
            if name.casefold() == scope.owner(name, [SUBJECT]).source.id.casefold():
                units[name] = units[SUBJECT]
                continue
            why = "every subject belongs to one unit"
            steps = scope.require_constant(name, scope.covariate(name), why)
            scope.require_everyone(name, steps, why)
            grouping = Grouping(steps, np.unique(steps.values))
            if len(grouping.values) < 2:
                cause = f"{name} is the same for everyone, so deleting it would leave nobody."
                raise RefusalError(cause, "Use another column, or `subject`.")
            units[name] = grouping.at(everyone, np.zeros(len(everyone))), grouping.labels
    return units

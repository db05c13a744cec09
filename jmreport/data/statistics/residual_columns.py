"""The columns that residual checks ask for."""

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Covariate, Grouping
from jmreport.data.formulas.interpreter import input_of, number
from jmreport.data.readers.values import meant_as_numbers
from jmreport.errors import Problems, RefusalError, listed
from jmreport.model.dataset import Dataset
from jmreport.spec import SpecFile
from jmreport.spec.checks.residuals import BUILT_IN_AXES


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

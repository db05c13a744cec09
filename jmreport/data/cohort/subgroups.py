"""The groups of subjects within which the incidence of events is checked."""

from collections.abc import Sequence

import numpy as np

from jmreport.data.cohort.causes import BuiltCause
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Grouping
from jmreport.data.formulas.design import Indicators
from jmreport.errors import Problems, RefusalError
from jmreport.model.arrays import Ints
from jmreport.spec import SpecFile

FEWEST_A_GROUP = 5
MOST_LEVELS = 10
"""Of a hazard's factor. One with more, such as the site, is used only if `by` lists it."""


def subgroups(
    spec_file: SpecFile, events: Sequence[BuiltCause], problems: Problems
) -> dict[str, Ints]:
    """Each group's subjects, by a label such as `arm=active`."""
    found: dict[str, Grouping] = {}
    for block in (block for event in events for block in event.blocks.values()):
        for name, steps in block.columns:
            levels = np.unique(steps.values)
            is_factor = steps.kind.labels or (
                isinstance(block.basis, Indicators) and len(block.columns) == 1
            )
            # Groups by a value that comes later would be selected by survival to then.
            if not steps.varies and 2 <= len(levels) <= (MOST_LEVELS if is_factor else 2):
                found[name] = Grouping(steps, levels)
    for name in spec_file.spec.automatic_checks.by if events else ():
        with problems.gathering(), spec_file.at("automatic_checks", "by"):
            found[name] = _listed(name, events[0].scope)
    groups: dict[str, Ints] = {}
    for name, grouping in found.items():
        everyone = np.arange(len(events[0].scope.subject_ids))
        codes = grouping.at(everyone, np.zeros(len(everyone)))
        groups |= {f"{name}={grouping.labels[k]}": everyone[codes == k] for k in np.unique(codes)}
    return groups


def _listed(name: str, scope: Scope) -> Grouping:
    scope.require_constant(name, scope.covariate(name), "`by` needs one group for each subject")
    grouping = scope.grouping(name, np.zeros(1))
    if FEWEST_A_GROUP * len(grouping.values) > len(scope.subject_ids):
        cause = f"The groups of {name} have under {FEWEST_A_GROUP} subjects on average."
        raise RefusalError(cause, "Add a column of broader groups to the data.")
    return grouping

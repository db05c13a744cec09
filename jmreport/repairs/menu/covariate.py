"""A covariate that is left out, or whose effect is no straight line."""

from collections.abc import Iterator

from jmreport.repairs.edits import CONTINUOUS, Edit, Repairable
from jmreport.spec.syntax.expression import Name
from jmreport.spec.syntax.formula import with_variable


def edits(model: Repairable) -> Iterator[Edit]:
    for part in model.parts:
        for variable in model.absent_covariates(part):
            yield part.adding(part.spelt(variable))
        for variable in part.covariates:
            if isinstance(variable.node, Name) and model.n_values(variable.node.name) >= CONTINUOUS:
                curve = f"ns({variable.text}, 2)"
                formula = with_variable(part.text, variable, curve, in_hazard=part.is_hazard)
                yield part.edit(f"replace {variable.text} by {curve}", formula=formula)

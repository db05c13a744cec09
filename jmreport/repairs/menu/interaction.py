"""A covariate that changes the trend in time, or the effect of another."""

from collections.abc import Iterator
from itertools import combinations

from jmreport.repairs.edits import Edit, Repairable

# With more covariates than this, only the treatment is crossed with the others.
FEW = 4


def edits(model: Repairable) -> Iterator[Edit]:
    treatments = set(map(str.casefold, model.treatments))
    for part in model.parts:
        if not part.is_hazard:
            for trend in part.trends[:1]:
                for variable in (*part.covariates, *model.absent_covariates(part)):
                    if not part.crosses(variable.columns[0], with_time=True):
                        yield part.adding(f"{trend.text}:{variable.text}")
        for first, second in combinations(part.covariates, 2):
            one, other = first.columns[0], second.columns[0]
            is_wanted = len(part.covariates) <= FEW or treatments & {
                one.casefold(),
                other.casefold(),
            }
            if is_wanted and not part.crosses(one, other=other):
                yield part.adding(f"{first.text}:{second.text}")

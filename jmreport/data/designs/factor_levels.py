"""How many subjects have each level of the text columns in the formulas."""

from collections.abc import Iterable

import numpy as np

from jmreport.data.formulas.covariates import Steps
from jmreport.data.readers.values import level_label


def factor_levels(columns: Iterable[tuple[str, Steps]]) -> dict[str, dict[str, int]]:
    """A column of one name in several sources is counted as one."""
    holders: dict[str, dict[str, set[int]]] = {}
    for name, steps in dict.fromkeys(columns):
        if steps.kind.labels:
            for code in np.unique(steps.values[~np.isnan(steps.values)]):
                level = holders.setdefault(name, {}).setdefault(
                    level_label(code, steps.kind), set()
                )
                level.update(steps.subjects[steps.values == code].tolist())
    return {name: {k: len(v) for k, v in levels.items()} for name, levels in holders.items()}

"""The columns that the model's formulas use."""

from collections.abc import Iterable

import numpy as np

from jmreport.data.covariates import Steps
from jmreport.data.design import Block
from jmreport.data.values import level_label


def formula_columns(blocks: Iterable[Block]) -> list[tuple[str, Steps]]:
    parts = (part for block in blocks for part in block.value.parts())
    return [(part.label, part.payload) for part in parts if isinstance(part.payload, Steps)]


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

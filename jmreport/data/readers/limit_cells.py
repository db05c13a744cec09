"""Cells such as <0.7, which give a limit in place of a value."""

import re

import numpy as np

from jmreport.data.readers.cells import Cells
from jmreport.data.readers.decimals import with_decimal_points
from jmreport.data.readers.values import BEYOND, as_numbers
from jmreport.model.arrays import Floats, Ints


def read_limit_cells(cells: Cells) -> tuple[Floats, Ints]:
    """Each row's number or limit, which is NaN if it has neither, and −1 after <, 1 after >, or
    else 0."""
    values, sides = as_numbers(cells), np.zeros(len(cells.codes), np.intp)
    stated = cells.matches(f"{BEYOND}.*")
    own = cells.take(stated)
    sides[stated] = own.mapped(lambda text: -1 if text[0] in "<≤" else 1, np.intp)
    limits = {text: _limit(text, text in cells.doubtful) for text in own.texts}
    values[stated] = own.mapped(limits.get)
    return values, sides


def _limit(text: str, doubtful: bool) -> float:
    """Each stands alone, so 0,7 is a decimal, and 1,000 is not read."""
    number = re.sub(f"^{BEYOND}", "", text)
    if doubtful or not number[-1:].isdigit():
        return np.nan
    return float(as_numbers(with_decimal_points(Cells.of([number]), set(), ","))[0])

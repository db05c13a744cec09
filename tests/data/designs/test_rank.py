import numpy as np
import pytest

from jmreport.data.designs.rank import ROWS_AT_ONCE, require_full_rank
from jmreport.data.formulas.design import DesignMatrix
from jmreport.errors import RefusalError


def test_every_row_counts_towards_the_rank_of_a_long_design():
    a, b, other = np.random.default_rng(1).normal(size=(3, 2 * ROWS_AT_ONCE + 5))
    values = np.column_stack([a, other, 1e6 * b, 2 * a - b + 3])
    matrix = DesignMatrix(("a", "other", "b", "c"), values, ())
    require_full_rank(matrix, intercept=False)
    with pytest.raises(RefusalError, match="c is collinear with a, b in"):
        require_full_rank(matrix, intercept=True)
    for row in (0, ROWS_AT_ONCE, -1):
        values[row, 3] += 1
        require_full_rank(matrix, intercept=True)
        values[row, 3] -= 1


@pytest.mark.parametrize("value", [0, 0.1, 1e300])
def test_a_long_constant_column_is_refused(value):
    with pytest.raises(RefusalError, match="a has one value"):
        require_full_rank(DesignMatrix(("a",), np.full((1_000_001, 1), value), ()), intercept=True)

import numpy as np
import pytest

from jmreport.model.by_unit import ByUnit
from jmreport.model.likelihood.blocks import BLOCK_ELEMENTS, PADDING_A_BLOCK, like_sized


@pytest.mark.parametrize("seed", range(5))
def test_blocks_hold_each_unit_once_and_pad_no_hazard_far(seed):
    pieces = np.random.default_rng(seed).lognormal(2, 2, 3000).astype(int) + 1
    costs = 500 * pieces
    blocks = list(like_sized(costs, pieces))
    assert sorted(np.concatenate(blocks)) == list(range(3000))
    for units in blocks:
        assert costs[units].sum() <= BLOCK_ELEMENTS + costs[units].max()
        padding = np.sum(pieces[units].max() - pieces[units])
        assert padding <= pieces[units].sum() + PADDING_A_BLOCK * np.log2(pieces.max())


@pytest.mark.parametrize("width", [0, 1, 3])
def test_sums_by_unit_equal_those_of_a_loop(width):
    rng, unit = np.random.default_rng(width), np.array([0, 0, 0, 2, 3, 3])
    columns, values = rng.normal(size=(6, width)), rng.normal(size=(6, 2))
    by_unit, coefficients = ByUnit(columns, unit, 5), rng.normal(size=(width, 5, 2))
    sums = [columns[unit == k].T @ values[unit == k] for k in range(5)]
    np.testing.assert_allclose(by_unit.sums(values), np.stack(sums, axis=1))
    rows = [row @ coefficients[:, k] for row, k in zip(columns, unit, strict=True)]
    np.testing.assert_allclose(by_unit.times(coefficients), rows)

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jmreport.inference.cox.ties import reciprocal_sums


@pytest.mark.parametrize("z", [0, 1e-9, 0.7, 30, 1e5, 1e20])
def test_reciprocal_sums_equal_plain_sums(z):
    counts = np.array([0, 1, 24, 25, 26, 300, 50_000])
    expected = [
        [np.sum((z + np.arange(1.0, count + 1)) ** -power) for count in counts] for power in (1, 2)
    ]
    assert_allclose(reciprocal_sums(np.full(len(counts), z, float), counts), expected, rtol=5e-15)

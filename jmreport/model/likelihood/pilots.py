"""Where scattered points go: to each posterior's mean and covariance, which pilot rules find."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from jmreport.model.arrays import Floats, Ints
from jmreport.model.likelihood.blocks import Block
from jmreport.model.likelihood.integrand import Integrand, Placement
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.sobol import sobol_grid
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid
from jmreport.model.stacks import outer, transposed

# This share of the covariance before a pilot is kept, so that the next one is invertible.
KEPT = 0.1
FEWEST_PILOT_POINTS, PILOT_SHARE, PILOTS = 256, 8, 2


def adapt(block: Block, integrand: Integrand, grid: Grid, placement: Placement) -> Placement:
    """The placement that suits this grid, given the placement at the mode."""
    if not grid.scattered:
        return placement
    size = placement.modes.shape[1]
    pilots = [spherical_grid(size, min(SHELLS))]
    if grid.several_peaks:
        # These grow with the rule, so that refinement also measures what they miss.
        pilots = PILOTS * [sobol_grid(size, max(len(grid) // PILOT_SHARE, FEWEST_PILOT_POINTS))]
        placement = _over_two_peaks(block, integrand, pilots[0], placement)
    for pilot in pilots:
        centres, covariances = _moments(block, integrand, pilot, placement)[1:]
        placement = Placement.of(centres, (1 - KEPT) * covariances + KEPT * _covariances(placement))
    return _oriented(placement, block.subjects)


def _over_two_peaks(block: Block, integrand: Integrand, pilot: Grid, first: Placement) -> Placement:
    """Heavy-tailed errors give a peak for each choice of the outliers, and the nearest peak may be
    far from the highest. So a second search starts from a pilot over the whole prior."""
    prior = Placement.of(0 * first.modes, 0 * first.factors + np.eye(first.modes.shape[1]))
    peaks = first, integrand.place(_moments(block, integrand, pilot, prior)[1])
    masses, centres, covariances = map(
        np.array, zip(*(_moments(block, integrand, pilot, peak) for peak in peaks), strict=True)
    )
    shares = softmax(masses, axis=0)[..., None]
    centre = np.sum(shares * centres, axis=0)
    covariances = (1 - KEPT) * covariances + KEPT * np.array([_covariances(p) for p in peaks])
    covariances += outer(centres - centre, centres - centre)
    return Placement.of(centre, np.sum(shares[..., None] * covariances, axis=0))


def _moments(
    block: Block, integrand: Integrand, pilot: Grid, placement: Placement
) -> tuple[Floats, Floats, Floats]:
    """Each unit's log integral, and its posterior mean and covariance of u."""
    masses, posterior, _ = integrand.integrate(_oriented(placement, block.subjects), pilot, 0)
    centres = posterior.moments[:, 0, 1:]
    return masses, centres, posterior.moments[:, 1:, 1:] - outer(centres, centres)


def _covariances(placement: Placement) -> Floats:
    return np.asarray(placement.factors @ transposed(placement.factors))


def _oriented(placement: Placement, subjects: Ints) -> Placement:
    """Give each subject its own order and signs of the axes.

    A scattered rule's errors then differ between subjects, and do not add up.
    """
    axes = np.arange(placement.modes.shape[1], dtype=np.uint64)
    keys = _mix(_mix(subjects.astype(np.uint64))[:, None] + axes)[:, None, :]
    signs = 1.0 - 2.0 * (keys & np.uint64(1))
    turned = np.take_along_axis(placement.factors, np.argsort(keys, axis=2), axis=2)
    return replace(placement, factors=signs * turned)


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scatter 64-bit words by multiplying with odd constants and folding the high bits down."""
    for constant in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        words = (words + np.uint64(1)) * np.uint64(constant)
        words = words ^ (words >> np.uint64(32))
    return words

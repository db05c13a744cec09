"""Where scattered points go: to each posterior's mean and covariance, which pilot rules find."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from jmreport.model.arrays import Ints
from jmreport.model.likelihood.blocks import Block
from jmreport.model.likelihood.integrand import Integrand, Placement
from jmreport.model.likelihood.peaks import are_apart, mixture, peaks_of
from jmreport.model.parameters.covariance import FEW_EFFECTS
from jmreport.model.quadrature.grid import Grid
from jmreport.model.quadrature.sobol import own_grid, sobol_grid
from jmreport.model.quadrature.spherical import SHELLS, spherical_grid
from jmreport.model.stacks import outer, transposed

# This share of the covariance before a pilot is kept, so that the next one is invertible.
KEPT = 0.1
# A peak's rule and a pilot's grow with the whole, so refinement measures their error too.
PEAK_SHARE, PILOT_SHARE, FEWEST_POINTS, PILOTS = 8, 16, 256, 2


def adapt(
    block: Block, integrand: Integrand, grid: Grid, placement: Placement
) -> tuple[Placement, Grid]:
    """The placement and the nodes that stand for this grid, given the placement at the mode."""
    if not grid.scattered:
        return placement, grid
    size, subjects = placement.modes.shape[1], block.subjects
    if grid.at_mode:
        return _oriented(placement, subjects), grid
    if not grid.several_peaks:
        pilot = _oriented(placement, subjects), spherical_grid(size, min(SHELLS))
        return _oriented(at_moments(integrand, placement, *pilot), subjects), grid
    peaks = peaks_of(integrand, placement)
    # So few effects are here because most have t errors. Such a posterior has ridges, even around
    # one peak, and points that are tilted for a normal one would bias every subject alike.
    has_ridges = size <= FEW_EFFECTS
    mixed, keys = are_apart(peaks) | has_ridges, subjects + grid.is_twin

    def with_peaks(centre: Placement, wide: Grid) -> tuple[Placement, Grid]:
        few = len(wide) // PEAK_SHARE
        wide = own_grid(size, len(wide), keys) if has_ridges else wide
        around = ((peak, own_grid(size, few, keys + k)) for k, peak in enumerate(peaks))
        return mixture([(_oriented(centre, subjects), wide), *around], mixed)

    wide = sobol_grid(size, max(len(grid) // PILOT_SHARE, FEWEST_POINTS))
    for _ in range(PILOTS):
        placement = at_moments(integrand, placement, *with_peaks(placement, wide))
    return with_peaks(placement, grid)


def at_moments(
    integrand: Integrand, before: Placement, placement: Placement, pilot: Grid
) -> Placement:
    """To the posterior's mean and covariance, as a pilot with this placement finds them."""
    moments = integrand.integrate(placement, pilot, 0)[1].moments
    centres, kept = moments[:, 0, 1:], before.factors @ transposed(before.factors)
    covariances = moments[:, 1:, 1:] - outer(centres, centres)
    return Placement.of(centres, (1 - KEPT) * covariances + KEPT * kept)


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

"""Interpolation over the subjects' levels of hazard, against each subject's own value."""

import numpy as np

from jmreport.estimands.levels import HazardLevels
from jmreport.model.likelihood.terms.exposure import Exposure


def exposure(levels):
    loadings = np.tile([[-2.0, 0.5], [-1.0, 1.5]], (len(levels), 1, 1))
    loadings[:, :, 0] += levels[:, None]
    return Exposure(loadings, np.ones((len(levels), 2)), np.zeros((len(levels), 2)))


def survival(hazard):
    return np.exp(-hazard.cumulative(np.array([[1.0, 1.0, 1.0], [-2.0, 0.0, 3.0]])))


def test_stand_ins_give_each_subject_its_survival():
    hazard = exposure(np.random.default_rng(1).normal(size=300))
    levels = HazardLevels.of([hazard])
    found = levels.to_subjects @ survival(levels.exposure)
    np.testing.assert_allclose(found, survival(hazard), atol=1e-11, rtol=0)


def test_other_differences_have_no_stand_ins():
    hazard = exposure(np.linspace(-1, 1, 300))
    assert HazardLevels.of([hazard, hazard]) is None
    hazard.loadings[7, 1, 0] += 1e-6
    assert HazardLevels.of([hazard]) is None

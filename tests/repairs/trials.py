"""Small simulated trials with a planted misfit, as specs on disk."""

import numpy as np

from tests.studies import own_study
from validation.misfits import SPECS, simulate

MODEL = ("dependence", "endpoints", "survival", "estimands")


def planted(folder, design, sizes, **sections):
    frames = simulate(design, sizes, np.random.default_rng(20))
    tables = {name.removesuffix(".csv"): frame for name, frame in frames.items()}
    model = {key: value for key, value in SPECS[design].items() if key in MODEL}
    return own_study(folder, tables, **model | {"repairs": "always"} | sections)

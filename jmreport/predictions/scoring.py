"""Whose risks can be set against their outcomes."""

import numpy as np

from jmreport.data import Patients
from jmreport.model.arrays import Bools, Ints
from jmreport.results.predictions import Validation

MOST_IN_DOUBT = 0.1
"""The share that may be left out for want of a sound risk. That want rests on the history alone,
so it biases nothing, but the rest must still stand for the cohort."""


def followed(patients: Patients, subjects: Ints) -> Bools:
    """Which of these have an outcome, and are not study subjects who pass for new patients."""
    assert patients.dataset.follow_up is not None
    has_outcome = np.isfinite(patients.dataset.follow_up.time[subjects])
    return np.asarray(has_outcome & ~np.isin(subjects, patients.in_study))


def too_many(in_doubt: Bools) -> bool:
    return bool(in_doubt.sum() > MOST_IN_DOUBT * len(in_doubt))


def validation(patients: Patients, subjects: Ints, in_doubt: Bools) -> Validation | None:
    """Of those at risk at a landmark. None where all can be scored, or none has an outcome."""
    known, own = followed(patients, subjects), np.isin(subjects, patients.in_study)
    all_usable = (known & ~in_doubt).all() and not patients.listed
    if not patients.new or all_usable or not (known | own).any():
        return None
    return Validation(
        in_study=int(own.sum()),
        no_outcome=int(np.sum(~known & ~own)),
        in_doubt=int(np.sum(known & in_doubt)),
        usable=int(np.sum(known & ~in_doubt)),
        withheld="listed" if patients.listed else "in_doubt" if too_many(in_doubt[known]) else None,
    )

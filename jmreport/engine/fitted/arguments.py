"""What a caller gives to a fitted model, checked."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from jmreport.data import Cohort, Patients
from jmreport.errors import InputError, Problem, quoted, suggest
from jmreport.model.arrays import Floats

Subjects = Iterable[str | int] | str | int | None
Times = Sequence[float] | Floats | float


def refusal(argument: str, cause: str, remedy: str) -> InputError:
    return InputError([Problem(argument, cause, remedy)])


def one_of(argument: str, given: object, choices: Collection[str]) -> str:
    if str(given) not in choices:
        cause = f"There is no {quoted(str(given))}."
        raise refusal(argument, cause, suggest(str(given), choices))
    return str(given)


def whole_number(argument: str, given: object, least: int) -> int:
    if not isinstance(given, Integral) or int(given) < least:
        remedy = f"Give a whole number of at least {least}."
        raise refusal(argument, f"{quoted(str(given))} cannot be used.", remedy)
    return int(given)


def finite_times(argument: str, given: Times) -> Floats:
    """Sorted, and each once."""
    if np.prod(np.asarray(given, object).shape[1:]) > 1:
        remedy = "Give a list of times. New patients go in a `predictions` section of the spec."
        raise refusal(argument, "A table cannot be used: each cell would pass for a time.", remedy)
    times = np.ravel(given)
    if not len(times) or times.dtype.kind not in "iuf" or not np.isfinite(times).all():
        cause = f"{quoted(str(given))} cannot be used."
        raise refusal(argument, cause, "Give finite numbers, in the study's unit of time.")
    return np.unique(times.astype(float))


def _as_id(given: object, ids: Collection[str]) -> object:
    """A row of a numeric DataFrame holds the id 2 as 2.0."""
    if isinstance(given, float) and given.is_integer() and str(given) not in ids:
        return int(given)
    return given


def chosen_patients(cohort: Cohort, section: str | None, subjects: Subjects) -> Patients:
    """The study's subjects or those of a `predictions` section, or some of either."""
    patients = cohort.everyone
    if section is not None:
        patients = cohort.patients[one_of("patients", section, cohort.patients)]
    if subjects is None:
        return replace(patients, chosen=np.unique(patients.chosen))
    index = {subject: i for i, subject in enumerate(patients.subject_ids)}
    several = isinstance(subjects, Iterable) and not isinstance(subjects, str)
    given: Iterable[object] = subjects if isinstance(subjects, Iterable) and several else [subjects]
    chosen = [index[one_of("subjects", _as_id(subject, index), index)] for subject in given]
    if not chosen:
        raise refusal("subjects", "The list is empty.", "Give an id, or leave it out for everyone.")
    return replace(patients, chosen=np.unique(chosen))

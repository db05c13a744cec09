"""The study's subjects as if all had had one level of the treatment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from jmreport.data.cohort.causes import BuiltCause, build_cause
from jmreport.data.cohort.endpoints import designs_like
from jmreport.data.cohort.patients import BuiltStudy
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Column, Steps
from jmreport.data.readers.values import level_label
from jmreport.errors import InputError, RefusalError, listed, quoted, suggest
from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import Cause, Endpoint
from jmreport.spec import SpecFile, limits
from jmreport.spec.answer.estimands import EstimandSettings
from jmreport.spec.syntax.levels import find_level, level_key

# The chances below which a covariate's being constant in every arm, or in one, is no accident.
EVERY_ARM, ONE_ARM = 0.01, 1e-5


@dataclass(frozen=True, eq=False)
class Arm:
    level: str
    members: Ints
    """The subjects who did have this level."""
    endpoints: tuple[Endpoint, ...]
    causes: tuple[Cause, ...]
    recurrent: tuple[Cause, ...]


@dataclass(frozen=True, kw_only=True)
class _Treated(Scope):
    """Gives everyone one level of one column, and every other column as the study has it."""

    study: Scope
    treatment: str
    level: str

    def covariate(self, name: str, *, carry_over_gaps: bool = True) -> Column:
        column = self.study.covariate(name, carry_over_gaps=carry_over_gaps)
        if name.casefold() != self.treatment.casefold():
            return column
        assert isinstance(column, Steps)
        code = _code(self.level, name, column, _labels(column))
        return replace(column, values=np.full(len(column.values), code))


def build_arms(
    spec_file: SpecFile,
    name: str,
    study: BuiltStudy,
    endpoints: set[int],
    hazards: list[BuiltCause],
    held: list[tuple[str, Steps]],
) -> tuple[Arm, ...]:
    """The reference comes first. Only these `endpoints` and `hazards` are changed.
    The covariates in `held` keep their values."""
    settings, key = spec_file.spec.estimands[name], ("estimands", name)
    everyone, treatment = study.everyone, settings.treatment
    if treatment is None:
        designs = everyone.endpoints, everyone.causes, everyone.recurrent
        return (Arm("", everyone.dataset.subjects, *designs),)
    scopes = [e.scope for e in study.endpoints] + [c.scope for c in study.events]
    having = [s for s in scopes if any(rows.has(treatment) for rows in s.selections)] or scopes
    with spec_file.at(*key, "treatment"):
        why = "a treatment that changes after baseline cannot be given to everyone"
        columns = [s.require_constant(treatment, s.covariate(treatment), why) for s in having]
    column = min(columns, key=lambda steps: np.isnan(steps.values).sum())
    arms, follow_up = [], everyone.dataset.follow_up
    codes = _chosen_codes(spec_file, key, settings, column)
    with spec_file.at(*key, "treatment"):
        for label, steps in held:
            _require_apart(label, steps.values, treatment, column)
    for code in codes:
        level = _label(code, column)

        def treated(scope: Scope, level: str = level) -> Scope:
            return _Treated(**vars(scope), study=scope, treatment=treatment, level=level)

        members, given = np.flatnonzero(column.values == code), "treatment"
        if not len(members):
            given = "reference" if settings.reference and code == codes[0] else "levels"
        with spec_file.at(*key, given), _refusing_unfitted(treatment, level, column, members):
            changed = tuple(
                designs_like(spec_file, e, treated(e.scope)) if j in endpoints else e.endpoint
                for j, e in enumerate(study.endpoints)
            )
            causes = tuple(
                build_cause(spec_file, c.cause.name, treated(c.scope), follow_up, c).cause
                if follow_up and any(c is each for each in hazards)
                else c.cause
                for c in study.events
            )
        count = len(study.causes)
        arms.append(Arm(level, members, changed, causes[:count], causes[count:]))
    return tuple(arms)


@contextmanager
def _refusing_unfitted(name: str, level: str, column: Steps, members: Ints) -> Iterator[None]:
    """Where nobody had the level, the fault lies with the estimand and not with the data's rows."""
    try:
        yield
    except InputError:
        if len(members):
            raise
        raise RefusalError(
            f"Nobody had {name} = {level}, and a formula has no value there, as when it takes "
            f"{name} as a factor.",
            f"Use one of {listed(_labels(column).values())}, or model {name} as a number.",
        ) from None


def _require_apart(label: str, values: Floats, treatment: str, column: Steps) -> None:
    """A covariate that encodes the treatment would keep part of the effect out of a difference.

    If K of N subjects share a value, all m of a random arm have it with chance C(K, m) / C(N, m).
    """
    known = ~np.isnan(values + column.values)
    values, arms = values[known], column.values[known]
    codes, first, places, sizes = np.unique(
        arms, return_index=True, return_inverse=True, return_counts=True
    )
    constant = np.bincount(places, values != values[first][places]) == 0
    if not constant.any():
        return
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    sharing, sizes, everyone = counts[kinds[first]][constant], sizes[constant], len(values)
    logs = gammaln(sharing + 1) - gammaln(sharing - sizes + 1)
    logs -= gammaln(everyone + 1) - gammaln(everyone - sizes + 1)
    # An arm of one subject is constant in everything.
    if constant.all() and logs[sizes > 1].sum() < np.log(EVERY_ARM):
        cause = f"{label} is determined by {treatment}"
    elif logs[sizes > 1].min(initial=0) < np.log(ONE_ARM / len(codes)):
        level = _label(codes[constant][logs.argmin()], column)
        cause = f"{label} has one value in everyone with {treatment} = {level}, but not overall"
    else:
        return
    raise RefusalError(
        f"{cause}, so it cannot keep its values while {treatment} is changed.",
        f"Write it in terms of {treatment} in each formula, as in {treatment} or "
        f"{treatment}:age, or remove it.",
    )


def _label(code: float, column: Steps) -> str:
    words = column.kind.words
    return words[int(code)] if words else level_label(code, column.kind)


def _labels(column: Steps) -> dict[float, str]:
    present: Floats = np.unique(column.values[~np.isnan(column.values)])
    return {code: _label(code, column) for code in present.tolist()}


def _code(level: str, name: str, column: Steps, labels: dict[float, str]) -> float:
    """A numeric column may be set to any value within its range."""
    if (place := find_level(level, list(labels.values()))) is not None:
        return list(labels)[place]
    value = level_key(level)
    graded = not column.kind.labels and len(labels) > 2
    if graded and isinstance(value, float) and min(labels) <= value <= max(labels):
        return value
    raise RefusalError(f"{name} has no level {quoted(level)}.", suggest(level, labels.values()))


def _chosen_codes(
    spec_file: SpecFile, key: tuple[str, str], settings: EstimandSettings, column: Steps
) -> list[float]:
    name, labels = str(settings.treatment), _labels(column)
    with spec_file.at(*key, "levels"):
        codes = [_code(level, name, column, labels) for level in settings.levels] or list(labels)
    with spec_file.at(*key, "reference"):
        given = settings.reference
        reference = codes[0] if given is None else _code(given, name, column, labels)
    codes = list(dict.fromkeys([reference, *codes]))
    with spec_file.at(*key, "levels" if settings.levels else "treatment"):
        if not 2 <= len(codes) <= limits.ARMS:
            cause = f"{name} has {len(codes):,} level{'s' * (len(codes) > 1)} here."
            remedy = f"An estimand compares 2 to {limits.ARMS}: list those under `levels`."
            raise RefusalError(cause, remedy)
    return codes

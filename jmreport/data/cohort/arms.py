"""The study's subjects as if all had had one level of the treatment."""

from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.cohort.causes import build_cause
from jmreport.data.cohort.endpoints import designs_like
from jmreport.data.cohort.patients import BuiltStudy
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Column, Steps
from jmreport.data.readers.values import level_label
from jmreport.errors import RefusalError, quoted, suggest
from jmreport.model.arrays import Floats, Ints
from jmreport.model.design import Cause, Endpoint
from jmreport.spec import SpecFile, limits
from jmreport.spec.answer.estimands import EstimandSettings
from jmreport.spec.syntax.levels import find_level, level_key


@dataclass(frozen=True, eq=False)
class Arm:
    level: str
    members: Ints
    """The subjects who did have this level."""
    endpoints: tuple[Endpoint, ...]
    causes: tuple[Cause, ...]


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
    spec_file: SpecFile, name: str, study: BuiltStudy, endpoints: set[int], hazards: bool
) -> tuple[Arm, ...]:
    """The reference comes first. Only these `endpoints`, and perhaps the hazards, are changed."""
    settings, key = spec_file.spec.estimands[name], ("estimands", name)
    everyone, treatment = study.everyone, settings.treatment
    if treatment is None:
        return (Arm("", everyone.dataset.subjects, everyone.endpoints, everyone.causes),)
    scopes = [e.scope for e in study.endpoints] + [c.scope for c in study.causes]
    having = [s for s in scopes if any(rows.has(treatment) for rows in s.selections)] or scopes
    with spec_file.at(*key, "treatment"):
        why = "a treatment that changes after baseline cannot be given to everyone"
        columns = [s.require_constant(treatment, s.covariate(treatment), why) for s in having]
    column = min(columns, key=lambda steps: np.isnan(steps.values).sum())
    arms = []
    for code in _chosen_codes(spec_file, key, settings, column):
        level = _label(code, column)

        def treated(scope: Scope, level: str = level) -> Scope:
            return _Treated(**vars(scope), study=scope, treatment=treatment, level=level)

        with spec_file.at(*key, "treatment"):
            changed = tuple(
                designs_like(spec_file, e, treated(e.scope)) if j in endpoints else e.endpoint
                for j, e in enumerate(study.endpoints)
            )
            causes = tuple(
                build_cause(spec_file, c.cause.name, treated(c.scope), c).cause
                if hazards
                else c.cause
                for c in study.causes
            )
        arms.append(Arm(level, np.flatnonzero(column.values == code), changed, causes))
    return tuple(arms)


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

"""What a name means in new patients' files: whatever it meant in the study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Column, Time
from jmreport.data.readers.values import ValueKind, is_binary
from jmreport.data.sources.selection import Selection, no_column
from jmreport.errors import InputError, listed, quoted
from jmreport.model.arrays import Floats
from jmreport.spec.syntax.levels import find_level


@dataclass(frozen=True, kw_only=True)
class PatientScope(Scope):
    study: Scope
    """The one in which the study built the same formula."""
    measured: Selection | None
    """An endpoint's own rows, which then come first in `selections`."""
    changing_in: tuple[Selection, ...] = ()
    """For a hazard, the visits in which to look for a column that changes."""

    def owner(self, name: str, others: Sequence[str] = ()) -> Selection:
        if self.study.owner(name).is_time(name):
            return self.selections[0]
        searched = self._searched(name)
        for selection in searched:
            if selection.has(name):
                return selection
        refusal = no_column(name, searched or self.selections, others)
        if any(selection.has(name) for selection in self.selections):
            role = self.study.owner(name).table.file
            refusal.remedy = f"Give it in the new patients' counterpart of {role}."
        raise refusal

    def _searched(self, name: str) -> list[Selection]:
        once = [each for each in self.selections if each.source.time is None]
        visits = [each for each in self.selections if each.source.time is not None]
        if self.study.owner(name).source.time is None:
            # A baseline value may share its name with a response, which cannot stand in for it.
            return once if name.casefold() in self.outcomes else once + visits
        if self.measured is not None and self.changes(name):
            return [self.measured]
        if self.measured is not None:
            return [self.measured, *once]
        return [*self.changing_in, *once] if self.changes(name) else once + visits

    def changes(self, name: str) -> bool:
        return name.casefold() in self.study.outcomes or self.study.covariate(name).varies

    def is_dated(self, name: str) -> bool:
        return self.study.is_dated(name)

    def covariate(self, name: str, *, carry_over_gaps: bool = True) -> Column:
        in_study = self.study.owner(name)
        if in_study.is_time(name):
            return Time()
        steps = self._steps(name, self.owner(name), carry_over_gaps)
        if in_study.source.time is None:
            self.require_constant(name, steps, "the study has one value a subject")
        return steps

    def column(self, owner: Selection, name: str) -> tuple[Floats, ValueKind]:
        """Coded as in the study, whichever values these few rows happen to hold."""
        _, kind = self.study.owner(name).column(name)
        if not kind.labels:
            numbers = owner.numbers(name)
            if (np.isnan(numbers) & ~owner.cells(name).is_missing()).any():
                owner.build_log.problems.raise_any()
            return numbers, replace(kind, binary=kind.binary and is_binary(numbers))
        cells = owner.cells(name)
        codes = cells.mapped(lambda text: find_level(text, kind.labels))
        if (unseen := np.isnan(codes) & ~cells.is_missing()).any():
            refusal = unseen_level(name, owner.examples(name, unseen), kind.labels)
            raise InputError([owner.problem(unseen, *refusal)])
        return codes, kind


def unseen_level(name: str, found: str, labels: Sequence[str]) -> tuple[str, str]:
    """The cause and the remedy."""
    return (
        f"{name} holds {found}, a level that the model was not fitted on.",
        f"Use one of {listed(map(quoted, labels), 20)}, or remove the patient by `where`.",
    )

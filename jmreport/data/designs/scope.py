"""Which column a name in the spec means, and whether it may serve as a covariate."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from jmreport.data.continuation.continued import Continuation
from jmreport.data.formulas.covariates import Column, Covariate, Grouping, Steps, Time
from jmreport.data.readers.values import ValueKind, level_label
from jmreport.data.sources.selection import Selection, no_column
from jmreport.errors import InputError, Problem, RefusalError, listed
from jmreport.model.arrays import Bools, Floats, Ints
from jmreport.model.dataset import ROUNDING
from jmreport.spec import limits
from jmreport.spec.syntax.levels import level_key


@dataclass(frozen=True)
class Scope:
    """The sources in which to look for a name. The first that has it wins."""

    selections: tuple[Selection, ...]
    subject_ids: tuple[str, ...]
    outcomes: dict[str, RefusalError]
    """By folded name: columns that simulation redraws, so they must never be held fixed."""
    built: dict[Hashable, Steps] = field(default_factory=dict)
    """Shared by all scopes, so that a cohort holds each covariate once."""
    continuation: Continuation | None = None
    """Known once the formulas are built, in a study with events."""

    def within(self, *selections: Selection | None) -> Self:
        chosen = dict.fromkeys(selection for selection in selections if selection is not None)
        return replace(self, selections=tuple(chosen))

    def owner(self, name: str, others: Sequence[str] = ()) -> Selection:
        for selection in self.selections:
            if selection.has(name):
                return selection
        raise no_column(name, self.selections, others)

    def covariate(self, name: str, *, carry_over_gaps: bool = True) -> Column:
        if any(s.is_time(name) for s in self.selections[:1]):
            return Time()
        if name.casefold() in self.outcomes:
            raise self.outcomes[name.casefold()]
        owner = self.owner(name)
        if owner.is_time(name):
            return Time()
        key = owner, self._stand_in(name, owner), name, carry_over_gaps
        if key not in self.built:
            self.built[key] = self._steps(name, owner, carry_over_gaps)
        return self.built[key]

    def changes(self, name: str) -> bool:
        """Whether the column changes within any of the study's subjects."""
        return self.covariate(name).varies

    def is_dated(self, name: str) -> bool:
        """Whether a hazard must heed when its values were recorded. A table of visits may hold one
        value a subject and still give it late, as one that lists only the switches does."""
        owner = self.owner(name)
        return self.changes(name) or (owner is not self.selections[0] and bool(owner.source.time))

    def continued(self, name: str, column: Column) -> Covariate:
        """A check's column, with values past follow-up too."""
        if self.continuation is None or isinstance(column, Time):
            return column
        return self.continuation.for_a_check(column, self.owner(name))

    def column(self, owner: Selection, name: str) -> tuple[Floats, ValueKind]:
        return owner.column(name)

    def _steps(self, name: str, owner: Selection, carry_over_gaps: bool) -> Steps:
        values, kind = self.column(owner, name)
        keep = ~np.isnan(values) if carry_over_gaps else np.full(len(values), True)
        n = len(self.subject_ids)
        if owner.source.same_time == "keep":
            _require_one_a_time(name, owner.take(keep), values[keep])
        steps = Steps.of(kind, owner.subjects[keep], owner.times[keep], values[keep], n)
        unseen = np.bincount(owner.subjects, minlength=n) == 0
        if unseen.any() and (other := self._stand_in(name, owner)) is not None:
            steps = self._filled(name, steps, other.take(unseen[other.subjects]))
        lacking = unseen & np.isnan(steps.values[steps.bounds[:-1]])
        if lacking.any() and (spare := owner.spare) is not None:
            spare = spare.take(lacking[spare.subjects] & ~spare.cells(name).is_missing())
            spare = spare.take(np.lexsort((spare.times, spare.subjects))).firsts
            owner.build_log.lent[owner.source].append(spare.rows)
            steps = self._filled(name, steps, spare)
        return steps

    def _stand_in(self, name: str, owner: Selection) -> Selection | None:
        once = (s for s in self.selections if s is not owner and not s.source.time)
        return next((selection for selection in once if selection.has(name)), None)

    def _filled(self, name: str, steps: Steps, other: Selection) -> Steps:
        """A subject with no visit takes its value from the subject table, or a dropped visit."""
        values, kind = self.column(other, name)
        if kind.labels or steps.kind.labels:
            code = {level_key(label): i for i, label in enumerate(steps.kind.labels)}
            values = np.array(
                [v if np.isnan(v) else code.get(_key(v, kind), np.nan) for v in values], float
            )
        filled = steps.values.copy()
        filled[steps.bounds[other.subjects]] = values
        binary = steps.kind.binary and kind.binary
        return replace(steps, values=filled, kind=replace(steps.kind, binary=binary))

    def problem(self, name: str, rows: Selection, bad: Bools, cause: str, remedy: str) -> Problem:
        """`bad` marks some of the first source's `rows`. Names those of the column's own table."""
        owner = self.owner(name)
        if owner is not self.selections[0]:
            rows, bad = owner, np.isin(owner.subjects, rows.subjects[bad])
        return rows.problem(bad, cause, remedy)

    def require_everyone(self, name: str, covariate: Column, why: str) -> None:
        if isinstance(covariate, Time) or not np.isnan(covariate.values).any():
            return
        lacking = covariate.subjects[np.isnan(covariate.values)]
        owner = self.owner(name)
        cause = f"{name} has no value for subject {self.named(lacking)}, but {why}."
        remedy = "Give it a value in the subject table, or remove the subject there by `where`."
        ids = owner.table.columns[str(owner.table.find(owner.source.id))].texts
        unseen = np.setdiff1d(lacking, owner.subjects)
        if owner.source.where and set(ids) & {self.subject_ids[i] for i in unseen}:
            # Such rows may be another measurement's, with another value under this name.
            cause = (
                f"`where` leaves subject {self.named(lacking)} no row that gives {name}, but {why}."
            )
        raise InputError([owner.problem(np.isin(owner.subjects, lacking), cause, remedy)])

    def require_by_entry(self, name: str, entry: Floats) -> None:
        """Carried back to entry, a later value would tell the hazard the future."""
        owner, known = self.owner(name), np.full(len(entry), False)
        if (other := self._stand_in(name, owner)) is not None:
            known[other.subjects] = ~other.cells(name).is_missing()
            known[owner.subjects] = False
        late = owner.times > entry[owner.subjects] * (1 + ROUNDING)
        known[owner.subjects[~late & ~owner.cells(name).is_missing()]] = True
        if known.all():
            return
        lacking = np.flatnonzero(~known)
        cause = (
            f"{name} is carried forward from visits, but has no value at entry for subject "
            f"{self.named(lacking)}."
        )
        remedy = (
            f"Give each a row of {owner.table.file} with {name} at or before its entry, which "
            "`where` keeps, or remove the subject. A column that never changes can go in the "
            "subject table."
        )
        # One with no visit has a row only in another table.
        found, left = [], lacking
        for rows in (each.firsts for each in dict.fromkeys((owner, *self.selections))):
            if (bad := np.isin(rows.subjects, left)).any():
                found.append(rows.problem(bad, cause, remedy))
                left = np.setdiff1d(left, rows.subjects)
        raise InputError(found) if found else RefusalError(cause, remedy)

    def require_constant(self, name: str, covariate: Column, why: str) -> Steps:
        if isinstance(covariate, Time):
            raise RefusalError(f"{name} is the time of a visit, but {why}.", "Use another column.")
        if covariate.varies:
            changing = covariate.subjects[np.isfinite(covariate.starts)]
            owner = self.owner(name)
            cause = f"{name} changes within subject {self.named(changing)}, but {why}."
            remedy = "Use a column with one value a subject."
            raise InputError([owner.problem(np.isin(owner.subjects, changing), cause, remedy)])
        return covariate

    def grouping(self, name: str, visit_times: Floats) -> Grouping:
        covariate = self.covariate(name)
        values = np.unique(visit_times if isinstance(covariate, Time) else covariate.values)
        if len(values) > limits.GROUPS:
            cause = f"{name} makes {len(values):,} groups, and the limit is {limits.GROUPS}."
            raise RefusalError(cause, "Add a column of broader groups to the data.")
        return Grouping(self.continued(name, covariate), values)

    def named(self, subjects: Ints) -> str:
        return listed((self.subject_ids[i] for i in np.unique(subjects).tolist()), 5)


def _require_one_a_time(name: str, rows: Selection, values: Floats) -> None:
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    if (differs := (np.diff(rows.subjects) == 0) & (np.diff(rows.times) == 0) & ~same).any():
        cause = (
            f"{name} differs between a subject's rows at one time, but a covariate has one value "
            "at a time."
        )
        remedy = "Give such rows one value, or make each kind an endpoint with its own `where`."
        twins = np.append(differs, False) | np.append(False, differs)
        raise InputError([rows.problem(twins, cause, remedy)])


def _key(value: float, kind: ValueKind) -> float | str:
    return level_key(level_label(value, kind))

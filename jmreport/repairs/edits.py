"""One edit of a spec, and the parts of a model that a repair reads to propose it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jmreport.alternatives.candidate import Candidate
from jmreport.alternatives.ratios import chi_square_p
from jmreport.spec.answer.alternatives import Values, merged
from jmreport.spec.syntax.expression import CURRENT_TIME, NAME
from jmreport.spec.syntax.formula import Formula, Variable, parse_formula
from jmreport.spec.syntax.times import TIME

WHOLE_MODEL = "model"
# With fewer values than this, a numeric column is taken for codes or counts, and gets no curve.
CONTINUOUS = 10


@dataclass(frozen=True)
class Edit:
    target: str
    does: str
    """In words. They also find the same edit again, once another has changed the model."""
    change: Values
    beyond: int = 0
    """Where the old model is no special case of the new one: how many more parameters than the
    new one has would take in both."""
    on_boundary: bool = False
    """The old model has one of the new parameters at the end of its range."""
    rescales: bool = False
    """The target's predictor has other units than before."""
    log_measure: float | None = None
    """Where the new log-likelihood is in another measure: what puts it in the old one's."""
    kind: str = ""

    def p_value(self, gain: float, added: int) -> float:
        """Of the likelihood-ratio test, for this gain from so many more parameters."""
        return chi_square_p(2 * gain, max(added + self.beyond, 1), self.on_boundary)

    def then(self, other: Edit) -> Edit:
        measures = [each.log_measure for each in (self, other) if each.log_measure is not None]
        return replace(
            self,
            does=f"{self.does}; {other.does}",
            change=merged(self.change, other.change),
            beyond=self.beyond + other.beyond,
            log_measure=sum(measures) if measures else None,
        )


def written(column: str) -> str:
    """As a formula must spell it."""
    return column if re.fullmatch(NAME, column) else f"`{column}`"


def plus(formula: str, terms: str) -> str:
    return re.sub(r"~\s*1 \+ \Z", "~ ", f"{formula} + ") + terms


@dataclass(frozen=True)
class Part:
    """An endpoint or a hazard."""

    name: str
    key: tuple[str, ...]
    text: str
    """Its formula."""
    time: str | None
    """As its formulas spell it. None for an endpoint that is measured once."""
    is_hazard: bool = False

    @cached_property
    def formula(self) -> Formula:
        return parse_formula(self.text, in_hazard=self.is_hazard)

    def uses_time(self, variable: Variable) -> bool:
        if self.is_hazard:
            return variable.uses_current_time
        return (self.time or "").strip("`").casefold() in map(str.casefold, variable.columns)

    @property
    def main_effects(self) -> list[Variable]:
        return [term[0] for term in self.formula.terms if len(term) == 1]

    @property
    def covariates(self) -> list[Variable]:
        """Its main effects, other than those of time."""
        return [variable for variable in self.main_effects if not self.uses_time(variable)]

    @property
    def trends(self) -> list[Variable]:
        """Its main effects that are functions of time alone."""
        timed = filter(self.uses_time, self.main_effects)
        return [variable for variable in timed if len(variable.columns) <= 1 - self.is_hazard]

    def crosses(self, column: str, with_time: bool = False, other: str = "") -> bool:
        """Whether any term has this column, together with time or with the other if asked."""
        for term in self.formula.terms:
            columns = {name.casefold() for variable in term for name in variable.columns}
            timed = any(map(self.uses_time, term))
            if {column.casefold(), other.casefold()} - {""} <= columns and timed >= with_time:
                return True
        return False

    def spelt(self, variable: Variable) -> str:
        """In a hazard, a column called `time` needs its backticks."""
        return CURRENT_TIME if self.is_hazard and variable.text == TIME else variable.text

    def edit(self, does: str, **settings: object) -> Edit:
        change: Values = settings
        for key in reversed(self.key):
            change = {key: change}
        return Edit(self.name, does, change)

    def adding(self, terms: str) -> Edit:
        return self.edit(f"add {terms}", formula=plus(self.text, terms))


@dataclass(frozen=True)
class Repairable(Candidate):
    @cached_property
    def endpoint_parts(self) -> list[Part]:
        found = []
        for name, endpoint in self.spec.endpoints.items():
            column = endpoint.data.time if endpoint.data else None
            time = self.cohort.computed_times.get(name, (column,))[0]
            found.append(Part(name, ("endpoints", name), endpoint.formula, time and written(time)))
        return found

    @cached_property
    def hazard_parts(self) -> list[Part]:
        each = self.spec.hazards.items()
        return [Part(n, self.spec.hazard_key(n), h.formula, TIME, True) for n, h in each]

    @property
    def parts(self) -> list[Part]:
        return self.endpoint_parts + self.hazard_parts

    def n_times(self, endpoint: str) -> int:
        return len(np.unique(self.cohort.dataset.measurements[self.place(endpoint)].time))

    def n_values(self, column: str) -> int:
        """How many a column of numbers has in the rows in use. One of text has none."""
        tables = self.cohort.used_cells.values()
        own = (c for t in tables for name, c in t.items() if name.casefold() == column.casefold())
        is_text = column.casefold() in map(str.casefold, self.cohort.factor_levels)
        return 0 if is_text else max((len(np.unique(c.codes)) for c in own), default=0)

    @property
    def treatments(self) -> list[str]:
        named = (estimand.treatment for estimand in self.spec.estimands.values())
        return list(dict.fromkeys(filter(None, named)))

    @cached_property
    def changing_columns(self) -> set[str]:
        """Those that change within a subject, in lower case."""
        cohort = self.cohort
        columns = [(name, each) for (name, _), each in cohort.axes.items()]
        columns += [(name, each.covariate) for (name, _), each in cohort.groupings.items()]
        for name, settings in self.spec.discrepancies.items():
            by = cohort.statistics[name].grouping.by
            columns += zip(settings.by, (each.covariate for each in by), strict=True)
        columns += cohort.carried_forward.items()
        return {name.casefold() for name, each in columns if each.varies}

    @cached_property
    def known_covariates(self) -> list[Variable]:
        """Those of any formula, check or estimand. The run keeps no other column.

        One that changes after baseline is left out: it may follow from the treatment, and would
        then fit well and take the treatment's effect away.
        """
        spec, found = self.spec, dict[tuple[str, ...], Variable]()
        groups = [column for check in spec.residuals.values() for column in check.by]
        groups += [column for check in spec.discrepancies.values() for column in check.by]
        groups += [*spec.automatic_checks.by, *self.treatments]
        axes = [column for check in spec.residuals.values() for column in check.against]
        texts = [f"C({written(c)})" if self.n_values(c) > 2 else written(c) for c in groups]
        texts += [written(column) for column in axes if column not in (TIME, "fitted")]
        variables = [variable for part in self.parts for variable in part.covariates]
        variables += [parse_formula(f"~ {text}").variables[0] for text in texts]
        for variable in variables:
            columns = tuple(map(str.casefold, variable.columns))
            is_timed = any(part.uses_time(variable) for part in self.endpoint_parts)
            if not is_timed and self.changing_columns.isdisjoint(columns):
                found.setdefault(columns, variable)
        return list(found.values())

    def absent_covariates(self, part: Part) -> Iterator[Variable]:
        """The known ones, of which this part has no main effect."""
        formula = part.formula
        own = [*part.covariates, *formula.offsets]
        columns = [column for variable in own for column in variable.columns]
        columns += self.spec.hazards[part.name].strata if part.is_hazard else ()
        taken = set(map(str.casefold, columns))
        for variable in self.known_covariates:
            if not taken.intersection(map(str.casefold, variable.columns)):
                yield variable

    def with_families(self, instead: dict[str, str]) -> Iterator[Edit]:
        """For each endpoint whose family is a key, and a limit of the family that replaces it."""
        for part in self.endpoint_parts:
            if family := instead.get(self.spec.endpoints[part.name].family):
                yield replace(
                    part.edit(f"use the family {family}", family=family), on_boundary=True
                )

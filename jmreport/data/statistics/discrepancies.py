"""From a discrepancy's text to its statistic: what each name means, and at which level."""

from dataclasses import dataclass, field

import numpy as np

from jmreport.data.designs.responses import takes_zero_or_one
from jmreport.data.designs.scope import Scope
from jmreport.data.formulas.covariates import Grouping, Time
from jmreport.data.formulas.interpreter import Expression, bind, condition, input_of, number
from jmreport.data.readers.values import BINARY, NUMBER, ValueKind
from jmreport.data.sources.selection import Selection
from jmreport.data.sources.ties import refuse_ties
from jmreport.data.statistics.shared_visits import require_shared_visit
from jmreport.data.statistics.statistic import (
    CovariateInput,
    Discrepancy,
    EventInput,
    Groups,
    Level,
    Reduction,
    Response,
    flat_codes,
)
from jmreport.errors import RefusalError
from jmreport.model.dataset import Dataset
from jmreport.model.design import Endpoint
from jmreport.spec import Spec, SpecFile, limits
from jmreport.spec.consistency import CONDITIONAL_ON_EVENTS
from jmreport.spec.syntax.expression import (
    SUBJECT_FUNCTIONS,
    Call,
    Constant,
    Name,
    names_in,
    parse_statistic,
)

_TAKE_CONDITIONS = ("ever", "always", "count", "odds_ratio")
_KEEP_LEVELS = ("first", "last", "highest", "lowest")
_MOST_BY_COLUMNS = 8


def build_statistic(
    spec_file: SpecFile,
    name: str,
    scope: Scope,
    sources: tuple[Selection, ...],
    endpoints: tuple[Endpoint, ...],
    observed: Dataset,
) -> Discrepancy:
    """`scope` has every source, the subject table first. `sources` has each endpoint's own."""
    settings, key = spec_file.spec.discrepancies[name], ("discrepancies", name)
    tree = parse_statistic(settings.statistic)
    used = tuple(j for j, endpoint in enumerate(endpoints) if endpoint.name in names_in(tree))
    own = tuple(sources[j] for j in used)
    binder = _Binder(
        spec_file.spec, scope.within(*own, *scope.selections), own, endpoints, observed
    )
    repeated = [j for j, endpoint in enumerate(endpoints) if endpoint.repeated]
    binder.pool = tuple(j for j in used if j in repeated) or tuple(repeated)
    with spec_file.at(*key, "statistic"):
        value = number(bind(tree, binder.resolve))
        if any(term.level != Level.STUDY for term in value.inputs()):
            remedy = "Wrap it in count, mean, sd, quantile, corr or odds_ratio."
            raise RefusalError("This has a value for each visit or subject, not one.", remedy)
        if not used and not binder.involves_events:
            cause = "This uses no endpoint or event, so it cannot test the model."
            raise RefusalError(cause, "Use the name of an endpoint or an event in it.")
        if binder.involves_events and settings.target == "conditional":
            raise RefusalError(*CONDITIONAL_ON_EVENTS)
    with spec_file.at(*key, "by"):
        groups = binder.groups(settings.by)
    return Discrepancy(value, groups, used, binder.involves_events)


@dataclass
class _Binder:
    spec: Spec
    scope: Scope
    own: tuple[Selection, ...]
    endpoints: tuple[Endpoint, ...]
    observed: Dataset
    pool: tuple[int, ...] = ()
    involves_events: bool = False
    summaries: list[Reduction] = field(default_factory=list)

    def resolve(self, node: Name | Call) -> Expression:
        return self._name(node.name) if isinstance(node, Name) else self._reduction(node)

    def _name(self, name: str) -> Expression:
        events = list(self.spec.hazards)
        for j, endpoint in enumerate(self.endpoints):
            if endpoint.name == name:
                levels, family = self.spec.endpoints[name].levels, endpoint.family
                binary = takes_zero_or_one(family) and not levels
                level = Level.VISIT if endpoint.repeated else Level.SUBJECT
                return input_of(Response(j, level), ValueKind(levels, True, binary), name)
        if name in self.spec.recurrent:
            raise RefusalError(
                f"{name} recurs, so on its own it could mean the subjects or the occurrences.",
                f"Write total({name}) for each subject's count, or ever({name}) for having any.",
            )
        if name in events:
            self.involves_events = True
            return input_of(EventInput(events.index(name)), BINARY, name)
        if any(selection.is_time(name) for selection in self.scope.selections):
            return input_of(CovariateInput(Time()), NUMBER, name)
        if self._is_follow_up(name):
            if self._is_response(name):
                cause = f"{name} is both the survival time and an endpoint's column."
                raise RefusalError(cause, "Use the endpoint's name, or rename a column.")
            self.involves_events = True
            return input_of(EventInput(None), NUMBER, name)
        if name == "time" and self.pool and not any(s.has(name) for s in self.scope.selections):
            return input_of(CovariateInput(Time()), NUMBER, name)
        self.scope.owner(name, [*self.spec.endpoints, *events])
        covariate = self.scope.covariate(name, carry_over_gaps=False)
        self._require_one_meaning(name)
        return input_of(CovariateInput(self.scope.continued(name, covariate)), covariate.kind, name)

    def _is_follow_up(self, name: str) -> bool:
        survival = self.spec.survival
        return survival is not None and name.casefold() == survival.time.casefold()

    def _is_response(self, name: str) -> bool:
        columns = (c for e in self.spec.endpoints.values() for c in e.response.columns)
        return name.casefold() in map(str.casefold, columns)

    def _require_one_meaning(self, name: str) -> None:
        """Two endpoints' sources may each have a column of this name, such as their baseline."""
        owners = [selection for selection in dict.fromkeys(self.own) if selection.has(name)]
        for other in owners[1:]:
            ours, theirs = (self.scope.within(s).covariate(name) for s in (owners[0], other))
            a, b = (covariate.at(other.subjects, other.times) for covariate in (ours, theirs))
            if ours.kind.labels != theirs.kind.labels or (np.abs(a - b) > 0).any():
                cause = f"{name} has different values in the sources of these endpoints."
                raise RefusalError(cause, "Give the columns different names.")

    def _reduction(self, call: Call) -> Expression:
        function = call.function
        match call:
            case Call("total" | "ever", (Name(name),)) if name in self.spec.recurrent:
                return self._occurrences(function, name)
        arguments = tuple(self._argument(function, bind(a, self.resolve)) for a in call.arguments)
        if function == "quantile" and not _is_probability(call.arguments[1]):
            remedy = "Write it as in quantile(x, 0.95)."
            raise RefusalError("quantile() takes a probability from 0 to 1.", remedy)
        terms = [term for argument in arguments for term in argument.inputs()]
        over = max((term.level for term in terms), default=Level.STUDY)
        if over == Level.STUDY:
            cause = f"{function}() is given one number, where it needs visits or subjects."
            raise RefusalError(cause, f"Remove {function}(), or give it an endpoint.")
        responses = (t for t in terms if isinstance(t, Response) and t.level == Level.VISIT)
        matched = tuple(sorted({response.endpoint for response in responses}))
        if over == Level.VISIT and not matched:
            self._require_visits(function, arguments)
        together = {self.endpoints[j].name: self.observed.measurements[j] for j in matched}
        if len(matched) > 1:
            remedy = "Summarise each by subject first, as in ever(...) or highest(...)."
            require_shared_visit(together, f"{function}() has nothing to work on", remedy)
            refuse_ties(together, "visits form no single pair", remedy)
        if function in ("first", "last"):
            remedy = "Use highest(), lowest() or total(), or a condition on the time."
            refuse_ties(together, f"none of them is the {function}", remedy)
        pooled = self.pool if over == Level.VISIT else ()
        level = Level.SUBJECT if function in SUBJECT_FUNCTIONS else Level.STUDY
        reduction = Reduction(function, arguments, level, matched, pooled)
        if level == Level.STUDY:
            self.summaries.append(reduction)
        kind = arguments[0].kind if function in (*_KEEP_LEVELS, "ever", "always") else NUMBER
        return input_of(reduction, kind, f"{function}(...)")

    def _occurrences(self, function: str, name: str) -> Expression:
        self.involves_events = True
        count = input_of(EventInput(list(self.spec.hazards).index(name)), NUMBER, name)
        reduction = Reduction(function, (count,), Level.SUBJECT, (), ())
        return input_of(reduction, BINARY if function == "ever" else NUMBER, f"{function}({name})")

    def _argument(self, function: str, value: Expression) -> Expression:
        tested = (t for part in value.parts() if part.operation == "missing" for t in part.inputs())
        if not all(isinstance(each, CovariateInput) for each in tested):
            cause = "Simulations copy the missing cells, so missing() can only take a covariate."
            raise RefusalError(cause, "Remove it: a visit that lacks a value is left out.")
        if function in _TAKE_CONDITIONS:
            return condition(value)
        keeps_levels = function in ("first", "last") or value.kind.declared
        return value if function in _KEEP_LEVELS and keeps_levels else number(value)

    def _require_visits(self, function: str, arguments: tuple[Expression, ...]) -> None:
        if not self.pool:
            cause = f"{function}() is given a value that changes, but no endpoint has visits."
            raise RefusalError(cause, "Use a column with one value a subject.")
        for part in (part for argument in arguments for part in argument.parts()):
            if isinstance(part.payload, CovariateInput) and self._is_follow_up(part.label):
                cause = f"{part.label} may be the time of a visit or the survival time here."
                raise RefusalError(cause, "Give the two columns different names.")

    def groups(self, names: tuple[str, ...]) -> Groups:
        too_many = RefusalError(
            f"A statistic takes at most {limits.GROUPS} groups, from {_MOST_BY_COLUMNS} columns.",
            "Use fewer or broader `by` columns.",
        )
        if len(names) > _MOST_BY_COLUMNS:
            raise too_many
        visits = [self.observed.measurements[j] for j in self.pool]
        times = np.concatenate([np.empty(0), *(each.time for each in visits)])
        by = tuple(self.scope.grouping(name, times) for name in names)
        for name, grouping in zip(names, by, strict=True):
            self._require_one_meaning(name)
            if grouping.covariate.varies and not all(map(_only_visits, self.summaries)):
                why = "this statistic summarises subjects"
                self.scope.require_constant(name, self.scope.covariate(name), why)
        subjects = self.observed.subjects
        if any(grouping.covariate.varies for grouping in by):
            subjects = np.concatenate([each.unit for each in visits])
        else:
            times = np.zeros(len(subjects))
        combinations = np.unique(flat_codes(by, subjects, times))
        if len(combinations) > limits.GROUPS:
            raise too_many
        return Groups(
            tuple(_label(names, by, int(code)) for code in combinations), by, combinations
        )


def _is_probability(node: object) -> bool:
    return isinstance(node, Constant) and isinstance(node.value, float) and 0 <= node.value <= 1


def _only_visits(summary: Reduction) -> bool:
    return bool(summary.pooled)


def _label(names: tuple[str, ...], by: tuple[Grouping, ...], code: int) -> str:
    codes = np.unravel_index(code, [len(grouping.values) for grouping in by]) if by else ()
    return ", ".join(f"{n}={g.labels[k]}" for n, g, k in zip(names, by, codes, strict=True))

"""One edit, applied to the spec and fitted to the run's own data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite, log

import yaml

from jmreport.alternatives.candidate import Candidate, why_not_comparable
from jmreport.alternatives.fitted import Fitted
from jmreport.alternatives.ratios import LEVEL
from jmreport.data import Cohort, build_cohort
from jmreport.data.storage.stored import StoredData
from jmreport.errors import InputError
from jmreport.failures import Failure, attempt
from jmreport.inference.fit import Fit, is_scattered
from jmreport.inference.fitting import fit
from jmreport.inference.held import model_of
from jmreport.inference.study import Study
from jmreport.inference.working import is_hard
from jmreport.model.dataset import Dataset
from jmreport.model.protocol import Model
from jmreport.repairs.clearing import cleared, discrepancies_of
from jmreport.repairs.edits import Edit
from jmreport.repairs.screening import TO_SCREEN, rough_fit
from jmreport.repairs.shifts import shifts
from jmreport.results.answer.estimands import EstimandResult
from jmreport.results.answer.repairs import Flag, Repair
from jmreport.results.checks import Statistic
from jmreport.spec import SpecFile
from jmreport.spec.loading import with_changes

SEVERAL_EFFECTS = 3


@dataclass(frozen=True)
class Trials:
    """All that a worker needs to try edits of one model."""

    spec_file: SpecFile
    data: StoredData
    study: Study
    n_tried: int
    """Over which each p is adjusted."""
    rough_error: float
    """What a rough fit adds to the model's own log-likelihood, and so to that of a like model."""
    answers: tuple[EstimandResult, ...] = ()
    flags: dict[Flag, Statistic] = field(default_factory=dict)
    unplaced: frozenset[str] = frozenset()
    """The estimates that a rough fit of the model itself gets wrong."""
    screening: bool = False
    """Every fit is rough. Otherwise only those are that would take minutes."""

    @property
    def primary(self) -> Fitted:
        return Fitted(self.spec_file.spec, self.study.cohort, self.study.fit)

    def __call__(self, edits: Sequence[Edit]) -> list[Repair]:
        return [self._attempted(edit) for edit in edits]

    def built(self, edit: Edit, *, bare: bool = False) -> tuple[SpecFile, Cohort]:
        """Raises InputError."""
        spec_file = with_changes(self.spec_file, edit.change, bare=bare)
        assert spec_file is not None
        return spec_file, build_cohort(spec_file, stored=self.data)

    def _attempted(self, edit: Edit) -> Repair:
        found = attempt(lambda: self.judged(edit, self._fitted(edit)))
        return self.judged(edit, found) if isinstance(found, Failure) else found

    def judged(self, edit: Edit, repaired: Fitted | Failure) -> Repair:
        change = yaml.safe_dump(edit.change, sort_keys=False, allow_unicode=True, width=10**4)
        about = {"kind": edit.kind, "target": edit.target, "does": edit.does, "change": change}
        if isinstance(repaired, Failure):
            return Repair.model_validate(about | {"failure": repaired.cause})
        return Repair.model_validate(about | self._compared(edit, repaired))

    def _compared(self, edit: Edit, repaired: Fitted) -> dict[str, object]:
        primary, screened = self.primary, repaired.fit.last_change is None
        before = primary.fit.log_likelihood + self.rough_error * screened
        gain = repaired.fit.log_likelihood + repaired.log_jacobian + (edit.log_measure or 0)
        gain -= before + primary.log_jacobian
        if not isfinite(gain):
            return {"failure": "it has no finite log-likelihood"}
        added = repaired.n_free - primary.n_free
        # Over another integral, the error of a rough fit need not cancel.
        is_other = _integral(repaired.fit.model) != _integral(primary.fit.model)
        doubt = abs(self.rough_error) * (screened and is_other)
        p = edit.p_value(gain - doubt, added)
        bic = added * log(len(primary.fit.data)) - 2 * gain
        adjusted = min(p * self.n_tried, 1.0)
        found: dict[str, object] = {"gain": gain, "parameters": added, "bic_change": bic}
        found |= {"p_value": p, "p_adjusted": adjusted, "screened": screened}
        found["proposed"] = adjusted <= LEVEL and bic + 2 * doubt < 0
        if found["proposed"] and (self.answers or self.flags):
            spec_file, cohort = self.built(edit)
            found |= self._consequences(Fitted(spec_file.spec, cohort, repaired.fit))
        return found

    def _fitted(self, edit: Edit) -> Fitted | Failure:
        try:
            spec_file, cohort = self.built(edit, bare=True)
            model = model_of(spec_file, cohort)
        except InputError as error:
            cause = error.problems[0].cause.rstrip(".")
            return Failure(f"the data do not allow it ({cause})")
        # Censoring changes the measure, for which the edit allows.
        unlike = why_not_comparable(self.primary, Candidate(spec_file.spec, cohort))
        if unlike and not (
            edit.log_measure is not None and _has_same_rows(self.study.cohort, cohort)
        ):
            return Failure(unlike)
        data, near = cohort.dataset, self.study.fit
        if self.screening:
            found = rough_fit(model, data, near, TO_SCREEN)
        elif _would_take_minutes(model, data, near):
            found = rough_fit(model, data, near)
        else:
            found = fit(model, data)
        return Failure(found.failure) if found.failure else Fitted(spec_file.spec, cohort, found)

    def _consequences(self, repaired: Fitted) -> dict[str, object]:
        found: dict[str, object] = {}
        if self.answers:
            unplaced = self.unplaced if repaired.fit.last_change is None else ()
            withheld = {"after": None, "not_comparable": "a rough fit cannot place it"}
            found["shifts"] = tuple(
                each.model_copy(update=withheld) if each.name in unplaced else each
                for each in shifts(self.primary, self.answers, repaired)
            )
        if self.flags and not self.screening:
            spec, own = self.spec_file.spec, repaired.spec.endpoints
            moved = (n for n, e in spec.endpoints.items() if e.response != own[n].response)
            lost = [check for name in moved for check in discrepancies_of(spec, name)]
            flags = {flag: each for flag, each in self.flags.items() if flag.check not in lost}
            clears = attempt(lambda: tuple(cleared(flags, self.study, repaired)))
            found["clears"] = None if isinstance(clears, Failure) else clears
        return found


def _integral(model: Model) -> list[tuple[int, bool]]:
    """Each endpoint's number of random effects, and whether it is normal in them."""
    return [(len(each.random_map), each.is_normal) for each in model.structure.endpoints]


def _would_take_minutes(model: Model, data: Dataset, primary: Fit) -> bool:
    """A full fit would on scattered points, and where the edit changes an integral that was hard,
    or that now has several effects and is not normal."""
    old, new = _integral(primary.model), _integral(model)
    is_skew = model.structure.n_effects >= SEVERAL_EFFECTS and not all(normal for _, normal in new)
    is_harder = old != new and (is_skew or is_hard(primary))
    return is_harder or is_scattered(model, model.start(data)[1])


def _has_same_rows(ours: Cohort, theirs: Cohort) -> bool:
    return list(map(len, ours.dataset.measurements)) == list(map(len, theirs.dataset.measurements))

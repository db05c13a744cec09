"""Parameters that the spec holds at given values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from jmreport.data import Cohort
from jmreport.errors import InputError, Problem, listed, quoted, suggest
from jmreport.model.arrays import Bools, Floats
from jmreport.model.copula import CopulaModel
from jmreport.model.dataset import Dataset
from jmreport.model.joint import JointModel
from jmreport.model.parameters.constraint import Constraint, held_thresholds, null_space
from jmreport.model.parameters.frailty import NO_FRAILTY
from jmreport.model.parameters.inverse import Impossible
from jmreport.model.parameters.jacobian import jacobian
from jmreport.model.parameters.naming import Parameter, names_of
from jmreport.model.parameters.structure import Structure
from jmreport.model.protocol import Model
from jmreport.spec import SpecFile

STEPS, HALVINGS = 100, 60
# On the optimizer's scale.
NEGLIGIBLE = 1e-9
Refusals = Iterator[tuple[str, str, str]]
"""A held parameter, the cause and the remedy."""


def model_of(spec_file: SpecFile, cohort: Cohort) -> Model:
    """The model that the spec states. Raises InputError for a value that cannot be held."""
    dependence, data = spec_file.spec.dependence, cohort.dataset
    correlated = dependence == "correlated"
    structure = Structure.of(cohort.endpoints, cohort.causes, data, correlated, cohort.recurrent)
    model = CopulaModel(structure) if dependence == "copula" else JointModel(structure)
    return holding(model, data, spec_file)


def holding(model: Model, data: Dataset, spec_file: SpecFile) -> Model:
    """The model with the spec's `fixed` values. Raises InputError for one that cannot be held."""
    spec = spec_file.spec
    if not spec.fixed:
        return model

    def refusal(cause: str, remedy: str) -> InputError:
        return InputError([spec_file.problem("fixed", cause, remedy)])

    def refuse_any(found: Refusals) -> None:
        problems: list[Problem] = [spec_file.problem(("fixed", n), *why) for n, *why in found]
        if problems:
            raise InputError(problems)

    if spec.estimates is not None:
        cause = "Imported estimates are checked as they stand, so nothing is fitted or held."
        raise refusal(cause, "Remove `fixed`, and put its values in the file of estimates.")
    start, held = model.start(data)[0], _Equations(model, dict(spec.fixed))
    refuse_any(_unknown_or_impossible(model, start, held.values))
    if len(held.values) == len(start):
        remedy = "Leave one free. To check a model at given values, give them as `estimates.file`."
        raise refusal("Every parameter is held, so there is nothing to fit.", remedy)
    origin = held.solution(start)
    curved = held.curved(start) | held.curved(start if origin is None else origin)
    refuse_any(_not_alone(model, list(compress(held.values, curved))))
    if origin is None:
        remedy = "Give less extreme values. Correlations must form a positive definite matrix."
        raise refusal(f"No model has these values of {listed(held.values)}.", remedy)
    conditional = [name for name, each in spec.deletions.items() if each.kind == "conditional"]
    if conditional and held.values.keys() >= set(model.structure.survival_names):
        cause = "A conditional deletion moves only the hazards' parameters, and all are held."
        raise refusal(cause, f"Leave one free, or remove the deletion {listed(conditional)}.")
    rows = held.at(origin)[0]
    return replace(model, held=Constraint(held.values, rows, rows @ origin))


@dataclass(frozen=True)
class _Equations:
    """g(θ) = `values`, where g gives the held ones among the reported parameters."""

    model: Model
    values: Mapping[str, float]

    def gaps(self, theta: Floats) -> Floats:
        found = self.model.reported(theta)
        return np.array([value - found[name] for name, value in self.values.items()])

    def at(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradients of g, as rows of length one, and their lengths."""
        names = names_of(self.model.parameters)
        slopes = jacobian(self.model.reported, theta)[[names.index(n) for n in self.values]]
        lengths = np.linalg.norm(slopes, axis=1)
        return slopes / lengths[:, None], lengths

    @np.errstate(all="ignore")
    def solution(self, theta: Floats) -> Floats | None:
        """By Newton's method from θ, or None if it finds none."""
        for _ in range(STEPS):
            rows, lengths = self.at(theta)
            gaps = self.gaps(theta) / lengths
            if not np.isfinite(rows.sum() + gaps.sum()):
                return None
            step = np.linalg.lstsq(rows, gaps)[0]
            if np.abs(gaps).max() < NEGLIGIBLE * (1 + np.abs(theta).max()):
                return np.asarray(theta + step)
            for _ in range(HALVINGS):
                if np.linalg.norm(self.gaps(theta + step) / lengths) < np.linalg.norm(gaps):
                    break
                step /= 2
            else:
                return None
            theta = theta + step
        return None

    def curved(self, theta: Floats) -> Bools:
        """Those whose gradient changes along the directions that, at θ, leave all of them still.

        If none does, the set on which they are held is an affine subspace. A prior's density on it
        is then also its density given the held values.
        """
        rows, lengths = self.at(theta)
        free, changes = null_space(rows), np.zeros(len(rows))
        for turn in (1, 2):
            # Steps with no pattern, along which no curvature cancels.
            moved, now = self.at(theta + free @ np.sin(turn * np.arange(1, free.shape[1] + 1) ** 2))
            changes += np.linalg.norm(moved * (now / lengths)[:, None] - rows, axis=1)
        return ~(changes < NEGLIGIBLE)


def _unknown_or_impossible(model: Model, start: Floats, values: Mapping[str, float]) -> Refusals:
    known = {name: float(value) for name, value in model.reported(start).items()}
    natural, thresholds = "Give the value on its natural scale, as in tables/estimates.csv.", []
    for endpoint, held in held_thresholds(model.structure, values):
        names = list(compress(names_of(endpoint.parameters, "ancillary"), held))
        thresholds += names
        for before, name in pairwise(names):
            if not values[name] > values[before]:
                yield name, f"{name} must be above {before}.", "Give thresholds that rise."
    for name, value in values.items():
        if name not in known:
            yield name, f"The model has no parameter {quoted(name)}.", suggest(name, known)
        elif name not in thresholds:
            try:
                model.internal(known | {name: value})
            except Impossible as error:
                if error.parameters == [name]:
                    is_absent = value == 0 and name in names_of(model.parameters, "sd")
                    remedy = "To do without the effect, drop it from `random`."
                    if name in model.structure.survival_names:
                        remedy = f"To do without the frailty, hold its SD at {NO_FRAILTY}."
                    yield (
                        name,
                        f"{name} must {error.requirement}.",
                        remedy if is_absent else natural,
                    )


def _not_alone(model: Model, names: list[str]) -> Refusals:
    for each in model.parameters:
        if each.name in names:
            yield each.name, *_why_not_alone(model, each)


def _why_not_alone(model: Model, parameter: Parameter) -> tuple[str, str]:
    cause = f"{parameter.name} cannot be held while"
    if parameter.role == "ancillary":
        return (
            f"{cause} the correlations of its visits with earlier ones are free, since the fit "
            "builds it from them.",
            "Hold those too, or use `serial: exponential`.",
        )
    if parameter.role not in ("sd", "correlation"):
        return (
            f"{cause} the baseline's shape is free, since the fit measures time on another scale.",
            "Hold the shape too, or use `baseline: exponential`.",
        )
    if not model.structure.n_effects:
        return (
            f"{cause} the correlations of its endpoints with earlier ones are free, since the fit "
            "builds it from them.",
            "List one of its two endpoints first under `endpoints`, or hold those too.",
        )
    return (
        f"{cause} other SDs and correlations of the random effects are free, since the fit moves "
        "them together.",
        "Hold them all, drop an effect from `random`, or separate the endpoints with "
        "`dependence: independent`.",
    )

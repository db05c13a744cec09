"""A spec file, read and validated, that can say on which line a key stands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml
from pydantic import ValidationError

from jmreport.errors import InputError, Problem, Problems, RefusalError
from jmreport.spec import limits
from jmreport.spec.answer.alternatives import (
    MODEL_SECTIONS,
    Values,
    alternative_values,
    changes_from,
    merged,
    refused_changes,
)
from jmreport.spec.consistency import conflicts
from jmreport.spec.document import KeyPath, read_document
from jmreport.spec.messages import explain
from jmreport.spec.study import SIMULATED_CHECKS, Spec
from jmreport.spec.text_files import decode, read_bytes


@dataclass(frozen=True)
class SpecFile:
    path: Path
    content: bytes
    spec: Spec
    lines: dict[KeyPath, int]
    alternatives: dict[str, SpecFile] = field(default_factory=dict)
    """Each merged over this spec. Its lines are those inside the alternative."""

    def resolved_yaml(self) -> str:
        """The spec with every default filled in. It loads to an equal spec."""
        values = self.spec.model_dump(mode="json", exclude_none=True)
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=100)

    def problem(self, key_path: Sequence[str | int] | str, cause: str, remedy: str) -> Problem:
        """`key_path` is ("endpoints", "pain", "formula") or "endpoints.pain.formula"."""
        keys = key_path.split(".") if isinstance(key_path, str) else key_path
        return _problem(self.path, self.lines, tuple(keys), cause, remedy)

    @contextmanager
    def at(self, *key_path: str | int) -> Iterator[None]:
        """Lays a refusal raised inside at the line of this key."""
        try:
            yield
        except RefusalError as refusal:
            raise InputError([self.problem(key_path, refusal.cause, refusal.remedy)]) from None

    @contextmanager
    def in_alternative(self, name: str) -> Iterator[None]:
        """Names the alternative in each problem raised inside. One of a data file goes to the
        alternative's line, since the primary model has no quarrel with that file."""
        try:
            yield
        except InputError as error:
            raise InputError(self._of_alternative(name, each) for each in error.problems) from None

    def _of_alternative(self, name: str, problem: Problem) -> Problem:
        if problem.file == str(self.path):
            return replace(problem, cause=f"alternatives.{name}: {problem.cause}")
        cause = f"{problem.place}: {problem.cause}"
        return self.problem(("alternatives", name), cause, problem.remedy)


def spec_text(content: bytes) -> str:
    # Text pasted from a web page or a protocol brings no-break spaces with it.
    return decode(content).replace("\u00a0", " ")


def load_spec(path: Path | str, content: bytes | None = None) -> SpecFile:
    """With `content`, the spec that this path would hold."""
    path = Path(path)
    try:
        content = read_bytes(path, limits.SPEC_BYTES) if content is None else content
        document = read_document(str(path), spec_text(content))
    except RefusalError as refusal:
        raise InputError([Problem(str(path), refusal.cause, refusal.remedy)]) from None
    values = document.values
    if not isinstance(values, dict):
        remedy = "A spec is a YAML file that starts with `jmreport: 1`."
        raise InputError([Problem(str(path), "This is not a study spec.", remedy, 1)])
    spec, found = _validated(values)
    problems = document.problems + [_problem(path, document.lines, *each) for each in found]
    if problems or spec is None:
        raise InputError(sorted(problems, key=lambda problem: problem.line or 0))
    return _with_alternatives(SpecFile(path, content, spec, document.lines), values)


def with_changes(spec_file: SpecFile, changes: Values, *, bare: bool = False) -> SpecFile | None:
    """The model with these changes and, unless `bare`, its estimands and checks. None if that is
    no valid spec."""
    beside = {"alternatives", "tipping_points", "deletions", "predictions", "report"}
    beside |= {"estimands", *SIMULATED_CHECKS} if bare else set()
    values = spec_file.spec.model_dump(mode="json", exclude_none=True, exclude=beside)
    spec, problems = _validated(merged(values, changes))
    return None if problems or spec is None else replace(spec_file, spec=spec, alternatives={})


def _validated(values: Values) -> tuple[Spec | None, list[tuple[KeyPath, str, str]]]:
    """The resolved spec, if its sections are valid, and all that is wrong with it."""
    named = {section: values.get(section) for section in ("endpoints", "recurrent")}
    context = {key: tuple(each) if isinstance(each, dict) else () for key, each in named.items()}
    try:
        spec = Spec.model_validate(values, context=context).resolved()
    except ValidationError as error:
        return None, list(explain(error))
    return spec, list(conflicts(spec))


def _with_alternatives(primary: SpecFile, written: Values) -> SpecFile:
    problems, alternatives = Problems(), {}
    for name in primary.spec.alternatives:
        with problems.gathering(), primary.in_alternative(name):
            alternatives[name] = _alternative(primary, written, name)
    problems.raise_any()
    # The changes as written would mean something else over a spec whose defaults are filled in.
    own, *others = (
        each.spec.model_dump(mode="json", exclude_none=True, include=set(MODEL_SECTIONS))
        for each in (primary, *alternatives.values())
    )
    changes = {n: changes_from(own, other) for n, other in zip(alternatives, others, strict=True)}
    spec = primary.spec.model_copy(update={"alternatives": changes})
    return replace(primary, spec=spec, alternatives=alternatives)


def _alternative(primary: SpecFile, written: Values, name: str) -> SpecFile:
    changes, key = primary.spec.alternatives[name], ("alternatives", name)
    lines = {path[2:]: line for path, line in primary.lines.items() if path[:2] == key}
    spec, found = None, list(refused_changes(name, changes, primary.spec.model_dump()))
    if not found:
        spec, found = _validated(alternative_values(written, changes))
    # A prediction that the primary model can make, and this one cannot, is left to the primary.
    unmade = {path[1] for path, _, _ in found if spec and path[:1] == ("predictions",)}
    found = [each for each in found if not (unmade and each[0][:1] == ("predictions",))]
    if found or spec is None:
        raise InputError(_problem(primary.path, lines, *each) for each in found)
    made = {name: each for name, each in spec.predictions.items() if name not in unmade}
    return replace(primary, spec=spec.model_copy(update={"predictions": made}), lines=lines)


def _problem(
    path: Path, lines: dict[KeyPath, int], keys: KeyPath, cause: str, remedy: str
) -> Problem:
    # A key that was left to its default takes the line of the nearest section around it.
    line = next(lines[keys[:n]] for n in range(len(keys), -1, -1) if keys[:n] in lines)
    place = ".".join(key for key in keys if isinstance(key, str))
    place = place if place.isprintable() else repr(place)
    return Problem(str(path), f"{place}: {cause}" if place else cause, remedy, line)

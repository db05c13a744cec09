"""A spec file, read and validated, that can say on which line a key stands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import ValidationError

from jmreport.errors import InputError, Problem, RefusalError
from jmreport.spec import limits
from jmreport.spec.consistency import conflicts
from jmreport.spec.document import KeyPath, read_document
from jmreport.spec.messages import explain
from jmreport.spec.study import Spec
from jmreport.spec.text_files import decode, read_bytes


@dataclass(frozen=True)
class SpecFile:
    path: Path
    content: bytes
    spec: Spec
    lines: dict[KeyPath, int]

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


def load_spec(path: Path | str) -> SpecFile:
    path = Path(path)
    try:
        content = read_bytes(path, limits.SPEC_BYTES)
        # Text pasted from a web page or a protocol brings no-break spaces with it.
        document = read_document(str(path), decode(content).replace("\u00a0", " "))
    except RefusalError as refusal:
        raise InputError([Problem(str(path), refusal.cause, refusal.remedy)]) from None
    values = document.values
    if not isinstance(values, dict):
        remedy = "A spec is a YAML file that starts with `jmreport: 1`."
        raise InputError([Problem(str(path), "This is not a study spec.", remedy, 1)])
    endpoints = values.get("endpoints")
    context = {"endpoints": tuple(endpoints) if isinstance(endpoints, dict) else ()}
    try:
        spec = Spec.model_validate(values, context=context).resolved()
        found = list(conflicts(spec))
    except ValidationError as error:
        found = list(explain(error))
    problems = document.problems + [_problem(path, document.lines, *each) for each in found]
    if problems:
        raise InputError(sorted(problems, key=lambda problem: problem.line or 0))
    return SpecFile(path, content, spec, document.lines)


def _problem(
    path: Path, lines: dict[KeyPath, int], keys: KeyPath, cause: str, remedy: str
) -> Problem:
    # A key that was left to its default takes the line of the nearest section around it.
    line = next(lines[keys[:n]] for n in range(len(keys), -1, -1) if keys[:n] in lines)
    place = ".".join(key for key in keys if isinstance(key, str))
    place = place if place.isprintable() else repr(place)
    return Problem(str(path), f"{place}: {cause}" if place else cause, remedy, line)

"""YAML as text values with their line numbers.

No scalar is given a type here. The schema does that, so `no` stays a level, `1.10` a version, and
`010` and `1e-3` are ten and a thousandth.
"""

from dataclasses import dataclass, field

import yaml

from jmreport.errors import InputError, Problem, quoted
from jmreport.spec import limits

KeyPath = tuple[str | int, ...]

_NULLS = ("", "~", "null")
_MERGE = "<<"


@dataclass
class Document:
    file: str
    values: object = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_document(file: str, text: str) -> Document:
    document = Document(file)
    try:
        _check_nesting(file, text)
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError([_syntax_problem(file, text, error)]) from None
    if root is not None:
        document.values = _Walk(document).plain(root, ())
    return document


def _check_nesting(file: str, text: str) -> None:
    """Done on the stream of events, because composing recurses."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.SPEC_DEPTH and event.start_mark is not None:
            raise _too_deep(file, event.start_mark.line + 1)


def _too_deep(file: str, line: int) -> InputError:
    cause = f"The spec is nested more than {limits.SPEC_DEPTH} levels deep."
    return InputError([Problem(file, cause, "Check its brackets, indents and aliases.", line)])


def _syntax_problem(file: str, text: str, error: yaml.YAMLError) -> Problem:
    remedy = (
        "Indent with spaces, close every bracket and quote, and put quotes around a value that "
        "holds ': ' or starts with a sign."
    )
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None:
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        cause = f"This is not valid YAML: {error.problem}{context}."
        return Problem(file, cause, remedy, error.problem_mark.line + 1)
    line = text.count("\n", 0, getattr(error, "position", 0)) + 1
    return Problem(file, "The spec holds a control character.", "Save it as plain text.", line)


@dataclass
class _Walk:
    document: Document
    values: int = 0

    def plain(self, node: yaml.Node, path: KeyPath, depth: int = 0) -> object:
        file, line = self.document.file, node.start_mark.line + 1
        self.document.lines.setdefault(path, line)
        self.values += 1
        if self.values > limits.SPEC_VALUES:
            cause = f"With its aliases expanded, the spec has over {limits.SPEC_VALUES:,} values."
            raise InputError([Problem(file, cause, "Use fewer aliases or values.", line)])
        if depth > limits.SPEC_DEPTH:
            raise _too_deep(file, line)
        if not node.tag.startswith("tag:yaml.org,2002:") or "/" in node.tag:
            self._refuse(line, f"The tag {quoted(node.tag)} has no meaning here.", "Remove it.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item, (*path, i), depth + 1) for i, item in enumerate(node.value)]
        return self._mapping(node, path, depth)

    def _mapping(self, node: yaml.Node, path: KeyPath, depth: int) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self._refuse(line, "A list or mapping stands for a key.", "Write `key: value`.")
            elif key.value in own:
                first = self.document.lines[(*path, key.value)]
                cause = f"The key {quoted(key.value)} is repeated from line {first}."
                self._refuse(line, cause, "Keep one of the two, or rename one.")
            elif key.value == _MERGE and isinstance(value, yaml.MappingNode):
                shared = self.plain(value, path, depth + 1)
                assert isinstance(shared, dict)
                merged = shared | merged
            else:
                self.document.lines[(*path, key.value)] = line
                own[key.value] = self.plain(value, (*path, key.value), depth + 1)
        return merged | own

    def _refuse(self, line: int, cause: str, remedy: str) -> None:
        self.document.problems.append(Problem(self.document.file, cause, remedy, line))

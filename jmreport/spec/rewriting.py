"""A spec's own text with some values changed, and every other character kept."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath
from typing import Any, ClassVar

import yaml

from jmreport.spec.answer.alternatives import Values, merged
from jmreport.spec.document import read_document

_MERGE = "<<"


class _InPlace(yaml.BaseLoader):
    """An alias is a scalar at its own place in the text."""

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event, node = self.peek_event(), super().compose_node(parent, index)  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            return yaml.ScalarNode("", "", event.start_mark, event.end_mark)  # type: ignore[arg-type]
        return node


class _AsTyped(yaml.SafeDumper):
    """A spec's scalars have no type, so only a text that would read as null needs quotes."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: yaml.SafeDumper.yaml_implicit_resolvers[first] for first in ("", "~", "n")
    }


def rewritten(text: str, changes: Values) -> str:
    """Keys merge, and any other value replaces what was there.

    Differences are mended one at a time, so an alias that an edit has reached gets its old values
    back in a later turn.
    """
    wanted = merged(_values(text), _values(yaml.safe_dump(changes, sort_keys=False)))
    while (found := _values(text)) != wanted:
        root = yaml.compose(text, _InPlace)
        assert root is not None
        text = _mended(text, root, found, wanted, in_flow=False)
    return text


def _values(text: str) -> Values:
    values = read_document("", text).values
    assert isinstance(values, dict)
    return values


def _mended(text: str, node: yaml.Node, found: Any, wanted: Any, *, in_flow: bool) -> str:
    """Without the first difference between the node's value, `found`, and the `wanted` one."""
    if isinstance(node, yaml.SequenceNode) and isinstance(wanted, list):
        if found and wanted[: len(found)] == found:
            item = _typed(wanted[len(found)], in_flow=bool(node.flow_style))
            return _extended(text, node, item if node.flow_style else f"- {item}")
    elif isinstance(node, yaml.MappingNode) and isinstance(wanted, dict) and node.value:
        own, in_flow = {key.value: value for key, value in node.value}, bool(node.flow_style)
        if found.keys() - wanted.keys():
            # Only an edit of the mapping that this one merges can have brought a key.
            inherited = {key: value for key, value in wanted.items() if key not in own}
            return _replaced(text, own[_MERGE], _typed(inherited, in_flow=True))
        key = next(key for key in wanted if key not in found or found[key] != wanted[key])
        if key in own:
            return _mended(text, own[key], found[key], wanted[key], in_flow=in_flow)
        return _extended(text, node, f"{key}: {_typed(wanted[key], in_flow=in_flow)}")
    return _replaced(text, node, _typed(wanted, in_flow=in_flow))


def _typed(value: object, *, in_flow: bool) -> str:
    """On one line."""
    flow = in_flow or not isinstance(value, str)
    line = yaml.dump(
        [value],
        None,
        _AsTyped,
        default_flow_style=flow,
        allow_unicode=True,
        width=10**6,
        sort_keys=False,
    )
    return line.strip()[1:-1] if flow else line.strip().removeprefix("- ")


def _end(text: str, node: yaml.Node) -> int:
    """Of its last value, before any comments and empty lines."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(
            text, node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        )
    return len(text[: node.end_mark.index].rstrip())


def _replaced(text: str, node: yaml.Node, value: str) -> str:
    """Its anchor stays, as does a comment beside the `>` or `|` that opens it."""
    start, end = node.start_mark.index, _end(text, node)
    kept = re.match(r"(&\S+\s+)?(?:[>|]\S*([ \t]+#[^\r\n]*))?", text[start:end])
    assert kept is not None
    anchor, comment = kept.groups("")
    return f"{text[:start]}{' ' * (start == end)}{anchor}{value}{comment}{text[end:]}"


def _extended(text: str, node: yaml.CollectionNode, entry: str) -> str:
    """After its last entry, and in the same style."""
    last = node.value[-1]
    first, last = last if isinstance(node, yaml.MappingNode) else (last, last)
    end = _end(text, last)
    if node.flow_style:
        return f"{text[:end]}, {entry}{text[end:]}"
    line = text[: first.start_mark.index].rpartition("\n")[2]
    end += len(re.split(r"[\r\n]", text[end:], maxsplit=1)[0])
    indent = " " * (len(line) - len(line.lstrip()))
    return f"{text[:end]}{'\r\n' if '\r\n' in text else '\n'}{indent}{entry}{text[end:]}"


def moved_paths(text: str, origin: Path, home: Path, keep: Collection[str]) -> Values:
    """The changes that let a spec in the folder `home` find the files that it named from `origin`.

    Those in `keep` are no files on disk.
    """

    def moved(path: str) -> str:
        return PurePath(
            os.path.relpath(origin.resolve() / path.replace("\\", "/"), home.resolve())
        ).as_posix()

    def walk(section: Values, place: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        for key, value in section.items():
            is_path = key == "file" or (*place, key) in (
                ("report", "logo"),
                ("report", "templates"),
            )
            if isinstance(value, dict) and (within := dict(walk(value, (*place, key)))):
                yield key, within
            elif (
                is_path
                and isinstance(value, str)
                and value not in keep
                and not Path(value).is_absolute()
            ):
                yield key, moved(value)

    return {} if origin.resolve() == home.resolve() else dict(walk(_values(text), ()))

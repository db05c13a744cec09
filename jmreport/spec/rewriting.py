"""A spec's own text with some values changed, and its comments and order kept."""

import os
from collections.abc import Collection, Iterator
from io import StringIO
from pathlib import Path, PurePath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from jmreport.spec.answer.alternatives import Values


def rewritten(text: str, changes: Values) -> str:
    """Keys merge, and any other value replaces what was there."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10**6
    yaml.indent(mapping=2, sequence=4, offset=2)
    document, written = yaml.load(text), StringIO()
    _merge(document, changes)
    yaml.dump(document, written)
    return written.getvalue()


def _merge(section: CommentedMap, changes: Values) -> None:
    for key, value in changes.items():
        old = section.get(key)
        if isinstance(value, dict):
            # A copy, since an alias elsewhere must keep the old values.
            own = old.copy() if isinstance(old, CommentedMap) else CommentedMap()
            own.yaml_set_anchor(None)
            _merge(own, value)
            section[key] = own
        elif isinstance(value, list):
            section[key] = CommentedSeq(value)
            if not any("," in item or " " in item for item in value):
                section[key].fa.set_flow_style()
        else:
            section[key] = value


def moved_paths(values: Values, origin: Path, home: Path, keep: Collection[str]) -> Values:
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

    return {} if origin.resolve() == home.resolve() else dict(walk(values, ()))

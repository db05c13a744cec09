"""The mistakes in a study's templates that show without any results, so before the fit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from jinja2 import Environment, TemplateSyntaxError, nodes

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.report.markup import vet_css, vet_html
from jmreport.report.overrides import EXTENSIONS, built_in
from jmreport.report.presentation import Presentation
from jmreport.report.templating import environment_for
from jmreport.results import Results
from jmreport.results.base import Record
from jmreport.results.exhibits import Setting
from jmreport.results.provenance import Provenance, StoredCopy

Types = dict[str, Any]
"""Of variables, by name. None where only rendering can tell."""

GIVEN: Types = {name: field.annotation for name, field in Results.model_fields.items()} | {
    "results": Results,
    "provenance": Provenance,
    "copies": tuple[StoredCopy, ...],
    "settings": tuple[Setting, ...],
    **dict.fromkeys(("document", "results_hash")),
}
JINJAS_OWN = ("loop", "caller", "varargs", "kwargs", "self", "super")
GUARDS = ("defined", "undefined", "default", "d")
WHOLE_TAG = re.compile(r"""<!--|<[a-zA-Z](?:"[^"]*"|'[^']*'|[^<>"'])*>""")


def proofread(sources: dict[str, str]) -> None:
    """Refuses bad syntax, a name that does not exist, and written-out markup that is forbidden."""
    environment, trees = environment_for(Presentation(), {}), {}
    for name, source in sources.items():
        with _in_template(name):
            trees[name] = environment.parse(source)
    types: Types = (
        dict.fromkeys((*environment.globals, *JINJAS_OWN, *_built_in_variables())) | GIVEN
    )
    types |= {name: None for tree in trees.values() for name in _bound(tree)}
    # A study may have copied the templates of a calibration too, which its report never uses.
    for name, tree in ((n, t) for n, t in trees.items() if not n.startswith("calibration")):
        with _in_template(name):
            _Reader(environment, name, set(_guarded(tree))).read(tree, types)


@cache
def _built_in_variables() -> frozenset[str]:
    """An included template sees the variables of whichever one includes it."""
    parse = Environment(extensions=EXTENSIONS).parse
    return frozenset(name for source in built_in().values() for name in _bound(parse(source)))


@contextmanager
def _in_template(name: str) -> Iterator[None]:
    try:
        yield
    except TemplateSyntaxError as error:
        cause = f"{quoted(name)}, line {error.lineno}: {error.message}"
        raise RefusalError(cause, "Correct the template's Jinja syntax.") from None
    except RecursionError:
        raise RefusalError(f"{quoted(name)} is nested too deeply.", "Simplify it.") from None


class _Reader:
    def __init__(self, environment: Environment, name: str, guarded: set[str]) -> None:
        self.environment, self.name, self.guarded = environment, name, guarded

    def read(self, node: nodes.Node, types: Types) -> None:
        try:
            self._vet(node, types)
        except RefusalError as refusal:
            cause = f"{quoted(self.name)}, line {node.lineno}: {refusal.cause}"
            raise RefusalError(cause, refusal.remedy) from None
        inside = types
        if isinstance(node, nodes.For) and isinstance(node.target, nodes.Name):
            each = get_args(self._type(node.iter, types))
            rebound = any(node.target.name in _bound(part) for part in node.body)
            if each[1:] == (...,) and not rebound:
                inside = types | {node.target.name: each[0]}
        for child in node.iter_child_nodes():
            in_loop = isinstance(node, nodes.For) and any(child is part for part in node.body)
            self.read(child, inside if in_loop else types)

    def _vet(self, node: nodes.Node, types: Types) -> None:
        match node:
            case nodes.Filter():
                _require(node.name, "filter", self.environment.filters)
            case nodes.Test():
                _require(node.name, "test", self.environment.tests)
            case nodes.Name(ctx="load") if node.name not in self.guarded:
                _require(node.name, "variable", types)
            case nodes.Getattr() if node.attr not in self.guarded:
                kind = self._type(node.node, types)
                if _is_record(kind) and not hasattr(kind, node.attr):
                    _require(node.attr, "field", kind.model_fields)
            case nodes.Include(ignore_missing=True):
                pass
            case nodes.Include() | nodes.Import() | nodes.FromImport() | nodes.Extends():
                if isinstance(node.template, nodes.Const):
                    known = [*built_in(), *(f"built-in/{name}" for name in built_in())]
                    _require(str(node.template.value), "template", known)
            case nodes.TemplateData() if self.name.endswith(".css"):
                vet_css(node.data)
            case nodes.TemplateData():
                for tag in WHOLE_TAG.findall(node.data):
                    vet_html("<!-- -->" if tag == "<!--" else tag)

    def _type(self, node: nodes.Node, types: Types) -> Any:
        kind = types.get(node.name) if isinstance(node, nodes.Name) else None
        if isinstance(node, nodes.Getattr):
            owner = self._type(node.node, types)
            if _is_record(owner) and node.attr in owner.model_fields:
                kind = owner.model_fields[node.attr].annotation
        if get_origin(kind) in (Union, UnionType):
            present = [each for each in get_args(kind) if each is not NoneType]
            return present[0] if len(present) == 1 else None
        return kind


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Record)


def _require(name: str, what: str, known: Any) -> None:
    if name not in known:
        raise RefusalError(f"There is no {what} {quoted(name)}.", suggest(name, known))


def _bound(node: nodes.Node) -> Iterator[str]:
    """The names that are given a value anywhere in it."""
    match node:
        case nodes.Name(ctx="store" | "param") | nodes.Macro():
            yield node.name
        case nodes.Import():
            yield node.target
        case nodes.FromImport():
            yield from (name if isinstance(name, str) else name[1] for name in node.names)
    for child in node.iter_child_nodes():
        yield from _bound(child)


def _guarded(tree: nodes.Template) -> Iterator[str]:
    """The variables and fields that the template knows may be absent."""
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        match node:
            case nodes.Filter(node=inner) | nodes.Test(node=inner) if node.name in GUARDS:
                yield getattr(inner, "attr", None) or getattr(inner, "name", "")

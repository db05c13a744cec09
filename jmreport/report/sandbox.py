"""Jinja's sandbox, narrowed to a list of what a template may touch.

Jinja's own rule admits any public attribute, and those of a pydantic model or a NumPy array
include methods that read and write files.
"""

from dataclasses import fields, is_dataclass
from datetime import date, datetime
from functools import cache
from typing import Any

from jinja2.environment import TemplateModule
from jinja2.runtime import LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Cycler, Namespace
from markupsafe import Markup

from jmreport.results.base import Record

PLAIN = (str, Markup, int, float, bool, list, tuple, dict, date, datetime)
JINJA = (TemplateModule, LoopContext, Namespace, Cycler)


class Sandbox(SandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        kind: type = type(obj)
        return _is_open(kind, attr)


@cache
def _is_open(kind: type, attribute: str) -> bool:
    if attribute.startswith(("_", "model_")):
        return False
    if kind in PLAIN or kind in JINJA:
        return True
    if not kind.__module__.startswith(("jmreport.results.", "jmreport.report.")):
        return False
    if issubclass(kind, Record) and attribute in kind.model_fields:
        return True
    declared = [field.name for field in fields(kind)] if is_dataclass(kind) else []
    return attribute in declared or attribute in vars(kind)

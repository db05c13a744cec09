"""The built-in templates, and which of them a study may replace."""

import re
from functools import cache

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.shipped import template_files

EXTENSIONS = ["jinja2.ext.do"]
# The frame holds the page's only script, and the policy that forbids any other.
RESERVED = ("frame.html", "style/sorting.js")
MACRO = re.compile(r"\{%-? *macro +(\w+\(.*?\)) *-?%\}")


@cache
def built_in() -> dict[str, str]:
    return {name: path.read_text("utf-8") for name, path in template_files().items()}


def vet_name(name: str) -> None:
    """A name that replaces nothing would be ignored, so it is refused."""
    open_to_studies = [known for known in built_in() if known not in RESERVED]
    if name not in open_to_studies:
        cause = f"{quoted(name)} is not a template that a study can replace."
        raise RefusalError(cause, suggest(name, open_to_studies))


def lacks_macros(name: str, source: str) -> bool:
    """Whether it replaces a file of shared macros, and lacks any as the built-in one has them."""
    is_shared = any(f'import "{name}"' in other for other in built_in().values())
    return is_shared and not set(MACRO.findall(built_in()[name])) <= set(MACRO.findall(source))

"""The built-in templates, and which of them a study may replace."""

from functools import cache

from jmreport.errors import RefusalError, quoted, suggest
from jmreport.shipped import template_files

EXTENSIONS = ["jinja2.ext.do"]
# The frame holds the page's only script, and the policy that forbids any other.
RESERVED = ("frame.html", "style/sorting.js")


@cache
def built_in() -> dict[str, str]:
    return {name: path.read_text("utf-8") for name, path in template_files().items()}


def vet_name(name: str) -> None:
    """A name that replaces nothing would be ignored, so it is refused."""
    open_to_studies = [known for known in built_in() if known not in RESERVED]
    if name not in open_to_studies:
        cause = f"{quoted(name)} is not a template that a study can replace."
        raise RefusalError(cause, suggest(name, open_to_studies))

"""Refuses HTML, CSS and SVG that could run code, or make a browser or the typesetter fetch."""

import re
from base64 import b64decode
from collections.abc import Iterable
from html.parser import HTMLParser
from xml.etree import ElementTree

from jmreport.errors import RefusalError, quoted

HTML_TAGS = """a abbr aside b blockquote body br caption cite code col colgroup dd details div dl dt
em figcaption figure footer h1 h2 h3 h4 h5 h6 header hr i img li main nav ol p pre q s section
small span strong sub summary sup table tbody td tfoot th thead tr u ul wbr"""
HTML_ATTRIBUTES = "alt class colspan dir height id lang role rowspan scope start title width"
SVG_TAGS = """circle clipPath defs desc ellipse g image line linearGradient marker mask metadata
path pattern polygon polyline radialGradient rect stop style svg symbol text title tspan use"""
SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"
RASTER = re.compile(r"data:image/(png|jpeg);base64,[A-Za-z0-9+/=\s]*")
VECTOR = re.compile(r"data:image/svg\+xml;base64,([A-Za-z0-9+/]*={0,2})")
# An escape could spell `url`, so one is allowed only for a character beyond ASCII.
ESCAPE = r"\\(?!0{0,3}(?:[1-9a-f][0-9a-f]{2}|[89a-f][0-9a-f]))"
FETCHING_CSS = re.compile(
    rf"""url\((?!\s*["']?#)|@import|@font-face|(?:image|image-set|src)\(|<|{ESCAPE}""",
    re.IGNORECASE,
)


def vet_css(text: str) -> None:
    if found := FETCHING_CSS.search(text):
        raise _refused(f"The style {quoted(text[found.start() :][:40])}")


def vet_svg(text: str) -> None:
    if re.search(r"<!ENTITY|<\?(?!xml\s)", text):
        raise _refused("An XML entity or processing instruction")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise RefusalError(f"This is not an SVG image: {error}.", "Export it again.") from None
    if root.tag != f"{SVG_NAMESPACE}svg":
        raise RefusalError("This is not an SVG image.", "Export it again, or use a PNG.")
    for element in root.iter():
        space, _, tag = element.tag.rpartition("}")
        # Editors keep notes in namespaces of their own, which nothing acts on.
        is_active = space.endswith(("/2000/svg", "/xhtml", "/MathML")) or not space
        if is_active and tag not in SVG_TAGS.split():
            raise _refused(f"The SVG element {quoted(tag)}")
        if tag == "style":
            vet_css("".join(element.itertext()))
        _vet_svg_attributes(element.items())


def _vet_svg_attributes(attributes: Iterable[tuple[str, str]]) -> None:
    for qualified, value in attributes:
        name = qualified.rpartition("}")[2].lower()
        if name.startswith("on") or name == "base":
            raise _refused(f"The attribute {quoted(name)}")
        if name == "href":
            if not value.startswith("#") and not RASTER.fullmatch(value):
                raise _refused(f"The address {quoted(value)}")
        elif name == qualified.lower() and not name.startswith(("data-", "aria-")):
            vet_css(value)


def vet_html(fragment: str) -> None:
    """Of the markup that may stand in a page's body."""
    parser = _Vetter()
    parser.feed(fragment)
    parser.close()


class _Vetter(HTMLParser):
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in HTML_TAGS.split():
            raise _refused(f"The element <{tag[:40]}>")
        for name, value in attrs:
            _vet_attribute(name, value or "")

    def handle_comment(self, data: str) -> None:
        # Parsers disagree on where a comment ends, so one could hide an element from this one.
        raise RefusalError("An HTML comment is not allowed.", "Use a Jinja comment: {# ... #}.")

    def handle_pi(self, data: str) -> None:
        raise _refused("A declaration")

    handle_decl = unknown_decl = handle_pi  # type: ignore[assignment]

    def close(self) -> None:
        if "<" in self.rawdata:
            raise RefusalError("A tag is left open.", "Close it.")
        super().close()


def _vet_attribute(name: str, value: str) -> None:
    if name == "style":
        vet_css(value)
    elif name == "src" and (vector := VECTOR.fullmatch(value)):
        vet_svg(b64decode(vector[1] + "==").decode(errors="replace"))
    elif name in ("src", "href"):
        if not (RASTER.fullmatch(value) if name == "src" else value.startswith("#")):
            raise _refused(f"The address {quoted(value)}")
    elif name not in HTML_ATTRIBUTES.split() and not name.startswith("aria-"):
        raise _refused(f"The attribute {quoted(name)}")


def _refused(what: str) -> RefusalError:
    return RefusalError(
        f"{what} is not allowed: a report runs no code of a study's, and fetches nothing.",
        "Remove it. Links stay within the report, and images are written into it.",
    )

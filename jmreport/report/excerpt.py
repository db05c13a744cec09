"""Cuts a finished page at its headings."""

import re

HEADING = re.compile(r'<h([23]) id="([^"]+)"( class="reader")?')
INNER_ANCHOR = re.compile(r'<(?:div|li) id="([^"]+)"')
CAVEATS = re.compile(r'<aside class="caveats">.*?</aside>', re.DOTALL)


def _depth(heading: re.Match[str]) -> int:
    """One of the reader's questions spans its sections."""
    return 1 if heading[3] else int(heading[1])


def excerpts(html: str) -> tuple[str, dict[str, str], str]:
    """The page's opening, its parts by id, and its close. A part keeps its section's caveats."""
    before, _, rest = html.partition("<main>")
    body, _, after = re.sub(r"<nav.*?</nav>", "", rest, flags=re.DOTALL).rpartition("</main>")
    headings, parts = list(HEADING.finditer(body)), {}
    caveats = ""
    for k, heading in enumerate(headings):
        depth, anchor = _depth(heading), heading[2]
        end = next((h.start() for h in headings[k + 1 :] if _depth(h) <= depth), len(body))
        parts[anchor] = body[heading.start() : end]
        if depth == 2:
            caveats = "".join(CAVEATS.findall(parts[anchor])[-1:])
            parts |= dict.fromkeys(INNER_ANCHOR.findall(parts[anchor]), parts[anchor])
        elif depth == 3 and caveats not in parts[anchor]:
            parts[anchor] += caveats
    for anchor in parts:
        parts[anchor] += parts.get(f"{anchor}-details", "")
    return before.replace('class="report"', 'class="excerpt"') + "<main>", parts, f"</main>{after}"

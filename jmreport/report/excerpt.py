"""Cuts a finished page at its headings."""

import re

HEADING = re.compile(r'<h([23]) id="([^"]+)"')
INNER_ANCHOR = re.compile(r'<(?:div|li) id="([^"]+)"')
CAVEATS = re.compile(r'<aside class="caveats">.*?</aside>', re.DOTALL)


def excerpts(html: str) -> tuple[str, dict[str, str], str]:
    """The page's opening, its parts by id, and its close. A part keeps its section's caveats."""
    before, _, rest = html.partition("<main>")
    body, _, after = re.sub(r"<nav.*?</nav>", "", rest, flags=re.DOTALL).rpartition("</main>")
    headings, parts = list(HEADING.finditer(body)), {}
    caveats = ""
    for k, heading in enumerate(headings):
        depth, anchor = heading.groups()
        end = next((h.start() for h in headings[k + 1 :] if h[1] <= depth), len(body))
        parts[anchor] = body[heading.start() : end]
        if depth == "2":
            caveats = "".join(CAVEATS.findall(parts[anchor])[-1:])
            parts |= dict.fromkeys(INNER_ANCHOR.findall(parts[anchor]), parts[anchor])
        elif caveats not in parts[anchor]:
            parts[anchor] += caveats
    return before.replace('class="report"', 'class="excerpt"') + "<main>", parts, f"</main>{after}"

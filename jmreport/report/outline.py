"""Numbers sections, tables, figures and citations in the order that the templates reach them."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Heading:
    depth: int
    number: str
    title: str
    anchor: str


@dataclass
class Outline:
    headings: list[Heading] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    cited: list[str] = field(default_factory=list)
    commented: list[str] = field(default_factory=list)
    """The places whose author's comment has been shown."""
    panels: list[object] = field(default_factory=list)
    """Those drawn since the last figure was closed, whose numbers are still to be listed."""

    def cite(self, source: str) -> int:
        if source not in self.cited:
            self.cited.append(source)
        return self.cited.index(source) + 1

    def next(self, kind: str) -> int:
        self.counts[kind] += 1
        return self.counts[kind]

    def figure_id(self, wanted: str | None) -> str:
        """By default it follows the heading above, so it outlasts a change in the numbering."""
        stem = wanted or "-".join(["figure", *(each.anchor for each in self.headings[-1:])])
        copy = self.next(f"#{stem}")
        return stem if copy == 1 else f"{stem}--{copy}"

    def section(self, title: str, anchor: str) -> Heading:
        self.counts["subsection"] = 0
        self.headings.append(Heading(1, str(self.next("section")), title, anchor))
        return self.headings[-1]

    def subsection(self, title: str, anchor: str) -> Heading:
        number = f"{self.counts['section']}.{self.next('subsection')}"
        self.headings.append(Heading(2, number, title, anchor))
        return self.headings[-1]

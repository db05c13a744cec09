"""Numbers sections, tables and figures in the order in which the templates reach them."""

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

    def next(self, kind: str) -> int:
        self.counts[kind] += 1
        return self.counts[kind]

    def section(self, title: str, anchor: str) -> Heading:
        self.counts["subsection"] = 0
        self.headings.append(Heading(1, str(self.next("section")), title, anchor))
        return self.headings[-1]

    def subsection(self, title: str, anchor: str) -> Heading:
        number = f"{self.counts['section']}.{self.next('subsection')}"
        self.headings.append(Heading(2, number, title, anchor))
        return self.headings[-1]

"""Numbers sections, tables, figures and citations in the order that the templates reach them."""

from collections import Counter
from dataclasses import dataclass, field

from jmreport.report.formats import letter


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
    panels: list[tuple[str, object]] = field(default_factory=list)
    """Those whose numbers are still to be listed, each after its image's address."""
    figures: dict[str, int] = field(default_factory=dict)
    """The numbers of those that the first page links to, by anchor."""
    lettered: bool = False

    def cite(self, source: str) -> int:
        if source not in self.cited:
            self.cited.append(source)
        return self.cited.index(source) + 1

    def next(self, kind: str) -> int:
        self.counts[kind] += 1
        return self.counts[kind]

    @property
    def size(self) -> int:
        """Of the images and their numbers so far, in bytes."""
        return self.counts["images"] + self.counts["plotted"]

    def add_panel(self, address: str, *details: object) -> None:
        self.counts["images"] += len(address)
        self.panels.append((address, details))

    def take_panels(self, markup: str) -> list[object]:
        """The details of those that this markup shows."""
        shown = [details for address, details in self.panels if address in markup]
        self.panels = [panel for panel in self.panels if panel[0] not in markup]
        return shown

    def figure_id(self, wanted: str | None) -> str:
        """By default it follows the heading above, so it outlasts a change in the numbering."""
        stem = wanted or "-".join(["figure", *(each.anchor for each in self.headings[-1:])])
        copy = self.next(f"#{stem}")
        return stem if copy == 1 else f"{stem}--{copy}"

    def name_figure(self, anchor: str) -> None:
        """The one that was drawn last."""
        self.figures[anchor] = self.counts["figure"]

    def part(self, title: str, anchor: str) -> None:
        self.headings.append(Heading(0, "", title, anchor))

    def letter_sections(self) -> None:
        """From here on they are appendices."""
        self.lettered, self.counts["section"] = True, 0

    def section(self, title: str, anchor: str) -> Heading:
        self.counts["subsection"] = 0
        self.next("section")
        self.headings.append(Heading(1, self._section_number(), title, anchor))
        return self.headings[-1]

    def subsection(self, title: str, anchor: str) -> Heading:
        number = f"{self._section_number()}.{self.next('subsection')}"
        self.headings.append(Heading(2, number, title, anchor))
        return self.headings[-1]

    def _section_number(self) -> str:
        count = self.counts["section"]
        return letter(count - 1) if self.lettered else str(count)

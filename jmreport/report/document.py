"""The report of a run."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from jmreport.report.presentation import Presentation
from jmreport.report.templating import page
from jmreport.report.withholding import Withholder, unnamed
from jmreport.results import Results
from jmreport.results.exhibits import Setting, exhibits_of
from jmreport.results.provenance import Provenance, StoredCopy
from jmreport.results.tables import as_csv

# WeasyPrint is slow to import and needs Pango, which an HTML report can do without.
lazy from jmreport.report.pdf import Typeset, typeset


@dataclass(frozen=True)
class Report:
    """One document serves the screen and the page, so its figures are drawn once."""

    results: Results
    provenance: Provenance
    settings: tuple[Setting, ...]
    results_hash: str
    """The SHA-256 of results.json, which is what a signature refers to."""
    presentation: Presentation = field(default_factory=Presentation)
    copies: tuple[StoredCopy, ...] = ()

    def html(self) -> str:
        return self._document

    def typeset(self) -> Typeset:

        return typeset(self._document, self.provenance.started)

    def data_files(self) -> dict[str, bytes]:
        """The CSV files that the report names, beyond those in tables/."""
        tables = exhibits_of(self.results, self.provenance, self.settings)
        return {name: as_csv(table) for name, table in tables.items()}

    @cached_property
    def _document(self) -> str:
        if self.presentation.subjects == "all":
            return self._page()
        without = Withholder(self.results, self.settings).of
        comments, context = without(self.presentation.comments), without(self.presentation.context)
        shown = replace(
            self,
            results=without(self.results),
            settings=without(self.settings),
            presentation=replace(self.presentation, comments=comments, context=context),
        )
        return unnamed(shown._page())

    def _page(self) -> str:
        return page(
            "report.html",
            self.presentation,
            **dict(self.results),
            results=self.results,
            document="report",
            provenance=self.provenance,
            settings=self.settings,
            copies=self.copies,
            results_hash=self.results_hash,
        )

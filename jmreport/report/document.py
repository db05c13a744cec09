"""The report of a run."""

from dataclasses import dataclass
from functools import cached_property

from jmreport.report.templating import render
from jmreport.results import Results
from jmreport.results.provenance import Provenance


@dataclass(frozen=True)
class Report:
    """One document serves the screen and the page, so its figures are drawn once."""

    results: Results
    provenance: Provenance
    resolved_spec: str

    def html(self) -> str:
        return self._document

    def pdf(self) -> bytes:
        # WeasyPrint is slow to import and needs Pango, which an HTML report can do without.
        from jmreport.report.pdf import typeset

        return typeset(self._document, self.provenance.started)

    @cached_property
    def _document(self) -> str:
        return render(
            "report.html",
            **dict(self.results),
            provenance=self.provenance,
            resolved_spec=self.resolved_spec,
        )

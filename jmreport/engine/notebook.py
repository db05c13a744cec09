"""A run's report, or one part of it, in a notebook."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from jmreport.engine.rendering import stored_report
from jmreport.errors import InputError, Problem, suggest
from jmreport.results.folder import REPORTS, RunFolder
lazy from jmreport.report.excerpt import excerpts

# In a frame without it, a link to a heading would load the notebook's own address.
_BASE = '<base href="about:srcdoc">'


@dataclass(frozen=True)
class NotebookReport:
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        """A frame keeps the report's styles from the notebook, and the notebook's MathJax out."""
        source = escape(self.html.replace("<head>", f"<head>{_BASE}", 1))
        style = "width: 100%; height: 40rem; border: 1px solid #c5ccd4; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def show(folder: Path | str, part: str | None = None) -> NotebookReport:
    """The report of a run folder, or the section with this id, such as `residuals.population`.

    Nothing is written, and the run needs no report files.
    """

    stored = RunFolder(Path(folder))
    html = stored_report(stored, stored.verified(except_for=list(REPORTS.values()))).html()
    if part is None:
        return NotebookReport(html)
    before, parts, after = excerpts(html)
    if part not in parts:
        cause = f"The report has no part {part!r}."
        raise InputError([Problem("part", cause, suggest(part, parts))])
    return NotebookReport(before + parts[part] + after)

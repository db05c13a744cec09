"""Finds the templates, and gives them their filters and figures."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from jmreport.report import figures, findings, formats, mixing, parameters, risks, shifts
from jmreport.report.figures.panel import data_uri, house_style
from jmreport.report.outline import Outline

# No font draws a control character, and PDF/A forbids a missing glyph.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
FILTERS = (
    *(formats.number, formats.fixed, formats.whole, formats.counted, formats.percent),
    *(
        formats.p_value,
        formats.decimals,
        formats.precision,
        formats.estimate,
        formats.beside,
        formats.exactly,
        formats.letter,
        formats.breakable,
        data_uri,
    ),
    *(findings.tally, findings.excursions, findings.by_subject_matter, findings.most_flagged),
    *(findings.across_orderings, findings.in_order_of_appearance, parameters.blocks),
    *(shifts.view, shifts.largest_residual, shifts.largest_among, findings.ran),
    *(mixing.misses, mixing.unmixed),
    *(risks.risk_views, risks.farthest_apart, risks.doubted, risks.evenly),
)


def template_folder() -> Path:
    """A wheel holds the templates inside the package; a checkout, beside it."""
    package = Path(__file__).parents[1]
    shipped = package / "templates"
    return shipped if shipped.is_dir() else package.parent / "templates"


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(template_folder()),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_trimmed,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.filters.update({function.__name__: function for function in FILTERS})
    # As globals, the values reach imported macros too.
    environment.globals.update(values, draw=figures, outline=Outline())
    with house_style():
        return UNPRINTABLE.sub("�", environment.get_template(template).render())


def _trimmed(value: object) -> object:
    """A macro can be laid out over several lines and still be followed by a comma."""
    return value.strip() if isinstance(value, Markup) else value

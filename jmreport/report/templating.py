"""Runs the templates in a sandbox, and puts what they write into the page's frame."""

import logging
import re
from base64 import b64encode
from copy import deepcopy
from dataclasses import replace
from hashlib import sha256
from traceback import FrameSummary, extract_tb

from jinja2 import FunctionLoader, StrictUndefined
from jinja2.bccache import Bucket, BytecodeCache
from jinja2.exceptions import SecurityError
from markupsafe import Markup

from jmreport.errors import InputError, Problem, RefusalError
from jmreport.report import figures, formats
from jmreport.report.figures.marks import is_haze
from jmreport.report.figures.panel import data_uri, house_style
from jmreport.report.markup import vet_css, vet_html
from jmreport.report.outline import Outline
from jmreport.report.overrides import EXTENSIONS, built_in, lacks_macros, vet_name
from jmreport.report.plotted import listing
from jmreport.report.presentation import Presentation
from jmreport.report.sandbox import Sandbox
from jmreport.report.views import answers, findings, parameters, problems, risks, shifts, subjects
from jmreport.report.views.challenges import challenges
from jmreport.report.views.criteria import marked
from jmreport.report.views.first_page import fits_first_page
from jmreport.results.checks import flags_in_order
from jmreport.results.posterior import ParameterPosterior, PosteriorResult

# No font draws a control character, and PDF/A forbids a missing glyph.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
CHANGED_MACRO = re.compile(r"TemplateModule object' has no attribute|^macro '\w+' takes")
STYLES = ("common", "screen", "print", "custom")


def misses(parameter: ParameterPosterior, posterior: PosteriorResult) -> list[str]:
    """The mixing diagnostics that miss their limits, or that could not be computed."""
    met = {
        "r_hat": parameter.r_hat is not None and parameter.r_hat <= posterior.most_r_hat,
        "ess_bulk": (parameter.ess_bulk or 0) >= posterior.least_ess,
        "ess_tail": (parameter.ess_tail or 0) >= posterior.least_ess,
    }
    return [name for name, within in met.items() if not within]


def unmixed(posterior: PosteriorResult) -> list[ParameterPosterior]:
    return [parameter for parameter in posterior.parameters if misses(parameter, posterior)]


FILTERS = (
    *(formats.number, formats.fixed, formats.whole, formats.counted, formats.percent),
    *(formats.p_value, formats.decimals, formats.precision, formats.estimate, formats.beside),
    *(formats.exactly, formats.letter, formats.breakable, formats.probability, formats.lexicon),
    *(findings.tally, findings.excursions, findings.by_subject_matter, findings.most_flagged),
    *(findings.across_orderings, findings.in_order_of_appearance, findings.ran),
    *(findings.flagged_first, flags_in_order, formats.brief, formats.shift, is_haze),
    formats.decay,
    answers.assumed_unaffected,
    listing,
    subjects.rolls,
    *(shifts.view, shifts.largest_residual, shifts.largest_among, shifts.most_shifted),
    *(
        shifts.leading_crossings,
        shifts.largest_in_estimand,
        misses,
        unmixed,
        parameters.blocks,
        data_uri,
    ),
    *(answers.beside_alternatives, answers.by_time_and_category, answers.leading_estimates),
    *(answers.tipped_row, answers.is_frail, parameters.main_estimates, parameters.foremost),
    *(problems.problems, problems.is_upright, challenges, marked, fits_first_page),
    *(risks.risk_views, risks.farthest_apart, risks.doubted, risks.evenly),
)


def page(template: str, presentation: Presentation, **values: object) -> str:
    """A whole HTML file. Raises InputError where the study's own templates fail or are refused,
    unless they were written for another release. Those are skipped, and named."""
    environment = environment_for(presentation, values)
    try:
        for name in presentation.templates:
            vet_name(name)
        with house_style():
            body = _render(environment, template)
        styles = {name: _render(environment, f"style/{name}.css") for name in STYLES}
        if presentation.templates:
            vet_html(body)
            vet_css("\n".join(styles.values()))
    except Exception as error:
        if not presentation.templates:
            raise
        if outdated := _outdated(error, presentation):
            return page(template, _without(outdated, presentation), **values)
        raise InputError([_problem(error, presentation)]) from None
    script = built_in()["style/sorting.js"].strip()
    return _render(
        environment,
        "frame.html",
        presentation=presentation,
        body=Markup(body),
        styles={name: Markup(style) for name, style in styles.items()},
        script=Markup(script),
        script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
    )


def fragment(template: str, **values: object) -> str:
    """Of a built-in template alone."""
    with house_style():
        return _render(environment_for(Presentation(), values), template)


def _render(environment: Sandbox, template: str, **values: object) -> str:
    return UNPRINTABLE.sub("�", environment.get_template(template).render(values))


def environment_for(presentation: Presentation, values: dict[str, object]) -> Sandbox:
    sources = {f"built-in/{name}": source for name, source in built_in().items()}
    sources |= built_in() | presentation.templates
    environment = Sandbox(
        loader=FunctionLoader(
            lambda name: (sources[name], name, None) if name in sources else None
        ),
        bytecode_cache=_COMPILED,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_trimmed,
        lstrip_blocks=True,
        optimized=False,
        extensions=EXTENSIONS,
    )
    environment.filters.update({function.__name__: function for function in FILTERS})
    # As globals, the values reach imported macros too. A template may change any list or dict
    # that it is given, so it gets a copy of the presentation, and the plots without their module.
    plots = {name: getattr(figures, name) for name in figures.__all__}
    environment.globals.update(
        values, draw=plots, outline=Outline(), presentation=deepcopy(presentation)
    )
    return environment


def _own_frames(error: Exception, presentation: Presentation) -> list[FrameSummary]:
    return [at for at in extract_tb(error.__traceback__) if at.filename in presentation.templates]


def _outdated(error: Exception, presentation: Presentation) -> list[str]:
    """The templates to blame, if a macro has changed or the run is of another release. A
    correction is made for this release, and is accepted only if it renders."""
    if presentation.corrections or isinstance(error, RefusalError | SecurityError):
        return []
    if not (presentation.of_another_release or CHANGED_MACRO.search(str(error))):
        return []
    own = presentation.templates
    behind = [name for name in own if lacks_macros(name, own[name])]
    return behind or [at.filename for at in _own_frames(error, presentation)][-1:] or list(own)


def _without(names: list[str], presentation: Presentation) -> Presentation:
    for name in names:
        logging.getLogger("jmreport").warning(
            "Skipped the template %s, which does not work with this release. The built-in one "
            "stands in its place. Make its changes again in a copy of that one.",
            name,
        )
    kept = {name: text for name, text in presentation.templates.items() if name not in names}
    return replace(presentation, templates=kept, skipped=(*presentation.skipped, *names))


def _problem(error: Exception, presentation: Presentation) -> Problem:
    if isinstance(error, RefusalError):
        return Problem("report.templates", error.cause, error.remedy)
    own = _own_frames(error, presentation)
    file, line = (own[-1].filename, own[-1].lineno) if own else ("report.templates", None)
    cause = f"The study's templates failed: {type(error).__name__}: {str(error)[:300]}"
    return Problem(file, cause, "Correct the template.", line)


def _trimmed(value: object) -> object:
    """A macro can be laid out over several lines and still be followed by a comma."""
    return value.strip() if isinstance(value, Markup) else value


class _Compiled(BytecodeCache):
    """Compiling the templates takes longer than running them. Jinja checks each one's source."""

    def __init__(self) -> None:
        self._code: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()

"""Every number in the text is a stored result, a count of them, or a constant of the methods."""

import re

import numpy as np
import pytest
from jinja2 import Environment, nodes

from jmreport.checks import associations, base
from jmreport.checks.reference import ranking, verdicts
from jmreport.estimands.tipping import FACTORS
from jmreport.inference.refinement import ESTIMATE_TOLERANCE
from jmreport.model.quadrature.grid import FEWEST_STRETCHED
from jmreport.predictions.running import MOST_PARETO_K
from jmreport.report.overrides import EXTENSIONS, built_in
from jmreport.results.base import Number, Numbers, Record
from tests.report import examples

NUMERAL = re.compile(r"(?<![\w.-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w-])")
CONSTANTS = {
    f"{value:,g}"
    for value in (
        *(100 * verdicts.MOST_FAILURES, verdicts.MATCHED_VARIANCE, verdicts.REPLICATES_SHOWN),
        *(associations.TAIL, associations.DISTANCE_BINS, base.SCATTER_POINTS, ranking.FAR_OUT),
        *(MOST_PARETO_K, ESTIMATE_TOLERANCE, FACTORS[0], FACTORS[-1], FEWEST_STRETCHED),
    )
}
# The ends and middle of a probability, the usual level, and the smallest values that are printed.
DEFINITIONS = {"0", "1", "0.5", "100", "95", "0.05", "0.001", "0.00001"}


def numerals(html):
    return set(NUMERAL.findall(re.sub(r"<[^>]*>|&\w+;", " ", html)))


@pytest.mark.parametrize(
    "name",
    [n for n in built_in() if n.endswith(".html") and n not in ("frame.html", "references.html")],
)
def test_a_template_writes_no_number_of_its_own(name):
    tree = Environment(extensions=EXTENSIONS).parse(built_in()[name])
    texts = [node.data for node in tree.find_all(nodes.TemplateData)]
    texts += [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
    assert numerals(" ".join(texts)) <= CONSTANTS | DEFINITIONS


def scrambled(value, rng, stored):
    """The same results, with each measured number drawn afresh and noted in `stored`."""
    if isinstance(value, tuple):
        return tuple(scrambled(item, rng, stored) for item in value)
    if not isinstance(value, Record):
        return value

    def fresh(old):
        stored.append(rng.uniform(2, 900))
        return old and stored[-1]

    fields = {}
    for name, kind in type(value).__annotations__.items():
        if kind == Number:
            fields[name] = fresh(getattr(value, name))
        elif kind == Numbers:
            fields[name] = tuple(map(fresh, getattr(value, name)))
        else:
            fields[name] = scrambled(getattr(value, name), rng, stored)
    return examples.changed(value, **fields)


def test_every_decimal_in_the_text_is_a_stored_number_rounded():
    stored = []
    found = scrambled(examples.complete(), np.random.default_rng(2), stored)
    stored += [100 * found.fit.integration.se_change, found.multiplicity.expected_by_chance]
    stored += [found.posterior.most_r_hat, *np.abs(found.follow_up.martingale["surgery"])]
    html = re.sub(
        r'<span class="number">.*?</span>', "", examples.on_paper(examples.report(found).html())
    )
    printed = numerals(html[html.index("<main>") : html.index("</main>")]) - CONSTANTS - DEFINITIONS
    decimals = [text.replace(",", "") for text in printed if "." in text]
    assert len(decimals) > 50
    for text in decimals:
        places = len(text.partition(".")[2])
        assert text in {f"{value:.{places}f}" for value in (0, *stored)}

"""The first page: each problem's direction, their order, and what overturns the conclusion."""

import re
from io import BytesIO

import numpy as np
import pytest
from pypdf import PdfReader

import jmreport
from jmreport.report.logo import logo_uri
from jmreport.report.pdf import typeset
from jmreport.report.presentation import Context, Criterion
from jmreport.report.views.problems import problems
from jmreport.results.answer.alternatives import ModelResult
from jmreport.results.answer.estimands import Overturning
from jmreport.results.answer.repairs import Flag, Repair, RepairsResult, Shift
from jmreport.results.checks import Curve, Label
from jmreport.results.fit import BoundaryRecord
from jmreport.results.influence import Crossing
from tests.report import examples, large
from tests.report.examples import changed, check, first_page, results, statistic
from tests.report.sections.test_answers import model, risk, row, tipping
from tests.studies import own_study

PAIR, EVENT = ("pain", "swelling"), ("surgery",)
QUANTILES, CENTRES = (-2, -1, 0, 1, 2), (0.1, 0.3, 0.5, 0.7, 0.9)
OPPOSITES = (
    *("low high", "few many", "Understates Overstates", "understates overstates", "seldom often"),
    *("higher lower", "upwards downwards", "rises falls"),
)


def flag(kind, of=("pain",), against="", sides="+", x=(1, 2, 3, 4, 5), **fields):
    """`sides` says where the data lie: above (+), below (-) or within (.) what the model allows."""
    values = [{"+": 0.4, "-": 0.0, ".": 0.2}[side] for side in sides]
    if len(sides) == 1:
        fields |= {"observed": 1 + 2 * (values[0] - 0.2)}
    else:
        fields |= {"curve": Curve(**dict(examples.curve(*values)) | {"x": x})}
    found = statistic(kind, "flagged", of, **fields)
    return changed(found, label=changed(found.label, against=against))


def mirrored(sentence):
    swaps = {a: b for pair in OPPOSITES for a, b in (pair.split(), pair.split()[::-1])}
    return "".join(swaps.get(p, p) if k % 2 else p for k, p in enumerate(sentence.split("*")))


# A starred word turns into its opposite when the data lie on the other side.
DIRECTIONS = [
    (
        "incidence",
        EVENT,
        "",
        ".---.",
        "too *high* a cumulative risk of surgery from 2.0 to 4.0 weeks",
    ),
    (
        "mean_count",
        EVENT,
        "",
        "+...-",
        "too *low* a cumulative count of surgery at 1.0 weeks, and too *high* at 5.0",
    ),
    ("trend", ("pain",), "time", "...++", "Predicts pain too *low* from 4.0 to 5.0 weeks"),
    ("trend", ("pain",), "age", "--...", "Predicts pain too *high* for age from 1.0 to 2.0"),
    (
        "spread",
        ("pain",),
        "fitted",
        "--..+",
        "*Overstates* the scatter of pain at low fitted values, and *understates* it at high ones",
    ),
    (
        "variogram",
        ("pain",),
        "",
        "-....",
        "*Understates* how alike a subject’s values of pain are for lags at 1.0",
    ),
    (
        "qq",
        ("pain",),
        "",
        "-...+",
        "too *few* values of pain far from its prediction, on both sides",
    ),
    (
        "qq",
        ("pain",),
        "",
        "+.-.+",
        "too *few* values of pain far above its prediction, and too *many* far below",
    ),
    ("qq", ("pain",), "", "-....", "too *few* values of pain far below its prediction"),
    ("qq", ("pain",), "", "....+", "too *few* values of pain far above its prediction"),
    ("qq", ("pain",), "", ".+.-.", "too *few* values of pain close to its prediction"),
    ("qq", ("pain",), "", "..+..", "middling values of pain too *low*"),
    (
        "effect_qq",
        ("pain",),
        "week",
        "-...+",
        "too *few* subjects far from the mean, on both sides (the random effect of week",
    ),
    ("histogram", ("pain",), "", "....+", "too *few* values of pain near the 90% point"),
    (
        "proportional_hazards",
        EVENT,
        "age",
        ".++..",
        "of surgery for age is *higher* early than late",
    ),
    ("proportional_hazards", EVENT, "age", "+...-", "of surgery for age is *lower* midway than"),
    ("form", EVENT, "age", ".+...", "too *low* a hazard of surgery where age is below 2.0"),
    ("counts", EVENT, "", "..+..", "too *few* subjects with 3 or more occurrences"),
    ("since_last", EVENT, "", "+....", "too *few* repeats of surgery within 1.0 weeks"),
    ("serial_correlation", ("pain",), "", "+", "*Understates* how alike a subject’s successive"),
    ("dispersion", ("pain",), "", "+", "*Understates* the scatter of pain"),
    ("zeros", ("pain",), "", "+", "too *few* zeros of pain"),
    ("mean", ("pain",), "", "+", "Predicts pain too *low* with"),
    ("pearson", PAIR, "", "+", "too *low* a correlation between pain and swelling"),
    ("spearman", PAIR, "", "+", "too *low* a correlation between pain and swelling"),
    ("upper_tail", PAIR, "", "+", "pain and swelling both very high too *seldom*"),
    ("lower_tail", PAIR, "", "+", "pain and swelling both very low too *seldom*"),
    ("distance", PAIR, "", "+", "*Understates* the dependence between pain and swelling"),
    ("skewness", ("pain",), "Intercept", "+", "skew toward *high* values in the random intercept"),
    ("kurtosis", ("pain",), "Intercept", "+", "too *few* outlying subjects"),
    ("curvature", EVENT, "age", "+", "log hazard of surgery bends *upwards* in age"),
    ("missing_association", EVENT, "slope(pain)", "+", "surgery *rises* with slope(pain)"),
    ("last_residual", EVENT, "pain", "+", "pain too *low* at the last visit before surgery"),
    ("number_so_far", EVENT, "", "+", "too *low* a rate of surgery after many occurrences"),
    ("study_time", EVENT, "", "+", "too *low* a rate of surgery late in the study"),
    ("discrepancy", (), "", "+", "too *low* a value of all"),
    ("largest_residual", ("pain",), "", "+", "Gives pain: largest residual too *low*"),
]


@pytest.mark.parametrize(("kind", "of", "against", "sides", "sentence"), DIRECTIONS)
def test_each_kind_of_flag_gives_its_direction_both_ways(kind, of, against, sides, sentence):
    x = {"qq": QUANTILES, "effect_qq": QUANTILES, "histogram": CENTRES}.get(kind, range(1, 6))
    other = sides.translate(str.maketrans("+-", "-+"))
    for where, said in ((sides, sentence.replace("*", "")), (other, mirrored(sentence))):
        assert said in first_page(results(check("any.all", flag(kind, of, against, where, x))))


def test_planted_misfits_are_read_the_right_way_round_on_the_scale_that_is_modelled(tmp_path):
    rng = np.random.default_rng(3)
    x = np.linspace(0, 10, 400)
    columns = {"bent": (x - 5) ** 2 / 6 + rng.normal(size=400), "long": rng.exponential(size=400)}
    columns["fan"] = (0.2 + x) * rng.normal(size=400)
    endpoints = {name: {"family": "gaussian", "formula": f"{name} ~ x"} for name in columns}
    endpoints["turned"] = {"family": "gaussian", "formula": "I(0 - long) ~ x"}
    spec = own_study(
        tmp_path,
        {"subjects": {"id": range(400), "x": x} | columns},
        endpoints=endpoints,
        residuals={"all": {"reference": "fixed", "replicates": 199, "against": ["x"]}},
        repairs="none",
    )
    text = first_page(jmreport.run(spec, tmp_path / "run", jobs=1, formats="none").results)
    for pattern in (
        r"redicts bent too low for x from 1\.0 to [^(]* to 9\.0, and too high from 3",
        r"verstates the scatter of fan for x from 1\.0 to \S+ and understates it from [678]",
        "too few values of long far above its prediction, and too many far below",
        r"too many values of I\(0 - long\) far above its prediction, and too few far below",
    ):
        assert re.search(pattern, text)


def repair(cleared, after):
    shift = Shift(name="d", estimand="operated", before=risk().leading, after=row(after, 0.04))
    clears = [Flag(check="residuals.all", label=each.label) for each in cleared]
    return Repair(kind="k", target="pain", does="mend", change="", clears=clears, shifts=[shift])


def test_many_flags_are_one_problem_and_consequence_outranks_size_which_outranks_p():
    serial = [flag("serial_correlation", (name,), distance=9) for name in PAIR]
    shape = [
        flag("qq", sides="-...+", x=QUANTILES, distance=4, p_adjusted=0.001),
        flag("zeros", distance=3),
    ]
    mean, weak = flag("mean", distance=5), flag("kurtosis", distance=20, p_adjusted=0.4)
    checks = (
        check("residuals.all", *serial, flag("variogram", sides="-...."), *shape, mean, weak),
        check("events.incidence", flag("incidence", EVENT, sides="....-", distance=3)),
        check("dropout.outcomes", flag("leaving", distance=30)),
    )

    def order(*leaders, **fields):
        found = results(*checks, repairs=RepairsResult(leaders=leaders), **fields)
        return [each.aspect for each in problems(found)], first_page(found)

    assert order()[0] == ["serial", "course", "distribution", "incidence", "effects"]
    assert order(estimands=[risk()])[0][:2] == ["incidence", "serial"]
    leaders = repair([mean], -0.13), repair(shape, -0.07), repair(serial, -0.101)
    ranked, text = order(*leaders, estimands=[risk()])
    assert ranked == ["distribution", "course", "incidence", "serial", "effects"]
    assert "the checks found 4 problems" in text
    assert "on both sides ( its check ). One repair mends it, and changes the conclusion." in text
    assert "One repair mends it, and moves the estimate by 0.75 SE" in text
    assert "of pain and swelling are ( its check ). One repair mends it in part, and" in text
    assert "Yes: the conclusion changes under a repair." in text


def test_the_repairs_are_counted_in_the_first_pages_problems():
    scatter = [flag("dispersion"), flag("spread", against="time", sides="..+..")]
    flags = [*scatter, flag("zeros"), flag("mean")]

    def said(cleared):
        one = repair(cleared, -0.104)
        every = repair(flags, 0).clears
        tried = RepairsResult(flags=every, leaders=[one], mended=[one], together=one)
        return first_page(results(check("residuals.all", *flags), repairs=tried))

    assert "found 3 problems" in said(flags)
    assert "one change to the model mends all 3 problems. It moves" in said(flags)
    assert "misfit that remains" not in said(flags)
    assert "mends 2 of the 3 problems, and 1 more in part." in said(flags[1:])
    assert "mends 1 of the 3 problems in part, and none wholly." in said(flags[:1])
    assert "misfit that remains is not known" in said(flags[1:])
    assert said(flags[:1]).count("The repairs do not mend it.") == 2


def test_an_endpoint_with_no_check_of_its_residuals_and_a_run_with_no_deletion_say_so():
    text = first_page(results(check("effects.distribution", flag("kurtosis"))))
    assert "The residuals of pain" in text
    assert "That was not tested: this run has no deletion." in text
    every = [flag("zeros", (each.name,)) for each in results().data.endpoints]
    text = first_page(results(check("residuals.all", *every), deletions=[deleted()]))
    assert "The residuals of" not in text
    assert "has no deletion" not in text


def test_a_subgroups_curve_names_its_subgroup():
    found = flag("mean_count", EVENT, sides="+....")
    found = changed(found, label=changed(found.label, group="arm=a"))
    assert "count of surgery with arm=a at 1.0" in first_page(results(check("any.all", found)))


def deleted(shift=0.3, **fields):
    usual = examples.deletion(exact=(0, shift, 0, 0))
    own = changed(usual.shifts[0], parameter=risk().leading.name("operated"), estimand="operated")
    return changed(usual, shifts=(own,), **fields)


def test_only_what_was_compared_is_said_to_leave_the_conclusion():
    flagged, primary = check("residuals.all", flag("zeros")), model("primary", 100)
    near, broken = model("near", 99, risk()), ModelResult(name="broken", failure="no step helps")

    def said(**fields):
        return first_page(results(flagged, estimands=[risk()], **fields))

    text = said(alternatives=(primary, near), deletions=[deleted()])
    assert "No alternative model or single deletion that was tried changes the conclusion." in text
    assert "Whether a misfit would change it is not known." in text
    text = said(alternatives=(primary, near, broken), repairs=RepairsResult())
    assert "changes the conclusion" not in text
    assert "The effect of the unmended misfits is not known. Not every alt" in text
    ends = {"exact": True, "estimate": -0.07, "lower": -0.15, "upper": 0.01}
    crossing = Crossing(unit="S2", parameter=deleted().shifts[0].parameter, **ends)
    text = said(deletions=[deleted(crossings=[crossing])], tipping_points=[tipping("tips", 2)])
    assert "Yes: the conclusion changes under a single deletion. It can also be changed" in text


def test_with_no_estimand_it_gives_the_hazards_coefficients():
    fit = examples.fit()
    ratio = {"hazard_ratio": 1.65, "hazard_ratio_lower": 1.01, "hazard_ratio_upper": 2.69}
    fit = changed(
        fit, estimates=[changed(e, lower=0.01, upper=0.99, **ratio) for e in fit.estimates]
    )
    text = first_page(results(fit=fit))
    assert "intervals. surgery.age : hazard ratio 1.65 (1.01 to 2.69) surgery.value" in text
    assert "No checks were run" in text
    assert "That was not tested" in text


def test_the_most_crowded_study_still_has_one_first_page():
    long, found = "a_long_name_" * 5, large.twelve_endpoints()
    lost = Label(kind="all")
    broken = statistic(verdict="inconclusive", reason="check_failed")
    event = changed(found.data.events[0], unconfirmed=3)
    removal = Overturning(unit=long, units=40, searched=3, failure=long * 4)
    found = changed(
        found,
        data=changed(found.data, events=(event, *found.data.events[1:])),
        fit=changed(found.fit, boundaries=[BoundaryRecord(kind="infinite", parameter=long)] * 4),
        checks=(*found.checks, check("any.a", changed(broken, label=lost), failure="lost")),
        estimands=(risk(extrapolated=True, treatment=long), changed(risk(), failure=long * 3)),
        alternatives=[model(f"{long}{k}", 90, risk(0.1 * k)) for k in range(5)],
        overturning=(removal, removal),
        tipping_points=(tipping("tips", 2.5),),
        posterior=examples.posterior(1.2, mixed=False),
        predictions=[examples.prediction(examples.landmark(extrapolated=True))] * 3,
    )
    context = Context(question=long * 9, criteria=[Criterion(name=long, kind="no_flag")] * 9)
    only = {
        "report.html": '{% set kind = "" %}{% include "header.html" %}{% include "summary.html" %}'
    }
    made = examples.report(
        found, paper="letter", logo=logo_uri(examples.png()), context=context, templates=only
    )
    pdf = typeset(made.html(), examples.PROVENANCE.started).content
    text = " ".join(PdfReader(BytesIO(pdf)).pages[0].extract_text().split())
    warnings = ("lies on a boundary", "run is incomplete", "did not mix", "Yes: the conclusion")
    assert [each for each in (*warnings, "0 of 9 met", "no proof of fit") if each not in text] == []

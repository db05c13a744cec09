"""Results that strain the layout: many endpoints with long names, and very many subjects."""

from itertools import combinations

import numpy as np

from jmreport.results.checks import Label, Scatter
from jmreport.results.study import EventRecord
from tests.report import examples
from tests.report.examples import changed, check, statistic

FAMILIES = (
    ("gaussian", "identity", "sigma"),
    ("student_t", "identity", "sigma df"),
    ("gamma", "log", "shape"),
    ("beta", "logit", "phi"),
    ("bernoulli", "cloglog", ""),
    ("binomial", "probit", ""),
    ("ordinal", "logit", "threshold1 threshold2"),
    ("poisson", "log", ""),
    ("negative_binomial", "log", "size"),
    ("zero_inflated_poisson", "log", "zero_logit"),
    ("zero_inflated_negative_binomial", "log", "size zero_logit"),
    ("gaussian", "identity", "sigma"),
)
LABELS = (
    "Ελεύθερη θυροξίνη ορού, μεταβολή από την έναρξη (pmol/L) №",
    "Échelle d’évaluation de la sévérité, côté gauche (Ångström)",
    "Serum_alkaline_phosphatase_over_upper_limit_of_normal_ratio",
)
LEVELS = ("καθόλου", "légèrement gênant au quotidien", "sévère et invalidant au repos")
NAMES = tuple(f"γ_glutamyl_transférase_{k + 1}" for k in range(len(FAMILIES)))
SUBJECTS = tuple(f"Θεσσαλονίκη-Zürich-{k:04}" for k in range(4))


def endpoints():
    return tuple(
        examples.endpoint(
            name,
            label=f"{LABELS[k % 3][:57]} {k + 1:02}",
            family=family,
            link=link,
            levels=LEVELS * (family == "ordinal"),
            trials="attempts" if family == "binomial" else None,
        )
        for k, (name, (family, link, _)) in enumerate(zip(NAMES, FAMILIES, strict=True))
    )


def events():
    forms = ("value", "slope", "area", "random_effects", "value:drug")
    shared = {"formula": "~ age", "events": 1, "knots": (0.5, 1)}
    return (
        EventRecord(name="surgery", baseline="spline", association={NAMES[0]: forms}, **shared),
        EventRecord(
            name="décès",
            baseline="piecewise",
            strata=("sex",),
            association=dict.fromkeys(NAMES, ("value",)),
            **shared,
        ),
    )


def parameters():
    """With 16 random effects."""
    first = NAMES[0]
    for name, (family, _, own) in zip(NAMES, FAMILIES, strict=True):
        columns = ["Intercept"] * (family != "ordinal") + ["week", *own.split()]
        yield from (f"{name}.{column}" for column in columns)
    effects = [
        f"{name}.{column}"
        for k, name in enumerate(NAMES)
        for column in ("Intercept", "week")[: 1 + (k < 4)]
    ]
    yield from (f"sd({effect})" for effect in effects)
    yield from (f"cor({a},{b})" for a, b in combinations(effects, 2))
    yield from ("surgery.age", *(f"surgery.baseline{k}" for k in range(1, 7)))
    yield from (f"surgery.{form}({first})" for form in ("value", "slope", "area"))
    yield from (f"surgery.random_effects({first}.{column})" for column in ("Intercept", "week"))
    yield f"surgery.value({first}):drug"
    yield from ("décès.age", *(f"décès.value({name})" for name in NAMES))
    yield from (f"décès.baseline{k}[sex={level}]" for level in "fm" for k in (1, 2, 3))


def checks(names):
    def verdict(k):
        return "not flagged" if k % 3 else "flagged"

    def gap(name, other):
        found = statistic("missing", "flagged")
        return changed(found, label=Label(kind="missing", of=(name,), against=other))

    points = {"x": (0, 1, 2), "y": (0.5, -1, 0.2)}
    pairs, bent = list(combinations(names, 2)), examples.curve(0.2, 0.4, 0.2)
    orderings = " > ".join(names), " > ".join(reversed(names))
    sparse = {"verdict": "inconclusive", "reason": "too_sparse", "group": f"centre={SUBJECTS[0]}"}
    return (
        check(
            "residuals.every_endpoint_against_time_and_by_centre_of_recruitment",
            *(
                found
                for k, name in enumerate(names)
                for found in (
                    statistic("qq", verdict(k), (name,), curve=bent),
                    statistic("trend", verdict(k + 1), (name,), curve=bent),
                    statistic("mean", of=(name,), **sparse),
                )
            ),
            scatters=tuple(Scatter(of=(name,), against="time", **points) for name in names),
            in_doubt=True,
        ),
        check(
            "associations.pairs",
            *(statistic("pearson", verdict(k), pair, "visit") for k, pair in enumerate(pairs)),
            scatters=tuple(Scatter(of=pair, against="", **points) for pair in pairs),
            in_doubt=True,
        ),
        check(
            "sequential.both",
            *(
                statistic("qq", verdict(k), (name,), order, curve=bent)
                for order in orderings
                for k, name in enumerate(names)
            ),
            target="sequential",
            in_doubt=True,
        ),
        check(
            "dropout.outcomes",
            *(statistic("leaving", of=(name,)) for name in names),
            *(gap(names[0], other) for other in names[1:]),
        ),
    )


def twelve_endpoints(checked=NAMES):
    names = list(parameters())
    deletion, card = examples.deletion(units=SUBJECTS), examples.card(SUBJECTS[1])
    followed = [name for name in names if name.startswith(("surgery.", "décès.value"))]
    shifts = tuple(
        changed(deletion.shifts[0], parameter=name, **{} if name in followed else {"one_step": ()})
        for name in names
    )
    courses = tuple(changed(card.trajectories[0], endpoint=n, observed=(0, 1)) for n in checked)
    found = examples.results(
        *checks(checked),
        study=changed(
            examples.STUDY, title=" ".join(LABELS), authors=("Unité d’Århus", "Μονάδα Βόλου")
        ),
        fit=examples.fit(names=names, endpoints=endpoints(), events=events()),
        follow_up=examples.follow_up(SUBJECTS),
        deletions=(changed(deletion, shifts=shifts),),
        cases=(changed(card, trajectories=courses),),
    )
    return changed(found, data=changed(found.data, endpoints=endpoints(), events=events()))


def many_subjects(count=100_000):
    """Every part of the results whose size grows with the study's."""
    rng = np.random.default_rng(1)
    shifts, risk = rng.normal(0, 0.003, count), rng.beta(1, 4, count)
    subjects = tuple(f"S{k + 1}" for k in range(count))
    at = examples.landmark()
    columns = ("risk", "lower", "upper", "mcse", "plug_in", "mean_hazard")
    risks = changed(at.events[0], **{name: risk ** (1 + k / 9) for k, name in enumerate(columns)})
    at = changed(at, subjects=subjects, events=(risks,), doubts=(None,) * count, pareto_k=risk / 2)
    card = examples.card("S2")
    held = changed(card.risk_sets[0], times=np.sort(risk), sizes=tuple(range(count, 0, -1)))
    found = examples.results(
        follow_up=examples.follow_up(subjects),
        deletions=(examples.deletion("risk_set", shifts, shifts),),
        cases=(changed(card, risk_sets=(held,)),),
        posterior=examples.posterior(),
        predictions=(examples.prediction(at),),
    )
    return changed(found, data=changed(found.data, subjects=count))

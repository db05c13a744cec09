"""Small results, built by hand, in the states that the report must describe."""

from base64 import b64decode
from datetime import UTC, datetime
from html import unescape
from io import BytesIO
from re import DOTALL, findall, sub
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from jmreport.model.families import FAMILIES
from jmreport.report import Report
from jmreport.report.presentation import Presentation
from jmreport.report.templating import environment_for
from jmreport.results import Results
from jmreport.results.calibration import Calibration, Rate, Scenario
from jmreport.results.checks import CheckResult, Curve, Label, Multiplicity, Scatter, Statistic
from jmreport.results.exhibits import Setting
from jmreport.results.fit import Estimate, FitResult, Integration
from jmreport.results.influence import (
    CaseCard,
    DeletionResult,
    FollowUpRecords,
    RiskSetRecord,
    Shifts,
    TrajectoryRecord,
)
from jmreport.results.migration import fields_of
from jmreport.results.posterior import ParameterPosterior, PosteriorResult, PriorRecord
from jmreport.results.predictions import (
    Accuracy,
    CalibrationGroup,
    EffectTrace,
    EventRisks,
    Forecast,
    Interval,
    LandmarkResult,
    PredictionResult,
    RiskCurve,
)
from jmreport.results.provenance import InputFile, Provenance
from jmreport.results.study import (
    DataRecord,
    EndpointRecord,
    EventRecord,
    SeedRecords,
    StreamRecord,
    StudyRecord,
)

STUDY = StudyRecord(
    id="knee", title="Knee pain", version="2", protocol=None, authors=(), date=None, purpose=None
)
STREAM = StreamRecord(stream="replicates/refit", purpose="data", key=(1, 2), first=1, last=200)
SEEDS = SeedRecords(master=20240229, randomizations=20, generator="PCG64", streams=(STREAM,))
PROVENANCE = Provenance(
    inputs=(InputFile(file="visits.csv", sha256="ab" * 32, rows=12),),
    versions={"jmreport": "0.1.0"},
    platform="Linux",
    command="jmreport run knee.yaml",
    started=datetime(2024, 2, 29, 12, tzinfo=UTC),
)
SETTINGS = (
    Setting(section="seeds", key="master", value="20240229", default=False),
    Setting(section="seeds", key="randomizations", value="20", default=True),
)
PARAMETERS = (
    *("pain.Intercept", "pain.week", "pain.sigma", "sd(pain.Intercept)"),
    *("surgery.Intercept", "surgery.age", "surgery.value(pain)", "surgery.shape"),
)
CODE = ("<script>", "{{ 7*7 }}", "$x$", "=1+1")
AWKWARD = '=1+1 <script>alert(1)</script> {{ 7*7 }} $x$ "}; </style> Δé'
TRACES = ((0.4, 0.7, 0.5), (0.6, 0.3, 0.5))
SURGERY = EventRecord(
    name="surgery",
    formula="~ age",
    baseline="weibull",
    association={"pain": ("value",)},
    events=2,
)


def changed(record, **fields):
    """Unlike `model_copy`, it validates."""
    return type(record)(**dict(record) | fields)


def endpoint(name="pain", **fields):
    usual = {"label": name, "family": "gaussian", "link": "identity", "levels": ()}
    usual |= {"formula": f"{name} ~ week", "random": "~ 1", "repeated": True}
    usual["discrete"] = getattr(FAMILIES.get(fields.get("family")), "discrete", False)
    return EndpointRecord(name=name, measurements=12, subjects=4, **usual | fields)


def statistic(kind="dispersion", verdict="not flagged", of=("pain",), group="", **fields):
    flagged = verdict == "flagged"
    usual = {"observed": 1.4 if flagged else 1.02, "expected": 1.0, "lower": 0.8, "upper": 1.2}
    usual |= {"p_value": 0.01 if flagged else 0.6, "p_error": 0.01, "replicates_used": 200}
    usual["p_adjusted"] = None if verdict == "inconclusive" else 0.02 if flagged else 1.0
    label = Label(kind=kind, of=of, group=group, against="time" * (kind == "trend"))
    return Statistic(label=label, verdict=verdict, **usual | fields)


def curve(*observed):
    count = len(observed)
    flat = {"expected": [0.2] * count, "lower": [0.1] * count, "upper": [0.3] * count}
    return Curve(x=range(1, count + 1), observed=observed, **flat)


def check(check_id, *statistics, **fields):
    usual = {"target": "population", "reference": "refit", "follow_up": "simulated"}
    usual |= {"replicates": 200, "level": 0.95, "prespecified": True}
    return CheckResult(
        id=check_id, kind=check_id.partition(".")[0], statistics=statistics, **usual | fields
    )


def every_check():
    points = {"x": (0, 1, 2), "y": (0.5, -1, 0.2)}
    pair, orderings = ("pain", "swelling"), ("pain > swelling", "swelling > pain")
    return (
        check(
            "residuals.all",
            statistic("dispersion", "flagged"),
            statistic("trend", "flagged", curve=curve(0.2, 0.4, 0.2), p_adjusted=0.3),
            scatters=(Scatter(of=("pain",), against="time", **points),),
        ),
        check(
            "associations.pair",
            statistic("pearson", of=pair, group="visit"),
            scatters=(Scatter(of=pair, against="", **points),),
        ),
        check(
            "sequential.both",
            statistic("qq", "flagged", group=orderings[0], curve=curve(0.2, 0.0)),
            statistic("qq", group=orderings[1], curve=curve(0.2, 0.2)),
            target="sequential",
        ),
        check(
            "discrepancies.worst",
            statistic("discrepancy", of=(), replicate_values=(0.8, 1.0, 1.1)),
            expression="mean(pain > 7)",
            question="Is severe pain common enough?",
        ),
        check("events.incidence", statistic("incidence", of=("surgery",), curve=curve(0.2, 0.25))),
        check("dropout.outcomes", statistic("leaving")),
    )


def deletion(kind="full", exact=(0.1, -0.9, 0.3, 0.0), one_step=(0.1, -0.8, 0.3, 0.0), **fields):
    units = fields.pop("units", tuple(f"S{k + 1}" for k in range(len(exact))))
    top = int(np.nanargmax(np.abs(np.array(exact, float))))
    scores = {"score_own_event": one_step, "score_at_risk": one_step} if kind == "risk_set" else {}
    shifts = Shifts(
        parameter="surgery.age",
        estimate=0.5,
        se=0.25,
        is_coefficient=True,
        largest_unit=units[top],
        largest_shift=exact[top],
        largest_is_exact=True,
        exact=exact,
        one_step=one_step,
        **scores,
    )
    usual = {"unit": "subject", "refitted": len(units), "leaders": (units[top],)}
    usual |= {"id": f"deletions.{kind}", "shifts": (shifts,)}
    return DeletionResult(kind=kind, ties="efron", units=units, **usual | fields)


def follow_up(subjects):
    places = np.arange(len(subjects))
    return FollowUpRecords(
        subjects=subjects,
        entry=0.0 * places,
        time=1 + places % 997 / 10,
        event=tuple("surgery" if k % 2 else None for k in places),
        martingale={"surgery": -np.cos(places) / 2},
    )


def card(subject):
    course = TrajectoryRecord(
        endpoint="pain", times=(0, 1), observed=(3, 5), grid=(0, 1.1), fitted=(3.2, 4.9)
    )
    held = RiskSetRecord(event="surgery", times=(1.1,), sizes=(3,))
    return CaseCard(
        subject=subject, covariates={"age": 61}, trajectories=(course,), risk_sets=(held,)
    )


def results(*checks, **fields):
    """A converged joint model; it has follow-up records, and so figures, only where given."""
    verdicts = [s for check in checks for s in check.statistics]
    judged = [s for s in verdicts if s.verdict != "inconclusive"]
    usual = {
        "study": STUDY,
        "data": DataRecord(
            time_unit="weeks",
            subjects=4,
            subjects_without_measurements=0,
            dependence="correlated",
            endpoints=(endpoint(),),
            events=(SURGERY,),
            censored=2,
            late_entries=0,
            longest_follow_up=1.3,
            carried_forward=(),
            exclusions=(),
        ),
        "fit": fit(),
        "multiplicity": Multiplicity(
            statistics=len(verdicts),
            flagged=sum(s.verdict == "flagged" for s in judged),
            inconclusive=len(verdicts) - len(judged),
            expected_by_chance=0.05 * len(judged),
            flagged_after_adjustment=sum(s.p_adjusted <= 0.05 for s in judged),
        ),
    }
    empty = {"follow_up": None, "deletions": (), "cases": ()}
    return Results(checks=checks, seeds=SEEDS, **usual | empty | fields)


def fit(without_se=(), names=PARAMETERS, endpoints=None, events=(SURGERY,), **fields):
    """The names are typed as those of a stored run would be."""
    parts = {"endpoints": map(dict, endpoints or [endpoint()]), "events": map(dict, events)}
    parts = {kind: list(each) for kind, each in parts.items()}
    estimates = tuple(
        Estimate(
            parameter=name,
            estimate=0.5,
            se=None if name in without_se else 0.25,
            lower=None,
            upper=None,
            **fields_of(name, names, parts),
        )
        for name in names
    )
    changes = {"estimate_change": 0.012, "se_change": 0.004, "log_likelihood_change": 0.001}
    rule = Integration(method="gauss_hermite", nodes=(7,), time_nodes=5, **changes)
    usual = {"log_likelihood": -41.5, "converged": True, "failure": None, "boundaries": ()}
    return FitResult(**usual | {"integration": rule, "estimates": estimates} | fields)


def posterior(r_hat=1.002, **fields):
    summary = {"mean": 0.5, "sd": 0.25, "lower": 0.01, "upper": 0.99, "traces": TRACES}
    age = ParameterPosterior(
        parameter="surgery.age", ess_bulk=900, ess_tail=700, r_hat=r_hat, **summary
    )
    priors = tuple(
        PriorRecord(
            parameter=name, distribution="normal", arguments=values, centred=own, default=own
        )
        for name, values, own in (
            ("surgery.Intercept", (-0.80136, 5), True),
            ("surgery.age", (0, 0.12345), False),
        )
    )
    usual = {"imported": False, "mixed": True, "chains": 2, "draws": 500, "warm_up": 115}
    usual |= {"priors": priors, "parameters": (age,)}
    return PosteriorResult(most_r_hat=1.01, least_ess=400, **usual | fields)


def landmark(scored=True, **fields):
    """Five subjects at risk; S2's plug-in is the farthest from its risk."""
    risk = np.array([0.1, 0.5, 0.2, 0.3, 0.4])
    observed = Interval(value=0.4, lower=0.1, upper=0.7), Interval(value=0, lower=None, upper=None)
    accuracy = Accuracy(
        events=2,
        other_events=0,
        censored=1,
        event_free=2,
        auc=Interval(value=0.81, lower=0.7, upper=0.9),
        brier=Interval(value=0.11, lower=0.08, upper=0.15),
        null_brier=0.16,
        method="pairwise",
        groups=tuple(CalibrationGroup(subjects=2, predicted=0.3, observed=o) for o in observed),
    )
    shares = {"risk": 1, "lower": 0.5, "upper": 1.5, "mcse": 0.01, "plug_in": 0.9}
    columns = {name: share * risk for name, share in (shares | {"mean_hazard": 1.1}).items()}
    usual = {"landmark": 0.5, "subjects": ("S1", "S2", "S3", "S4", "S5"), "not_at_risk": 0}
    usual |= {"extrapolated": False, "doubts": (None,) * 5, "pareto_k": risk, "refitted": ()}
    usual |= {"least_draw": 0.01, "greatest_draw": 0.9, "grid_change": 1e-9}
    usual |= {"effects_r_hat": 1.001, "effects_ess": 800}
    events = (EventRisks(event="surgery", accuracy=accuracy if scored else None, **columns),)
    return LandmarkResult(events=events, **usual | fields)


def forecast():
    rise = {"risk": (0, 0.5), "lower": (0, 0.25), "upper": (0, 0.75)}
    return Forecast(
        subject="S2",
        landmark=0.5,
        trajectories=card("S2").trajectories,
        curves=(RiskCurve(event="surgery", times=(0.5, 1), **rise),),
        effects=(EffectTrace(effect="pain.Intercept", traces=TRACES),),
    )


def prediction(*landmarks, **fields):
    usual = {"parameters": "posterior", "window": 0.5, "folds": None, "sample": "reweighted"}
    return PredictionResult(id="predictions.soon", landmarks=landmarks, **usual | fields)


def complete(subjects=("S1", "S2", "S3", "S4")):
    """Every section, with every kind of figure."""
    return results(
        *every_check(),
        follow_up=follow_up(subjects),
        deletions=tuple(deletion(k, units=subjects) for k in ("conditional", "full", "risk_set")),
        cases=(card(subjects[1]),),
        posterior=posterior(),
        predictions=(prediction(landmark(), forecasts=(forecast(),)),),
    )


def awkward():
    """With text that could pass for code as title, label, level and subject id."""
    grade = endpoint(label=AWKWARD, family="ordinal", link="logit", levels=CODE)
    shifts = [0.9, -0.9, 0.1, 0.1]
    deletions = tuple(
        deletion(id=f"deletions.d{k}", exact=np.roll(shifts, k), units=CODE) for k in (0, 2)
    )
    found = results(
        check("residuals.all", statistic("mean", "flagged", group=CODE[3])),
        study=changed(STUDY, title=AWKWARD, version='"}; </style>\x07', authors=(AWKWARD,)),
        follow_up=follow_up(CODE),
        deletions=deletions,
        cases=(card(CODE[3]),),
    )
    return changed(found, data=changed(found.data, endpoints=(grade,)))


def png(size=(60, 20), mode="RGBA", kind="PNG"):
    Image.new(mode, size).save(file := BytesIO(), kind)
    return file.getvalue()


def calibration():
    def scenario(name, kind, size, shares):
        labels = (
            ("residuals.all", Label(kind="dispersion", of=("pain",))),
            ("residuals.all", Label(kind="trend", of=("pain",), against="time")),
            ("discrepancies.worst", Label(kind="discrepancy")),
        )
        rates = tuple(
            Rate(
                check=check_id,
                label=label,
                level=0.95,
                flagged=share,
                error=(share * (1 - share) / 400) ** 0.5,
                inconclusive=0.0 if share else 1.0,
                reason=None if share else "matched_by_fit",
            )
            for (check_id, label), share in zip(labels, shares, strict=False)
        )
        return Scenario(
            name=name,
            kind=kind,
            endpoints=("pain",) * (kind != "none"),
            size=size,
            failed_fits=3 * (kind != "none"),
            any_adjusted={"refit": max(shares)},
            rates=rates,
        )

    scenarios = (
        scenario("none", "none", None, (0.0475, 0.055, 0.0)),
        scenario("trend:pain=0.3", "trend", 0.3, (0.11, 0.86)),
    )
    return Calibration(study=STUDY, studies=400, scenarios=scenarios, seeds=SEEDS)


def report(found, **presentation):
    return Report(found, PROVENANCE, SETTINGS, "cd" * 32, Presentation(**presentation))


def on_paper(html):
    return sub(r'<(details|section|a) class="screen-only.*?</\1>', "", html, flags=DOTALL)


def text_of(html):
    """What a reader sees in print, on one line."""
    body = sub(
        r"<script>.*?</script>",
        "",
        on_paper(html).partition("<body")[2].partition(">")[2],
        flags=DOTALL,
    )
    return " ".join(unescape(sub(r"<[^>]+>", "", sub(r"</t[dh]>|<br>", " ", body))).split())


def wording(found, **presentation):
    return text_of(report(found, **presentation).html())


def first_page(found, **presentation):
    return part_of("summary.html", found, **presentation)


def part_of(template, found, **presentation):
    """Quicker than a whole report, whose figures take the time."""
    values = dict(found) | {"results": found}
    page = environment_for(Presentation(**presentation), values).get_template(template)
    return (
        text_of(f"<body>{page.render().replace('<', ' <')}").replace(" ,", ",").replace(" .", ".")
    )


def pictures(html):
    return [b64decode(code).decode() for code in findall(r'svg\+xml;base64,([^"]+)', html)]


def drawn_text(html):
    svgs = map(ElementTree.fromstring, pictures(html))
    return [text for svg in svgs for text in svg.itertext()]

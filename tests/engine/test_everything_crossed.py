"""Every family, baseline and association goes through every part of the product."""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest

import jmreport
from jmreport.model.families import FAMILIES
from jmreport.model.hazards.associations import ASSOCIATIONS
from jmreport.model.hazards.baselines import BASELINES
from tests import relapses
from tests.engine.test_families import endpoint
from tests.studies import own_study
from tests.textbook import TRUTH, law

N = 70
OWN = TRUTH | {
    "gaussian": (1.0, [-0.7]),
    "poisson": (1.0, []),
    "negative_binomial": (1.5, [1.0]),
}
FIRST, SECOND = ["value", "slope"], ["area", "area:arm"]
SHARED, FRAIL = ["random_effects"], ["frailty"]
QUICK = [("gaussian", "identity"), ("student_t", "identity"), ("poisson", "log")]
LAWS = [*((name, family.links[0]) for name, family in FAMILIES.items()), ("gaussian", "log")]


def tables_of(family, link):
    rng = np.random.default_rng(3)
    # Binary values say little, so their effects must be larger to be seen.
    b = rng.normal(size=(N, 2)) * ([1.2, 1.3] if family == "bernoulli" else [0.9, 0.5])
    entry = rng.uniform(0, 0.3, N) * (np.arange(N) % 4 == 0)
    end = np.minimum(entry + 0.6 + rng.exponential(1.2, N), 3)
    who, visit = np.nonzero(end[:, None] >= np.arange(12) / 4)
    (level, own), t, trials = OWN[family], visit / 4, 5 + visit % 3
    eta = level + b[who, 0] + b[who, 1] * (t - 1) + 0.1 * t
    y = law(family, link, eta, np.array(own), trials).ppf(rng.random(len(t)))
    subjects = {"id": range(N), "entry": entry, "end": end, "arm": np.arange(N) % 2}
    subjects |= {"status": np.where(end < 3, rng.choice(["a", "b"], N), "none")}
    subjects |= {"site": rng.choice(["x", "y"], N), "z": b[:, 0] + rng.normal(size=N)}
    return {"subjects": subjects, "visits": {"id": who, "t": t, "y": y, "n": trials}}


def test_the_cases_hold_every_association():
    assert {form.split(":")[0] for form in FIRST + SECOND + SHARED + FRAIL} == set(ASSOCIATIONS)


@pytest.mark.parametrize(
    ("family", "link", "baseline", "forms"),
    [
        pytest.param(*law, *rest, marks=[] if law in QUICK else pytest.mark.long)
        for law, *rest in zip(LAWS, cycle(BASELINES), cycle([FIRST, SHARED, FIRST]))
    ],
)
def test_every_part_gives_numbers(tmp_path, family, link, baseline, forms):
    tables, few = tables_of(family, link), {"replicates": 2}
    pd.DataFrame(tables["subjects"])[["id", "arm", "site", "z"]][:1].to_csv(tmp_path / "new.csv")
    once = {"family": "gaussian", "formula": "z ~ 1", "data": {"file": "subjects.csv", "id": "id"}}
    events = {
        "a": {"status": "a", "baseline": baseline, "association": {"y": forms}},
        "b": {"status": "b", "strata": "site", "formula": "~ arm", "association": {"y": SECOND}},
    }
    risk = {"landmarks": 0.5, "window": 1}
    spec = own_study(
        tmp_path,
        tables,
        seeds={"master": 1, "randomizations": 2},
        endpoints={"y": endpoint(family, link=link, formula="y ~ t", random="~ t"), "z": once},
        survival={"entry": "entry", "time": "end", "status": "status", "censored": "none"}
        | {"events": events},
        residuals={"p": few, "c": few | {"target": "conditional", "reference": "posterior"}},
        associations={"yz": few | {"reference": "fixed"}},
        sequential={"s": few},
        discrepancies={"d": few | {"statistic": "mean(first(y) * a)"}},
        automatic_checks=few,
        deletions={
            kind: {"kind": kind, "refit": 1} for kind in ("conditional", "full", "risk_set")
        },
        posterior={"chains": 1, "draws": 10},
        predictions={
            "own": risk | {"subjects": ["1", "2"]},
            "new": risk | {"parameters": "estimates", "data": {"file": "new.csv", "id": "id"}},
        },
    )
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    assert run.results.complete
    assert (run.results.description.failure, run.results.visual.failure) == (None, None)
    for check in run.results.checks:
        assert (check.failure, check.failed_replicates) == (None, {})
        assert all(statistic.p_value for statistic in check.statistics)
    for deletion in run.results.deletions:
        assert run.tables[deletion.id].shift_one_step.notna().mean() > 0.9
    assert run.tables["posterior"].sd.gt(0).all()
    for name in ("predictions.own", "predictions.new"):
        total = run.tables[name].groupby("subject").risk.sum(skipna=False)
        assert len(total)
        assert total.between(0.05, 1).all()
    assert run.tables["martingale"].martingale.notna().all()
    assert f"{forms[0]}(y" in run.reports["html"].read_text()


def history(name, events, marker=True, **relapse):
    return pytest.param(events, marker, relapse or None, id=name)


FOUND = relapses.PROGRESSION | {"association": {"y": "value"}}
SHARING = relapses.DEATH | {"association": {"relapse": FRAIL}}


@pytest.mark.long
@pytest.mark.parametrize(
    ("events", "marker", "relapse"),
    [
        history("all", {"progression": FOUND, "death": SHARING}, association={"y": "value"}),
        history("both", {"progression": relapses.PROGRESSION}, False, baseline="exponential"),
        history("intervals", {"progression": FOUND | {"baseline": "piecewise"}}),
        history("intervals_alone", {"progression": relapses.PROGRESSION}, marker=False),
        history("recurrent_alone", {}, marker=False, baseline="spline"),
        history("beside_a_marker", {}, baseline="piecewise", timescale="gap"),
        history("gaps_and_death", {"death": SHARING}, marker=False, timescale="gap"),
    ],
)
def test_every_event_history_goes_through_a_whole_run(tmp_path, events, marker, relapse):
    few, names = {"replicates": 2}, [*events, *["relapse"] * bool(relapse)]
    has_cox = (events and "progression" not in events) or "timescale" not in (
        relapse or "timescale"
    )
    kinds = ("conditional", "full", "risk_set")[: 2 + has_cox]
    measured = {"endpoints": relapses.MARKER, "residuals": {"p": few}, "sequential": {"s": few}}
    treated = {"treatment": "arm", "reference": 0, "times": [2]}
    spec = relapses.study(
        tmp_path,
        events,
        relapse and relapses.RELAPSE | relapse,
        seeds={"master": 1, "randomizations": 2},
        **(measured if marker else {}),
        estimands={name: {"kind": "risk", "event": name} | treated for name in names},
        alternatives={"no_effect": {"fixed": {f"{names[0]}.arm": 0}}},
        discrepancies={"d": few | {"statistic": f"count(total({names[-1]}) > 0)"}},
        automatic_checks=few,
        deletions={kind: {"kind": kind, "refit": 1} for kind in kinds},
        posterior={"chains": 1, "draws": 10},
        predictions={"own": {"landmarks": 1, "window": 1, "parameters": "estimates"}},
    )
    run = jmreport.run(spec, tmp_path / "run", jobs=1, formats="html")
    for check in run.results.checks:
        assert (check.failure, check.failed_replicates) == (None, {})
    assert run.results.complete
    assert (run.results.description.failure, run.results.visual.failure) == (None, None)
    assert run.tables["alternatives"].p_value.iloc[1] > 0
    assert run.tables["posterior"].sd.gt(0).all()
    assert set(run.tables["predictions.own"].event) == set(run.tables["martingale"].event)
    assert set(run.tables["martingale"].dropna().event) == set(names)
    page = run.reports["html"].read_text()
    assert ("Rate of relapse" in page) == bool(relapse)
    assert ("known only within an interval" in page) == ("progression" in events)

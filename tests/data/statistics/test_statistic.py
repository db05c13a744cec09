import pickle
import random
import statistics as stats

import numpy as np
import pandas as pd
import pytest

from jmreport.errors import InputError
from jmreport.model.dataset import Dataset, FollowUp, Measurements
from tests.data.studies import build, with_formula, with_statistic

MARKER = [1.5, 2, 8, 4, 3, 1, 6]
NAN = np.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mean(marker)", 25.5 / 7),
        ("sd(marker)", stats.stdev(MARKER)),
        ("quantile(marker, 0.9)", 6.8),
        ("corr(marker, t)", stats.correlation(MARKER, [0, 1, 3, 0, 2, 0, 1.5])),
        ("count(signs == 1 or grade == 'high')", 3),
        ("count(grade >= 'mid')", 4),
        ("count(grade in ['low', 'high'])", 5),
        ("odds_ratio(signs, marker > 1.7)", (2 * 1) / (1 * 2)),
        ("count(ever(signs) and death)", 1),
        ("mean(ever(signs))", 2 / 4),
        ("mean(always(marker > 1))", 2 / 3),
        ("mean(last(marker) - first(marker))", (6.5 - 1 + 5) / 3),
        ("mean(marker - lowest(marker))", (0.5 + 6.5 + 1 + 5) / 7),
        ("count(highest(grade) == 'high')", 2),
        ("mean(total(signs))", 3 / 4),
        ("count(marker > mean(marker))", 3),
        ("count(death) / count(arm == 1)", 1),
        ("mean(end)", 14.5 / 4),
        ("count(ever(marker > 3 and time < 2) and site == 'south')", 2),
        ("mean(marker * dose)", (15 + 20 + 160 + 20 + 15 + 0 + 30) / 7),
        ("count(death and missing(age))", 0),
        ("mean(log(marker - 2))", NAN),
        ("quantile(sqrt(marker - 2), 0)", NAN),
        ("corr(marker, 0.1)", NAN),
        ("odds_ratio(signs, marker > 7)", NAN),
    ],
)
def test_a_statistic_as_worked_by_hand(tmp_path, text, expected):
    cohort = build(tmp_path, spec=with_statistic(text))
    statistic = pickle.loads(pickle.dumps(cohort.statistics["d"]))
    values = statistic(cohort.dataset.stacked(2), 2)
    assert values == pytest.approx(np.full((2, 1), expected), nan_ok=True)


@pytest.mark.parametrize(
    ("text", "by", "expected"),
    [
        ("count(death)", "[arm]", {"arm=0": 1, "arm=1": 1}),
        ("count(marker > mean(marker))", "[site]", {"site=north": 1, "site=south": 2}),
        ("mean(marker)", "[dose]", {"dose=0": 1, "dose=5": 13 / 3, "dose=10": 1.75, "dose=20": 8}),
        (
            "mean(marker)",
            "[arm, site]",
            {
                "arm=0, site=north": NAN,
                "arm=0, site=south": 3.5,
                "arm=1, site=north": 11.5 / 3,
                "arm=1, site=south": 3.5,
            },
        ),
    ],
)
def test_groups(tmp_path, text, by, expected):
    cohort = build(tmp_path, spec=with_statistic(text, by))
    statistic = cohort.statistics["d"]
    found = dict(zip(statistic.groups, statistic(cohort.dataset, 1)[0], strict=True))
    assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "events", "endpoints"),
    [("corr(signs, marker)", False, (0, 1)), ("mean(end)", True, ()), ("count(death)", True, ())],
)
def test_what_a_statistic_involves(tmp_path, text, events, endpoints):
    statistic = build(tmp_path, spec=with_statistic(text)).statistics["d"]
    assert (statistic.involves_events, statistic.endpoints) == (events, endpoints)


def simulated(rng, copies, share):
    """Copies that differ in their visits, missing cells and follow-up."""
    n = 4 * copies
    unit, time = np.repeat(np.arange(n), 5), np.tile(np.arange(5.0), n)
    values = rng.normal(size=5 * n), rng.integers(0, 2, 5 * n), rng.integers(0, 3, 5 * n)
    full = (Measurements(unit, time, y.astype(float)) for y in values)
    follow_up = FollowUp(np.zeros(n), rng.uniform(4, 9, n), rng.integers(-1, 1, n))
    measurements = tuple(each.where(rng.random(5 * n) < share) for each in full)
    return Dataset(np.tile(np.arange(4), copies), measurements, follow_up)


def test_stacked_copies_agree_with_pandas(tmp_path):
    data = simulated(np.random.default_rng(3), 30, 0.7)
    marker, signs, _ = (pd.DataFrame(vars(each)) for each in data.measurements)
    both = marker.merge(signs, on=["unit", "time"], suffixes=("", "_sign"))
    both["end"] = data.follow_up.time[both.unit]
    by_copy = both.groupby(both.unit // 4)
    expected = {
        "quantile(marker + 0 * signs, 0.3)": by_copy.y.quantile(0.3),
        "sd(marker * signs + end)": by_copy.apply(lambda d: (d.y * d.y_sign + d.end).std()),
        "mean(last(marker + 0 * signs))": by_copy.apply(
            lambda d: d.groupby("unit").y.last().mean()
        ),
    }
    for text, values in expected.items():
        statistic = build(tmp_path, spec=with_statistic(text)).statistics["d"]
        assert statistic(data, 30)[:, 0] == pytest.approx(values.to_numpy())


def random_expression(rng, depth, functions):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(
            [
                "marker",
                "signs",
                "grade",
                "death",
                "end",
                "t",
                "age",
                "dose",
                "site",
                "arm",
                "'mid'",
                "0",
                "1",
                "0.5",
            ]
        )
    a, b = (random_expression(rng, depth - 1, functions) for _ in "ab")
    if rng.random() < 0.45:
        sign = rng.choice(["+", "*", "/", "^", "==", "<", ">=", "and", "or"])
        return f"({a} {sign} {b})"
    function = rng.choice(functions)
    return f"{function}({a}, {b})" if function in ("corr", "quantile", "bs") else f"{function}({a})"


def test_random_statistics_are_refused_or_treat_each_copy_alone(tmp_path):
    rng = random.Random(4)
    functions = "ever always first last highest total count mean sd corr quantile log missing"
    data = simulated(np.random.default_rng(4), 3, 0.4)
    empty = simulated(np.random.default_rng(4), 3, 0)
    built = 0
    for _ in range(250):
        text = f"mean({random_expression(rng, 2, functions.split())})"
        try:
            cohort = build(tmp_path, spec=with_statistic(text, rng.choice(["[]", "arm", "dose"])))
        except InputError:
            continue
        built += 1
        statistic = cohort.statistics["d"]
        alone = [statistic(data.take(np.arange(4) + 4 * copy), 1)[0] for copy in range(3)]
        np.testing.assert_allclose(statistic(data, 3), alone, err_msg=text)
        assert statistic(empty, 3).shape == (3, len(statistic.groups))
    assert built > 20


def test_random_formulas_are_refused_or_give_a_finite_design(tmp_path):
    rng = random.Random(5)
    built = 0
    for _ in range(200):
        term = random_expression(rng, 2, ["log", "exp", "sqrt", "I", "C", "offset", "ns", "bs"])
        for name in ("marker", "signs", "grade", "death", "end"):
            term = term.replace(name, rng.choice(["t", "age"]))
        try:
            cohort = build(tmp_path, spec=with_formula(f"y ~ {rng.choice(['', 'I'])}{term}"))
        except InputError:
            continue
        built += 1
        rows = cohort.endpoints[0].trajectory.design(np.arange(4), np.array([0.3, 1.2, 2.5, 5]))
        assert np.isfinite(rows.fixed).all(), term
    assert built > 20


def test_a_visit_in_no_observed_group_takes_no_other_groups_summary(tmp_path):
    text = "mean(marker - first(marker - mean(marker)))"
    statistic = build(tmp_path, spec=with_statistic(text, "[dose, t]")).statistics["d"]
    # No real visit has the dose 10 at time 1.5, so the first that counts is the one at time 3.
    visits = Measurements(np.array([0, 0, 2]), np.array([1.5, 3, 0]), np.array([1.0, 8, 5]))
    found = statistic(Dataset(np.arange(4), (visits,) * 3, None), 1)[0]
    assert found[statistic.groups.index("dose=20, t=3")] == 8

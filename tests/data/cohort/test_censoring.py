"""Limits from a spec and from cells, on a study small enough to work by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy import inf

from jmreport.alternatives.candidate import Candidate, why_not_comparable
from jmreport.audit.responses import why_other_responses
from jmreport.data import build_cohort
from jmreport.errors import InputError
from jmreport.spec import load_spec
from tests.data.studies import SPEC, SUBJECTS, VISITS, build, problems

Y = ("1.5", "2", "8", "4", "3", "1", "6")


def files(limits, response="y", y=Y, family="gaussian", lloq=(1,) * 7):
    old = 'gaussian, formula: "y ~ t"'
    new = f'{family}, formula: "{response} ~ t"' + (f", limits: {limits}" if limits else "")
    header, *rows = (line.split(",") for line in VISITS.splitlines())
    lines = [[*r[:2], f'"{v}"', *r[3:], str(k)] for r, v, k in zip(rows, y, lloq, strict=True)]
    visits = "".join(",".join(line) + "\n" for line in ([*header, "lloq"], *lines))
    return {"spec": SPEC.replace(old, new), "visits": visits}


def seen(cohort):
    """The response, and its limits."""
    rows = cohort.dataset.measurements[0]
    return rows.y, *cohort.endpoints[0].limits(rows.unit, rows.time)


def test_limits_pass_through_a_log_and_cover_zeros(tmp_path):
    given = files("{lower: 2, upper: 6}", "log(y)", ("0", *Y[1:]))
    y, lower, upper = seen(build(tmp_path, **given))
    np.testing.assert_allclose(np.exp(y), [2, 2, 6, 4, 3, 2, 6])
    np.testing.assert_allclose(np.exp([lower, upper]).T, [[2, 6]] * 7)
    assert ((y == lower).sum(), (y == upper).sum()) == (3, 2)


def test_a_falling_response_of_two_columns_swaps_the_limits_and_moves_them_by_row(tmp_path):
    cohort = build(tmp_path, **files("{lower: 2}", "I(age - y)"))
    age = np.array([50.5, 50.5, 50.5, 61, 61, 47, 47])
    np.testing.assert_array_equal(
        seen(cohort), [age - [2, 2, 8, 4, 3, 2, 6], np.full(7, -inf), age - 2]
    )
    assert cohort.raw_responses[0].sides.tolist() == [-1, -1, 0, 0, 0, -1, 0]


def test_a_limit_column_is_carried_forward_and_comes_with_a_borrowed_visit(tmp_path):
    cohort = build(tmp_path, **files("{lower: lloq}", lloq=(1, 1, 5, 1, 1, 1, 1)))
    limits = cohort.endpoints[0].limits
    assert limits(np.zeros(3, int), np.array([0.5, 2.9, 3.2]))[0].tolist() == [1, 1, 5]
    # Subject 2 died at time 2, and subject 10 has no visit.
    assert limits(np.array([1, 3]), np.array([2.0, 1.0]))[0].tolist() == [1, 1]
    assert cohort.own_visits.lent


def test_a_cell_gives_its_own_limit_beside_the_specs(tmp_path):
    cells = ("<3", "1", "≥ 7,5", "4", "<=0.5", "2", "6")
    y, lower, upper = seen(build(tmp_path, **files("{lower: 1.5, upper: 9}", y=cells)))
    assert y.tolist() == [3, 1.5, 7.5, 4, 0.5, 2, 6]
    assert lower.tolist() == [3, 1.5, 1.5, 1.5, 0.5, 1.5, 1.5]
    assert upper.tolist() == [9, 9, 7.5, 9, 9, 9, 9]


def test_with_cells_alone_a_measured_value_takes_a_limit_that_it_lies_within(tmp_path):
    cells = ("3", "< 2", "1.5", "<1", "<1", "0.8", "6")
    y, lower, upper = seen(build(tmp_path, **files("{}", y=cells)))
    assert y.tolist() == [3, 2, 1.5, 1, 1, 0.8, 6]
    assert lower.tolist() == [2, 2, 1, 1, 1, -inf, 1]
    assert (upper == inf).all()


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "frame"])
def test_cells_are_read_from_each_kind_of_file(suffix, tmp_path):
    given = files("{}", "log(y)", ("< 0,7", *Y[1:-1], ">30"))
    build(tmp_path, **given)
    table, path = pd.read_csv(tmp_path / "visits.csv"), tmp_path / f"visits.{suffix}"
    if suffix == "csv":
        table.assign(y=table.y.str.replace(".", ",")).to_csv(path, sep=";", decimal=",")
    elif suffix != "frame":
        (table.to_excel if suffix == "xlsx" else table.to_parquet)(path, index=False)
    name = "visits.csv" if suffix == "frame" else path.name
    (tmp_path / "spec.yaml").write_text(given["spec"].replace("visits.csv", name))
    frames = {name: table} if suffix == "frame" else None
    cohort = build_cohort(load_spec(tmp_path / "spec.yaml"), frames)
    np.testing.assert_allclose(np.exp(seen(cohort)[0]), [0.7, 2, 8, 4, 3, 1, 30])
    assert cohort.raw_responses[0].sides.tolist() == [-1, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("given", "message", "rows"),
    [
        (files(None, y=("<0.7", *Y[1:])), "give that endpoint `limits: {}`", (2,)),
        (files(None, "log(y)", ("<0.7", *Y[1:])), "give that endpoint `limits: {}`", (2,)),
        (files("{}", y=(">1,000", *Y[1:])), "thousands or decimals", (2,)),
        (files("{}", y=("<LLOQ", *Y[1:])), "not followed by a plain number", (2,)),
        (files("{}", y=("low", *Y[1:])), "where a number belongs", (2,)),
        (files("{lower: 1}", family="poisson"), "poisson is discrete", ()),
        (files("{lower: 1}, serial: exponential"), "cannot go with `serial`", ()),
        (files("{lower: 3, upper: 3}"), "3, is not below the upper", ()),
        (files("{lower: '0,7'}"), "'0,7' is no limit", ()),
        (files("{lower: lod}"), "no column 'lod'", ()),
        (files("{lower: site}"), "where a number belongs", (2, 3, 4, 5)),
        (files("{lower: y}"), "observed outcome", ()),
        (files("{lower: lloq}", lloq=(1, "", 1, 1, 1, 1, 1)), "lloq, is missing", (3,)),
        (files("{upper: 5}", y=("<7", *Y[1:])), "not below the upper: 7 and 5", (2,)),
        (files("{lower: 3, upper: 4}"), "All 7 values of y are at or beyond a limit", ()),
        (files("{lower: -1}", "log(y)"), "no value where y is at the limit -1", ()),
        (files("{lower: 0}", "log(y)", ("0", *Y[1:])), "not finite where y is '0'", (2,)),
        (files("{lower: 1}", "I((y - 3.5)**2)"), "does not steadily rise", ()),
        (files("{lower: 1}", "I(1 / (y - 3.5))"), "does not steadily rise", ()),
        (files("{lower: 1}", "I(y > 3)"), "does not steadily rise", ()),
        (files("{lower: 1}", "I(y - dose)"), "are of one measured column", ()),
    ],
)
def test_refusals(given, message, rows, tmp_path):
    (problem,) = problems(tmp_path, **given)
    assert message in str(problem)
    assert problem.rows == rows


def test_a_copula_is_refused(tmp_path):
    spec = SPEC[: SPEC.index("  visits:")] + (
        "dependence: copula\nendpoints:\n  a: {family: gaussian, formula: age ~ 1, limits: {}}\n"
        "  b: {family: gaussian, formula: end ~ 1}\n"
    )
    assert "A copula takes no censored values" in str(*problems(tmp_path, spec=spec))


def test_rows_at_one_time_share_a_limit(tmp_path):
    given = files("{lower: 1}", y=("<2", *Y[1:]))
    spec = given["spec"].replace("time: t}", "time: t, same_time: keep}")
    cohort = build(tmp_path, spec, SUBJECTS, given["visits"] + "1,0,2.5,0,low,10,1\n")
    y, lower, _ = seen(cohort)
    assert (sorted(y[:2]), lower[:3].tolist()) == ([2, 2.5], [2, 2, 1])
    (problem,) = problems(tmp_path, spec=spec, visits=given["visits"] + "1,0,1.5,0,low,10,1\n")
    assert (problem.rows, "different limits" in problem.cause) == ((2, 9), True)


@pytest.mark.parametrize(("response", "refused"), [("y", False), ("I(y - base)", True)])
def test_a_pile_at_a_limit_is_no_baseline_row_and_hides_none(response, refused, tmp_path):
    """Every value is 0 at time 1. With a change, time 0 is a true baseline."""
    base = np.append(np.zeros(3), np.linspace(1.1, 4, 12))
    values = {0: base, 1: 0 * base, 2: base[::-1] + 0.37}
    visits = pd.concat(pd.DataFrame({"id": range(15), "t": t, "y": y}) for t, y in values.items())
    spec = SPEC[: SPEC.index("  marker")] + (
        f"  y: {{family: gaussian, formula: {response} ~ t, limits: {{lower: 0}}}}\n"
    )
    subjects = pd.DataFrame({"id": range(15), "base": base}).to_csv(index=False)
    if refused:
        with pytest.raises(InputError, match="is 0 in all 12 rows at time 0"):
            build(tmp_path, spec, subjects, visits.to_csv(index=False))
    else:
        cohort = build(tmp_path, spec, subjects, visits.to_csv(index=False))
        assert (~cohort.raw_responses[0].exact).sum() == 18


@pytest.mark.parametrize(
    ("limits", "response", "reason", "in_diff"),
    [
        ("{lower: 1.5}", "log(y)", None, "was y, and is log(y)"),
        (None, "y", "only one of them censors values of marker", "only one run censors"),
        ("{lower: 2}", "y", "it censors other values of marker", "at other limits"),
        ("{lower: 1.7}", "y", "it censors marker at other limits", "at other limits"),
    ],
)
def test_likelihoods_compare_only_under_the_same_censoring(
    limits, response, reason, in_diff, tmp_path
):
    models = []
    for given in (files("{lower: 1.5}"), files(limits, response)):
        cohort = build(tmp_path, **given)
        models.append(Candidate(load_spec(tmp_path / "spec.yaml").spec, cohort))
    found = why_not_comparable(*models)
    assert found is None if reason is None else found.startswith(reason)
    assert in_diff in why_other_responses(models[0].spec, models[1].spec)
    if reason is None:
        assert models[1].log_jacobian == pytest.approx(-np.log(2 * 8 * 4 * 3 * 6))

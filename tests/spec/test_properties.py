"""Whatever is typed, a parser gives a result or an error that says what to do."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jmreport.errors import InputError, RefusalError
from jmreport.spec import load_spec
from jmreport.spec.syntax.expression import STATISTIC_FUNCTIONS, parse_condition, parse_statistic
from jmreport.spec.syntax.formula import parse_formula
from tests.data.studies import (
    SPEC,
    SUBJECTS,
    VISITS,
    build,
    with_formula,
    with_statistic,
    with_where,
)
from tests.studies import STUDIES

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
NAMES = ["y", "t", "age", "site", "arm", "marker", "grade", "death", "signs", "dose", "id", "end"]
LITERALS = ["0", "1", "2.5", "1e308", "-1", "'north'", "'mid'", "''", "TRUE", "[1, 2]", "[]"]
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "^",
    ":",
    "==",
    "<",
    "!=",
    " and ",
    " or ",
    " in ",
    " not in ",
    ",",
]
FUNCTIONS = ["", "not ", "-", "I", "C", "ns", "bs", "offset", *STATISTIC_FUNCTIONS]
STRAYS = [*"()[]{}`'\"~=|&%.\\\n\0", "**", "1e999", "lambda", "__import__", " if ", "df=", "٣", "²"]
YAML_STRAYS = [*"[]{}:,&*!|>%@#?'\"\t\n\0-", "", "~", "null", "-1", "1e999", "nan", "9" * 5000]
YAML_STRAYS += [
    "!!python/object:os.system ",
    "<<: ",
    "*a",
    "&a ",
    "[[]]",
    "{a: b}",
    "---\n",
    '"\\ud800"',
]

soups = st.lists(st.sampled_from(NAMES + LITERALS + OPERATORS + FUNCTIONS + STRAYS)).map("".join)
expressions = st.recursive(
    st.sampled_from(NAMES + LITERALS),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner)
    ),
    max_leaves=5,
)


@st.composite
def mistyped(draw, text, strays):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.randoms(use_true_random=False)).randrange(len(text))
        new = draw(st.sampled_from(strays) | st.text(max_size=3))
        text = text[:at] + new + text[at + draw(st.integers(0, 12)) :]
    return text


def assert_result_or_clear_error(work):
    try:
        assert work() is not None
    except RefusalError as refusal:
        problems = [refusal]
    except InputError as error:
        problems = error.problems
    else:
        return
    assert problems
    assert all(problem.cause and problem.remedy for problem in problems)
    assert all(f"{problem.cause}{problem.remedy}".encode() for problem in problems)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@SEEDED
@given(soups | expressions | st.text())
def test_any_text_as_an_expression_or_a_formula(text):
    assert_result_or_clear_error(lambda: parse_condition(text))
    assert_result_or_clear_error(lambda: parse_statistic(text))
    assert_result_or_clear_error(lambda: parse_formula(f"y ~ {text}"))
    assert_result_or_clear_error(lambda: parse_formula(f"{text} ~ 1"))


@SEEDED
@given(
    expressions, st.sampled_from([with_where, with_statistic, lambda e: with_formula(f"y ~ {e}")])
)
def test_any_expression_on_real_columns(folder, text, place):
    assert_result_or_clear_error(lambda: build(folder, spec=place(text)))


@SEEDED
@given(
    mistyped((STUDIES / "pbc/study.yaml").read_text(), YAML_STRAYS).map(str.encode) | st.binary()
)
def test_any_mistyped_spec(folder, content):
    (folder / "typed.yaml").write_bytes(content)
    assert_result_or_clear_error(lambda: load_spec(folder / "typed.yaml").resolved_yaml())


@SEEDED
@given(mistyped(SUBJECTS, STRAYS) | st.just(SUBJECTS), mistyped(VISITS, [*STRAYS, ",", ";", "-"]))
def test_any_mistyped_data(folder, subjects, visits):
    assert_result_or_clear_error(lambda: build(folder, SPEC, subjects, visits))

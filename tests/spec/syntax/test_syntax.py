import random

import pytest

from jmreport.errors import RefusalError
from jmreport.spec.syntax.expression import names_in, parse_condition, parse_statistic
from jmreport.spec.syntax.formula import parse_formula


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("x^2 + 1", "(x ** 2) + 1"),
        ("1 < x <= 3", "1 < x and x <= 3"),
        ("x not in (1, 2)", "not x in [1, 2]"),
        ("x == TRUE", "x == 1"),
        ("x == 010", "x == 10"),
    ],
)
def test_two_spellings_give_one_tree(text, same):
    assert parse_condition(text) == parse_condition(same)


def test_any_column_can_be_named():
    tree = parse_condition("class + log.bili + `dose (mg)` + None > größe")
    assert names_in(tree) == ("class", "log.bili", "dose (mg)", "None", "größe")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "'__import__' is not available"),
        ("maen(x)", "Did you mean 'mean'?"),
        ("x[0]", "an expression cannot"),
        ("'a'(1)", "an expression cannot"),
        ("(x).real", "The sign '.' is not allowed"),
        ("lambda: 1", "The sign ':' is not allowed"),
        ("[a for a in b]", "cannot be read"),
        ("a & b", "Did you mean `and`?"),
        ("x in y", "needs a list"),
        ("quantile(x)", "takes two arguments"),
        ("log(x, 2)", "takes one argument"),
        ("1e999", "too large"),
        ("-" * 50 + "x", "nested more than 40"),
        ("x+" * 1900 + "x", "nested more than 40"),
        ("x" * 4001, "longer than 4,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_refused(text, message):
    with pytest.raises(RefusalError) as caught:
        parse_statistic(text)
    assert message in caught.value.cause + caught.value.remedy


@pytest.mark.parametrize(
    ("text", "intercept", "terms"),
    [
        ("~ a * b", True, "a b a:b"),
        ("~ a * b:c", True, "a b:c a:b:c"),
        ("~ b:a + a - 1", False, "a b:a"),
        ("~ (a + b + c)^2 - a:b", True, "a b c a:c b:c"),
        ("~ 0 + (a + b) / c", False, "a b a:b:c"),
        ("~ log(a) + log( a ) + offset(b)", True, "log(a)"),
    ],
)
def test_terms_expand_by_wilkinsons_rules(text, intercept, terms):
    formula = parse_formula(text)
    assert formula.intercept == intercept
    assert [":".join(v.label for v in term) for term in formula.terms] == terms.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y", "exactly one `~`"),
        ("C(y) ~ x", "cannot be the response"),
        ("y ~ x:offset(z)", "offset cannot be in an interaction"),
        ("y ~ log(ns(x, 2))", "cannot stand inside"),
        ("y ~ log(2)", "holds no column"),
        ("y ~ x - z", "removes a term that is not in the formula"),
        ("y ~ x^2", "write I(x^2)"),
        ("y ~ x + (1 | id)", "under `random`"),
        ("y ~ .", "unexpected '.'"),
        ("y ~ x +", "ends too soon"),
        ("y ~ eval('1')", "'eval' is not available"),
        ("y ~ " + "*".join("abcdefghijklmnopqrstuvwxyz"), "more than 200 terms"),
        ("y ~ " + "(" * 1000, "nested more than 40"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused(text, message):
    with pytest.raises(RefusalError) as caught:
        parse_formula(text)
    assert message in caught.value.cause + caught.value.remedy


@pytest.mark.parametrize(("parse", "start"), [(parse_statistic, ""), (parse_formula, "y ~ ")])
def test_random_tokens_give_a_tree_or_a_refusal(parse, start):
    rng = random.Random(2)
    tokens = [*"xz()+-*/:^,=<[]'`.10 é²\\", "log(", "ns(", "**", " in ", " not ", "'a'", "df="]
    outcomes = set()
    for _ in range(5000):
        try:
            parse(start + "".join(rng.choices(tokens, k=rng.randint(1, 7))))
            outcomes.add("parsed")
        except RefusalError:
            outcomes.add("refused")
    assert outcomes == {"parsed", "refused"}

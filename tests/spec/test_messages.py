import pytest

from tests.spec.specs import BASE, problems

HEAD = BASE.partition("endpoints:")[0]
ONCE = HEAD.replace("  visits: {file: visits.csv, id: id, time: t}\n", "")
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{k + 1}: &a{k + 1} [{', '.join([f'*a{k}'] * 10)}]\n" for k in range(9)
)

CHANGES = [
    ("jmreport: 1", "jmreport: 2", "Format version 2 is not supported by this release"),
    ("id: trial", "id: ../up", "cannot name a folder"),
    ("id: trial", "id: NUL", "cannot name a folder"),
    ("title: A trial, ", "", "study.title: This key is required"),
    ("A trial", "[a]", "Expected one piece of text, but found a list"),
    ("A trial", "", "Expected one piece of text, but found nothing"),
    ("A trial", "!!python/object:os.system x", "has no meaning here"),
    ("A trial", "a\x01b", "control character"),
    ("master: 7", "master: 1.5", "Expected a whole number, but found '1.5'"),
    ("master: 7", "master: -1", "at least 0"),
    ("master: 7", "master: 7, randomizations: 1001", "at most 1,000"),
    ("{master: 7}", "7", "Expected keys with values"),
    ("{master: 7}", "{master: 7", "not valid YAML"),
    ("{master: 7}", "{[a]: 7}", "stands for a key"),
    ("subjects.csv", "adsl.sav", "Reading .sav files is not supported by this release"),
    ("id: id}", "id: id, sheet: a}", "Only an xlsx workbook has a `sheet`"),
    ("id: id}", "id: id, time: t}", "takes no `time`"),
    ("id: id}", "id: id, encoding: rot13}", "There is no encoding 'rot13'"),
    ("id: id}", "id: id, sha256: abc}", "64 hexadecimal digits"),
    ("id: id}", "id: id, where: a = 1}", "equality is `==`"),
    (", time: t", "", "Visits need a `time`"),
    ("gaussian", "gaussian\n    link: logit", "There is no gaussian link 'logit'"),
    ("gaussian", "gaussian\n    trials: n", "takes no `trials`"),
    ("gaussian", "gaussian\n    levels: [a, b]", "takes no `levels`"),
    ("gaussian", "gaussian\n    lable: a", "Did you mean 'label'?"),
    ("gaussian", "gaussian\n    data: {file: a, id: a}", "cannot be told from the error"),
    ("log(y) ~ t", "~ t", "has no response"),
    ("log(y) ~ t", "y ~ 0", "has no term"),
    ("g ~ t", "g ~ 0 + t", "thresholds of an ordinal endpoint are its intercept"),
    ("random: ~ t", "random: y ~ t", "no response or offset"),
    ("[low, high]", "[low]", "two or more `levels`"),
    ("[low, high]", "[2, 2.0]", "'2.0' repeats '2'"),
    ("[low, high]", "[low, NA]", "stands for a missing value"),
    ("[low, high]", "{a: b}", "Expected a list"),
    ("grade:", "Marker:", "differ only by letter case"),
    ("grade:", "a/b:", "cannot be part of a file name"),
    ("death:", "grade:", "names both an event and an endpoint"),
    ("[dead]", "[ALIVE]", "listed under both censored and death"),
    ("[dead]", "[]", "1 or more entries"),
    ("[dead]", "[dead]\n      formula: a ~ b", "takes no response"),
    ("[dead]", "[dead]\n      formula: ~ b - 1", "always has an intercept"),
    ("{marker:", "{markr:", "Did you mean 'marker'?"),
    ("{marker:", "{grade:", "nothing links it to the hazard"),
]
ADDITIONS = [
    ("dependence: copula", "takes no `survival` section"),
    ("dependence: copula", "takes no random effects"),
    ("dependence: copula", "this one has visits"),
    ("dependence: corelated", "Did you mean 'correlated'?"),
    ("residuals: {r: {replicates: 100001}}", "at most 100,000"),
    ("residuals: {r: {level: 95}}", "less than 1"),
    ("residuals: {r: {level: nan}}", "Expected a finite number"),
    ("residuals: {r: {level: 95%}}", "Expected a number"),
    ("residuals: {r: {prespecified: maybe}}", "Expected true or false"),
    ("residuals: {r: {agianst: a}}", "Did you mean 'against'?"),
    ("associations: {a: {endpoints: [marker]}}", "2 or more entries"),
    ("sequential: {s: {orderings: [[marker, marker]]}}", "List each one once"),
    (
        "discrepancies: {d: {statistic: mean(marker), target: conditional, reference: refit}}",
        "cannot take `reference: refit`",
    ),
    ("discrepancies: {d: {statistic: count(death), target: conditional}}", "simulates no events"),
    ("deletions: {d: {refit: some}}", "neither `all` nor a whole number"),
    ("deletions: {d: {kind: full, ties: breslow}}", "applies only to `kind: risk_set`"),
]
ONE = "endpoints: {a: {family: poisson, formula: a ~ 1}}\n"
WHOLE = [
    ("", "not a study spec"),
    ("#" * 300_000, "larger than the limit of 256 KiB"),
    ("a: " + "[" * 100_000, "nested more than 12 levels"),
    ("a: &a [*a]", "nested more than 12 levels"),
    (BOMB, "over 20,000 values"),
    ("a\0b\0\0", "not a text file"),
    (HEAD, "nothing to model"),
    (HEAD.partition("data:")[0] + "data: {}\n" + ONE, "The endpoint has no data"),
    (
        HEAD.partition("data:")[0]
        + "data: {}\nsurvival: {time: a, status: b, events: {e: {status: 1}}}",
        "Follow-up has no data",
    ),
    (ONCE + ONE + "dependence: copula", "two or more endpoints"),
    (ONCE + ONE + "associations: {a: {}}", "needs two endpoints"),
    (ONCE + ONE + "residuals: {a: {target: conditional}}", "no random effects to condition on"),
    (ONCE + ONE + "deletions: {a: {kind: risk_set}}", "needs a `survival` section"),
]
CASES = [
    *((BASE.replace(old, new, 1), message) for old, new, message in CHANGES),
    *((BASE + addition, message) for addition, message in ADDITIONS),
    *WHOLE,
]


@pytest.mark.parametrize(("text", "message"), CASES, ids=[message for _, message in CASES])
def test_a_bad_spec_names_its_cause(tmp_path, text, message):
    assert message in "\n".join(map(str, problems(tmp_path, text)))


def test_a_misspelt_entry_is_one_problem(tmp_path):
    (problem,) = problems(tmp_path, BASE + "associations: {a: {endpoints: [marker, grad]}}")
    assert problem.remedy == "Did you mean 'grade'?"

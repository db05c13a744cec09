import pytest

from jmreport.spec import limits
from tests.data.studies import (
    SPEC,
    SUBJECTS,
    VISITS,
    problems,
    with_formula,
    with_statistic,
    with_where,
)


def visits(old, new):
    return {"visits": VISITS.replace(old, new)}


def subjects(old, new):
    return {"subjects": SUBJECTS.replace(old, new)}


def spec(old, new):
    return {"spec": SPEC.replace(old, new)}


def formula(text):
    return {"spec": with_formula(text)}


def section(text):
    return {"spec": SPEC + text}


def many_subjects(n):
    rows = (f"{i},9,alive,{i % 2},{i},s{i % 11},n{i % 13}\n" for i in range(20, 20 + n))
    return {"subjects": SUBJECTS + "".join(rows)}


OWN_RECORDS = spec("survival:", "survival:\n  data: {file: subjects.csv, id: id, where: id != 2}")
ROW_CASES = [
    (visits("1,1,2,1,mid,10", "1,1,2"), "number of fields", (3,)),
    (visits("2,2,3,,high,5", "2,2,3,5,,high,"), "number of fields", (6,)),
    (subjects(",b\n", ',"b\n'), "cannot be split into fields", (3,)),
    ({"visits": "id,t\n"}, "no rows of data", ()),
    (visits("3,0,1", ",0,1"), "The id (id) is missing", (7,)),
    (visits("3,0,1", "03,0,1"), "differ only by leading zeros", (7, 8)),
    (subjects("10,", "Total,"), "marks a summary", (5,)),
    (subjects("10,", "1.2E+11,"), "have lost their digits", (5,)),
    (visits("3,0,1", "4,0,1"), "The subject is not in subjects.csv: '4'", (7,)),
    (visits("1,1,2", "1,3.0,2"), "more than one row at one time", (3, 4)),
    (subjects("10,", "3,"), "more than one row", (4, 5)),
    (visits("1,0,", "1,,"), "A measurement has no time", (2,)),
    (visits("1,0,", "1,2024-01-31,"), "a date stands where a number belongs", (2,)),
    (subjects("3.5", "31JAN2024"), "a date stands where a number belongs", (2,)),
    (visits("2,2,3", "2,2.1,3"), "after the end of the subject's follow-up", (6,)),
    (visits("1,3,8", "1,3,<5"), "y holds '<5', where a number belongs", (4,)),
    (visits("1,3,8", "1,3,inf"), "y holds 'inf'", (4,)),
    (visits("8,1", "8,2"), "sign is 2, but a bernoulli endpoint takes 0 and 1", (4,)),
    (spec("gaussian", "poisson"), "y is 1.5, but a poisson endpoint takes whole numbers", (2,)),
    (visits("1,high", "1,worst"), "g holds 'worst', which the spec does not list", (4,)),
    (subjects("2,2,dead", "2,2,lost"), "state holds 'lost', which the spec does not list", (3,)),
    (subjects("2,2,dead", "2,2,"), "state is missing", (3,)),
    (subjects("10,5", "10,0"), "no time at risk", (5,)),
    (subjects("10,5", "10,-1"), "The survival time (end) is negative", (5,)),
    (spec("time: end", "time: end\n  entry: age"), "end is not after age", (2, 3, 4, 5)),
    (subjects("61", ""), "The covariate age is missing", (3,)),
    (subjects("61", "6l"), "If these are categories, write C(age)", (3,)),
    (formula("y ~ site") | subjects("47,south", "47,South"), "only by letter case", (3, 4)),
    (formula("y ~ site") | subjects("47,south", "47,south\u200b"), "'south\\u200b'", (3, 4)),
    (
        formula("y ~ site")
        | {"subjects": SUBJECTS.replace("north", "a b").replace("47,south", "47,a  b")},
        "spacing or invisible characters: 'a b', 'a  b'",
        (2, 4, 5),
    ),
    (visits("3,0,1", "3\u200b,0,1"), "invisible characters or a final .0", (7, 8)),
    (
        formula("y ~ site") | subjects("south", "NA"),
        "'NA' counts as missing: if it is a level",
        (3, 4),
    ),
    (subjects("3.5", "12 days 00:00:00"), "a duration or a time of day stands where", (2,)),
    (subjects("id,end", "end"), "use `row.names = FALSE`", (2, 3, 4, 5)),
    (formula("log(y - 1) ~ t"), "log(y - 1) is not finite where y is '1'", (7,)),
    (formula("y ~ log(t)"), "log(t) is not finite", (2, 5, 7)),
    (formula("y ~ log(arm)"), "log(arm) is not finite", (3,)),
    (formula("y ~ log(site)"), "site holds 'north', 'south'", (2, 3, 4, 5)),
    (formula("y ~ dose") | visits("high,20", "high,"), "The covariate dose is missing", (4,)),
    (formula("y ~ dose"), "dose has no value for subject 10", ()),
    (section("residuals: {r: {against: dose}}"), "`against` needs one for everyone", ()),
    (section("deletions: {d: {unit: dose}}"), "dose changes within subject 1, 3", (2, 3, 4, 7, 8)),
    (
        {"spec": with_statistic("count(ever(signs))", "dose")},
        "this statistic summarises subjects",
        (2, 3, 4, 7, 8),
    ),
    (
        spec("time: end", "time: dose\n  data: {file: visits.csv, id: id, time: t}"),
        "makes two event records",
        (2, 3, 4, 7, 8),
    ),
]


@pytest.mark.parametrize(("files", "message", "rows"), ROW_CASES, ids=[c[1] for c in ROW_CASES])
def test_bad_data_are_refused_with_their_rows(tmp_path, files, message, rows):
    found = problems(tmp_path, **files)
    matching = [problem for problem in found if message in str(problem)]
    assert matching, found
    assert matching[-1].rows == rows
    assert matching[-1].file.endswith(".csv")


STATISTICS = {
    "mean(y)": "use the endpoint's name, marker",
    "count(state == 'dead')": "use the event's name, death",
    "mean(markr)": "Did you mean 'marker'?",
    "count(grade == 'hihg')": "Did you mean 'high'?",
    "count(signs == 2)": "signs is 0 or 1",
    "count(marker == 'high')": "marker holds numbers",
    "count(grade == '')": "Write missing(grade)",
    "mean(grade)": "The levels of grade (low, mid, high) are not numbers",
    "count(marker)": "A condition is needed",
    "mean('marker')": "is not compared with a column",
    "mean([1, 2])": "A list stands where one value belongs",
    "ever(signs)": "for each visit or subject, not one",
    "mean(age)": "uses no endpoint or event",
    "mean(mean(marker))": "is given one number",
    "quantile(marker, 95)": "takes a probability",
    "count(missing(signs))": "can only take a covariate",
}
FORMULAS = {
    "y ~ agee": "Did you mean 'age'?",
    "yy ~ t": "There is no column 'yy' in visits.csv or subjects.csv",
    "age ~ t": "not measured in the endpoint's own source",
    "y ~ sign": "observed outcome of the endpoint signs",
    "y ~ end": "observed survival time",
    "I(0 * y) ~ t": "The response is 0 in every row",
    "y ~ t + I(2 * t + 1)": "I(2 * t + 1) is collinear with t",
    "y ~ I(age > 0)": "has one value in all the rows",
    "y ~ C(age > 0)": "has 1 level in these rows",
    "y ~ C(site, ref = 'suoth')": "Did you mean 'south'?",
    "y ~ C(site, 2)": "at most `ref`",
    "y ~ C(t)": "no value between visits",
    "y ~ log(4 - t)": "not finite throughout follow-up",
    "y ~ I(2 * t > 1)": "time column alone on one side",
    "y ~ I(1e200 * t):I(1e200 * age)": "is not finite in some rows",
    "y ~ ns(df = t)": "names no column",
    "y ~ ns(t, knots = c(1, 1))": "do not rise from boundary to boundary",
    "y ~ ns(t, 1.5)": "`df` is a whole number",
    "y ~ ns(t, age)": "`df` takes plain numbers",
    "y ~ ns(t, 2, knots = 1)": "`df` or `knots`",
    "y ~ ns(t, knot = 1)": "Did you mean 'knots'?",
    "y ~ ns(t, Boundary.knots = 1)": "takes two numbers",
    "y ~ bs(t, df = 7):bs(age, df = 7):bs(arm):bs(I(t + 1))": "more than 250 columns",
}
SEVENTEEN = "".join(
    f"  e{k}: {{family: gaussian, formula: y ~ 1, random: ~ t}}\n" for k in range(8)
)
OTHER_SOURCE = "  other: {family: gaussian, formula: %s ~ 1, data: {file: subjects.csv, id: id}}\n"
LINE_CASES = [
    *(({"spec": with_statistic(text)}, message) for text, message in STATISTICS.items()),
    *((formula(text), message) for text, message in FORMULAS.items()),
    (spec("visits.csv", "visit.csv"), "Did you mean 'visits.csv'?"),
    (spec("time: t", "time: tt"), "There is no column 'tt'"),
    (spec("time: t", "time: t, sha256: " + "a" * 64), "is not the pinned file"),
    (spec("time: t", "time: t, encoding: ascii") | visits("mid", "é"), "is not ascii text"),
    ({"visits": b"PK\x03\x04\0\0\0\x08\0"}, "not a text file"),
    (visits("dose", "y"), "2 columns are called 'y'"),
    ({"spec": with_where("site == 'nrth'")}, "Did you mean 'north'?"),
    ({"spec": with_where("age > 99")}, "No row of subjects.csv meets it"),
    ({"spec": with_where("(" * 500 + "arm" + ")" * 500)}, "more than 40 levels deep"),
    (OWN_RECORDS, "no event record for subject 2"),
    (subjects("dead", "alive"), "No subject has the event death"),
    (visits("mid", "low"), "No measurement has the level 'mid'"),
    ({"visits": "id,t,y,sign,g\n1,0,,,\n"}, "The endpoint has no measurement"),
    (spec("g ~ t", "log(g) ~ t"), "An ordinal response is a plain column"),
    (spec("arm + age", "end"), "observed survival time"),
    (spec("arm + age", "shape") | subjects("age", "shape"), "Write I(shape)"),
    (spec("arm + age", "Intercept") | subjects("age", "Intercept"), "would have one name"),
    (spec("survival:", SEVENTEEN + "survival:"), "17 random effects, and the limit is 16"),
    (section("residuals: {r: {against: y}}"), "observed outcome of the endpoint marker"),
    (section("residuals: {r: {by: state}}"), "observed survival status"),
    (section("residuals: {r: {by: age}}") | many_subjects(120), "the limit is 100"),
    ({"spec": with_statistic("count(death)", "[site, note]")} | many_subjects(120), "100 groups"),
    (section("deletions: {d: {unit: t}}"), "t is the time of a visit"),
    (section("deletions: {d: {unit: site}}") | subjects("south", "north"), "would leave nobody"),
    (
        {
            "spec": SPEC.replace(", formula: ~ arm + age, association: {marker: [value]}", "")
            + "deletions: {d: {kind: risk_set}}"
        },
        "no covariate or association for a Cox model",
    ),
    (
        {"spec": with_statistic("mean(end)")[:-3] + ", target: conditional}}"},
        "simulates no events",
    ),
    (
        {"spec": with_statistic("count(death and t < 2)").replace("time: end", "time: t")}
        | subjects("end", "t"),
        "may be the time of a visit or the survival time",
    ),
    (
        {"spec": with_statistic("mean(y)").replace("time: end", "time: y")} | subjects("end", "y"),
        "both the survival time and an endpoint's column",
    ),
    (
        {
            "spec": with_statistic("corr(marker, other + arm)").replace(
                "survival:", OTHER_SOURCE % "I(note == 'a')" + "survival:"
            )
        }
        | visits("dose", "arm"),
        "different values in the sources of these endpoints",
    ),
    (
        {
            "spec": SPEC.partition("  marker")[0]
            + OTHER_SOURCE % "age"
            + "discrepancies: {d: {statistic: mean(other + dose)}}"
        },
        "no endpoint has visits",
    ),
]


@pytest.mark.parametrize(("files", "message"), LINE_CASES, ids=[c[1] for c in LINE_CASES])
def test_a_spec_that_its_data_contradict_is_refused_with_its_line(tmp_path, files, message):
    found = problems(tmp_path, **files)
    assert [problem for problem in found if message in str(problem) and problem.line], found


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2048)
    (problem,) = problems(tmp_path, visits=VISITS + "\n" * 2048)
    assert "larger than the limit of 2 KiB" in problem.cause


def test_all_of_a_files_problems_come_in_one_error(tmp_path):
    extra = "1,1,2,1,mid,0\n9,0,1,1,low,0\n2,7,1,1,low,0\n3,2,x,1,low,0\n3,3,1,5,top,0\n"
    found = problems(tmp_path, visits=VISITS + extra)
    assert sorted(problem.rows for problem in found) == [(3, 9), (10,), (11,), (12,), (13,), (13,)]

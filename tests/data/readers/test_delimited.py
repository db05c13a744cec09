import hashlib
import re

import pytest

from tests.data.studies import SPEC, SUBJECTS, VISITS, build, numbers, problems, used_tables


def european(text):
    return text.replace(",", ";").replace(".", ",")


def quote_all(text):
    return re.sub(r"[^,\n]+", r'"\g<0>"', text)


def truths(true, false):
    def rewrite(text):
        text = re.sub(r",1,(?=low|mid|high|\d\d[.,]\d?,?[ns])", f",{true},", text)
        return re.sub(r",0,(?=low|mid|high|\d\d[.,]\d?,?[ns])", f",{false},", text)

    return rewrite


WAYS = {
    "semicolons": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": lambda text: quote_all(text).replace(".", ","),
    "utf-16": lambda text: text.encode("utf-16"),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: ("Étude n° 5\n" + text).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title": lambda text: 'Listing 1, by "id\n\nsep=,\n' + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "trailing commas": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "capitals": str.upper,
    "NA": lambda text: text.replace(",,", ",NA,"),
    "point": lambda text: text.replace(",,", ",.,"),
    "logical": truths("TRUE", "FALSE"),
    "yes and no": truths("Yes", "no"),
    "ids as floats": lambda text: re.sub(r"(?m)^\d+", r"\g<0>.0", text),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_file_saved_another_way_gives_the_same_numbers(tmp_path, way):
    expected = numbers(build(tmp_path))
    assert WAYS[way](VISITS) != VISITS
    assert numbers(build(tmp_path, visits=WAYS[way](VISITS))) == expected
    assert numbers(build(tmp_path, subjects=WAYS[way](SUBJECTS))) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("level", ["sévère", "größer", "µ±", "œdème"])
def test_accented_levels_match_the_spec(tmp_path, encoding, level):
    visits = VISITS.replace("high", level).encode(encoding)
    cohort = build(tmp_path, spec=SPEC.replace("high", level), visits=visits)
    assert cohort.dataset.measurements[2].y.tolist() == [0, 1, 2, 1, 2, 0, 0]


def test_a_given_encoding_and_hash_are_used(tmp_path):
    visits = VISITS.replace("high", "тяжёлый").encode("cp1251")
    keys = f"time: t, encoding: cp1251, sha256: {hashlib.sha256(visits).hexdigest().upper()}"
    spec = SPEC.replace("time: t", keys).replace("high", "тяжёлый")
    assert build(tmp_path, spec=spec, visits=visits).dataset.measurements[2].y[2] == 2


def test_a_logical_event_flag_matches_a_numeric_status(tmp_path):
    spec = SPEC.replace("[dead]", "[1]").replace("[alive]", "[0]")
    subjects = SUBJECTS.replace("dead", "TRUE").replace("alive", "FALSE")
    assert numbers(build(tmp_path, spec=spec, subjects=subjects)) == numbers(build(tmp_path))


def test_other_numbers_settle_what_a_comma_means(tmp_path):
    cohort = build(tmp_path, visits=european(VISITS.replace("1,3,8", "1,3,1.234")))
    assert cohort.dataset.measurements[0].y[2] == 1.234
    assert used_tables(cohort)["visits.csv"]["y"][2] == "1.234"


@pytest.mark.parametrize(
    "visits",
    [
        VISITS.replace("1,3,8", '1,3,"1,234"'),
        european(VISITS).replace("1;3;8", "1;3;1.234"),
        european(VISITS.replace(".5", "")).replace("1;3;8", "1;3;1,234"),
        european(VISITS).replace("1;3;8", "1;3;1.234,5"),
    ],
)
def test_a_possible_thousands_separator_is_never_guessed(tmp_path, visits):
    (problem,) = problems(tmp_path, visits=visits)
    assert "ambiguous" in problem.cause
    assert problem.rows == (4,)


def test_rows_are_the_files_own_lines(tmp_path):
    subjects = "A title\n\n" + SUBJECTS.replace(",a\n", ',"two\nlines"\n\n').replace("61", "old")
    (problem,) = problems(tmp_path, subjects=subjects)
    assert problem.rows == (7,)

import pickle
import random

import pytest

from jmreport.errors import InputError, Problem
from jmreport.spec import load_spec
from tests.spec.specs import BASE, load, problems

CHECKS = """\
residuals: {plain: , held: {reference: fixed, by: arm}}
associations: {pair: {}}
sequential: {order: {}}
discrepancies: {own: {statistic: mean(marker), target: conditional}}
deletions: {few: {kind: full, refit: 5}}
"""


def test_defaults_are_filled_in(tmp_path):
    spec = load(tmp_path, BASE + CHECKS).spec
    assert spec.endpoints["grade"].link == "logit"
    assert spec.endpoints["grade"].label == "grade"
    assert spec.endpoints["grade"].data == spec.data.visits
    assert spec.survival.data == spec.data.subjects
    plain, held = spec.residuals.values()
    assert (plain.reference, plain.replicates, held.replicates) == ("refit", 200, 1000)
    assert (plain.endpoints, plain.against) == (("marker", "grade"), ("time", "fitted"))
    assert held.by == ("arm",)
    assert len(spec.associations["pair"].statistics) == 5
    assert spec.sequential["order"].orderings == (("marker", "grade"),)
    own = spec.discrepancies["own"]
    assert (own.reference, own.replicates) == ("fixed", 1000)
    assert spec.deletions["few"].refit == 5
    assert (spec.automatic_checks.reference, spec.automatic_checks.replicates) == ("refit", 200)


def test_the_resolved_spec_loads_to_an_equal_one(tmp_path):
    first = load(tmp_path, BASE.replace("low, high", "no, '010'") + CHECKS)
    assert load(tmp_path, first.resolved_yaml()).spec == first.spec
    assert pickle.loads(pickle.dumps(first)) == first


def test_scalars_mean_what_was_typed(tmp_path):
    text = BASE.replace("low, high", "no, yes").replace("master: 7", "master: 010")
    spec = load(tmp_path, text + "residuals: {r: {level: 95e-2, prespecified: no}}").spec
    assert spec.endpoints["grade"].levels == ("no", "yes")
    assert (spec.seeds.master, spec.study.version) == (10, "1.10")
    assert (spec.residuals["r"].level, spec.residuals["r"].prespecified) == (0.95, False)


def test_anchors_and_merges_share_settings(tmp_path):
    text = "residuals:\n  a: &a {replicates: 50, level: 0.9}\n  b: {level: 0.8, <<: *a}\n"
    merged = load(tmp_path, BASE + text).spec.residuals["b"]
    assert (merged.replicates, merged.level) == (50, 0.8)


def test_competing_risks_are_accepted(tmp_path):
    spec = load(tmp_path, BASE + "    transplant: {status: moved, baseline: {kind: weibull}}").spec
    assert list(spec.survival.events) == ["death", "transplant"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("title", ["Étude sévère", "µg/L ± 5 °C", "Größe – “Ärzte”"])
def test_any_usual_encoding_gives_the_same_text(tmp_path, encoding, title):
    text = BASE.replace("A trial", title).replace("time: t", "time: t, encoding: cp1252")
    (tmp_path / "spec.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_spec(tmp_path / "spec.yaml").spec.study.title == title


def test_all_problems_come_at_once_with_their_lines(tmp_path):
    text = BASE.replace("gaussian", "gausian").replace("censored", "censord") + "seeds: {}\n"
    found = [(problem.line, problem.remedy) for problem in problems(tmp_path, text)]
    assert found == [
        (9, "Did you mean 'gaussian'?"),
        (19, "Did you mean 'censored'?"),
        (24, "Keep one of the two, or rename one."),
    ]


def test_a_default_takes_the_line_of_its_section(tmp_path):
    problem = load(tmp_path, BASE).problem(("endpoints", "grade", "link"), "Bad.", "Mend it.")
    assert str(problem) == f"{tmp_path}/spec.yaml, line 12: endpoints.grade.link: Bad.\n  Mend it."


def test_a_problem_lists_its_first_rows():
    error = InputError([Problem("a.csv", "Bad.", "Mend it.", rows=tuple(range(2, 15)))])
    text = "a.csv, rows 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and 3 more: Bad.\n  Mend it."
    assert str(pickle.loads(pickle.dumps(error))) == text


def test_a_missing_spec_suggests_its_neighbour(tmp_path):
    load(tmp_path, BASE)
    with pytest.raises(InputError, match=r"(?s)There is no file.*Did you mean 'spec.yaml'"):
        load_spec(tmp_path / "spek.yaml")


def test_an_unreadable_path_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot be read|There is no file"):
        load_spec(tmp_path / ("a" * 5000))


def test_random_damage_gives_a_spec_or_a_clear_error(tmp_path):
    rng = random.Random(1)
    pieces = ["", "[", "]", "{}", "[]", ": ", "~", "null", "\n", "  ", "&a ", "*a", "-1", "'", "é"]
    outcomes = set()
    for _ in range(300):
        text = BASE + CHECKS
        start = rng.randrange(len(text))
        text = text[:start] + rng.choice(pieces) + text[start + rng.randrange(8) :]
        try:
            load(tmp_path, text)
            outcomes.add("loaded")
        except InputError as error:
            outcomes.add("refused" if all(p.line and p.remedy for p in error.problems) else text)
    assert outcomes == {"loaded", "refused"}

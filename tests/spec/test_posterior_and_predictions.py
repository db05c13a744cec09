import pickle

import pytest

from jmreport.spec.posterior import parse_prior
from tests.spec.specs import BASE, load, problems

IMPORTED = "estimates: {file: estimates.csv}\n"
DRAWS = "posterior: {file: draws.csv}\n"
CHECKS = """\
residuals: {r: }
associations: {a: {}}
sequential: {s: {}}
discrepancies: {d: {statistic: mean(marker)}}
"""
OWN_SOURCE = BASE.replace("random: ~ t", "random: ~ t\n    data: {file: m.csv, id: id, time: t}")


def prediction(keys=""):
    return f"predictions: {{p: {{landmarks: [5, 0, 2.5], window: 3, {keys}}}}}\n"


def prior(text):
    return f"posterior:\n  priors:\n    death.age: {text}\n"


@pytest.mark.parametrize(
    "addition",
    [
        "posterior:",
        prediction(),
        "automatic_checks: {reference: posterior}",
        "sequential: {s: {reference: posterior}}",
        "discrepancies: {d: {statistic: mean(marker), target: conditional, reference: posterior}}",
    ],
)
def test_a_posterior_is_filled_in_where_it_is_needed(tmp_path, addition):
    posterior = load(tmp_path, BASE + addition).spec.posterior
    assert posterior.model_dump() == {"chains": 4, "draws": 1000, "priors": {}, "file": None}


def test_no_posterior_is_sampled_unasked(tmp_path):
    spec = load(tmp_path, BASE + CHECKS + prediction("parameters: estimates")).spec
    assert spec.posterior is None
    assert spec.predictions["p"].landmarks == (0, 2.5, 5)


def test_a_posterior_reference_has_a_thousand_replicates(tmp_path):
    text = "residuals: {r: {reference: posterior}}\nautomatic_checks: {reference: posterior}"
    spec = load(tmp_path, BASE + text).spec
    assert spec.residuals["r"].replicates == spec.automatic_checks.replicates == 1000


@pytest.mark.parametrize(("draws", "parameters"), [("", "estimates"), (DRAWS, "posterior")])
def test_imported_estimates_change_the_defaults(tmp_path, draws, parameters):
    spec = load(tmp_path, BASE + CHECKS + IMPORTED + draws + prediction()).spec
    assert [reference for _, reference in spec.references()] == ["fixed"] * 5
    assert spec.residuals["r"].replicates == spec.automatic_checks.replicates == 1000
    assert spec.predictions["p"].parameters == parameters


@pytest.mark.parametrize(("time", "role"), [("", "subjects"), ("time: t", "visits")])
def test_one_source_of_new_patients_may_stand_alone(tmp_path, time, role):
    spec = load(tmp_path, BASE + prediction(f"data: {{file: new.csv, id: id, {time}}}")).spec
    assert getattr(spec.predictions["p"].data, role).file == "new.csv"


@pytest.mark.parametrize(
    "addition",
    [
        prior("normal(0, 1)") + prediction("subjects: ['007', 8], folds: 5"),
        DRAWS + prediction("parameters: estimates, folds: 2"),
        CHECKS + IMPORTED + DRAWS + prediction("data: {file: new.csv, id: id}"),
        IMPORTED + prediction("data: {endpoints: {marker: {file: new.csv, id: id, time: t}}}"),
    ],
)
def test_the_resolved_spec_loads_to_an_equal_one(tmp_path, addition):
    first = load(tmp_path, BASE + addition)
    assert load(tmp_path, first.resolved_yaml()).spec == first.spec
    assert pickle.loads(pickle.dumps(first)) == first


def test_priors_are_parsed():
    assert parse_prior("normal(-1, 2.5e-1)") == ("normal", (-1, 0.25))
    assert parse_prior(" lognormal (0,.5) ") == ("lognormal", (0, 0.5))
    assert parse_prior("half_normal(3)") == ("half_normal", (3,))
    assert parse_prior("lkj(2)") == ("lkj", (2,))


def test_a_bad_prior_names_its_parameter_and_line(tmp_path):
    (problem,) = problems(tmp_path, BASE + prior("halfnormal(1)"))
    assert (problem.line, problem.remedy) == (26, "Did you mean 'half_normal'?")
    assert problem.cause.startswith("posterior.priors.death.age:")


ADDITIONS = [
    ("posterior: {chains: 0}", "at least 1"),
    ("posterior: {chains: 65}", "at most 64"),
    ("posterior: {draws: 9}", "at least 10"),
    ("posterior: {chains: 1, draws: 100001}", "at most 100,000"),
    ("posterior: {draws: 50001}", "200,004 draws in all"),
    ("posterior: {chain: 2}", "Did you mean 'chains'?"),
    ("posterior: {file: a.csv, chains: 4}", "`chains` cannot apply"),
    ("posterior: {file: a.csv, draws: 100}", "`draws` cannot apply"),
    ("posterior: {file: a.csv, priors: {a: lkj(1)}}", "`priors` cannot apply"),
    ("posterior: {file: a.rds}", "Reading .rds files is not supported"),
    ("posterior: {priors: {a: normal(0, 1)}}", "in quotes if it stands between"),
    (prior("normal(0)"), "takes two finite numbers"),
    (prior("normal(0, sd = 1)"), "without their names"),
    (prior("lkj(1e999)"), "takes one finite number"),
    (prior("lognormal(0, 0)"), "The sdlog of 'lognormal(0, 0)' is not positive"),
    ("estimates:", "estimates.file: This key is required"),
    (IMPORTED + "residuals: {r: {reference: refit}}", "nothing is refitted"),
    (IMPORTED + "automatic_checks: {reference: refit}", "automatic_checks.reference: Imported"),
    (IMPORTED + "deletions: {d: }", "a conditional deletion refits"),
    (IMPORTED + "deletions: {d: {kind: full}}", "a full deletion refits"),
    (IMPORTED + "residuals: {r: {reference: posterior}}", "no posterior is sampled"),
    (IMPORTED + "posterior: {chains: 2}", "posterior: Imported estimates"),
    (IMPORTED + prediction("parameters: posterior"), "p.parameters: Imported estimates"),
    (IMPORTED + prediction("folds: 5"), "Each fold needs a new fit"),
    (DRAWS + prediction("folds: 5"), "this model was fitted elsewhere"),
    ("predictions: {p: {window: 1}}", "landmarks: This key is required"),
    ("predictions: {p: {landmarks: 1}}", "window: This key is required"),
    ("predictions: {p: {landmarks: 1, window: 0}}", "Give a value that is above 0."),
    ("predictions: {p: {landmarks: [], window: 1}}", "1 or more entries"),
    ("predictions: {p: {landmarks: [-1], window: 1}}", "at least 0"),
    ("predictions: {p: {landmarks: [inf], window: 1}}", "Expected a finite number"),
    ("predictions: {p: {landmarks: [1, 1.0], window: 1}}", "List each one once"),
    (f"predictions: {{p: {{landmarks: {list(range(51))}, window: 1}}}}", "more than 50 landmarks"),
    (prediction("subjects: []"), "subjects: This needs 1 or more"),
    (prediction("folds: 1"), "at least 2"),
    (prediction("folds: 21"), "at most 20"),
    (prediction("folds: 2, data: {file: a, id: a}"), "already out of sample"),
    (prediction("data: {}"), "The new patients have no source"),
    (prediction("data: {file: a, id: a, visits: b}"), "mixes one source's keys"),
    (prediction("data: {visit: {file: a, id: a}}"), "Did you mean 'visits'?"),
    (prediction("data: {file: a, id: a, wher: b}"), "Did you mean 'where'?"),
    (prediction("data: {visits: {file: a, id: a}}"), "Visits need a `time`"),
    (prediction("data: {endpoints: {markr: {file: a, id: a}}}"), "Did you mean 'marker'?"),
    (prediction("data: {endpoints: {marker: {fil: a, id: a}}}"), "Did you mean 'file'?"),
    (prediction("data: {endpoints: {marker: {file: a, id: a}}}"), "marker is measured at visits"),
]
CASES = [
    *((BASE + addition, message) for addition, message in ADDITIONS),
    (BASE.partition("survival:")[0] + prediction(), "A prediction needs a `survival` section"),
    (OWN_SOURCE + prediction("data: {file: a, id: a, time: t}"), "marker has its own source"),
]


@pytest.mark.parametrize(("text", "message"), CASES, ids=[message for _, message in CASES])
def test_a_bad_spec_names_its_cause(tmp_path, text, message):
    assert message in "\n".join(map(str, problems(tmp_path, text)))

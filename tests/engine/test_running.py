import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import jmreport
from tests.studies import analysed, variant

FEW = {"replicates": 39}
CHECKS = {
    "residuals": {
        "population": FEW | {"by": ["drug"]},
        "conditional": FEW | {"target": "conditional", "reference": "fixed"},
        "held": FEW | {"reference": "fixed"},
    },
    "sequential": {"past": FEW},
    "discrepancies": {
        "high": FEW | {"statistic": "quantile(bilirubin, 0.9)", "by": ["sex"]},
        "deaths": FEW | {"statistic": "count(death and ever(bilirubin > 1))"},
    },
    "deletions": {kind: {"kind": kind} for kind in ("conditional", "full", "risk_set")},
    "automatic_checks": FEW,
    "repairs": "none",
}


def smaller(name, table):
    return table.query("id <= 100")


def spec_in(folder, edit=smaller, **changes):
    return variant("pbc-bilirubin", folder, edit, **CHECKS | changes)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return jmreport.run(spec_in(folder), out=folder / "out", jobs=1, formats="none")


def test_two_workers_and_shuffled_rows_give_the_same_bytes(run, tmp_path):
    spec = spec_in(
        tmp_path, lambda name, table: smaller(name, table).sample(frac=1, random_state=1)
    )
    other = jmreport.run(spec, out=tmp_path / "out", jobs=2, formats="none")
    for name in (
        "results.json",
        "tables/residuals.conditional.csv",
        "replicates/sequential.past.csv",
    ):
        assert (other.folder / name).read_bytes() == (run.folder / name).read_bytes()


@pytest.mark.long
def test_another_seed_changes_the_simulations_and_not_the_fit(run, tmp_path):
    other = analysed(spec_in(tmp_path, seeds={"master": 7})).results
    assert (other.fit, other.deletions) == (run.results.fit, run.results.deletions)
    for mine, theirs in zip(other.checks, run.results.checks, strict=True):
        assert mine.statistics[0] != theirs.statistics[0]


@pytest.mark.long
def test_other_checks_change_no_number_but_the_adjusted_p(run, tmp_path):
    residuals = {"extra": {"replicates": 45}} | dict(reversed(CHECKS["residuals"].items()))
    changes = {"discrepancies": {"deaths": CHECKS["discrepancies"]["deaths"]}, "deletions": {}}
    other = analysed(spec_in(tmp_path, residuals=residuals, **changes)).results
    without = {"statistics": {"__all__": {"p_adjusted"}}}
    for check in other.checks[1:]:
        assert check.model_dump(exclude=without) == run.results.check(check.id).model_dump(
            exclude=without
        )


def test_the_manifest_holds_the_hash_of_every_other_file(run):
    files = {p.relative_to(run.folder).as_posix(): p for p in run.folder.rglob("*") if p.is_file()}
    hashes = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
    assert files["manifest.sha256"].read_text().split()[0] == hashes.pop("manifest.json")
    del hashes["manifest.sha256"]
    manifest = json.loads(files["manifest.json"].read_text())
    assert manifest["files"] == hashes
    assert {"fit", "residuals.held", "deletions.full"} <= set(manifest["timings"])
    assert {"spec.yaml", "spec.resolved.yaml", "data/visits.csv", "provenance.json"} <= set(files)
    assert str(run.folder.parent) not in files["results.json"].read_text()


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("seeds", "stream purpose generator entropy spawn_key"),
        ("exclusions", "file row subject reason"),
        ("estimates", "parameter estimate se"),
        ("checks", "check statistic group observed lower upper p_value p_adjusted verdict"),
        ("residuals.population", "subject time endpoint observed pit_lower pit_upper residual"),
        ("martingale", "subject event martingale"),
        ("deletions.full", "subject parameter shift shift_one_step converged"),
        ("deletions.risk_set", "shift score_residual score_own_event score_at_risk"),
    ],
)
def test_tables_have_their_documented_columns(run, table, columns):
    stored = pd.read_csv(run.folder / f"tables/{table}.csv")
    assert set(columns.split()) <= set(stored.columns)
    assert stored.shape == run.tables[table].shape


@pytest.mark.long
def test_the_seed_records_are_exactly_the_generators_that_were_drawn_from(tmp_path, monkeypatch):
    made, plain = [], np.random.PCG64

    def recording(sequence):
        made.append((sequence, plain(sequence)))
        return made[-1][1]

    monkeypatch.setattr(np.random, "PCG64", recording)
    seeds = analysed(spec_in(tmp_path, deletions={}, sequential={})).tables["seeds"]
    keys = {
        (str(s.entropy), " ".join(map(str, s.spawn_key))): g.state != plain(s).state
        for s, g in made
    }
    recorded = set(zip(seeds.entropy, seeds.spawn_key, strict=True))
    assert {key for key, drawn_from in keys.items() if drawn_from} <= recorded <= set(keys)
    assert len(recorded) == len(seeds)


def test_the_stored_replicates_give_the_stored_p_value(run):
    values = pd.read_csv(run.folder / "replicates/discrepancies.deaths.csv").discrepancy
    sides = min((values <= values[0]).mean(), (values >= values[0]).mean())
    assert run.results.check("discrepancies.deaths").statistics[0].p_value == min(1, 2 * sides)


def test_without_pango_the_results_and_the_html_are_still_written(tmp_path, monkeypatch):
    def no_library(name):
        raise OSError("cannot load library 'libpango-1.0-0'")

    monkeypatch.setattr("jmreport.engine.rendering.import_module", no_library)
    with pytest.raises(jmreport.RunFailed, match="install libpango"):
        jmreport.run(variant("channing", tmp_path), tmp_path / "run", jobs=1)
    assert {path.name for path in (tmp_path / "run").glob("report.*")} == {"report.html"}
    assert jmreport.verify(tmp_path / "run")

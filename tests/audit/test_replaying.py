import numpy as np
import pandas as pd
import pytest

import jmreport
from tests.audit.folders import command, edit, forge_manifest

CHECKS = ("residuals.held", "discrepancies.high", "discrepancies.deaths", "discrepancies.spread")


@pytest.mark.parametrize("check", CHECKS)
def test_every_replicate_of_each_reference_gives_its_stored_statistics(finished, check):
    stored = pd.read_csv(finished.folder / f"replicates/{check}.csv", dtype=str)
    for k in range(1, 5):
        again = jmreport.replay(finished.folder, check, k)
        assert again.passed
        assert again.tables["statistics"].replayed.tolist() == list(map(float, stored.iloc[k, 2:]))


def test_the_statistic_is_that_of_the_data_set_written(finished, tmp_path):
    out = tmp_path / "out"
    done = command(
        "replay", finished.folder, "discrepancies.spread", "--replicate", 3, "--out", out
    )
    assert (done.exit_code, "replicates/posterior/held/3" in done.stdout) == (0, True)
    simulated = pd.read_csv(out / "measurements.csv").value.std()
    observed = np.log(pd.read_csv(finished.folder / "data/visits.csv").query("id <= 34").bili).std()
    (row,) = pd.read_csv(out / "statistics.csv").itertuples()
    assert (row.value, row.stored) == pytest.approx((simulated, simulated - observed))
    assert len(pd.read_csv(out / "follow_up.csv")) == 34


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("replicates/discrepancies.high.csv", "\n2,,", "\n2,,1"),
        ("tables/seeds.csv", "simulated/2,simulated data set,PCG64,11", "simulated/2,,PCG64,12"),
    ],
)
def test_a_replay_that_differs_from_the_record_fails(folder, name, old, new):
    edit(folder / name, old, new)
    assert "changed since" in command("replay", folder, CHECKS[1], "--replicate", 2).stderr
    forge_manifest(folder)
    done = command("replay", folder, CHECKS[1], "--replicate", 2)
    assert (done.exit_code, name in done.stdout, "FAILED" in done.stdout) == (1, True, True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("residuals.hold --replicate 1", "Did you mean 'residuals.held'?"),
        ("residuals.held --replicate 0", "from 1 to 4"),
        ("residuals.held --replicate 5", "from 1 to 4"),
        ("residuals.held --replicate 1 --out moved/new", "inside the run folder"),
        ("residuals.held --replicate 1 --out .", "not empty"),
    ],
)
def test_a_bad_call_is_refused(folder, monkeypatch, call, message):
    monkeypatch.chdir(folder.parent)
    done = command("replay", folder, *call.split())
    assert (done.exit_code, message in done.stderr) == (2, True)

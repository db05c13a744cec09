"""A real Dask cluster of two worker processes, on loopback."""

import os
import signal
import socket
from types import SimpleNamespace

import numpy as np
import pytest

import jmreport
from jmreport.engine.cluster import Cluster, _unpacked
from tests.studies import variant

distributed = pytest.importorskip("distributed")


@pytest.mark.long
def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(tmp_path):
    spec = variant(
        "pbc-bilirubin",
        tmp_path,
        lambda _, table: table[table.id <= 80],
        residuals={"r": {"replicates": 48}},
        deletions={"d": {"kind": "full"}},
        posterior={"chains": 2, "draws": 20},
        predictions={"p": {"landmarks": 5, "window": 3, "parameters": "estimates"}},
    )
    local = jmreport.run(spec, tmp_path / "local", jobs=1, formats="none")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster:
        victims = [next(iter(cluster.workers.values())).pid]

        def kill_midway(label, done, total):
            if label.startswith("Replicates") and 0 < done < total and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        there = {"scheduler": cluster.scheduler_address, "progress": kill_midway}
        remote = jmreport.run(spec, tmp_path / "cluster", formats="none", **there)
    assert not victims
    assert remote.results.complete
    assert (remote.folder / "results.json").read_bytes() == (
        local.folder / "results.json"
    ).read_bytes()


def test_an_address_with_no_scheduler_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("jmreport.engine.cluster.WAIT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(jmreport.InputError, match="No Dask scheduler answers"):
            jmreport.run(variant("epilepsy", tmp_path), tmp_path / "run", scheduler=address)
    assert not (tmp_path / "run").exists()


def test_data_travel_once_however_many_stages_use_them():
    sent = []
    client = SimpleNamespace(submit=lambda work, parcel, pure: sent.append(parcel) or work(parcel))
    cluster, data, draws = Cluster(client), np.arange(5000.0), np.ones(700)
    first, second = cluster.packed({"data": data}), cluster.packed([draws, data, "text"])
    assert sum(map(len, [*sent, first, second])) < data.nbytes + draws.nbytes + 1000
    np.testing.assert_equal(_unpacked(second, cluster.parcels), [draws, data, "text"])


@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_a_run_that_loses_its_cluster_stops_and_can_be_resumed(tmp_path, monkeypatch, lost):
    spec = variant("epilepsy", tmp_path, residuals={"r": {"replicates": 48}}, discrepancies={})
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings |= {"processes": False, "protocol": "tcp://", "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=1, **settings) as cluster:

        def lose_it(label, done, total):
            if label.startswith("Replicates") and done and cluster.workers:
                monkeypatch.setattr("jmreport.engine.cluster.WAIT_SECONDS", 0.3)
                cluster.scale(0) if lost == "worker" else cluster.close()

        there = {"scheduler": cluster.scheduler_address, "progress": lose_it}
        with pytest.raises(ConnectionError, match="cluster") as stopped:
            jmreport.run(spec, tmp_path / "run", formats="none", **there)
    assert "--resume" in stopped.value.__notes__[0]
    assert jmreport.resume(tmp_path / "run", jobs=1).results.complete

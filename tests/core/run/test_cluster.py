"""`--scheduler`, on a real Dask scheduler with worker processes."""

import os
import socket
import sys
import time

import dask
import numpy as np
import psutil
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.run import Run, cluster
from coalfit.run.checkpoints import resumable_map
from coalfit.tables import recipe
from helpers import CONSTANT
from loopback_cluster import Cluster


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as own:
        own.add_workers(2)
        client = cluster.connect(own.file)
        client.wait_for_workers(2, timeout=120)
        yield own
        client.close()


@pytest.fixture
def run(servers, tmp_path):
    own = Run.from_options({"scheduler": servers.file, "seed": 1, "quiet": True})
    own.directory = tmp_path
    return own


def test_tasks_run_on_the_workers_unless_they_are_an_inner_loops(run, servers):
    workers = {worker.pid for worker in servers.workers}

    def place(_):
        return os.getpid()

    assert set(run.map(place, range(30))) <= workers
    assert set(resumable_map(run, place, range(30), "Chains", threads=True)) <= workers
    assert set(run.map(place, range(30), threads=True, ship=True)) <= workers
    assert set(run.map(place, range(30), threads=True)) == {os.getpid()}
    listening = [own for own in psutil.Process().net_connections() if own.status == "LISTEN"]
    assert not listening


def test_a_task_keeps_its_runs_seeds_and_uses_one_thread(run):
    def task(label):
        import numba
        from threadpoolctl import threadpool_info

        threads = {numba.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}
        inner = set(run.map(lambda _: os.getpid(), range(3), "Inner"))
        return run.seed_for(label).entropy, threads, inner == {os.getpid()}

    assert list(run.map(task, ["a"])) == [(run.seed_for("a").entropy, {1}, True)]


def test_tasks_that_look_like_dasks_own_arrive_unchanged(run):
    tasks = [(abs, -1), [], {"a": (1, 2)}, None, b"bytes"]
    assert list(run.map(lambda task: task, tasks)) == tasks
    assert list(run.map(abs, [])) == []


def test_a_workers_error_reaches_the_caller(run, monkeypatch):
    def fail(_):
        raise CoalfitError("bad draw")

    with pytest.raises(CoalfitError, match=r"^bad draw$"):
        list(run.map(fail, range(3)))
    monkeypatch.setattr(cluster, "versions", lambda: {"coalfit": "0.0.1"})
    with pytest.raises(CoalfitError, match=r"A worker has coalfit .* this command has 0\.0\.1"):
        list(run.map(abs, range(3)))


def test_a_table_is_the_same_though_a_worker_is_killed_midway(servers, tmp_path, monkeypatch):
    """The function is shared, as a large one is, so the worker may hold its only copy."""
    monkeypatch.setattr(cluster, "MOST_REPEATED_BYTES", 0)
    monkeypatch.setattr(cluster, "TASKS_AHEAD_PER_THREAD", 1)
    monkeypatch.setattr(recipe, "_HAPLOTYPE_LOCI_PER_CHUNK", 1)
    job = {"haplotypes": 4, "loci": 20, "mutation_rate": 1e-8, "simulations": 640, "seed": 1}
    local = coalfit.table(CONSTANT, output=tmp_path / "local.h5", jobs=1, quiet=True, **job)

    def killing(self, chunks, total, label):
        for number, chunk in enumerate(chunks):
            if number == total // 2:
                servers.workers[0].kill()
            yield chunk

    monkeypatch.setattr(Run, "track", killing)
    remote = coalfit.table(CONSTANT, output=tmp_path / "remote.h5", scheduler=servers.file, **job)
    assert servers.workers[0].wait(10) < 0
    assert np.array_equal(remote.statistics, local.statistics)
    assert np.array_equal(remote.parameters, local.parameters)


def test_a_lost_scheduler_is_reported_and_the_finished_tasks_are_kept(run, servers):
    """It comes last, as it ends the cluster."""
    results = resumable_map(run, lambda _: time.sleep(0.1) or "remote", range(50), "Work")
    next(results)
    servers.scheduler.kill()
    with pytest.raises(CoalfitError, match=r"was lost .* again to resume"):
        list(results)
    here = Run(seed=1, directory=run.directory)
    resumed = list(resumable_map(here, lambda _: "local", range(50), "Work"))
    assert (resumed[0], resumed[-1]) == ("remote", "local")


def test_a_scheduler_that_cannot_be_used_is_refused_at_once(tmp_path, monkeypatch):
    with pytest.raises(CoalfitError, match="give an address such as"):
        Run.from_options({"scheduler": "slurm"})
    with pytest.raises(CoalfitError, match="gives no scheduler's address"):
        Run.from_options({"scheduler": tmp_path / "absent.json"})
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(CoalfitError, match="Cannot reach a Dask scheduler"):
            Run.from_options({"scheduler": f"127.0.0.1:{deaf.getsockname()[1]}"})
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(CoalfitError, match=r"coalfit\[dask\]"):
            Run.from_options({"scheduler": f"127.0.0.1:{deaf.getsockname()[1]}"})

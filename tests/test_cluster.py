"""Sweeps on real dask processes, which listen on loopback only."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster

import esa
from esa.runs import cluster
from esa.runs.train import make_run
from tests.toys import toy_experiment

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(found):
    deadline = time.monotonic() + 180
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture
def dask():
    processes = []

    def start(*arguments, **environment):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        processes.append(subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"} | environment))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_local_workers_give_the_plain_loops_results_and_report_a_failure(toy_file):
    good = [toy_experiment(toy_file, seed=seed) for seed in (1, 2, 3)]
    with pytest.raises(esa.SweepError, match="1 failed; 3 finished") as caught:
        esa.sweep([toy_experiment(toy_file, tasks=7), *good], workers=2)
    assert [run.correct for run in caught.value.runs] == [make_run(each).correct for each in good]


def test_a_sweep_survives_a_worker_killed_in_mid_run(toy_file, tmp_path, dask):
    contact = tmp_path / "scheduler.json"
    dask("scheduler", "--port", 0, "--scheduler-file", contact)
    wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    # Each worker has folders of its own, as on a machine of its own.
    homes = [tmp_path / "doomed", tmp_path / "survivor"]
    folders = [{"ESA_CACHE": str(home), "ESA_RESULTS": str(home / "runs")} for home in homes]
    worker = ["worker", address, "--nthreads", 1, "--no-nanny"]
    doomed = dask(*worker, **folders[0])  # Alone at first, so that it is sure to get a run.
    experiments = [toy_experiment(toy_file, seed=seed, options={"epochs": 20}) for seed in range(2)]

    with ThreadPoolExecutor() as pool:
        sweeping = pool.submit(esa.sweep, experiments, scheduler=address)
        wait_for(lambda: list(homes[0].glob("checkpoints/*.safetensors")))
        doomed.kill()
        dask(*worker, **folders[1])
        runs = sweeping.result(timeout=300)

    assert list(homes[0].glob("checkpoints/*.safetensors")), "the worker was not killed in mid-run"
    assert [run.correct for run in runs] == [make_run(each).correct for each in experiments]
    assert not any(run.trained for run in esa.sweep(experiments))
    assert not any((home / "runs").exists() for home in homes)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_paused_worker_is_reported_and_does_not_count_as_present(toy_file, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0)
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, memory_limit="1MB", **where) as local:
        wait_for(lambda: not local.scheduler.running)
        with pytest.warns(UserWarning, match="is paused"), pytest.raises(esa.SweepError, match="no working worker"):
            esa.sweep([toy_experiment(toy_file)], scheduler=local.scheduler_address)

"""Training on dask workers. Each run comes back over the connection, so workers need no shared disk."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch

try:
    import dask
    from distributed import Client, Future, KilledWorker, LocalCluster
except ImportError:
    raise ImportError('workers and scheduler need dask. In the checkout, run: pip install ".[cluster]"') from None

from esa.engine.from_file import source_of, sources_sent
from esa.runs.experiment import Experiment
from esa.runs.identity import identify
from esa.runs.record import Run
from esa.runs.train import make_run

PATIENCE_SECONDS = 1800  # A batch queue may take this long to start a worker.
CONNECT_SECONDS = 10
POLL_SECONDS = 0.25


def _train_on_worker(
    experiment: Experiment, expected: dict[str, Any], sources: dict[str, str], threads: int | None
) -> Run:
    # dask sets MKL_NUM_THREADS to 1, which torch would prefer.
    if threads := threads or int(os.environ.get("OMP_NUM_THREADS") or 0):
        torch.set_num_threads(threads)
    with sources_sent(sources):
        if identify(experiment, expected["data"]) != expected:
            raise RuntimeError("The worker has another version of esa, or of a module that your file imports.")
        return make_run(experiment)


def train_on_cluster(
    experiments: Sequence[Experiment], workers: int, scheduler: str | None, heartbeat: Callable[[], None]
) -> Iterator[tuple[Experiment, Run | Exception]]:
    """Yield each experiment with its run, or with the reason why it failed, as they finish."""
    with ExitStack() as stack:
        address, threads = scheduler, None
        if scheduler is None:
            workers = min(workers, len(experiments))
            threads = max(1, torch.get_num_threads() // workers)
            # dask makes workers hand freed memory back at once, which slows every training step.
            environment = dask.config.get("distributed.nanny.pre-spawn-environ") | {"MALLOC_TRIM_THRESHOLD_": None}
            stack.enter_context(dask.config.set({"distributed.nanny.pre-spawn-environ": environment}))
            stack.enter_context(patch.dict(os.environ))  # dask sets its workers' variables in this process too.
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                memory_limit=0,
                silence_logs=logging.ERROR,
            )
            address = stack.enter_context(local).scheduler_address
        client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))

        suspects = []
        for experiment, outcome in _collect(client, experiments, threads, heartbeat):
            if isinstance(outcome, KilledWorker):
                suspects.append(experiment)
            else:
                yield experiment, outcome
        # dask blames every job on a worker that keeps dying, so each gets one more try on its own.
        for experiment in suspects:
            yield from _collect(client, [experiment], threads, heartbeat)


def _collect(
    client: Client, experiments: Sequence[Experiment], threads: int | None, heartbeat: Callable[[], None]
) -> Iterator[tuple[Experiment, Run | Exception]]:
    sources = {name: source_of(name) for each in experiments for name in each.files}
    pending: dict[Future, Experiment] = {
        client.submit(
            _train_on_worker, experiment, identify(experiment), sources, threads, pure=False, priority=-position
        ): experiment
        for position, experiment in enumerate(experiments)
    }
    last_worker_seen = time.monotonic()
    while pending:
        time.sleep(POLL_SECONDS)
        for future in [future for future in pending if future.done()]:
            try:
                outcome = future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:
                continue  # Its worker died holding the result, and dask is running it again.
            except Exception as error:
                outcome = error
            yield pending.pop(future), outcome
        heartbeat()
        if _has_a_working_worker(client):
            last_worker_seen = time.monotonic()
        elif time.monotonic() - last_worker_seen > PATIENCE_SECONDS:
            client.cancel(list(pending))
            for experiment in pending.values():
                yield (
                    experiment,
                    TimeoutError(f"The cluster has had no working worker for {PATIENCE_SECONDS} seconds."),
                )
            return


def _has_a_working_worker(client: Client) -> bool:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    paused = [address for address, worker in workers.items() if worker["status"] == "paused"]
    for address in paused:
        warnings.warn(
            f"The worker at {address} is paused at its memory limit. Give it a higher --memory-limit.", stacklevel=1
        )
    return len(workers) > len(paused)

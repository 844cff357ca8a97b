"""Getting runs: load those that are stored, and train the rest."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from esa.checks import MAX_RUNS, Workers, check_run_count, checked
from esa.data.catalog import BUILT_IN
from esa.data.sources import expected_fingerprint, load_dataset
from esa.engine.from_file import sources_sent
from esa.plumbing.files import check_writable, results_folder
from esa.plumbing.progress import Progress
from esa.runs import store
from esa.runs.experiment import Experiment
from esa.runs.identity import Identity, digest, identify
from esa.runs.record import Run
from esa.runs.train import make_run


class SweepError(RuntimeError):
    """Some runs failed. The others are stored, and are in `runs`."""

    def __init__(self, runs: list[Run], failures: dict[Experiment, Exception]) -> None:
        self.runs, self.failures = runs, failures
        causes = defaultdict(list)
        for experiment, error in failures.items():
            causes[f"{type(error).__name__}: {error}"].append(experiment)
        lines = [
            f"{failed[0]}{f' (and {len(failed) - 1} more)' if len(failed) > 1 else ''}: {cause}"
            for cause, failed in causes.items()
        ]
        super().__init__("\n".join([f"{len(failures)} failed; {len(runs)} finished and are stored.", *lines]))


def run(experiment: Experiment, recompute: bool = False) -> Run:
    """Load an experiment's run, or train and store it. `recompute` trains it in any case."""
    try:
        return sweep([experiment], recompute=recompute)[0]
    except SweepError as error:
        raise error.failures[experiment] from None


@sources_sent({})  # So that editing a file in mid-sweep cannot put two versions into one table.
def sweep(
    experiments: Iterable[Experiment], recompute: bool = False, workers: int = 1, scheduler: str | None = None
) -> list[Run]:
    """The run of each experiment, in order.

    Missing runs are trained in a plain loop, on `workers` local processes, or on the dask cluster at the
    address `scheduler`. Each is stored as it finishes. Failures raise `SweepError` once the rest are done.
    """
    experiments = list(islice(experiments, MAX_RUNS + 1))
    check_run_count(len(experiments))
    recompute, workers = checked("recompute", recompute, bool), checked("workers", workers, Workers)
    keys: dict[Experiment, str] = {}
    outcomes: dict[str, Run | Exception] = {}
    missing: dict[str, Experiment] = {}
    fingerprints: dict[str, str | Exception] = {}

    for experiment in experiments:
        try:
            identity = identify(experiment)
            stored = None if recompute else store.find(identity)
            if scheduler is None and (stored is None or _is_other_data(experiment, identity)):
                actual = _with_data_in_hand(experiment, identity, fingerprints)
                stored = None if recompute or actual == identity else store.find(actual)
                identity = actual
        except (OSError, ValueError) as error:
            keys[experiment], outcomes[repr(experiment)] = repr(experiment), error
            continue
        keys[experiment] = digest(identity)
        if stored is None:
            check_writable(results_folder() / store.file_name(identity))
            missing.setdefault(keys[experiment], experiment)
        else:
            outcomes[keys[experiment]] = stored

    for experiment, outcome in _train_all(list(missing.values()), workers, scheduler):
        if isinstance(outcome, Run) and scheduler is None and outcome.key != keys[experiment]:
            outcome = ValueError("Its dataset, split or weights changed during the sweep. Run it again.")
        outcomes[keys[experiment]] = _stored(outcome, recompute) if isinstance(outcome, Run) else outcome

    results = [(experiment, outcomes[keys[experiment]]) for experiment in experiments]
    # Two requests can resolve to one run, and each caller gets its own back.
    runs = [replace(run, request=asked.as_dict()) for asked, run in results if isinstance(run, Run)]
    if failures := {asked: error for asked, error in results if isinstance(error, Exception)}:
        raise SweepError(runs, failures)
    return runs


def _stored(run: Run, recomputed: bool) -> Run | Exception:
    shipped = store.find_shipped(run.identity) if recomputed else None
    try:
        store.keep(run)
    except TypeError as error:  # The method's own diagnostics. An OSError would fail every other run too.
        return error
    return replace(run, shipped_accuracy=shipped.accuracy if shipped else None)


def _is_other_data(experiment: Experiment, pinned: Identity) -> bool:
    return experiment.dataset in BUILT_IN and expected_fingerprint(experiment.dataset) != pinned["data"]


def _with_data_in_hand(experiment: Experiment, pinned: Identity, known: dict[str, str | Exception]) -> Identity:
    """The identity under the dataset as it really is. Each dataset is loaded, or missed, only once."""
    name = experiment.dataset
    if name not in known:
        try:
            known[name] = load_dataset(name).fingerprint
        except (OSError, ValueError) as error:
            known[name] = error
        else:
            if known[name] != pinned["data"]:
                warnings.warn(f"Your {name} differs from the book's, so its runs are kept apart.", stacklevel=3)
    if isinstance(found := known[name], Exception):
        raise found
    return pinned | {"data": found}


def _train_all(
    experiments: Sequence[Experiment], workers: int, scheduler: str | None
) -> Iterator[tuple[Experiment, Run | Exception]]:
    if not experiments:
        return
    # Runs on one split follow each other, while its features are still in the cache.
    experiments = sorted(experiments, key=lambda e: (e.dataset, str(e.order), str(e.imbalance), e.seed))
    progress = Progress(len(experiments))
    if workers > 1 or scheduler is not None:
        from esa.runs.cluster import train_on_cluster

        outcomes = train_on_cluster(experiments, workers, scheduler, lambda: progress.show("on dask workers"))
    else:
        outcomes = _train_here(experiments, progress)
    try:
        for outcome in outcomes:
            progress.done += 1
            yield outcome
    finally:
        progress.close()


def _train_here(
    experiments: Sequence[Experiment], progress: Progress
) -> Iterator[tuple[Experiment, Run | Exception]]:
    for experiment in experiments:
        try:
            outcome: Run | Exception = make_run(experiment, partial(progress.show, str(experiment)))
        except Exception as error:
            outcome = error
        yield experiment, outcome

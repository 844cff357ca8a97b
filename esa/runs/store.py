"""Finding and keeping finished runs: those shipped with the book, then the user's own."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from esa.engine.reads import are_unchanged
from esa.plumbing.files import SHIPPED, NewerFormat, results_folder
from esa.runs.experiment import Experiment
from esa.runs.identity import Identity, digest, identify
from esa.runs.record import Run

SHIPPED_RUNS = SHIPPED / "runs"


def file_name(identity: Identity) -> str:
    return f"{identity['recipe']}/{identity['method']}-{digest(identity)}.json"


def _read(folder: Path, identity: Identity) -> Run | None:
    path = folder / file_name(identity)
    try:
        run = Run.load(path)
        if run.key != digest(identity):
            raise ValueError(f"{path} is damaged (it holds another run)")
    except FileNotFoundError:
        return None
    except NewerFormat:
        raise
    except ValueError as error:
        warnings.warn(f"{error}. It is not used.", stacklevel=2)
        return None
    return run if are_unchanged(run.made_with.get("reads", {})) else None


def find_shipped(identity: Identity) -> Run | None:
    return _read(SHIPPED_RUNS, identity)


def find(identity: Identity) -> Run | None:
    if run := find_shipped(identity) or _read(results_folder(), identity):
        _note_use(run)
    return run


class NotStored(LookupError):
    pass


def stored(experiments: Sequence[Experiment]) -> list[Run]:
    """A sweep that never trains."""
    runs = []
    for each in experiments:
        if (run := find(identify(each))) is None:
            raise NotStored(f"{each} is missing or retired. Run: make results, or for a slow run: make deep")
        runs.append(replace(run, request=each.as_dict()))
    return runs


def keep(run: Run) -> None:
    run.save(results_folder() / file_name(run.identity))
    _note_use(run)


def _note_use(run: Run) -> None:
    """How `make results` learns which runs the book uses."""
    if log := os.environ.get("ESA_RUN_LOG"):
        with Path(log).open("a") as file:
            print(file_name(run.identity), file=file)

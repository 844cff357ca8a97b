"""Retrain some shipped runs: `measure` how far other arithmetic moves them, or `check` that they stay that near."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import pandas as pd

from esa.engine import loop
from esa.runs import store
from esa.runs.experiment import Experiment
from esa.runs.identity import identify
from esa.runs.train import make_run
from esa_book.exhibits.drift import DRIFT_FILE, HALVED, read_drift, tolerances
from esa_book.studies.contest import TUNED, WITH_A_MEMORY
from esa_book.studies.guard import GUARDED

OTHER_PRECISION, NUDGED = "Other precision", "Nudged rate"
# The variables of each condition. The libraries read them once, on import.
CONDITIONS: dict[str, dict[str, str]] = {
    "Two threads": {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
    OTHER_PRECISION: {},
    "AVX2": {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"},
    NUDGED: {},
    HALVED: {},
}
# A processor offers few ways to round. A rate that differs by millionths gives further, independent draws.
NUDGES = [1 + millionths * 1e-6 for millionths in range(1, 11)]


def label(experiment: Experiment) -> str:
    recipe = "" if experiment.recipe == "cpu" else f" with {experiment.recipe}"
    return f"{experiment.method} on {experiment.dataset}{recipe}"


def repeats(experiment: Experiment, condition: str) -> list[Experiment]:
    """What to train under a condition: nothing, where it cannot touch this method."""
    rate = getattr(experiment.settings, "lr", None)
    if condition == HALVED:
        return (
            [replace(experiment, memory=int(experiment.memory) // 2)] if experiment.method in WITH_A_MEMORY else []
        )
    if condition in (OTHER_PRECISION, NUDGED) and rate is None:
        return []
    if condition == NUDGED and rate:
        return [experiment.with_options(lr=rate * factor) for factor in NUDGES]
    return [experiment]


def distances(methods: Sequence[str], condition: str = "") -> dict[str, float]:
    """For each guarded run, A when trained here less the shipped A. Of several repeats, the farthest."""
    found = {}
    for experiment in (each for each in GUARDED if each.method in methods or each.recipe in methods):
        shipped = store.find_shipped(identify(experiment))
        if shipped is None:
            raise SystemExit(f"{experiment} is missing or retired. Run: make results")
        # Hardware without bfloat16 emulates it.
        other = patch.object(loop, "has_bfloat16", return_value=not shipped.made_with["bfloat16"])
        with other if condition == OTHER_PRECISION else nullcontext():
            moves = [
                round(make_run(each).accuracy - shipped.accuracy, 2) for each in repeats(experiment, condition)
            ]
        if moves:
            found[label(experiment)] = max(moves, key=abs)
            print(f"{label(experiment)}:", *(f"{move:+.2f}" for move in moves), file=sys.stderr)
    return found


def measure(methods: Sequence[str], conditions: Sequence[str]) -> None:
    for name in conditions:
        environment = os.environ | {"OMP_NUM_THREADS": "1"} | CONDITIONS[name]
        environment.pop("MKL_NUM_THREADS", None)  # torch would prefer it.
        command = [sys.executable, "-m", "tools.drift", "print", "--conditions", name, "--methods", *methods]
        drift = pd.DataFrame({name: json.loads(subprocess.check_output(command, env=environment))})
        table = drift.combine_first(read_drift()).reindex([label(each) for each in GUARDED], columns=[*CONDITIONS])
        table.to_csv(DRIFT_FILE, index_label="run", lineterminator="\n")


def check(methods: Sequence[str], each_of: Callable[..., Iterable[dict[str, float]]] = map) -> None:
    """`each_of` may be a pool's map, to train several methods at once."""
    parts = each_of(distances, [[method] for method in methods])
    found = {name: distance for part in parts for name, distance in part.items()}
    table = pd.DataFrame({"distance": found}).assign(tolerance=tolerances(read_drift()))
    print(table.round(2).to_string())
    if len(strays := table.index[~(table["distance"].abs() <= table["tolerance"])]):
        raise SystemExit(f"Too far from the shipped run: {'; '.join(strays)}. Did a revision need raising?")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["measure", "check", "print"])
    parser.add_argument("--methods", nargs="+", choices=[*TUNED, "deep"], default=TUNED, help="or the deep recipe")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=[], help="to measure, or to print")
    parser.add_argument("--workers", type=int, default=1, help="processes that check at once")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ESA_CACHE"] = cache  # Nothing cached may stand in for the code under test.
        if given.action == "measure":
            measure(given.methods, given.conditions or list(CONDITIONS))
        elif given.action == "check":
            with ProcessPoolExecutor(given.workers) as pool:
                check(given.methods, pool.map)
        else:
            print(json.dumps(distances(given.methods, *given.conditions[:1])))

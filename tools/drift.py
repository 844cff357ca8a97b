"""Retrain some shipped runs: `measure` how far other arithmetic moves them, or `check` that they stay that near."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from esa.methods import METHODS
from esa.report.drift import DRIFT_FILE, read_drift, tolerances
from esa.runs import store
from esa.runs.experiment import Experiment
from esa.runs.identity import identify
from esa.runs.train import train
from esa.studies.guard import GUARDED

# Each condition's variables and arguments. AVX2 has no bfloat16, so it trains in float32 too.
CONDITIONS: dict[str, tuple[dict[str, str], list[str]]] = {
    "Two threads": ({"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}, []),
    "float32": ({}, ["--float32"]),
    "AVX2": ({"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}, []),
    "Nudged rate": ({}, ["--nudge"]),
}
# A processor offers few ways to round. A rate that differs by millionths gives further, independent draws.
NUDGES = [1 + millionths * 1e-6 for millionths in range(1, 11)]


def repeats(experiment: Experiment, float32: bool, nudge: bool) -> list[Experiment]:
    changes: list[dict[str, float]] = [{}]
    # A closed-form method has neither setting. Its stem runs in float32 under AVX2.
    if float32 and hasattr(experiment.settings, "mixed_precision"):
        changes = [{"mixed_precision": False}]
    if nudge and (rate := getattr(experiment.settings, "lr", None)):
        changes = [{"lr": rate * factor} for factor in NUDGES]
    return [replace(experiment, options={**experiment.options, **change}) for change in changes]


def distances(methods: Sequence[str], float32: bool = False, nudge: bool = False) -> dict[str, float]:
    """For each guarded run, A when trained here less the shipped A. Of several repeats, the farthest."""
    found = {}
    for experiment in (each for each in GUARDED if each.method in methods):
        shipped = store.find_shipped(identify(experiment))
        if shipped is None:
            raise SystemExit(f"{experiment} is missing or retired. Run: make results")
        moves = [
            round(train(again).accuracy - shipped.accuracy, 2) for again in repeats(experiment, float32, nudge)
        ]
        found[str(experiment)] = max(moves, key=abs)
        print(f"{experiment}:", *(f"{move:+.2f}" for move in moves), file=sys.stderr)
    return found


def measure(methods: Sequence[str], conditions: Sequence[str]) -> None:
    drift = {}
    for name in conditions:
        variables, arguments = CONDITIONS[name]
        # The libraries read these variables once, on import.
        environment = os.environ | {"OMP_NUM_THREADS": "1"} | variables
        environment.pop("MKL_NUM_THREADS", None)  # torch would prefer it.
        command = [sys.executable, "-m", "tools.drift", "print", *arguments, "--methods", *methods]
        drift[name] = json.loads(subprocess.check_output(command, env=environment))
    table = (
        pd.DataFrame(drift).reindex([str(each) for each in GUARDED], columns=list(CONDITIONS)).fillna(read_drift())
    )
    table.to_csv(DRIFT_FILE, index_label="run", lineterminator="\n")


def check(methods: Sequence[str]) -> None:
    table = pd.DataFrame({"distance": distances(methods)}).assign(tolerance=tolerances(read_drift()))
    print(table.round(2).to_string())
    if len(strays := table.index[~(table["distance"].abs() <= table["tolerance"])]):
        raise SystemExit(f"Too far from the shipped run: {'; '.join(strays)}. Did a revision need raising?")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["measure", "check", "print"])
    parser.add_argument("--float32", action="store_true", help="with print: switch mixed precision off")
    parser.add_argument("--nudge", action="store_true", help="with print: repeat at slightly higher rates")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument(
        "--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS), help="with measure"
    )
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ESA_CACHE"] = cache  # Nothing cached may stand in for the code under test.
        if given.action == "measure":
            measure(given.methods, given.conditions)
        elif given.action == "check":
            check(given.methods)
        else:
            print(json.dumps(distances(given.methods, given.float32, given.nudge)))

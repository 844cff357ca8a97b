"""The commands that need only the model's file, and the first checks. They load neither torch nor pandas."""

from argparse import ArgumentError
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from esa.classifier import model_file
from esa.classifier.outcome import Outcome, as_columns
from esa.plumbing.files import existing

FOR_A_NEW_MODEL = ("backbone", "method", "memory", "hold_out", "options")


def check_paths(command: str, model: Path, given: Mapping[str, Any]) -> None:
    is_new = command == "learn" and given["new"]
    if is_new and model.exists():
        raise FileExistsError(f"{model} exists. Leave out --new to go on with it, or choose another name.")
    if not is_new and not model.is_file():
        advice = " To start one, add --new." if command == "learn" else ""
        raise FileNotFoundError(f"There is no model file at {model}.{advice}")
    for option in FOR_A_NEW_MODEL:
        if given.get(option) is not None and not is_new:
            raise ArgumentError(None, f"--{option.replace('_', '-')} goes with --new. A model keeps it for life.")
    for path in (
        given.get("images"),
        given.get("evaluate_on"),
        *given.get("folders", ()),
        *given.get("checked", ()),
    ):
        if path is not None:
            existing(path)


def undo(model: Path) -> Outcome:
    newer, kept = model_file.check_undo(model), model_file.undone_of(model)
    report = f"Took back: {newer['history'][-1][1]}. That model is now {kept}." if newer else ""
    rescue = f"{model} was damaged, and is now {kept}. An earlier model is back: see esa info."
    return Outcome(report or rescue, commit=partial(model_file.undo, model))


def info(model: Path) -> Outcome:
    saved = model_file.ModelFiles().read(model)
    classes, labels = saved["learner"].get("classes", []), saved["ledger"]["labels"].data.cast("i")
    sizes = f"{len(classes)} classes, {len(labels):,} images, {model.stat().st_size / 1e6:.1f} MB"
    counts = [(classes[column], count) for column, count in Counter(sorted(labels)).most_common()]
    lines = [
        f"{model}: {saved['method']} on {saved['backbone']}: {sizes}.",
        as_columns(("class", "images"), counts),
    ]
    if saved.get("history"):
        lines += ["", as_columns(model_file.HISTORY, saved["history"])]
    return Outcome("\n".join(lines))


COMMANDS = {"undo": undo, "info": info}

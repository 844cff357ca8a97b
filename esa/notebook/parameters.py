"""Checking a notebook's parameters, in the forms in which papermill hands them over."""

import ast
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

from pydantic import FiniteFloat

from esa.checks import Count, PositiveCount, Workers, as_options, as_scalar, check_run_count, checked, unknown

LISTS = ("dataset", "methods", "seeds", "tasks", "overlap", "imbalance", "order", "memory", "protocol")
SCALARS: dict[str, Any] = {
    "seed": int,
    "recipe": str,
    "evaluate_on": str | None,
    "split": str | None,
    "recompute": bool,
    "workers": Workers,
    "scheduler": str | None,
    "export": str | None,
    "rows": bool,
    "pretrained": bool,
    "baselines": bool,
    "power": FiniteFloat,
    "method": str | None,
    "backbone": str,
    "hold_out": Count,
    "level": PositiveCount | None,
    "columns": str | None,
    "prior": Literal["equal", "seen"],
    **dict.fromkeys(("images", "model", "save_as", "output"), str | None),
}
PATHS = ("images", "model", "save_as", "evaluate_on", "output", "split", "export")


def _assigned(cell: str) -> list[str]:
    statements = [node for node in ast.parse(cell).body if isinstance(node, ast.Assign | ast.AnnAssign)]
    targets = [node.targets[0] if isinstance(node, ast.Assign) else node.target for node in statements]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def injected_names(history: Sequence[str]) -> list[str]:
    """The names that papermill was given. It only warns of a misspelled one, and runs the default."""
    for defaults, cell in pairwise(history):
        if cell.startswith("# Parameters\n"):
            known = _assigned(defaults)
            for name in (given := _assigned(cell)):
                if name not in known:
                    raise unknown("parameter", name, known)
            return given
    return []


def as_list(name: str, value: Any) -> list[Any]:
    """`1,2,3`, `[1, 2, 3]` and a real list all give a list, and so does a single value."""
    if isinstance(value, str):
        value = [item for item in value.strip().strip("[]").split(",") if item.strip()]
    check_run_count(len(value) if isinstance(value, list | tuple | range) else 1)
    items = [as_scalar(item) for item in value] if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise ValueError(f"{name} is empty. Give at least one value.")
    return items


def read(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The notebook's parameters, in their types. `Experiment` checks their ranges."""
    for name in PATHS:
        # 2025.10 has become 2025.1 by now, and 007 has become 7.
        if isinstance(number := namespace.get(name), int | float):
            raise ValueError(f"papermill read {name} as the number {number}. For a path, write ./ before it.")
    values = {name: as_list(name, namespace[name]) for name in LISTS if name in namespace}
    values |= {n: checked(n, as_scalar(namespace[n]), kind) for n, kind in SCALARS.items() if n in namespace}
    return values | {"options": as_options(namespace.get("options"))}

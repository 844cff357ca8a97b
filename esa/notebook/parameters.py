"""Checking a notebook's parameters, in the forms in which papermill hands them over."""

import ast
import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

from pydantic import FiniteFloat

from esa.checks import Count, Workers, check_run_count, checked, unknown

LISTS = ("dataset", "methods", "seeds", "tasks", "overlap", "imbalance", "order", "memory")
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
    "power": FiniteFloat,
    "method": str | None,
    "backbone": str,
    "hold_out": Count,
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


def _scalar(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().strip("'\"")
    return None if text.lower() in ("", "none", "null") else text


def as_list(name: str, value: Any) -> list[Any]:
    """`1,2,3`, `[1, 2, 3]` and a real list all give a list, and so does a single value."""
    if isinstance(value, str):
        value = [item for item in value.strip().strip("[]").split(",") if item.strip()]
    check_run_count(len(value) if isinstance(value, list | tuple | range) else 1)
    items = [_scalar(item) for item in value] if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise ValueError(f"{name} is empty. Give at least one value.")
    return items


def as_options(value: Any) -> dict[str, Any]:
    """`lr=0.1,epochs=2`, JSON or a mapping."""
    if not isinstance(value, str):
        return checked("options", value or {}, dict[str, Any])
    try:
        if value.lstrip().startswith("{"):
            return json.loads(value)
        pairs = (item.split("=") for item in value.split(",") if _scalar(item))
        return {name.strip(): _scalar(item) for name, item in pairs}
    except ValueError:
        raise ValueError(f"options cannot be {value!r}. Write them as lr=0.1,epochs=2.") from None


def read(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The notebook's parameters, in their types. `Experiment` checks their ranges."""
    for name in PATHS:
        # 2025.10 has become 2025.1 by now, and 007 has become 7.
        if isinstance(number := namespace.get(name), int | float):
            raise ValueError(f"papermill read {name} as the number {number}. For a path, write ./ before it.")
    values = {name: as_list(name, namespace[name]) for name in LISTS if name in namespace}
    values |= {n: checked(n, _scalar(namespace[n]), kind) for n, kind in SCALARS.items() if n in namespace}
    return values | {"options": as_options(namespace.get("options"))}

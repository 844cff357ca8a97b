"""Checking a notebook's parameters, whether papermill hands them over or someone has edited their cell."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import FiniteFloat

from esa.checks import Count, PositiveCount, Workers, as_options, as_scalar, check_run_count, checked, unknown
from esa.plumbing.files import SHIPPED

PUBLISHED_FILE = SHIPPED / "parameters.json"
"""Each notebook's parameters as the book ran it. `make notebooks` writes it."""
INJECTED = "# Parameters\n"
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
    "backbone": str | None,
    "hold_out": Count,
    "level": PositiveCount | None,
    "columns": str | None,
    "prior": Literal["equal", "seen"],
    **dict.fromkeys(("images", "model", "save_as", "output"), str | None),
}
PATHS = ("images", "model", "save_as", "evaluate_on", "output", "split", "export")


def _assigned(cell: str, kind: Any = ast.Assign | ast.AnnAssign) -> list[str]:
    with suppress(SyntaxError):  # A kernel's history holds the cells that failed too.
        statements: list[Any] = [node for node in ast.parse(cell).body if isinstance(node, kind)]
        targets = [node.targets[0] if isinstance(node, ast.Assign) else node.target for node in statements]
        return [target.id for target in targets if isinstance(target, ast.Name)]
    return []


def published(notebook: str) -> dict[str, Any]:
    return json.loads(PUBLISHED_FILE.read_text("utf-8")).get(notebook, {})


def declared_and_given(namespace: Mapping[str, Any], usual: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """A notebook's parameters, and those that papermill was given or that differ from the `usual` ones.

    A misspelled name is refused, where papermill would only warn and Jupyter would say nothing.
    """
    cells = namespace.get("In", [])
    # Cells can be run again in Jupyter, so the latest that reads like the cell of parameters counts.
    annotated = (usual.keys() & _assigned(cell, ast.AnnAssign) for cell in cells)
    alike = (at for at, names in enumerate(annotated) if 2 * len(names) > len(usual))
    before_injected = (at - 1 for at, cell in enumerate(cells) if cell.startswith(INJECTED))
    if (place := max(before_injected, default=max(alike, default=None))) is None:
        return list(usual or namespace), _edited(namespace, usual)
    typed, following = _assigned(cells[place]), "".join(cells[place + 1 : place + 2])
    injected = _assigned(following) if following.startswith(INJECTED) else []
    declared = list(usual) or typed
    for name in (*typed, *injected):
        if name not in declared:
            raise unknown("parameter", name, declared)
    return declared, list(dict.fromkeys([*injected, *_edited(namespace, usual)]))


def _edited(namespace: Mapping[str, Any], usual: Mapping[str, Any]) -> list[str]:
    return [name for name, value in usual.items() if namespace.get(name, value) != value]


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

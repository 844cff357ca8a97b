"""Run notebooks with their defaults, and store their outputs in a form that gives stable diffs."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill

from esa.notebook.parameters import PUBLISHED_FILE
from esa.plumbing.files import atomic

ROOT = Path(__file__).parents[1]
NOTEBOOKS = ROOT / "notebooks"
VOLATILE = "cell.metadata.papermill cell.metadata.execution metadata.papermill metadata.language_info.version"
CLEARED_PROGRESS = {"text/plain": ""}


def execute(name: str, output: Path | None = None, parameters: Mapping[str, object] | None = None) -> None:
    print(name, flush=True)
    papermill.execute_notebook(NOTEBOOKS / f"{name}.ipynb", output, parameters, progress_bar=False)


def refresh(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(ESA_RESULTS=folder, ESA_STORED_ONLY="1")
        executed = Path(folder, "executed.ipynb")
        execute(name, executed)
        strip = ["--keep-output", "--keep-count", "--keep-id", "--extra-keys", VOLATILE]
        subprocess.run([sys.executable, "-m", "nbstripout", *strip, executed], check=True)
        notebook = nbformat.read(executed, nbformat.NO_CONVERT)
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            cell.outputs = [output for output in cell.outputs if output.get("data") != CLEARED_PROGRESS]
        with atomic(NOTEBOOKS / f"{name}.ipynb") as scratch:
            nbformat.write(notebook, scratch)


def defaults_of(name: str) -> dict[str, Any]:
    cells, values = nbformat.read(NOTEBOOKS / f"{name}.ipynb", nbformat.NO_CONVERT).cells, dict[str, Any]()
    exec(next(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])), {}, values)
    return {name: value for name, value in values.items() if not name.startswith("__")}


def write_parameters() -> None:
    """A notebook compares its parameters with these, to see whether it is still the book's."""
    lines = (f"{json.dumps(name)}: {json.dumps(defaults_of(name))}" for name in names())
    with atomic(PUBLISHED_FILE) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def names() -> list[str]:
    return sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


if __name__ == "__main__":
    write_parameters()
    for each in sys.argv[1:] or names():
        refresh(each)

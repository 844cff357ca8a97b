"""Run notebooks with their defaults, and store their outputs in a form that gives stable diffs."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import nbformat
import papermill

from esa.files import atomic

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


def names() -> list[str]:
    return sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


if __name__ == "__main__":
    for each in sys.argv[1:] or names():
        refresh(each)

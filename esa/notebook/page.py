"""Any notebook's checked parameters, and its display."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

try:
    import matplotlib.pyplot as plt
    import seaborn  # noqa: F401 - so that its absence gives this message too
    from IPython import get_ipython
    from IPython.display import Markdown, display
except ImportError:
    raise ImportError('The notebooks need the book extra. In the checkout, run: pip install ".[book]"') from None

from esa.notebook import outputs, parameters
from esa.plumbing.files import check_writable
from esa.plumbing.progress import terminal
from esa.report import figures, tables
from esa.report.panels import STYLE


class Page:
    """Checks the parameters in `namespace`, a notebook's `globals()`.

    The name of one of the book's notebooks lets it see which were edited by hand. `fixed` is no reader's to set.
    """

    def __init__(self, namespace: Mapping[str, Any], notebook: str = "", **fixed: Any) -> None:
        declared, given = parameters.declared_and_given(namespace, parameters.published(notebook))
        self.given = given
        """The parameters that the reader set."""
        self.as_published = not self.given
        self.asks_for_the_books_runs = set(self.given) <= {"export", "recompute", "workers", "scheduler"}
        """Whether a page may show stored deep runs beside those that were asked for."""
        self.values = parameters.read({name: namespace[name] for name in declared if name in namespace} | fixed)
        if (folder := self.values.get("export")) and Path(folder).is_file():
            raise ValueError(f"export should be a folder, and {folder} is a file.")
        if folder:
            check_writable(Path(folder, "table.csv"))

        plt.rcParams.update(STYLE)
        if shell := get_ipython():
            outputs.install(shell)
        # nbval cannot guard what pandas leaves out.
        pd.set_option("display.max_rows", None, "display.max_columns", None, "display.max_colwidth", None)
        pd.set_option("display.width", 200)

    def say(self, text: str) -> None:
        """Print, in the terminal too."""
        print(text)
        print(text, file=terminal())

    def conclude(self, markdown: str) -> None:
        """Display a finding as prose, which any notebook viewer shows with its figures."""
        if text := dedent(markdown).strip():
            display(Markdown(text))

    def discuss(self, markdown: str) -> None:
        """Display prose that is about the book's own runs, and so only with the book's own parameters."""
        if self.as_published:
            self.conclude(markdown)

    def source(self, *parts: Any) -> None:
        """Display the code of functions or classes, as the package has it now."""
        self.conclude("```python\n" + "\n\n".join(dedent(inspect.getsource(part)) for part in parts) + "```")

    def show(self, table: pd.DataFrame, name: str | None = None, otherwise: str = "") -> None:
        """Display a table, in the terminal too. With a name, it is also written into the `export` folder.

        `otherwise` is the sentence that stands in its place if it is empty.
        """
        if table.empty:
            self.conclude(otherwise)
            return
        table.attrs["name"] = name or "table"
        display(table)
        print(f"\n{table.to_string()}\n", file=terminal())
        if name:
            self.export(table, name)

    def export(self, table: pd.DataFrame, name: str) -> None:
        if folder := self.values.get("export"):
            tables.export({name: table}, folder)

    def plot(self, figure: Figure, name: str) -> Figure:
        """Return the plot for display, after writing it into the `export` folder as PDF and SVG."""
        if folder := self.values.get("export"):
            for ending in ("pdf", "svg"):
                figures.save(figure, Path(folder, f"{name}.{ending}"))
        return figure

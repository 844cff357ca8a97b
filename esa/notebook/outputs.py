"""How tables and plots appear in a notebook, and so in the book."""

import base64
import hashlib
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from esa.plumbing.csvfile import csv_bytes
from esa.report.cells import MISSING, Cell, as_numbers, best_cells, is_figure
from esa.report.compare import Difference
from esa.report.names import SUBJECT


def _levels(label: object) -> tuple[str, ...]:
    return tuple(map(str, label)) if isinstance(label, tuple) else (str(label),)


def _header(table: pd.DataFrame) -> Iterator[str]:
    labels = [_levels(label) for label in table.columns]
    for level in range(depth := table.columns.nlevels):
        corner = escape(str(table.index.names[-1] or "")) if level == depth - 1 else ""
        groups = groupby(label[: level + 1] for label in labels)
        cells = (f'<th colspan="{len(list(same))}">{escape(label[-1])}</th>' for label, same in groups)
        yield f"<tr><th>{corner}</th>{''.join(cells)}</tr>"


def _cell(value: Any, best: bool) -> str:
    if pd.isna(value) or value == MISSING:
        return f"<td>{MISSING}</td>"
    if not is_figure(value):
        return f"<td class=words>{escape(str(value))}</td>"
    figure, spread = value.texts() if isinstance(value, Cell) else (str(value), "")
    figure = f"<b>{figure}</b>" if best else figure
    kind = "interval" if isinstance(value, Difference) else "deviation"
    return f"<td>{figure} <small class={kind}>{spread}</small></td>" if spread else f"<td>{figure}</td>"


def table_html(table: pd.DataFrame) -> str:
    """Outer row levels become headings, so that one column of names can stay in view. The CSV file is inside."""
    body = []
    rows = zip(table.index, table.itertuples(index=False), best_cells(table).to_numpy(), strict=True)
    for group, members in groupby(rows, lambda row: _levels(row[0])[:-1]):
        if group:
            heading = f"<span>{escape(', '.join(group))}</span>"
            body.append(f'<tr class=group><th colspan="{table.shape[1] + 1}">{heading}</th></tr>')
        for row, values, marks in members:
            name = _levels(row)[-1]
            cells = "".join(map(_cell, values, marks))
            look = " class=esa" if name == SUBJECT else ""
            body.append(f"<tr{look}><th scope=row>{escape(name)}</th>{cells}</tr>")
    content = base64.b64encode(csv_bytes(as_numbers(table))).decode()
    file = escape(f"{table.attrs.get('name', 'table')}.csv")
    return "\n".join(
        [
            '<div class="figures tex2jax_ignore mathjax_ignore"><table class="dataframe"><thead>',
            *_header(table),
            "</thead><tbody>",
            *body,
            "</tbody></table></div>",
            f'<a class="csv" download="{file}" href="data:text/csv;base64,{content}">Download as CSV</a>',
        ]
    )


def _plotted(figure: Figure) -> Iterator[Any]:
    for panel in figure.axes:
        for artist in (*panel.lines, *panel.patches, *panel.collections, *panel.images):
            match artist:
                case Line2D():
                    yield artist.get_xydata()
                case Rectangle():
                    yield artist.get_bbox().extents
                case QuadMesh() | AxesImage():
                    yield artist.get_array()
                case Collection():
                    yield artist.get_offsets()
                    yield from (path.vertices for path in artist.get_paths())


def figure_text(figure: Figure) -> str:
    """A plot's text form, with a digest of its data. nbval compares this, and skips the pixels."""
    digest = hashlib.sha256()
    for values in _plotted(figure):
        # Single precision hides the last digits, in which processors differ.
        digest.update(np.nan_to_num(np.ma.filled(np.ma.asarray(values, np.float32), np.nan), nan=-1).tobytes())
    return f"<Plot of data {digest.hexdigest()[:12]}>"


def install(shell: Any) -> None:
    shell.run_line_magic("matplotlib", "inline")
    shell.run_line_magic("config", "InlineBackend.figure_formats = ['retina']")
    formatters = shell.display_formatter.formatters
    formatters["text/html"].for_type(pd.DataFrame, table_html)
    formatters["text/plain"].for_type(Figure, lambda figure, printer, _: printer.text(figure_text(figure)))

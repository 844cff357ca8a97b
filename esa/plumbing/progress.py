"""Progress and time left, shown in the terminal even from inside a notebook's kernel."""

import sys
import time
from collections.abc import Iterable
from functools import cache
from typing import Any, TextIO

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 5


@cache
def _open(descriptor: int) -> TextIO:
    return open(descriptor, "w", buffering=1, encoding="utf-8", closefd=False)


def terminal() -> TextIO:
    """Standard error as it was before a kernel took it over: papermill shows nothing else."""
    if not type(sys.stderr).__module__.startswith("ipykernel"):
        return sys.stderr
    # On Windows and under pytest, the kernel leaves the descriptor alone and keeps no copy.
    return _open(getattr(sys.stderr, "_original_stdstream_copy", None) or 2)


def counted(items: Iterable[Any] | None, doing: str, total: int | None = None) -> tqdm:
    """A progress bar over images, which appears only if they take a while."""
    return tqdm(items, doing, total, file=terminal(), unit=" images", delay=SECONDS_BETWEEN_LINES, mininterval=1)


class Progress:
    """Counts runs, and parts of a run. Work that ends within a few seconds shows nothing."""

    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0
        self._started = self._shown = time.monotonic()
        self._display: Any = None
        self._head_starts: dict[int, float] = {}  # A resumed run begins part done, which took none of this time.

    def show(self, doing: str, part: float = 0.0) -> None:
        self._head_starts.setdefault(self.done, part)
        now = time.monotonic()
        if now - self._shown < SECONDS_BETWEEN_LINES:
            return
        self._shown = now
        reached, given, elapsed = self.done + part, sum(self._head_starts.values()), now - self._started
        # The first seconds go into loading data, and say nothing about the pace.
        left = ", {remaining} left" if reached - given >= 0.1 or elapsed > 30 else ""
        layout = f"{{percentage:3.0f}}%, {self.done} of {self.total} runs done{left}: {{desc}}"
        line = tqdm.format_meter(reached, self.total, elapsed, prefix=doing, bar_format=layout, initial=given)
        print(line, file=terminal(), flush=True)
        if terminal() is not sys.stderr:
            self._in_notebook(line)

    def _in_notebook(self, line: str) -> None:
        from IPython.display import DisplayHandle

        fresh = self._display is None
        self._display = self._display or DisplayHandle()
        (self._display.display if fresh else self._display.update)({"text/plain": line}, raw=True)

    def close(self) -> None:
        if self._display:
            self._in_notebook("")

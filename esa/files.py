"""Where files live, and how they are written without ever being seen half-finished."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent
# A wheel carries results/ inside the package; a checkout keeps it beside the package.
SHIPPED = _PACKAGE / "results" if (_PACKAGE / "results").is_dir() else _PACKAGE.parent / "results"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or f"~/.esa/{default}").expanduser()


def data_folder() -> Path:
    return _folder("ESA_DATA", "data")


def results_folder() -> Path:
    return _folder("ESA_RESULTS", "runs")


def cache_folder() -> Path:
    return _folder("ESA_CACHE", "cache")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with suppress(FileNotFoundError):
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


class NewerFormat(ValueError):
    """A file comes from a later release. It is not damaged, so nothing may overwrite it."""


def check_format(path: PathLike, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(f"{path} has format {found}, and this release reads up to {known}. Upgrade esa.")

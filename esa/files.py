"""Where files live, and how they are written without ever being seen half-finished."""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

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


def version_of(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def check_writable(path: PathLike) -> Path:
    """The file that `path` leads to. Call this before long work whose result goes there."""
    target = Path(path).resolve()
    nearest = next(each for each in target.parents if each.exists())
    if target.exists() and not target.is_file():
        raise IsADirectoryError(f"{path} cannot be written: it is a folder or a device, not a file.")
    # By its mode, since root may write anything.
    for each in (target, nearest):
        if each.exists() and not each.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"{path} cannot be written: {each} is read-only.")
    with naming(path), tempfile.TemporaryFile(dir=nearest):
        return target


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """An error of the system, such as a full disk, names this path and not a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def locked(path: Path, seconds: float = -1) -> Iterator[None]:
    """Keep other processes that ask for this path waiting. The system frees the lock of one that is killed."""
    lock = path.with_name(f".{path.name.lstrip('.')}.lock")
    with FileLock(lock, seconds):
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, or the file that it links to, only if the block finishes."""
    target = check_writable(path)
    # A folder, so that it also catches the temporary files of the library that writes.
    folder = target.with_name(f".{uuid.uuid4().hex}.partial")
    with naming(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(target.parent)
        with locked(folder):
            try:
                folder.mkdir()
                yield (scratch := folder / "new")
                with suppress(FileNotFoundError):
                    shutil.copymode(target, scratch)
                scratch.replace(target)
            finally:
                shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned(folder: Path) -> None:
    """Delete what killed writers left. A live one holds its lock."""
    for left in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError), locked(left, seconds=0):
            shutil.rmtree(left) if left.is_dir() else left.unlink()


class NewerFormat(ValueError):
    """A file comes from a later release. It is not damaged, so nothing may overwrite it."""


def check_format(path: PathLike, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{path} has format {found}, and this release reads up to {known}. "
            "Upgrade esa from its repository; the package of this name on PyPI is another project."
        )

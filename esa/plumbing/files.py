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

_PACKAGE = Path(__file__).parents[1]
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


def existing(source: PathLike) -> Path:
    if not (path := Path(source).expanduser()).exists() or source == "":
        raise FileNotFoundError(f"There is no folder or file at {str(source)!r}.")
    return path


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
    with naming(path), tempfile.TemporaryFile(suffix=".partial", dir=nearest):
        return target


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """An error of the system, such as a full disk, names this path and not a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno is None or (error.filename and ".partial" not in str(error.filename)):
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
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, which also catches the temporary files of the library that writes."""
    parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(parent)
    with locked(folder := parent / f".{uuid.uuid4().hex}.partial"):
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic(path: PathLike, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, or the file that it links to, only if the block finishes.

    It gets the permissions of `like`, or else of the file that it replaces.
    """
    target = check_writable(path)
    like = like or target
    with naming(path), _scratch_folder(target.parent) as folder:
        create(scratch := folder / "new", like)
        yield scratch
        copy_permissions(like, scratch)
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    _settle(target.parent)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose entries move into the folder `path` only if the block finishes."""
    target = path.resolve()
    existed = target.exists()  # Then it may be a drive of its own, or someone's working folder.
    with naming(path), _scratch_folder(target if existed else target.parent) as folder:
        yield folder
        if not existed:
            folder.rename(target)
            return
        for entry in list(folder.iterdir()):
            entry.rename(target / entry.name)


def create(path: Path, like: Path) -> None:
    """An empty file that nobody can read who cannot read `like`, if that exists."""
    path.touch(like.stat().st_mode & 0o666 | 0o600 if like.exists() else 0o666)


def copy_permissions(source: Path, target: Path) -> None:
    """As far as the system allows. A network share may refuse all of it."""
    with suppress(OSError):
        status = source.stat()
        for owner in (-1, status.st_uid) if hasattr(os, "chown") else ():
            with suppress(OSError):
                os.chown(target, owner, status.st_gid)
        of_another_group = stat.S_IRWXG if target.stat().st_gid != status.st_gid else 0
        target.chmod(stat.S_IMODE(status.st_mode) & ~of_another_group | stat.S_IWUSR)


def _settle(folder: Path) -> None:
    """Make a rename outlast a power cut. It has happened by now, so a failure here is none of the write."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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

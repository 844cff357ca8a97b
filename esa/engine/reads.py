"""The files that a user's code reads, such as its configuration. Its runs hold only while those stay the same."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from esa.plumbing.files import cache_folder, version_of

Reads = dict[str, str | None]
"""For each path, as it was opened, the digest of the file. None if there was none."""

_NOT_THE_USERS = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "/dev", "/etc", "/proc", "/sys")
_noting: ContextVar[tuple[Reads, set[str]] | None] = ContextVar("noting", default=None)


@contextmanager
def _noted_in(notes: tuple[Reads, set[str]] | None) -> Iterator[None]:
    token = _noting.set(notes)
    try:
        yield
    finally:
        _noting.reset(token)


@contextmanager
def noting_reads() -> Iterator[Reads]:
    """Fills in the files that the block reads. One that it also writes, such as a log, is no input."""
    _listen()
    reads, written = Reads(), set[str]()
    with _noted_in((reads, written)):
        yield reads
    for path in written:
        reads.pop(path, None)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (notes := _noting.get()) is None or isinstance(arguments[0], int):
        return
    (reads, written), path = notes, os.fsdecode(arguments[0])
    if arguments[2] & (os.O_WRONLY | os.O_RDWR):
        written.add(path)
    elif path not in reads and _is_input(Path(path).absolute()):
        reads[path] = _digest(path)


def _is_input(path: Path) -> bool:
    is_code = path.suffix in (".py", ".pyc") or {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_code or path.is_dir() or any(map(path.is_relative_to, (*_NOT_THE_USERS, str(cache_folder())))))


def are_unchanged(reads: Mapping[str, str | None]) -> bool:
    return all(_digest(path) == digest for path, digest in reads.items())


def _digest(path: str) -> str | None:
    return _of_version(Path(path).absolute(), version_of(Path(path))) if os.access(path, os.R_OK) else None


@cache
def _of_version(path: Path, _version: object) -> str | None:
    if not path.is_file():
        return None
    with _noted_in(None), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]

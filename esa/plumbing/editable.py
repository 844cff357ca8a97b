"""The one way to write output for people. It never replaces a file that it did not write, or that was edited."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from esa.plumbing.files import PathLike, atomic, check_writable


def _receipt(file: Path) -> Path:
    """A hidden file that holds the digest of what was last written."""
    return file.with_name(f".{file.name}.sha256")


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def check_unedited(path: PathLike, coming: bytes = b"") -> Path:
    """The file that `path` leads to, if it holds only what was last written there, or what is coming."""
    file = check_writable(path)
    content = file.read_bytes() if file.exists() else b""
    written = _receipt(file).read_bytes() if _receipt(file).exists() else None
    if content not in (b"", coming) and _digest(content) != written:
        raise FileExistsError(
            f"{path} may hold your edits, so it was left as it is. Move it, or write to another name."
        )
    return file


def write_outputs(contents: Mapping[Path, bytes], like: Path | None = None) -> None:
    """No file is replaced until all have been checked and written. New ones get the permissions of `like`."""
    files = {check_unedited(path, content): content for path, content in contents.items()}
    with ExitStack() as stack:
        for file, content in files.items():
            stack.enter_context(atomic(_receipt(file))).write_bytes(_digest(content))
            stack.enter_context(atomic(file, None if file.exists() else like)).write_bytes(content)

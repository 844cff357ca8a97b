"""CSV files that a person is meant to edit. Writing one again must not wipe out their work."""

import hashlib
from pathlib import Path

import pandas as pd

from esa.data.csvfile import csv_bytes
from esa.files import PathLike, atomic, check_writable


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


def write_editable(table: pd.DataFrame, path: PathLike) -> None:
    content = csv_bytes(table)
    file = check_unedited(path, content)
    with atomic(_receipt(file)) as receipt, atomic(file) as scratch:
        receipt.write_bytes(_digest(content))
        scratch.write_bytes(content)

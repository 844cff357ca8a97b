"""Pretrained weights inside a model file, so that it needs no hub or folder later."""

import atexit
import hashlib
import shutil
import tempfile
from pathlib import Path

import torch
from torch import Tensor

from esa.files import atomic, cache_folder
from esa.stems.pretrained import MODEL_SUFFIXES, local_folder


def pack(weights: str) -> dict[str, Tensor]:
    files = sorted(path for path in local_folder(weights).iterdir() if path.suffix in MODEL_SUFFIXES)
    return {path.name: torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8) for path in files}


def unpack(files: dict[str, Tensor]) -> str:
    """A folder that holds these files: in the cache, or else a temporary one."""
    digest = hashlib.sha256()
    for name, content in files.items():
        if Path(name).name != name or Path(name).suffix not in MODEL_SUFFIXES:
            raise ValueError(f"A model's weights cannot include a file named {name!r}.")
        digest.update(content.numpy().data)
    try:
        return _written(files, cache_folder() / "weights" / digest.hexdigest()[:16])
    except OSError:
        atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
        return _written(files, Path(folder))


def _written(files: dict[str, Tensor], folder: Path) -> str:
    for name, content in files.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != content.numpy().tobytes():
            with atomic(folder / name) as scratch:
                scratch.write_bytes(content.numpy().data)
    return str(folder)

"""Pretrained weights inside a model file, so that it needs no hub or folder later."""

import atexit
import hashlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from esa.plumbing.files import atomic, cache_folder
from esa.stems.hub import Unavailable, is_needed, local_folder
from esa.stems.mobilenet import MobileNetStem

Files = dict[str, Tensor]


def check_mobilenet(source: str) -> None:
    """Fetch its weights before any image is read. Once the model has learned, they are part of its state."""
    try:
        MobileNetStem(source).fit()
    except Unavailable as error:
        advice = 'Without a network, start the model with --backbone patches, or backbone="patches".'
        raise Unavailable(f"{str(error).rstrip('.')}. {advice}") from None


def pack(weights: str) -> Files:
    files = sorted(path for path in local_folder(weights).iterdir() if is_needed(path.name))
    return {path.name: torch.from_numpy(np.fromfile(path, np.uint8)) for path in files}


def needed(files: Files) -> Files:
    """An older model file may hold others too. No name that is needed leads out of a folder."""
    return {name: content for name, content in files.items() if is_needed(name)}


def unpack(files: Files) -> str:
    """A folder that holds these files: in the cache, or else a temporary one."""
    digest = hashlib.sha256()
    for content in files.values():
        digest.update(content.numpy().data)
    try:
        return _written(files, cache_folder() / "weights" / digest.hexdigest()[:16])
    except OSError:
        atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
        return _written(files, Path(folder))


def _written(files: Files, folder: Path) -> str:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The model may be private.
    for name, content in files.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != content.numpy().tobytes():
            with atomic(folder / name) as scratch:
                scratch.write_bytes(content.numpy().data)
    return str(folder)

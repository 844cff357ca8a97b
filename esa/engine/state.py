"""A learner's state as one safetensors file: tensors, with the plain values in its header. No pickle."""

import json
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from esa.plumbing.files import NewerFormat, PathLike, atomic, check_format

FORMAT = 2
State = dict[str, Any]


class Damaged(ValueError):
    pass


def _encode(value: Any, store: Callable[[Tensor], str]) -> Any:
    if isinstance(value, Tensor):
        return {"tensor": store(value)}
    if isinstance(value, dict):
        return {"dict": [[key, _encode(item, store)] for key, item in value.items()]}
    return [_encode(item, store) for item in value] if isinstance(value, list | tuple) else value


def _decode(value: Any, tensors: dict[str, Tensor]) -> Any:
    match value:
        case {"tensor": name}:
            return tensors[name]
        case {"dict": items}:
            return {key: _decode(item, tensors) for key, item in items}
        case list():
            return [_decode(item, tensors) for item in value]
    return value


def _flatten(state: State) -> tuple[Any, dict[str, Tensor]]:
    tensors: dict[str, Tensor] = {}

    def store(tensor: Tensor) -> str:
        name = str(len(tensors))
        tensors[name] = tensor.detach()
        return name

    return _encode(state, store), tensors


def _checksum(layout: str, tensors: dict[str, Tensor], version: int = FORMAT) -> str:
    checksum = zlib.crc32(layout.encode())
    for name in sorted(tensors):
        if version > 1:
            checksum = zlib.crc32(f"{name} {tensors[name].dtype} {list(tensors[name].shape)}".encode(), checksum)
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return str(checksum)


def count_bytes(state: State) -> int:
    return sum(tensor.nbytes for tensor in _flatten(state)[1].values())


def save_state(state: State, path: PathLike, like: Path | None = None) -> None:
    tree, tensors = _flatten(state)
    layout = json.dumps(tree)
    # Copies, because safetensors refuses tensors that share storage.
    tensors = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    with atomic(path, like) as scratch:
        usual_mode = scratch.stat().st_mode  # safetensors would let only the owner read the file.
        try:
            save_file(
                tensors, scratch, {"format": str(FORMAT), "layout": layout, "checksum": _checksum(layout, tensors)}
            )
        except SafetensorError as error:
            raise OSError(f"{path} could not be written: {error}") from None
        with suppress(OSError):  # A network share may refuse.
            scratch.chmod(usual_mode)


def checksum_in(path: PathLike) -> str | None:
    """The checksum in a file's header, if there is a file with one."""
    try:
        with safe_open(path, "pt") as file:
            return (file.metadata() or {}).get("checksum")
    except (SafetensorError, OSError):
        return None


def load_state(path: PathLike) -> State:
    """Read a state back. A damaged file raises ValueError."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        version = int(header["format"])
        check_format(path, version, FORMAT)
        if header["checksum"] != _checksum(header["layout"], tensors, version):
            raise SafetensorError("wrong checksum")
    except NewerFormat:
        raise
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise Damaged(f"{path} is damaged ({error})") from None
    return _decode(json.loads(header["layout"]), tensors)


def checkpoint(state: State, path: Path) -> None:
    """Save a state that the run can do without."""
    try:
        save_state(state, path)
    except OSError:
        warnings.warn(f"{path.parent} is read-only or full, so an interrupted run will start again.", stacklevel=2)


def saved_checkpoint(path: Path) -> State | None:
    try:
        return load_state(path)
    except OSError:
        return None
    except NewerFormat:
        raise
    except ValueError as error:
        warnings.warn(f"{error}. The run starts again.", stacklevel=2)
        return None

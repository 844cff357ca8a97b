"""A learner's state as one safetensors file: tensors, with the plain values in its header. No pickle."""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from esa.plumbing.files import NewerFormat, PathLike, atomic
from esa.plumbing.statefile import FORMAT, Raw, State, checksum, read_state


def _encode(value: Any, store: Callable[[Tensor], str]) -> Any:
    if isinstance(value, Tensor):
        return {"tensor": store(value)}
    if isinstance(value, dict):
        return {"dict": [[key, _encode(item, store)] for key, item in value.items()]}
    return [_encode(item, store) for item in value] if isinstance(value, list | tuple) else value


def _flatten(state: State) -> tuple[Any, dict[str, Tensor]]:
    tensors: dict[str, Tensor] = {}

    def store(tensor: Tensor) -> str:
        name = str(len(tensors))
        tensors[name] = tensor.detach()
        return name

    return _encode(state, store), tensors


def _raw(tensor: Tensor) -> Raw:
    data = tensor.flatten().view(torch.uint8).numpy().data
    return Raw(str(tensor.dtype).removeprefix("torch."), list(tensor.shape), data)


def _tensor(raw: Raw) -> Tensor:
    dtype = getattr(torch, raw.dtype)
    return (torch.frombuffer(raw.data, dtype=dtype) if raw.data else torch.empty(0, dtype=dtype)).view(raw.shape)


def count_bytes(state: State) -> int:
    return sum(tensor.nbytes for tensor in _flatten(state)[1].values())


def save_state(state: State, path: PathLike, like: Path | None = None) -> None:
    tree, tensors = _flatten(state)
    layout = json.dumps(tree)
    # Copies, because safetensors refuses tensors that share storage.
    tensors = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    total = checksum(layout, {name: _raw(tensor) for name, tensor in tensors.items()})
    with atomic(path, like) as scratch:
        usual_mode = scratch.stat().st_mode  # safetensors would let only the owner read the file.
        try:
            save_file(tensors, scratch, {"format": str(FORMAT), "layout": layout, "checksum": total})
        except SafetensorError as error:
            raise OSError(f"{path} could not be written: {error}") from None
        with suppress(OSError):  # A network share may refuse.
            scratch.chmod(usual_mode)


def load_state(path: PathLike) -> State:
    """Read a state back. A damaged file raises ValueError."""
    return read_state(path, _tensor)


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

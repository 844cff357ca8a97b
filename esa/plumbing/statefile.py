"""Reading a state's safetensors file without torch. Its header holds the plain values and a checksum."""

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, deserialize, safe_open

from esa.plumbing.files import NewerFormat, PathLike, check_format

FORMAT = 2
State = dict[str, Any]
_FLOATS = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}
_IN_TORCH = _FLOATS | {"I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8", "U8": "uint8", "BOOL": "bool"}


class Damaged(ValueError):
    pass


class Raw(NamedTuple):
    """A tensor as the file holds it."""

    dtype: str
    shape: list[int]
    data: memoryview


def checksum(layout: str, tensors: Mapping[str, Raw], version: int = FORMAT) -> str:
    total = zlib.crc32(layout.encode())
    for name, (dtype, shape, data) in sorted(tensors.items()):
        if version > 1:
            total = zlib.crc32(f"{name} torch.{dtype} {shape}".encode(), total)
        total = zlib.crc32(data, total)
    return str(total)


def checksum_in(path: PathLike) -> str | None:
    """The checksum in a file's header, if there is a file with one."""
    try:
        with safe_open(path, "numpy") as file:
            return (file.metadata() or {}).get("checksum")
    except (SafetensorError, OSError):
        return None


def read_state(path: PathLike, as_tensor: Callable[[Raw], Any] = lambda raw: raw) -> State:
    """A damaged file raises `Damaged`."""
    try:
        with safe_open(path, "numpy"):  # It refuses any other large file before that is read.
            content = Path(path).read_bytes()
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")]).get("__metadata__") or {}
        check_format(path, version := int(header["format"]), FORMAT)
        tensors = {
            name: Raw(_IN_TORCH[each["dtype"]], each["shape"], memoryview(each["data"]))
            for name, each in deserialize(content)
        }
        if header["checksum"] != checksum(header["layout"], tensors, version):
            raise SafetensorError("wrong checksum")
    except NewerFormat:
        raise
    except (SafetensorError, KeyError, ValueError) as error:
        raise Damaged(f"{path} is damaged ({error})") from None
    return _decoded(json.loads(header["layout"]), {name: as_tensor(raw) for name, raw in tensors.items()})


def _decoded(value: Any, tensors: dict[str, Any]) -> Any:
    match value:
        case {"tensor": name}:
            return tensors[name]
        case {"dict": items}:
            return {key: _decoded(item, tensors) for key, item in items}
        case list():
            return [_decoded(item, tensors) for item in value]
    return value

"""The device to train on, its precision, and the processor's cores."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch

MOST_THREADS = 4  # More would queue for the interpreter, and each may hold a large image.
Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed = ContextVar("bfloat16", default=True)


def pick_device() -> torch.device:
    """CUDA, else MPS, else the CPU. `ESA_DEVICE` overrides the choice."""
    if chosen := os.environ.get("ESA_DEVICE"):
        return _usable(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _usable(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch has a kind for each way to lack one.
        cause = str(error).splitlines()[0]
        raise ValueError(f"ESA_DEVICE is {name!r}, which torch cannot use here. Try cpu or cuda. {cause}") from None


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if not _allowed.get():
        return False
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.cpu._is_avx512_bf16_supported()
    )


@contextmanager
def without_bfloat16() -> Iterator[None]:
    token = _allowed.set(False)
    try:
        yield
    finally:
        _allowed.reset(token)


def keep_freed_memory() -> None:
    """glibc would return a step's large tensors to the system, and fetching them again takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, with the cores shared out among them. It is for steps too small for torch to split."""
    cores = torch.get_num_threads()
    if cores == 1 or len(items) == 1:
        return list(map(work, items))
    threads = min(cores, MOST_THREADS)
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(cores)

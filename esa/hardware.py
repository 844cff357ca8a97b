"""The device to train on, and its precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_allowed = ContextVar("bfloat16", default=True)


def pick_device() -> torch.device:
    """CUDA, else MPS, else the CPU. `ESA_DEVICE` overrides the choice."""
    if chosen := os.environ.get("ESA_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if not _allowed.get():
        return False
    if device.type == "cuda":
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

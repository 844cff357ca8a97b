"""What a run was made with."""

import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from esa.hardware import has_bfloat16


@cache
def _commit() -> str | None:
    """The checkout's commit, marked where the package has uncommitted changes."""
    root = Path(__file__).parents[2]

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout.strip()

    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    return git("rev-parse", "--short=12", "HEAD") + ("+changes" if git("status", "--porcelain", "esa") else "")


@cache
def _cpu_info() -> dict[str, str]:
    """What Linux says of the processor. Elsewhere it is empty."""
    file = Path("/proc/cpuinfo")
    lines = file.read_text().splitlines() if file.exists() else []
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def provenance(device: torch.device) -> dict[str, Any]:
    return {
        "commit": _commit(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("esa", "torch", "numpy")},
        "processor": _cpu_info().get("model name") or platform.processor() or platform.machine(),
        # A cloud gives one name to processors of several generations, whose speeds differ twofold.
        "generation": "/".join(_cpu_info().get(name, "") for name in ("cpu family", "model")),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "bfloat16": has_bfloat16(device),
        "threads": torch.get_num_threads(),
    }

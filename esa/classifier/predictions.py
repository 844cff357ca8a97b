"""The table of predictions for a list of files."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from esa.data.depth import Scale
from esa.data.pictures import NEARLY_BLACK, Unreadable, darkness_warnings, read_picture
from esa.progress import counted

FILES_AT_ONCE = 512
RANKS = ("", "_2", "_3")
COLUMNS = ["path", *(name + rank for rank in RANKS for name in ("label", "confidence")), "problem"]


def prediction_table(
    files: Sequence[Path],
    side: int,
    classes: Sequence[str],
    probabilities: Callable[[Tensor], Tensor],
    scale: Scale | None = None,
) -> pd.DataFrame:
    rows: list[dict[str, Any]] = [{"path": str(path), "problem": ""} for path in files]
    dark = []
    with counted(None, "Predicting", total=len(files)) as bar:
        for start in range(0, len(files), FILES_AT_ONCE):
            pictures, chunk = {}, range(start, min(start + FILES_AT_ONCE, len(files)))
            for index in chunk:
                try:
                    pictures[index] = read_picture(files[index], (side, side), scale)
                except Unreadable as reason:
                    rows[index]["problem"] = str(reason)
            if pictures:
                images = torch.from_numpy(np.stack(list(pictures.values()))).permute(0, 3, 1, 2)
                best = probabilities(images).topk(min(len(RANKS), len(classes)))
                for index, shares, columns in zip(
                    pictures, best.values.tolist(), best.indices.tolist(), strict=True
                ):
                    for rank, share, column in zip(RANKS, shares, columns, strict=False):
                        rows[index] |= {f"label{rank}": classes[column], f"confidence{rank}": share}
            dark += [files[index] for index, pixels in pictures.items() if pixels.max() < NEARLY_BLACK]
            bar.update(len(chunk))
    for note in darkness_warnings(dark, len(files)):
        warnings.warn(note, stacklevel=3)
    return pd.DataFrame(rows, columns=COLUMNS)

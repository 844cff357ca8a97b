"""The table of predictions for a list of files."""

import warnings
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from esa.classifier.reading import Reading
from esa.images.decoding import Unreadable
from esa.images.pictures import NEARLY_BLACK, darkness_warnings, each_file
from esa.images.scenes import is_blank, thumbnail
from esa.plumbing.progress import counted

FILES_AT_ONCE = 512
RANKS = ("", "_2", "_3")
COLUMNS = ["path", *(name + rank for rank in RANKS for name in ("label", "confidence")), "problem", "unfamiliar"]


def prediction_table(
    files: Sequence[Path],
    reading: Reading,
    classes: Sequence[str],
    verdicts: Callable[[Tensor], tuple[Tensor, Tensor]],
    with_blanks: Callable[[], Container[str]],
) -> pd.DataFrame:
    """`verdicts` gives each image's probabilities, and whether it is unfamiliar. So is a blank one, as a rule."""
    rows: list[dict[str, Any]] = [{"path": str(path), "problem": "", "unfamiliar": False} for path in files]
    dark = []
    with counted(None, "Predicting", total=len(files)) as bar:
        for start in range(0, len(files), FILES_AT_ONCE):
            pictures, chunk = {}, range(start, min(start + FILES_AT_ONCE, len(files)))
            for index, picture in enumerate(each_file(reading.pixels, files[start : chunk.stop]), start):
                if isinstance(picture, Unreadable):
                    rows[index]["problem"] = str(picture)
                else:
                    pictures[index] = picture
            if pictures:
                images = torch.from_numpy(np.stack(list(pictures.values()))).permute(0, 3, 1, 2)
                shares, unfamiliar = verdicts(images)
                best = shares.topk(min(len(RANKS), len(classes)))
                for index, top, columns in zip(pictures, best.values.tolist(), best.indices.tolist(), strict=True):
                    for rank, share, column in zip(RANKS, top, columns, strict=False):
                        rows[index] |= {f"label{rank}": classes[column], f"confidence{rank}": share}
                for (index, pixels), strange in zip(pictures.items(), unfamiliar.tolist(), strict=True):
                    blank = is_blank(thumbnail(pixels)) and rows[index]["label"] not in with_blanks()
                    rows[index]["unfamiliar"] = strange or blank
            dark += [files[index] for index, pixels in pictures.items() if pixels.max() < NEARLY_BLACK]
            bar.update(len(chunk))
    for note in darkness_warnings(dark, len(files)):
        warnings.warn(note, stacklevel=3)
    return pd.DataFrame(rows, columns=COLUMNS)


def listed_in(file: Path, predictions: pd.DataFrame) -> pd.DataFrame:
    """As they are written into that file, from whose folder a listed path counts."""
    if file.parent.resolve() != Path.cwd().resolve():
        predictions = predictions.assign(path=[str(Path(each).absolute()) for each in predictions["path"]])
    return predictions.round(4)

"""The table of predictions for a list of files."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from esa.classifier import confidence
from esa.classifier.features import encoded
from esa.classifier.knowledge import Knowledge
from esa.classifier.reading import Reading
from esa.images.decoding import Unreadable
from esa.images.pictures import NEARLY_BLACK, darkness_warnings, each_file
from esa.images.scenes import is_blank, thumbnail
from esa.plumbing.progress import counted

FILES_AT_ONCE = 512
RANKS = ("", "_2", "_3")
COLUMNS = ["path", *(name + rank for rank in RANKS for name in ("label", "confidence")), "problem", "unfamiliar"]


class Labeller:
    """`prior` gives each class's weight, on any scale."""

    def __init__(self, knowledge: Knowledge, prior: Tensor | None = None) -> None:
        self.knowledge, self.prior, self.judge = knowledge, prior, knowledge.judge()
        # An older file has no levels of strangeness, but has the held-out images that give them.
        self._levels = (knowledge if knowledge.calibration.levels else knowledge.calibrated()).calibration
        self.on_batch: Callable[[Tensor], object] = lambda looks: None
        """It gets what tells the images apart: their centred features, or else their scores."""

    def rows(self, inputs: Tensor) -> list[dict[str, Any]]:
        """For images or their features: the best three labels with their confidences, and `unfamiliar`."""
        classes, inputs = self.knowledge.learner.classes, encoded(self.knowledge.learner, inputs)
        verdicts = self.judge(inputs)
        self.on_batch(self.judge.centred(inputs) if inputs.ndim == 2 else verdicts.scores.softmax(1))
        shares = confidence.probabilities(verdicts.scores, self.knowledge.calibration.temperature, self.prior)
        best = shares.topk(min(len(RANKS), len(classes)))
        rows = [{"unfamiliar": each} for each in self._levels.unfamiliar(self.judge, verdicts).tolist()]
        for row, top, columns in zip(rows, best.values.tolist(), best.indices.tolist(), strict=True):
            for rank, share, column in zip(RANKS, top, columns, strict=False):
                row |= {f"label{rank}": classes[column], f"confidence{rank}": share}
        return rows

    def table(self, files: Sequence[Path], reading: Reading) -> pd.DataFrame:
        rows: list[dict[str, Any]] = [{"path": str(path), "problem": "", "unfamiliar": False} for path in files]
        dark = []
        with counted(None, "Predicting", total=len(files)) as bar:
            for start in range(0, len(files), FILES_AT_ONCE):
                pictures, chunk = {}, files[start : start + FILES_AT_ONCE]
                for index, picture in enumerate(each_file(reading.pixels, chunk), start):
                    if isinstance(picture, Unreadable):
                        rows[index]["problem"] = str(picture)
                    else:
                        pictures[index] = picture
                for index, row in zip(pictures, self._of_pictures(list(pictures.values())), strict=True):
                    rows[index] |= row
                dark += [files[index] for index, pixels in pictures.items() if pixels.max() < NEARLY_BLACK]
                bar.update(len(chunk))
        for note in darkness_warnings(dark, len(files)):
            warnings.warn(note, stacklevel=3)
        return pd.DataFrame(rows, columns=COLUMNS)

    def _of_pictures(self, pictures: list[np.ndarray]) -> list[dict[str, Any]]:
        rows = self.rows(torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)) if pictures else []
        for row, pixels in zip(rows, pictures, strict=True):
            row["unfamiliar"] |= (
                is_blank(thumbnail(pixels)) and row["label"] not in self.knowledge.ledger.with_blanks
            )
        return rows


def usable(source: object, predictions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of the files that could be read, and the path of each other one with the reason."""
    failed = predictions["problem"] != ""
    skipped = predictions.loc[failed, ["path", "problem"]].rename(columns={"problem": "reason"})
    if failed.all():
        raise ValueError("{} holds no usable image. {}: {}.".format(source, *skipped.iloc[0]))
    return predictions[~failed].reset_index(drop=True), skipped


def listed_in(file: Path, predictions: pd.DataFrame) -> pd.DataFrame:
    """As they are written into that file, from whose folder a listed path counts."""
    if file.parent.resolve() != Path.cwd().resolve():
        predictions = predictions.assign(path=[str(Path(each).absolute()) for each in predictions["path"]])
    return predictions.round(4)

"""Taking mistakes back. SLDA keeps sums by class and a moment that ignores labels, so it can do so exactly."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from scipy.linalg import lapack
from torch import Tensor
from torch.nn import functional as F

from esa.engine.learner import Learner
from esa.methods.slda import SLDA


@dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """What `Classifier.correct` did."""

    moved: pd.DataFrame
    """The path of each image whose label changed, with the old and the new one."""
    skipped: pd.DataFrame
    """The path of each file that was left out, and the reason."""
    notes: Sequence[str] = ()
    """Sentences on class names that were read as others, or that look like others."""

    @property
    def summary(self) -> str:
        moves = Counter(zip(self.moved["old"], self.moved["new"], strict=True))
        lines = [f"{count:,} from {old!r} to {new!r}." for (old, new), count in moves.most_common()]
        return "\n".join([f"Corrected: {len(self.moved):,}. Skipped: {len(self.skipped):,}.", *lines, *self.notes])

    def __repr__(self) -> str:
        return self.summary


def closed_form(learner: Learner, wish: str) -> SLDA:
    if not isinstance(learner, SLDA):
        raise ValueError(
            f"A model of the method {learner.name} cannot {wish}, since its weights mix all that it has learned. "
            "Only the SLDA methods can. Go back to an earlier model file, or start a new one."
        )
    return learner


def move(learner: SLDA, features: Tensor, old: Sequence[str], new: Sequence[str] | None) -> None:
    """Count learned images towards other classes, or towards none."""
    learner.classes = learner.classes + sorted(set(new or ()) - set(learner.classes))
    novel, columns = len(learner.classes) - len(learner.sums), {name: at for at, name in enumerate(learner.classes)}
    learner.sums = F.pad(learner.sums, (0, 0, 0, novel))
    learner.counts = F.pad(learner.counts.sum(0, keepdim=True), (0, novel))
    for names, sign in ((old, -1), (new, 1)):
        if names:
            rows = torch.tensor([columns[name] for name in names])
            learner.sums.index_add_(0, rows, features.float(), alpha=sign)
            learner.counts += sign * rows.bincount(minlength=len(columns))


def unlearn(learner: SLDA, features: Tensor, labels: Sequence[str]) -> None:
    move(learner, features, labels, None)
    _leave_the_moment(learner, features.float())
    regroup(learner, {})


def _leave_the_moment(learner: SLDA, rows: Tensor) -> None:
    learner.moment = torch.from_numpy(lapack.ssfrk(*rows.T.shape, -1, rows.numpy().T, 1, learner.moment.numpy()))


def regroup(learner: SLDA, into: Mapping[str, str | None]) -> None:
    """Merge classes into others, or drop those that map to None. Classes left without images go too."""
    sizes = learner.counts.sum(0)
    targets = [into.get(name, name) if size else None for name, size in zip(learner.classes, sizes, strict=True)]
    if dropped := [at for at, name in enumerate(targets) if name is None and sizes[at]]:
        # Their means leave the moment. Their scatter cannot, without the images.
        _leave_the_moment(learner, learner.sums[dropped] / sizes[dropped, None].sqrt())
    kept = [at for at, name in enumerate(targets) if name is not None]
    learner.classes = list(dict.fromkeys(name for name in targets if name is not None))
    columns = {name: at for at, name in enumerate(learner.classes)}
    rows = torch.tensor([columns[name] for name in targets if name is not None])
    learner.sums = learner.sums.new_zeros(len(columns), learner.sums.shape[1]).index_add_(
        0, rows, learner.sums[kept]
    )
    learner.counts = sizes.new_zeros(len(columns)).index_add_(0, rows, sizes[kept])[None]

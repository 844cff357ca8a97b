"""What a model's confidence means, and from which strangeness on it calls an image unfamiliar."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from esa.classifier import confidence
from esa.classifier.judge import Judge, Verdicts
from esa.classifier.trials import FEW, GAPS, IF_UNMET, together

FLAGGED = 0.05
MARGIN = 1.4  # The misfit flags that share of known images. The distance is for what lies well beyond them.
MARGIN_IN_TURN = 1.15  # Those trials are of a model with a third fewer images, so their distances run long.
FEWEST_FOR_A_LEVEL = 2
NAMED, LATER, HELD, IN_TURN, LEARNED = "named", "later", "held", "in turn", "learned"
SOURCES = {
    NAMED: "images that you named for evaluation",
    LATER: "images of later months, before they were learned",
    HELD: "held-out images from the same folders as the learned ones",
    IN_TURN: "learned images, left out in turn",
    LEARNED: "learned images",
}
"""Where trials come from, the least flattering first."""


def enough_of(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The first of these trials, with as many of the next as it takes to have more than a few."""
    trials = together([])
    for each in tables:
        if len(trials := together([trials, each]).drop_duplicates("id")) >= FEW:
            break
    return trials


def _passed_by_few(values: pd.Series) -> float:
    return float(np.quantile(values, 1 - FLAGGED, method="weibull"))


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    levels: list[float] | None = None
    """For each measure of strangeness. Learned images look too familiar to give them."""
    catches: float | None = None
    """The share of a class's images that would be flagged if the model lacked it, as a mean over classes."""
    sources: dict[str, int] = field(default_factory=dict)

    @classmethod
    def fitted(cls, judge: Judge, trials: pd.DataFrame, own: pd.DataFrame) -> "Calibration":
        """`own` are trials of this very model, if it has enough. An earlier one's distances are far longer."""
        right = torch.tensor((trials["truth"] == trials["label"]).tolist())
        temperature = judge.scale * confidence.fit_temperature(torch.tensor(trials[GAPS].to_numpy()), right)
        sources = dict(Counter(trials["source"]))
        if len(trials) < FEWEST_FOR_A_LEVEL or LEARNED in sources:
            return cls(temperature, sources=sources)
        margin = MARGIN_IN_TURN if (own["source"] == IN_TURN).mean() > 0.5 else MARGIN
        levels = [_passed_by_few(trials["misfit"]), margin * _passed_by_few(own["distance"])]
        unmet = trials.dropna(subset=IF_UNMET)
        caught = (unmet[IF_UNMET] > levels).any(axis=1).groupby(unmet["truth"]).mean()
        return cls(temperature, levels, float(caught.mean()) if len(caught) else None, sources)

    def unfamiliar(self, judge: Judge, verdicts: Verdicts) -> Tensor:
        strange = judge.strangeness(verdicts) > torch.tensor(self.levels or torch.inf)
        return strange.any(1) | verdicts.claimed.any(1)

    @property
    def sentences(self) -> list[str]:
        if not self.sources:
            return []
        basis = " and ".join(f"{count:,} {SOURCES[name]}" for name, count in self.sources.items())
        is_rough, flatters = sum(self.sources.values()) < FEW, bool(self.sources.keys() - {NAMED, LATER})
        doubts = " and ".join(["rough"] * is_rough + ["too high"] * flatters)
        lines = [f"Confidence is fitted on {basis}" + (f", so it may be {doubts}." if doubts else ".")]
        if self.levels is None:
            return [*lines, "With so few images, only blank frames can be flagged as unfamiliar."]
        if self.catches is not None:
            lines += [
                f"By leaving each class out, it expects to flag {self.catches:.0%} of a new class's images, "
                "but fewer of a look-alike's."
            ]
        return lines

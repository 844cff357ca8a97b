"""Paired comparisons: the 95% interval of per-seed differences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from operator import attrgetter
from statistics import mean, stdev

import pandas as pd
from scipy.special import stdtrit

from esa.report.measures import Runs, measures
from esa.runs.record import Run

HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "cannot tell"


@dataclass(frozen=True)
class Difference:
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, differences: Sequence[float]) -> "Difference":
        """Student's t interval. One seed gives no bound at all."""
        count, centre = len(differences), mean(differences)
        margin = float(stdtrit(count - 1, 0.975)) * stdev(differences) / count**0.5 if count > 1 else inf
        return cls(centre, centre - margin, centre + margin)

    @property
    def verdict(self) -> str:
        """On the claim that the difference is positive."""
        return HOLDS if self.low > 0 else FAILS if self.high < 0 else UNCLEAR

    def __str__(self) -> str:
        return f"{self.mean:+z.1f}" + (f" ({self.low:+.1f} to {self.high:+.1f})" if self.high < inf else "")


def paired(
    first: Sequence[Run],
    second: Sequence[Run],
    measure: Callable[[Run], float] = attrgetter("accuracy"),
    across_splits: bool = False,
) -> Difference:
    """First minus second, seed by seed. Both must have trained on the same split, unless `across_splits`."""
    first, second = (sorted(runs, key=attrgetter("experiment.seed")) for runs in (first, second))
    seeds, other_seeds = ([run.experiment.seed for run in runs] for runs in (first, second))
    if not seeds or seeds != other_seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"Pairing needs one run per seed on each side, not seeds {seeds} and {other_seeds}.")
    pairs = list(zip(first, second, strict=True))
    for one, other in pairs:
        if one.split_fingerprint != other.split_fingerprint and not across_splits:
            raise ValueError(f"{one.experiment} and {other.experiment} trained on different splits.")
    return Difference.of([measure(one) - measure(other) for one, other in pairs])


def differences(
    runs: Runs,
    pairs: Mapping[str, tuple[str, str]],
    measure: Callable[[Run], float] = attrgetter("accuracy"),
) -> pd.DataFrame:
    """A row for each named pair of rows, first minus second, and a column per setting."""
    table = {}
    for setting, rows in measures(runs).groupby("setting", sort=False):
        of = rows.groupby("method")["run"].agg(list)
        table[setting] = {name: paired(of[first], of[second], measure) for name, (first, second) in pairs.items()}
    return pd.DataFrame(table)


def overall(evidence: Iterable[Difference]) -> str:
    """A claim holds if all of its comparisons do, and fails if any of them does."""
    verdicts = {difference.verdict for difference in evidence}
    return FAILS if FAILS in verdicts else HOLDS if verdicts == {HOLDS} else UNCLEAR

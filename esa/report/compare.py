"""Paired comparisons: the 95% interval of per-seed differences, and the verdict on a claim that rests on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from operator import attrgetter
from statistics import mean, stdev

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from esa.engine.from_file import is_file
from esa.report.cells import Cell
from esa.report.measures import Runs, incremental, measures
from esa.runs.record import Run

HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "cannot tell"
REPRODUCED, NOT_REPRODUCED = "reproduced", "not reproduced here"
LEVEL = 0.05


@dataclass(frozen=True)
class Difference(Cell):
    mean: float
    low: float
    high: float
    freedom: float = field(default=inf, compare=False, repr=False)
    """The interval's degrees of freedom."""
    star: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def of(cls, differences: Sequence[float]) -> "Difference":
        """Student's t interval. One seed gives no bound at all."""
        count, centre = len(differences), mean(differences)
        margin = float(stdtrit(count - 1, 1 - LEVEL / 2)) * stdev(differences) / count**0.5 if count > 1 else inf
        return cls(centre, centre - margin, centre + margin, max(count - 1, 1))

    def p_value(self, null: float = 0.0) -> float:
        """Of the two-sided t-test that the true difference is `null`."""
        error = (self.high - self.mean) / float(stdtrit(self.freedom, 1 - LEVEL / 2))
        if not error:
            return float(self.mean == null)
        return 2 * float(stdtr(self.freedom, -abs(self.mean - null) / error))

    @property
    def verdict(self) -> str:
        """On the claim that the difference is positive."""
        return HOLDS if self.low > 0 else FAILS if self.high < 0 else UNCLEAR

    def numbers(self) -> dict[str, float]:
        return {"": self.mean, "low": self.low, "high": self.high}

    def texts(self) -> tuple[str, str]:
        interval = f"({self.low:+.1f} to {self.high:+.1f})" if self.high < inf else ""
        return f"{self.mean:+z.1f}", interval + " *" * self.star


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


def leads(runs: Runs) -> pd.DataFrame:
    """The user's own methods and the subject, or else the first row, less each other incremental row."""
    rows = incremental(runs).drop_duplicates("method")
    names = list(rows["method"])
    own = [name for name, run in zip(names, rows["run"], strict=True) if is_file(run.experiment.method)]
    firsts = list(dict.fromkeys([*own, *rows["method"][rows["role"] == "subject"]])) or names[:1]
    pairs = [(one, other) for at, one in enumerate(firsts, 1) for other in names if other not in firsts[:at]]
    return differences(runs, {f"{one} less {other}": (one, other) for one, other in pairs})


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests stay significant under Holm's correction, which holds the chance of any false alarm to 5%."""
    significant = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] >= LEVEL / (len(p_values) - rank):
            break
        significant[index] = True
    return significant


def against(evidence: Sequence[Difference], margin: float = 0.0) -> list[bool]:
    """Which of a claim's differences lie below −`margin` after Holm's correction."""
    significant = holm([each.p_value(-margin) for each in evidence])
    return [clear and each.mean < -margin for clear, each in zip(significant, evidence, strict=True)]


def judge(evidence: Iterable[Difference], margin: float = 0.0) -> str:
    """The verdict on the claim that every difference lies above −`margin`.

    It needs all of them, so that side needs no correction. One is enough to refute it, so that side does.
    """
    evidence = list(evidence)
    if any(against(evidence, margin)):
        return NOT_REPRODUCED
    return REPRODUCED if evidence and all(each.low > -margin for each in evidence) else UNCLEAR


def starred(table: pd.DataFrame, margin: float = 0.0) -> pd.DataFrame:
    """A claim's differences, with a star on each one that refutes it."""
    cells = list(table.to_numpy().flat)
    marked = [replace(cell, star=refutes) for cell, refutes in zip(cells, against(cells, margin), strict=True)]
    return pd.DataFrame(np.array(marked, object).reshape(table.shape), table.index, table.columns)

"""The evidence on each of the poster's claims. A browser test checks that the chapters show the same figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

import pandas as pd

from esa.report import compare
from esa.report.measures import runs_by_setting
from esa.report.names import method_titles
from esa.runs.record import Run
from esa_book.exhibits import experts
from esa_book.studies.contest import POSTER_BASELINES

Variants = Mapping[str, Sequence[Run]]
VERDICTS = {
    compare.REPRODUCED: "This claim is reproduced.",
    compare.NOT_REPRODUCED: "This claim is not reproduced here.",
    compare.UNCLEAR: "We cannot tell whether this claim holds.",
}
MATCH = 1.0
"""The points by which a method may fall short of another, and still match it."""


def _esa_less(runs: Sequence[Run], methods: Sequence[str]) -> pd.DataFrame:
    """Empty where ESA, or all of the others, did not run. A setting with none of the others gets no column."""
    ran = {run.experiment.method for run in runs}
    others = method_titles([name for name in methods if {name, "esa"} <= ran])
    contested = []
    for group in runs_by_setting(runs).values():
        if any(run.experiment.method in methods for run in group):
            contested += group
    return compare.differences(contested or runs, {f"ESA less {name}": ("ESA", name) for name in others})


def lead_over_baselines(runs: Sequence[Run]) -> pd.DataFrame:
    return _esa_less(runs, POSTER_BASELINES)


def match_with_joint(runs: Sequence[Run]) -> pd.DataFrame:
    return _esa_less(runs, ["joint"])


def help_of_old_heads(variants: Variants) -> pd.DataFrame:
    merged = {title: experts.gain_over_newest(runs) for title, runs in runs_by_setting(variants["ESA"]).items()}
    retrained = compare.differences(variants, {"ESA less one head": ("ESA", "One head")})
    return pd.concat([pd.DataFrame([merged], ["ESA less its newest expert alone"]), retrained])


def lead_over_other_heads(variants: Variants) -> pd.DataFrame:
    others = ("Re-initialised head", "Concatenated heads")
    return compare.differences(variants, {f"ESA less {name.lower()}": ("ESA", name) for name in others})


def forgetting_saved_by_w(variants: Variants) -> pd.DataFrame:
    pair = {"Forgetting without w, less with it": ("No w", "ESA")}
    return compare.differences(variants, pair, attrgetter("forgetting"))


def rise_with_overlap(runs: Sequence[Run]) -> pd.DataFrame:
    """ESA's gain from each overlap to the next. Empty unless the settings differ in their overlap alone."""
    own = [run for run in runs if run.experiment.method == "esa"]
    steps = {}
    if len({replace(run.experiment, overlap="default", seed=1) for run in own}) == 1:
        by_overlap = {group[0].experiment.overlap: group for group in runs_by_setting(own).values()}
        for low, high in pairwise(sorted(by_overlap, key=str)):
            steps[f"Overlap {high} less {low}"] = compare.paired(
                by_overlap[high], by_overlap[low], across_splits=True
            )
    return pd.Series(steps, dtype=object).to_frame("ESA")

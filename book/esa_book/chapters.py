"""What several chapters share: the runs that stand beside a reader's own, and the words of their checks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from esa.notebook import Chapter
from esa.report import compare
from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa_book.studies.deep import stored_like

Differences = compare.Difference | pd.Series | pd.DataFrame


def stored_deep_runs(chapter: Chapter) -> list[Run]:
    """The book's deep runs of this call's settings and methods, for a table to lead with. It never trains."""
    if "recipe" in chapter.given:
        return []
    changed = "seeds" in chapter.given or chapter.values["options"]
    if not (runs := [] if changed else stored_like(chapter.settings, chapter.methods)):
        chapter.say("This call uses the quick recipe alone. For a deep network, set recipe to deep.")
    return runs


def settings_with_table3(chapter: Chapter) -> list[Experiment]:
    """The settings, and Table 3's higher overlaps if the last is on CIFAR-100 and no overlap was named."""
    last = chapter.settings[-1]
    wanted = last.dataset == "cifar100" and chapter.values["overlap"] == ["default"] and not last.split
    return chapter.settings + [replace(last, overlap=share) for share in (0.4, 0.5) if wanted]


def _verdicts(groups: Sequence[Differences]) -> set[str]:
    return {each.verdict for group in groups for each in np.asarray(group, object).flat}


def above_0(*differences: Differences) -> bool:
    """Whether there are differences, and every one's interval lies above 0."""
    return _verdicts(differences) == {compare.HOLDS}


def below_0(*differences: Differences) -> bool:
    return _verdicts(differences) == {compare.FAILS}


def could_be_chance(*differences: Differences) -> bool:
    return _verdicts(differences) == {compare.UNCLEAR}

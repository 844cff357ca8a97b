"""Sentences in Markdown that are true of whatever runs they are given."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from esa.report import compare
from esa.report.measures import Runs, measures
from esa.report.names import method_titles, setting_titles
from esa.runs.experiment import Experiment
from esa.runs.tuning import Where


def as_text(name: object) -> str:
    """A user's name for a dataset or a method, which Markdown must not read as markup."""
    return re.sub(r"[\\`*_\[\]<>#|$&~{}]", lambda sign: f"&#{ord(sign[0])};", " ".join(str(name).split()))


def standing(runs: Runs) -> str:
    """For each setting: the incremental method with the highest mean A, and where ESA stands."""
    lines = []
    for setting, rows in measures(runs).groupby("setting", sort=False):
        mean = rows.groupby("method", sort=False)["A"].mean()
        offline = mean[rows["method"][~rows["incremental"]].unique()]
        ranked = mean.drop(offline.index).sort_values(ascending=False)
        subject = rows["method"][rows["role"] == "subject"].unique()
        line = f"- **{as_text(setting)}.**"
        if len(ranked):
            leads = "leads with" if len(ranked) > 1 else "reaches"
            line += f" {as_text(ranked.index[0])} {leads} {ranked.iloc[0]:.1f}%."
        if len(subject) == 1 and (place := list(ranked.index).index(subject[0])):
            behind = ranked.iloc[0] - ranked.iloc[place]
            line += f" {as_text(subject[0])} is {behind:.1f} points behind, in place {place + 1} of {len(ranked)}."
        elif len(ranked) > 1:
            line += f" {as_text(ranked.index[1])} follows, {ranked.iloc[0] - ranked.iloc[1]:.1f} points behind."
        for name, accuracy in offline.items():
            line += f" {as_text(name)}, which trains on all the data at once, reaches {accuracy:.1f}%."
        lines.append(line)
    return "\n".join(lines)


def comparisons(differences: pd.DataFrame) -> str:
    """For each row of paired differences: where its interval lies above 0, below it, or across it."""
    sides = {compare.HOLDS: "above 0", compare.FAILS: "below 0", compare.UNCLEAR: "too close to 0 to tell"}
    lines = []
    for name, row in differences.iterrows():
        parts = (f"{each.mean:+z.1f} on {as_text(setting)}, {sides[each.verdict]}" for setting, each in row.items())
        lines.append(f"- **{as_text(name)}:** {'; '.join(parts)}.")
    return "\n".join(lines)


def untuned(cells: Mapping[Experiment, Where]) -> str:
    """As plain text, which rows of a table were tuned for another setting, or not at all."""
    methods, settings = method_titles([each.method for each in cells]), setting_titles(list(cells))
    rows: dict[tuple[Where, str], list[str]] = defaultdict(list)
    for where, method, setting in zip(cells.values(), methods, settings, strict=True):
        rows[where, setting].append(method)
    columns: dict[tuple[Where, str], list[str]] = defaultdict(list)
    for (where, setting), names in rows.items():
        everyone = len(names) == settings.count(setting) > 1
        columns[where, "every row" if everyone else ", ".join(names)].append(setting)
    how = {"elsewhere": "took settings that were tuned for another setting", "nowhere": "ran without tuning"}
    return " ".join(
        f"{_in_columns(titles)}, {names} {how[where]}."
        for (where, names), titles in columns.items()
        if where != "here"
    )


def _in_columns(titles: Sequence[str]) -> str:
    """A title may hold commas, so a long list takes semicolons."""
    return f"On {' and on '.join(titles)}" if len(titles) < 3 else f"In {len(titles)} columns ({'; '.join(titles)})"

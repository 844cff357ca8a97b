"""Sentences in Markdown that are true of whatever runs they are given."""

import re

import pandas as pd

from esa.report import compare, tables
from esa.report.measures import Runs

VERDICTS = {
    compare.REPRODUCED: "This claim is reproduced.",
    compare.NOT_REPRODUCED: "This claim is not reproduced here.",
    compare.UNCLEAR: "We cannot tell whether this claim holds.",
}


def as_text(name: object) -> str:
    """A user's name for a dataset or a method, which Markdown must not read as markup."""
    return re.sub(r"[\\`*_\[\]<>#|$&~{}]", lambda sign: f"&#{ord(sign[0])};", " ".join(str(name).split()))


def standing(runs: Runs) -> str:
    """For each setting: the incremental method with the highest mean A, and where ESA stands."""
    lines = []
    for setting, column in tables.means(runs).items():
        ranked = column.drop("Joint", errors="ignore").dropna().sort_values(ascending=False)
        line = f"- **{as_text(setting)}.**"
        if len(ranked):
            leads = "leads with" if len(ranked) > 1 else "reaches"
            line += f" {as_text(ranked.index[0])} {leads} {ranked.iloc[0]:.1f}%."
        if "ESA" in ranked.index[1:]:
            place, behind = list(ranked.index).index("ESA") + 1, ranked.iloc[0] - ranked["ESA"]
            line += f" ESA is {behind:.1f} points behind, in place {place} of {len(ranked)}."
        elif len(ranked) > 1:
            line += f" {as_text(ranked.index[1])} follows, {ranked.iloc[0] - ranked.iloc[1]:.1f} points behind."
        if "Joint" in column.dropna():
            line += f" Joint, which trains on all the data at once, reaches {column['Joint']:.1f}%."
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

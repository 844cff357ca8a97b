"""Replay ZooLake with a simulated checker, who gives the dataset's label to each image that the page puts first."""

import tempfile
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

import esa
from esa.classifier import triage
from esa.classifier.estimates import NOT_LEARNED, estimated
from esa.classifier.intake import Intake, Item, Names
from esa.classifier.knowledge import Knowledge
from esa.classifier.lesson import Lesson
from esa.classifier.origins import Origin
from esa.classifier.predictions import Labeller
from esa.plumbing.csvfile import write_csv
from esa.plumbing.files import SHIPPED
from esa.report.panels import blank, grid
from tools.field_data import write_folder, zoolake
from tools.sheets import STATIC

BUDGETS, SEEDS = (25, 50, 100, 200), (1, 2, 3, 4, 5)
PAGE, RANDOM = "What the page puts first", "At random"
RANDOM_SHARES = {PAGE: triage.RANDOM_SHARE, RANDOM: 1.0}
CHOSEN_ON = 12  # The estimator's constants were chosen on the months up to this one.
COMMON = 20


class Month(Intake):
    """Its features are computed once, for all the replays."""

    def __init__(self, folder: Path, model: esa.Classifier) -> None:
        super().__init__(folder, Names(), 1, None)
        self.features: dict[str, Tensor] = {}
        with self:
            self.read(model._reading)
            samples = list(self.samples(self.items, model._learner, "Encoding"))
        self.features = {image: row for each in samples for image, row in zip(each.ids, each.inputs, strict=True)}

    def _pixels(self, items: Sequence[Item]) -> Tensor:
        return torch.stack([self.features[item.id] for item in items]) if self.features else super()._pixels(items)

    def predictions(self, knowledge: Knowledge) -> pd.DataFrame:
        table = pd.DataFrame(Labeller(knowledge).rows(self._pixels(self.items)))
        return table.assign(truth=[item.label for item in self.items])

    def checked(self, reasons: pd.Series) -> "Month":
        part = copy(self)
        part.items = [
            replace(item, origin=Origin.FAIR if why == "random" else Origin.CHOSEN)
            for item, why in zip(self.items, reasons, strict=True)
            if why
        ]
        return part


def scored(images: pd.DataFrame, first: pd.DataFrame, classes: Sequence[str]) -> dict[str, int]:
    """Only the classes that a month holds, or that were predicted in it, count towards the intervals' figures."""
    is_checked = first["why"] != ""
    images = images.assign(checked=images["truth"].where(is_checked, ""), chance=first["chance"].where(is_checked))
    counts = estimated(images, classes)
    true = images["truth"].where(images["truth"].isin(counts.index), NOT_LEARNED).value_counts()
    counts = counts.assign(true=true, predicted=images["label"].value_counts()).fillna(0)
    present = counts[counts["true"] + counts["predicted"] > 0]
    covered, is_common = present["true"].between(present["low"], present["high"]), present["true"] >= COMMON
    return {
        "images": len(images),
        "checked": is_checked.sum(),
        "right": (images["label"] == images["truth"]).sum(),
        "error": (counts["estimate"] - counts["true"]).abs().sum(),
        "raw_error": (counts["predicted"] - counts["true"]).abs().sum(),
        "intervals": len(present),
        "covered": covered.sum(),
        "common": is_common.sum(),
        "common_covered": covered[is_common].sum(),
        "width": (present["high"] - present["low"]).sum(),
    }


def all_learned(model: esa.Classifier, months: Sequence[Month]) -> Iterator[dict[str, int]]:
    """Each month is counted under every budget, and is then learned whole."""
    knowledge = model._knowledge
    for number, month in enumerate(months, 2):
        images = month.predictions(knowledge)
        for budget, seed in product((0, *BUDGETS), SEEDS):
            first = triage.first_view(images, budget, seed=100 * seed + number)
            yield {"budget": budget, "month": number} | scored(images, first, knowledge.learner.classes)
        knowledge = Lesson(knowledge, month, None, model.hold_out).knowledge


def only_checked_learned(model: esa.Classifier, months: Sequence[Month]) -> Iterator[dict[str, object]]:
    for order, budget, seed in product(RANDOM_SHARES, BUDGETS, SEEDS):
        knowledge = model._knowledge
        for number, month in enumerate(months, 2):
            images = month.predictions(knowledge)
            first = triage.first_view(images, budget, RANDOM_SHARES[order], 100 * seed + number)
            yield {
                "order": order,
                "budget": budget,
                "seed": seed,
                **scored(images, first, knowledge.learner.classes),
            }
            knowledge = Lesson(knowledge, month.checked(first["why"]), None, model.hold_out).knowledge


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    sums, late = rows.groupby("budget").sum(), rows[rows["month"] > CHOSEN_ON].groupby("budget").sum()
    table = {
        "Covered (%)": 100 * sums["covered"] / sums["intervals"],
        "In the later months (%)": 100 * late["covered"] / late["intervals"],
        f"Of classes with {COMMON} images or more (%)": 100 * sums["common_covered"] / sums["common"],
        "Mean width (images)": sums["width"] / sums["intervals"],
        "Misplaced by the predicted counts (%)": 50 * sums["raw_error"] / sums["images"],
        "Misplaced by the estimates (%)": 50 * sums["error"] / sums["images"],
    }
    return pd.DataFrame(table).round(1).T.rename_axis(index="Checked in a month", columns=None).reset_index()


def savings(rows: pd.DataFrame) -> pd.DataFrame:
    sums = rows.groupby(["order", "budget", "seed"], sort=False).sum()
    table = {
        "Checked in all": sums["checked"],
        "Next month's accuracy (%)": 100 * sums["right"] / sums["images"],
        "Misplaced by the counts (%)": 50 * sums["error"] / sums["images"],
        "Covered (%)": 100 * sums["covered"] / sums["intervals"],
    }
    return pd.DataFrame(table).round(2).rename_axis(["Order", "Checked in a month", "Seed"]).reset_index()


def draw(table: pd.DataFrame) -> None:
    figure, measures = blank(3), ["Next month's accuracy (%)", "Misplaced by the counts (%)"]
    for panel, measure in zip(grid(figure, 2, 2), measures, strict=True):
        for order, style in (
            (PAGE, {"fmt": "o-", "color": "#0072B2"}),
            (RANDOM, {"fmt": "s--", "color": "#D55E00"}),
        ):
            seeds = table[table["Order"] == order].groupby("Checked in a month")[measure]
            reach = seeds.mean() - seeds.min(), seeds.max() - seeds.mean()
            panel.errorbar(BUDGETS, seeds.mean(), reach, label=order, **style)  # type: ignore[arg-type]
        panel.set(xscale="log", xlabel="Images checked in a month", ylabel=measure)
        panel.set_xticks(BUDGETS, map(str, BUDGETS))
        panel.minorticks_off()
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(STATIC / "checking.png", dpi=170)


def main(folder: Path) -> None:
    first, *later = (write_folder(files, folder / str(number)) for number, files in enumerate(zoolake().months))
    model = esa.Classifier(options={"align_objects": True})
    model.learn(first)
    months = [Month(each, model) for each in later]
    write_csv(coverage(pd.DataFrame(all_learned(model, months))), SHIPPED / "coverage.csv")
    write_csv(table := savings(pd.DataFrame(only_checked_learned(model, months))), SHIPPED / "checking.csv")
    draw(table)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

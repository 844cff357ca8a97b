"""Counts of each class in each folder, with the labels that a person has checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from esa.classifier import revising
from esa.classifier.estimates import estimated
from esa.classifier.features import encoded
from esa.classifier.intake import Names
from esa.classifier.knowledge import Knowledge, copy_of
from esa.classifier.origins import Origin, origin_of_row, reason_in
from esa.classifier.predictions import Labeller, usable
from esa.classifier.reading import Reading
from esa.classifier.update import name_warnings
from esa.data.dataset import image_id
from esa.images.lists import listed_with_cells
from esa.images.names import class_name, similar_names, spellings
from esa.methods.slda import SLDA
from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike, existing

FILES = ("counts.csv", "counts.png")
WITH_A_SAMPLE = "A sample corrects the unchecked labels rightly only if its right labels were confirmed too."
WITHOUT_A_SAMPLE = (
    "Where there is no random sample, the intervals rest on the model's confidence. They assume that it errs as it "
    "did on the images that this was fitted to, and that a new class would mostly be flagged as unfamiliar."
)


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """What `Classifier.count` found."""

    table: pd.DataFrame
    """A row for each folder and class: the predicted count, the estimate, and its 95% interval from low to high."""
    folders: pd.DataFrame
    """A row for each folder: its images, the checked ones, and those of them that were drawn at random."""
    skipped: pd.DataFrame
    """The path of each file that was left out, and the reason."""
    notes: Sequence[str] = ()

    @property
    def summary(self) -> str:
        lines = [
            f"{folder}: {images:,} images, {checked:,} checked, and {sampled:,} of those in the random sample."
            for folder, images, checked, sampled in self.folders.itertuples()
        ]
        sampled = self.folders["sampled"][self.folders["checked"] < self.folders["images"]] > 0
        assumed = [WITH_A_SAMPLE] * bool(sampled.any()) + [WITHOUT_A_SAMPLE] * (not sampled.all())
        return "\n".join([*lines, *assumed, *self.notes])

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table.to_string(index=False)}"

    def save(self, folder: PathLike) -> None:
        """Write counts.csv and counts.png. Neither replaces a file of yours."""
        from esa.classifier import plots  # matplotlib is slow to import.

        plots.counts(self.table).savefig(picture := BytesIO(), format="png", dpi=130)
        contents = csv_bytes(self.table), picture.getvalue()
        write_outputs({Path(folder, name).expanduser(): each for name, each in zip(FILES, contents, strict=True)})


def checked_labels(lists: Sequence[PathLike], names: Names) -> dict[Path, tuple[str, bool]]:
    """Each checked file's label, and whether it was drawn at random from the images that were not doubtful."""
    found: dict[Path, tuple[str, bool]] = {}
    spelled = spellings([*names.former, *names.classes])
    for table in map(existing, lists):
        for file, written, cells in listed_with_cells(table, True, None):
            if origin_of_row(table, written, cells) is Origin.LISTED:
                raise ValueError(f"{table} lists the model's own predictions. Give a list of checked labels only.")
            if not (label := spelled.get(name := class_name(written), name)):
                continue
            label = names.former.get(label, label)
            earlier, sampled = found.get(file := file.resolve(), (label, False))
            if earlier != label:
                raise ValueError(f"{file} is checked as both {earlier!r} and {label!r}. Leave out the older list.")
            found[file] = label, sampled or reason_in(table, cells) == "random"
    return found


def counts_of(
    knowledge: Knowledge,
    folders: dict[str, tuple[Sequence[Path], Reading]],
    checked: dict[Path, tuple[str, bool]],
) -> Counts:
    """`folders` gives each one's files, and how to read them."""
    outside = checked.keys() - {file.resolve() for files, _ in folders.values() for file in files if checked}
    if outside and len(outside) == len(checked):
        raise ValueError(f"No checked image lies in these folders. One is listed as {min(outside)}.")
    labeller, classes, tables, sizes, skipped = Labeller(knowledge), sorted(knowledge.learner.classes), {}, {}, []
    for name, (files, reading) in folders.items():
        images, unreadable = usable(name, labeller.table(files, reading))
        answers = [checked.get(Path(path).resolve(), ("", False)) for path in images["path"]]
        images[["checked", "sampled"]] = pd.DataFrame(answers)
        predicted = images["label"].value_counts()
        images = _as_if_the_sample_were_new(images, knowledge, reading)
        tables[name] = estimated(images, classes)
        tables[name].insert(0, "predicted", predicted.reindex(tables[name].index, fill_value=0))
        sizes[name] = len(images), (images["checked"] != "").sum(), images["sampled"].sum()
        skipped.append(unreadable)
    notes = name_warnings(similar_names({label for label, _ in checked.values()} - set(classes), classes))
    notes += [f"{len(outside):,} checked images lie in none of these folders."] * bool(outside)
    table = pd.concat(tables, names=["folder"]).reset_index()
    by_folder = pd.DataFrame.from_dict(sizes, orient="index", columns=["images", "checked", "sampled"])
    return Counts(table, by_folder, pd.concat(skipped), notes)


def _as_if_the_sample_were_new(images: pd.DataFrame, knowledge: Knowledge, reading: Reading) -> pd.DataFrame:
    """A model is seldom wrong about an image that it has learned. SLDA can unlearn those, and others go without."""
    ledger, known = knowledge.ledger, knowledge.ledger.learned
    pixels = {row: reading.pixels(Path(path)) for row, path in images["path"][images["sampled"]].items()}
    if not (learned := {row: image for row, each in pixels.items() if (image := image_id(each)) in known}):
        return images
    images, rows = images.copy(), pd.Index(list(learned))
    if not isinstance(learner := copy_of(knowledge.learner), SLDA) or len(set(learned.values())) == len(known):
        images.loc[rows, "sampled"] = False
        return images
    features = encoded(learner, torch.from_numpy(np.stack([pixels[row] for row in rows])).permute(0, 3, 1, 2))
    different = {image: at for at, image in enumerate(learned.values())}
    revising.unlearn(learner, features[list(different.values())], [ledger.labels[image] for image in different])
    again = pd.DataFrame(Labeller(replace(knowledge, learner=learner)).rows(features), rows)
    images.update(again)
    return images

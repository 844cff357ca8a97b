"""Counts of each class in each folder, with the labels that a person has checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from esa.classifier import revising
from esa.classifier.estimates import estimated
from esa.classifier.features import encoded
from esa.classifier.intake import Names
from esa.classifier.knowledge import Knowledge, copy_of
from esa.classifier.origins import Origin, chance_in, origin_of_row
from esa.classifier.predictions import Labeller, usable
from esa.classifier.reading import Reading
from esa.classifier.update import name_warnings
from esa.data.dataset import image_id
from esa.images.lists import listed_with_cells
from esa.images.names import class_name, similar_names, spellings
from esa.images.pictures import each_file
from esa.methods.slda import SLDA
from esa.plumbing.csvfile import csv_bytes
from esa.plumbing.editable import write_outputs
from esa.plumbing.files import PathLike, existing

FILES = ("counts.csv", "counts.png")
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
        assumes = not self.folders.query("sampled == 0 and checked < images").empty
        return "\n".join([*lines, *[WITHOUT_A_SAMPLE] * assumes, *self.notes])

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table.to_string(index=False)}"

    def save(self, folder: PathLike) -> None:
        """Write counts.csv and counts.png. Neither replaces a file of yours."""
        from esa.classifier import plots  # matplotlib is slow to import.

        contents = csv_bytes(self.table), plots.as_png(plots.counts(self.table))
        write_outputs({Path(folder, name).expanduser(): each for name, each in zip(FILES, contents, strict=True)})


def checked_labels(lists: Sequence[PathLike], names: Names) -> dict[Path, tuple[str, float]]:
    """Each checked file's label, and the chance with which it was drawn for checking, or NaN."""
    found: dict[Path, tuple[str, float]] = {}
    spelled = spellings([*names.former, *names.classes])
    for table in map(existing, lists):
        for file, written, cells in listed_with_cells(table, True, None):
            if origin_of_row(table, written, cells) is Origin.LISTED:
                raise ValueError(f"{table} lists the model's own predictions. Give a list of checked labels only.")
            if not (label := spelled.get(name := class_name(written), name)):
                continue
            label = names.former.get(label, label)
            earlier, chance = found.get(file := file.resolve(), (label, np.nan))
            if earlier != label:
                raise ValueError(f"{file} is checked as both {earlier!r} and {label!r}. Leave out the older list.")
            found[file] = label, chance_in(table, cells) if np.isnan(chance) else chance
    return found


def counts_of(
    knowledge: Knowledge,
    folders: dict[str, tuple[Sequence[Path], Reading]],
    checked: dict[Path, tuple[str, float]],
) -> Counts:
    """`folders` gives each one's files, and how to read them."""
    readings = {file.resolve(): reading for files, reading in folders.values() for file in files if checked}
    if (outside := checked.keys() - readings.keys()) and len(outside) == len(checked):
        raise ValueError(f"No checked image lies in these folders. One is listed as {min(outside)}.")
    notes = name_warnings(
        similar_names({label for label, _ in checked.values()} - set(known := knowledge.learner.classes), known)
    )
    notes += [f"{len(outside):,} checked images lie in none of these folders."] * bool(outside)
    sample = {file: readings[file] for file, (_, chance) in checked.items() if chance < 1 and file in readings}
    knowledge, spoiled = _without_the_sample(knowledge, sample)
    checked = checked | {file: (checked[file][0], np.nan) for file in spoiled}
    labeller, tables, sizes, skipped = Labeller(knowledge), {}, {}, []
    for name, (files, reading) in folders.items():
        images, unreadable = usable(name, labeller.table(files, reading))
        answers = [checked.get(Path(path).resolve(), ("", np.nan)) for path in images["path"]]
        images[["checked", "chance"]] = pd.DataFrame(answers)
        tables[name] = table = estimated(images, sorted(knowledge.learner.classes))
        table.insert(0, "predicted", images["label"].value_counts().reindex(table.index, fill_value=0))
        sizes[name] = len(images), (images["checked"] != "").sum(), images["chance"].count()
        skipped.append(unreadable)
    by_folder = pd.DataFrame.from_dict(sizes, orient="index", columns=["images", "checked", "sampled"])
    return Counts(pd.concat(tables, names=["folder"]).reset_index(), by_folder, pd.concat(skipped), notes)


def _without_the_sample(knowledge: Knowledge, sample: dict[Path, Reading]) -> tuple[Knowledge, list[Path]]:
    """A model is seldom wrong about an image that it has learned, which would hide its errors about the others.

    So a copy of an SLDA model unlearns the sample. Any other model stays, with the files that it has spoiled.
    """
    ledger, known = knowledge.ledger, knowledge.ledger.learned
    read = zip(sample, each_file(lambda file: sample[file].pixels(file), list(sample)), strict=True)
    pixels = {file: each for file, each in read if isinstance(each, np.ndarray) and image_id(each) in known}
    learned = {image_id(each): each for each in pixels.values()}
    if not 0 < len(learned) < len(known) or not isinstance(learner := copy_of(knowledge.learner), SLDA):
        return knowledge, list(pixels)
    features = encoded(learner, torch.from_numpy(np.stack(list(learned.values()))).permute(0, 3, 1, 2))
    revising.unlearn(learner, features, [ledger.labels[image] for image in learned])
    return replace(knowledge, learner=learner), []

"""A classifier that learns from one folder of images after another, and lives in one file."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from esa.checks import Count, checked, unknown
from esa.classifier import confidence, weights
from esa.classifier.choices import DEFAULT, best_method, refuse_files, settings_for
from esa.classifier.confidence import Prior
from esa.classifier.counting import Counts, checked_labels, counts_of
from esa.classifier.evaluation import SHOWN_SIDE, WORST, Evaluation, most_confident_errors
from esa.classifier.exported import check_onnx_name
from esa.classifier.intake import Intake
from esa.classifier.knowledge import Knowledge, new_learner
from esa.classifier.ledger import Ledger
from esa.classifier.lesson import Lesson
from esa.classifier.migration import migrated
from esa.classifier.model_file import HISTORY, ModelFiles
from esa.classifier.origins import PICKED, Origin
from esa.classifier.predictions import Labeller
from esa.classifier.reading import Reading
from esa.classifier.review import FirstView, Review, check_page_name, write_review
from esa.classifier.revising import Correction, closed_form
from esa.classifier.update import SAME_FOLDER, Update, copy_warnings, name_warnings
from esa.engine.learner import Learner
from esa.engine.state import State, load_state
from esa.hardware import pick_device
from esa.images.folders import unlabelled_files
from esa.images.names import class_name, similar_names, spellings
from esa.methods import METHODS, method_name
from esa.plumbing.editable import check_unedited, write_outputs
from esa.plumbing.files import NewerFormat, PathLike, check_format


class Classifier:
    """Learns classes by name, from images that may be gone by the next update.

    `backbone` is "mobilenet", whose weights are fetched once; "pretrained", which is slower and more accurate;
    "patches", which needs no download; or a model's name on the Hugging Face hub, or its folder. `method` is one
    of the book's. With neither, the backbone is "mobilenet", and with only a method it is "patches". `memory` is
    K, for the methods that keep images. `hold_out` is the most images per class to keep aside for recall.
    """

    def __init__(
        self,
        method: str | None = None,
        backbone: PathLike | None = None,
        memory: int = 2000,
        *,
        options: Mapping[str, Any] | None = None,
        hold_out: int = 10,
        seed: int = 1,
    ) -> None:
        self.backbone = os.fspath(backbone or ("patches" if method else DEFAULT))
        self.method = method_name(method) if method else best_method(self.backbone)
        self.hold_out: int = checked("hold_out", hold_out, Count)
        settings = settings_for(method and self.method, self.backbone, memory, options or {})
        self._knowledge = Knowledge(new_learner(self.method, settings, checked("seed", seed, Count)))
        self._history: list[list[Any]] = []
        self._reading = Reading.of(settings)
        self._weights: weights.Files = {}
        self.files = ModelFiles()

    @property
    def classes(self) -> list[str]:
        """The class names, in order of arrival."""
        return list(self._learner.classes)

    @property
    def counts(self) -> pd.Series:
        """How many different images of each class it has met, learned or held out."""
        return pd.Series(Counter(self._ledger.labels.values()), self.classes, dtype=int, name="images")

    @property
    def settings(self) -> dict[str, Any]:
        """The method's resolved settings."""
        return self._learner.settings.model_dump()

    @property
    def history(self) -> pd.DataFrame:
        """A row for each change: its date, what was done, and the classes and images that the model then had."""
        return pd.DataFrame(self._history, columns=HISTORY)

    @property
    def _learner(self) -> Learner:
        return self._knowledge.learner

    @property
    def _ledger(self) -> Ledger:
        return self._knowledge.ledger

    def _become(self, knowledge: Knowledge, what: str) -> None:
        if knowledge is not self._knowledge:
            self._knowledge = knowledge
            self._history.append([str(date.today()), what, len(self.classes), len(self._ledger.labels)])

    def _take_weights(self) -> None:
        """Hold on to a pretrained model's files, so that the very weights which are used are saved."""
        if (source := self.settings.get("weights")) and not self._weights:
            files = weights.pack(source)
            self._learner.settings = self._learner.settings.model_copy(update={"weights": weights.unpack(files)})
            self._weights = files

    @contextmanager
    def _taking_in(self, intake: Intake, reading: Reading) -> Iterator[Intake]:
        with intake:
            intake.read(reading.fit_for(intake.source, intake.labelled))
            self._ledger.recognise(intake)
            yield intake

    def __repr__(self) -> str:
        return f"<{self.method} on {self.backbone}: {len(self.classes)} classes, {self.counts.sum():,} images>"

    def learn(
        self,
        images: PathLike,
        evaluate_on: PathLike | None = None,
        *,
        level: int | None = None,
        columns: str | None = None,
    ) -> Update:
        """Learn from a folder with a folder per class, or from a CSV file of paths and labels.

        Recall is measured on `evaluate_on`, a folder or file of the same kind, or else on held-out images. The
        confidence is fitted to `evaluate_on` too. If anything fails, the classifier stays as it was.

        Where it is not plain, `level` says how many folders down the classes lie, and `columns` names a file's
        path and label, as in "file,species" or "1,3".
        """
        # Both are listed before either is read, so that a mistyped name fails at once.
        names = self._knowledge.names
        intakes = [Intake(each, names, level, columns) for each in (images, evaluate_on) if each is not None]
        if not self.classes and (source := self.settings.get("mobilenet")):
            weights.check_mobilenet(source)
        with ExitStack() as stack:
            month = stack.enter_context(self._taking_in(intakes[0], self._reading))
            named = [stack.enter_context(self._taking_in(each, month.reading)) for each in intakes[1:]]
            month.drop_known(self._ledger.labels)
            similar = month.near_misses(names.classes)
            for each in named:
                similar += each.near_misses({*names.classes, *(item.label for item in month.items)})
            notes = [note for each in intakes for note in each.notes]
            _warn(name_warnings(similar) + notes)  # Before the work, while it can still be stopped.
            self._take_weights()
            lesson = Lesson(self._knowledge, month, named[0] if named else None, self.hold_out)
        update = lesson.update(similar, notes)
        skipped = [f"Skipped {path}: {reason}." for path, reason in update.skipped.to_numpy()]
        more = [f"The report lists all {len(skipped)} skipped files."] if len(skipped) > 10 else []
        _warn(skipped[:10] + more)
        self._reading = month.reading
        what, source = ("learned", images) if month.items else ("fitted its confidence to", intakes[-1].source)
        self._become(lesson.knowledge, f"{what} {Path(source).resolve().name}")
        return update

    def predict(self, images: PathLike, prior: Prior = "equal", *, columns: str | None = None) -> pd.DataFrame:
        """A row for each file in a folder and below it, for each path in a CSV file, or for one image.

        The columns are path, label, confidence, label_2, confidence_2, label_3, confidence_3; problem, which says
        why a file could not be read; and unfamiliar, for an image unlike any class. With `prior="equal"` all
        classes count as equally likely, and with "seen" as frequent as they were in the updates.
        """
        prior = checked("prior", prior, Prior)
        files, reading = self._unlabelled(images, columns)
        likelihoods = torch.tensor(self.counts.tolist()) if prior == "seen" else None
        return Labeller(self._knowledge, likelihoods).table(files, reading)

    def review(self, images: PathLike, output: PathLike, first: int = 300, *, columns: str | None = None) -> Review:
        """Write a page on which a person checks the labels of these images, and saves them for `learn` and `count`.

        Its first view has `first` images: the most doubtful ones, and a random sample.
        """
        first = checked("first", first, FirstView)
        page = check_page_name(output)
        return write_review(
            self._knowledge, images, *self._unlabelled(images, columns), page, first, self.files.origin
        )

    def count(self, *folders: PathLike, checked: PathLike | Sequence[PathLike] = ()) -> Counts:
        """Estimate how many images of each class each folder holds. `checked` names CSV files of checked labels."""
        if not folders:
            raise ValueError("Name at least one folder to count.")
        labels = checked_labels(
            [checked] if isinstance(checked, str | os.PathLike) else checked, self._knowledge.names
        )
        return counts_of(self._knowledge, {str(Path(each)): self._unlabelled(each) for each in folders}, labels)

    def _unlabelled(self, images: PathLike, columns: str | None = None) -> tuple[list[Path], Reading]:
        self._require_classes()
        if not (files := unlabelled_files(images, columns)):
            raise ValueError(f"{images} holds no files.")
        return files, self._reading.fit_for(images, files)

    def evaluate(self, images: PathLike, *, level: int | None = None, columns: str | None = None) -> Evaluation:
        """Measure it on labelled images. Those that it has learned are left out, and so are their copies."""
        self._require_classes()
        with self._taking_in(Intake(images, self._knowledge.names, level, columns), self._reading) as intake:
            intake.drop_learned(self._ledger.learned)
            if not (items := intake.items):
                raise ValueError(f"The model has learned every image of {images}. Give it others.")
            judge, samples = self._knowledge.judge(), intake.samples(items, self._learner, "Evaluating")
            best = [self._probabilities(judge(sample.inputs).scores).max(1) for sample in samples]
            table = pd.DataFrame([(item.path, item.label) for item in items], columns=["path", "truth"])
            table["label"] = [self._learner.classes[column] for each in best for column in each.indices]
            table["confidence"] = torch.cat([each.values for each in best]).numpy()
        worst = most_confident_errors(table)["path"][:WORST]
        pictures = {path: np.asarray(intake.reading.picture(Path(path), SHOWN_SIDE)) for path in worst}
        doubts = name_warnings(intake.near_misses(self.classes)) + intake.notes
        doubts += copy_warnings(self._ledger.near_copies(items), len(items), "the evaluated")
        doubts += [SAME_FOLDER] * intake.shares_a_folder_with(self._ledger.labels)
        doubts += [PICKED] * (max(item.origin for item in items) is Origin.CHOSEN)
        return Evaluation(table, self.classes, intake.skipped_table, doubts, pictures)

    def correct(self, images: PathLike, *, level: int | None = None, columns: str | None = None) -> Correction:
        """Take images that it has met, under their right labels. The result is as if it had learned them so."""
        self._require_classes()
        closed_form(self._learner, "correct labels")
        with self._taking_in(Intake(images, self._knowledge.names, level, columns), self._reading) as intake:
            known = self._ledger.labels
            intake.skipped += [
                (item.path, "not met before, so learn it") for item in intake.items if item.id not in known
            ]
            wrong = [item for item in intake.items if known.get(item.id, item.label) != item.label]
            _warn(notes := name_warnings(intake.near_misses(self.classes)) + intake.notes)
            if wrong:
                self._become(self._knowledge.corrected(intake, wrong), f"corrected {len(wrong):,} of its labels")
        moved = pd.DataFrame(
            [(item.path, known[item.id], item.label) for item in wrong], columns=["path", "old", "new"]
        )
        return Correction(moved, intake.skipped_table, notes)

    def rename(self, old: str, new: str) -> None:
        """Give a class another name. If a class has that name already, the two are merged.

        Images that come under the old name later count towards the new one.
        """
        old, new = self._known(old), spellings(self.classes).get(class_name(new), class_name(new))
        if new in ("", old):
            raise ValueError(f"The new name of {old!r} should be another, and not empty.")
        if new not in self.classes:
            _warn(name_warnings(similar_names([new], [name for name in self.classes if name != old])))
        what = f"merged {old!r} into {new!r}" if new in self.classes else f"renamed {old!r} to {new!r}"
        self._become(self._knowledge.regrouped({old: new}), what)

    def drop(self, name: str) -> None:
        """Forget a class. Its images are then flagged as unfamiliar, and can be learned again."""
        if self.classes == [name := self._known(name)]:
            raise ValueError(f"{name!r} is the only class. Start a new model instead.")
        self._become(self._knowledge.regrouped({name: None}), f"dropped {name!r}")

    def export(self, path: PathLike) -> None:
        """Write it as ONNX, with the resizing and the class names. It needs the extra `onnx`."""
        self._require_classes()
        check_onnx_name(path)
        file = check_unedited(Path(path).expanduser())
        from esa.classifier import onnx_file

        onnx_file.check_size(sum(each.nbytes for each in self._weights.values()))
        content = onnx_file.graph_of(
            lambda image: self._probabilities(self._learner.scores(image)), self._reading, self.classes
        )
        write_outputs({file: content}, like=self.files.origin)

    def _require_classes(self) -> None:
        if not self.classes:
            raise ValueError("This classifier has learned nothing yet. Call learn first.")

    def _known(self, name: str) -> str:
        spelled = spellings(self.classes)
        if not (known := spelled.get(name) or spelled.get(class_name(name))):
            raise unknown("class", name, self.classes)
        return known

    def _probabilities(self, scores: Tensor) -> Tensor:
        return confidence.probabilities(scores, self._knowledge.calibration.temperature)

    def save(self, path: PathLike) -> None:
        """Write all that it needs into one file. An old file is replaced only once the new one is whole.

        If another update has changed that file since this classifier read or wrote it, saving is refused.
        """
        self._take_weights()
        content = {
            "method": self.method,
            "revision": self._learner.revision,
            "backbone": self.backbone,
            "settings": self.settings | ({"weights": "in this file"} if self._weights else {}),
            "seed": self._learner.seed,
            "hold_out": self.hold_out,
            **self._knowledge.state(),
            "history": self._history,
            **{name: getattr(self._reading, name) for name in ("scale", "scale_is_settled", "checks_aligning")},
            "weights": self._weights,
        }
        self.files.write(content, Path(path).expanduser())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file. It holds only numbers and text, so loading it runs no code."""
        files, path = ModelFiles(), Path(path).expanduser()
        saved = files.read(path, load_state)
        pick_device()  # Its error is none of the file's.
        try:
            saved = migrated(saved)
            model = cls(saved["method"], hold_out=saved["hold_out"])
            check_format(path, saved["revision"], METHODS[model.method].revision)
            model._restore(saved)
        except (NewerFormat, torch.OutOfMemoryError):
            raise
        except (ValueError, LookupError, TypeError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is no model that this release can use: {error}") from error
        model.files = files
        return model

    def _restore(self, saved: State) -> None:
        refuse_files(settings := saved["settings"])
        self.backbone, self._history = saved["backbone"], saved["history"]
        self._weights = weights.needed(saved["weights"])
        settings |= {"weights": weights.unpack(self._weights)} if self._weights else {}
        learner = new_learner(self.method, METHODS[self.method].Settings.parse(settings), saved["seed"])
        self._knowledge = Knowledge.restored(learner, saved)
        self._reading = Reading.restored(asdict(Reading.of(learner.settings)) | saved)


def _warn(notes: list[str]) -> None:
    if notes:
        warnings.warn("\n".join(notes), stacklevel=3)

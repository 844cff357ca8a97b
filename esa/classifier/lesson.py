"""One update: a month's images are first put to the old model, then learned, and the new model is measured."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from esa.classifier import examples, features, revising
from esa.classifier.calibration import HELD, IN_TURN, LATER, LEARNED, NAMED, Calibration, enough_of
from esa.classifier.intake import Intake, Item
from esa.classifier.judge import Judge
from esa.classifier.knowledge import Knowledge, copy_of
from esa.classifier.origins import Origin
from esa.classifier.sample import Sample
from esa.classifier.trials import FEW, Accuracy, no_trials, together, tried
from esa.classifier.update import Update, class_table, copy_warnings
from esa.engine.learner import Learner, Task
from esa.methods.slda import SLDA
from esa.plumbing.progress import counted

TRIALS_OF_A_MONTH, MOST_TRIALS = 400, 1000
MOST_NAMED = 400
SAMPLED = 1024
FOLDS = 3


class Lesson:
    """`knowledge` is what the model would be after it. The one that it began with stays as it was."""

    def __init__(self, before: Knowledge, month: Intake, named: Intake | None, hold_out: int) -> None:
        self.before, self.knowledge, self.month, self.named = before, before, month, named
        self._old = before.judge() if before.learner.classes else None
        self._unseen, self._taught = no_trials(), Sample()
        self._fair = [item for item in month.items if item.origin is Origin.FAIR]
        self._fair_ids, self._flagged = {item.id for item in self._fair}, list[bool]()
        if month.items:
            self._teach(before.ledger.to_hold(self._fair, hold_out))
        judge = self.knowledge.judge()
        self._evaluate(judge)
        if month.items or named:
            self._calibrate(judge)

    def _put_to_the_old_model(self, sample: Sample) -> pd.DataFrame:
        return tried(self._old, sample, LATER) if self._old else no_trials()

    def _foretell(self, sample: Sample) -> pd.DataFrame:
        """The old model's trials on the month's fair images. It notes whether it flags those of new classes."""
        sample, calibration = sample.where(image in self._fair_ids for image in sample.ids), self.before.calibration
        known = set(self.before.learner.classes)
        novel = sample.where(name not in known for name in sample.labels)
        if self._old and novel and calibration.levels:
            self._flagged += calibration.unfamiliar(self._old, self._old(novel.inputs)).tolist()
        return self._put_to_the_old_model(sample)

    def _teach(self, to_hold: Sequence[Item]) -> None:
        month, before, learner = self.month, self.before, copy_of(self.before.learner)
        items, answers = sorted(set(month.items) - set(to_hold)), []
        if isinstance(learner, SLDA) and not learner.classes:
            features.begin(learner, next(month.portions(items)).inputs)
        with counted(None, "Learning", total=len(items)) as bar:
            for sample in month.portions(items):
                sample = _learned(learner, sample, bar)
                answers.append(self._foretell(sample))
                self._taught = self._taught or sample.first(SAMPLED)
        held = sum(month.samples(to_hold, learner, "Holding out"), Sample())
        self._unseen = together([*answers, self._foretell(held)]).sort_values("id")  # A random order.
        past = together([self._unseen.head(TRIALS_OF_A_MONTH), before.past]).head(MOST_TRIALS)
        still = before.still_dropped(self._taught)
        dropped = {name: mean for name, mean in still.items() if name not in learner.classes}
        earlier = replace(before.ledger.held, inputs=features.encoded(learner, before.ledger.held.inputs))
        ledger = before.ledger.including(month.items, earlier + held, self._examples())
        self.knowledge = replace(before, learner=learner, ledger=ledger, past=past, dropped=dropped)

    def _examples(self) -> dict[str, bytes]:
        """The model's own guesses must not pass for known examples."""
        ledger, reading = self.before.ledger, self.month.reading
        items = {
            item.id: item
            for item in sorted(self.month.items, key=attrgetter("origin"))
            if item.origin < Origin.GUESS
        }
        have = (ledger.labels[image] for image in ledger.examples)
        chosen = examples.wanted(have, {image: item.label for image, item in items.items()})
        pictures = examples.drawn([Path(items[image].path) for image in chosen], reading)
        return {image: each for image, each in zip(chosen, pictures, strict=True) if each}

    def _evaluate(self, judge: Judge) -> None:
        """Put the named images, or else the held-out ones, to both models."""
        ledger, kept = self.knowledge.ledger, Sample()
        samples: Iterable[Sample] = [ledger.held]
        fair: set[str] = set()
        if self.named:
            ledger.recognise(self.named)
            self.named.drop_learned(ledger.learned)
            fair = {item.id for item in self.named.items if item.origin is Origin.FAIR} - ledger.labels.keys()
            known = set(judge.learner.classes)
            in_order = sorted(self.named.items, key=lambda item: item.label not in known)
            samples = self.named.samples(in_order, judge.learner, "Evaluating")
        self._truth: list[str] = []
        old, new = [], []
        for sample in samples:
            self._truth += sample.labels
            old.append(self._put_to_the_old_model(sample))
            new.append(tried(judge, sample, NAMED if self.named else HELD))
            kept += sample.where(image in fair for image in sample.ids).first(MOST_NAMED - len(kept))
        self._answers = together(old), together(new)
        if kept:
            self.knowledge = replace(self.knowledge, ledger=replace(ledger, named=kept))

    def _calibrate(self, judge: Judge) -> None:
        knowledge, later = self.knowledge, self.knowledge.recent(LATER)
        if not self.named and len(later) >= FEW:  # Images that were named earlier stay only while they are harder.
            named = tried(judge, knowledge.ledger.named, NAMED)
            if float(Accuracy.of(named)) >= float(Accuracy.of(later)):
                knowledge = replace(knowledge, ledger=replace(knowledge.ledger, named=Sample()))
        learned = tried(judge, self._taught.first(FEW), LEARNED)  # It also shows whether training diverged.
        for fold in range(FOLDS if isinstance(knowledge.learner, SLDA) else 0):
            if len(enough_of(knowledge.trials())) < FEW:
                knowledge = replace(knowledge, past=together([self._left_out(fold), knowledge.past]))
        knowledge = knowledge.calibrated()
        if not knowledge.calibration.sources and len(learned):
            knowledge = replace(knowledge, calibration=Calibration.fitted(judge, learned, learned))
        if self.month.items or knowledge.calibration != self.before.calibration:
            self.knowledge = knowledge
        else:
            self.knowledge = self.before

    def _left_out(self, fold: int) -> pd.DataFrame:
        """The trials of a copy of the model that has unlearned some of each class's new images."""
        taught, learner = self._taught.first(FOLDS * FEW), self.knowledge.learner
        places = pd.Series(taught.labels).sort_values(kind="stable").index.argsort()  # Class by class.
        if len(learner.classes) == learner.counts.sum() or not (left := taught.where(places % FOLDS == fold)):
            return no_trials()
        revising.unlearn(learner := revising.closed_form(copy_of(learner), "unlearn"), left.inputs, left.labels)
        return tried(Judge(learner), left, IN_TURN)

    def update(self, similar_names: list[tuple[str, str]], notes: list[str]) -> Update:
        month, named, was, ledger = self.month, self.named, self.before.ledger, self.knowledge.ledger
        evaluated = named.items if named else ledger.held_items
        known = [item for item in self._fair if item.label in self.before.learner.classes]
        doubts = copy_warnings(was.near_copies(known), len(known), "this month's")
        doubts += copy_warnings(ledger.near_copies(evaluated), len(evaluated), "the evaluated")
        same_folder = not named or named.shares_a_folder_with(ledger.labels)
        counts = Counter(was.labels.values()), Counter(ledger.labels.values())
        return Update(
            before_learning=Accuracy.of(self._unseen),
            after_learning=Accuracy.of(self._answers[1]),
            classes=class_table(*counts, self._truth, *self._answers, same_folder=same_folder),
            skipped=pd.DataFrame(
                sorted(month.skipped + (named.skipped if named else [])), columns=["path", "reason"]
            ),
            similar_names=similar_names,
            repeats=month.repeats,
            held_out=len(ledger.held) - len(was.held),
            evaluated_on=os.fspath(named.source) if named else "held-out images",
            new_flagged=(sum(self._flagged), len(self._flagged)),
            changed=self.knowledge is not self.before,
            calibration=self.knowledge.calibration,
            same_folders=(month.shares_a_folder_with(was.labels), same_folder),
            doubts=notes + doubts,
        )


def _learned(learner: Learner, sample: Sample, bar: tqdm) -> Sample:
    """Teach it these images, and give them back as the inputs of its head."""
    if isinstance(learner, SLDA):
        sample = replace(sample, inputs=features.encoded(learner, sample.inputs, bar.update))
        features.add(learner, sample.inputs, sample.labels)
    else:
        learner.on_progress = partial(_advance, bar, int(bar.n), len(sample))
        learner.learn(Task(sample.inputs, sample.labels))
    return sample


def _advance(bar: tqdm, start: int, size: int, share: float) -> None:
    bar.update(start + round(share * size) - bar.n)

"""All that a classifier has learned. Each change gives a copy, so that a failed one leaves nothing behind."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from itertools import compress

import pandas as pd
from torch import Tensor

from esa.classifier import features, revising, trials
from esa.classifier.calibration import HELD, IN_TURN, LATER, NAMED, Calibration, enough_of
from esa.classifier.intake import Intake, Item, Names
from esa.classifier.judge import Judge
from esa.classifier.ledger import Ledger
from esa.classifier.sample import Sample
from esa.engine.learner import Learner
from esa.engine.stemmed import Stemmed
from esa.methods import METHODS
from esa.plumbing.statefile import State


def new_learner(method: str, settings: Learner.Settings, seed: int) -> Learner:
    learner = METHODS[method](settings, seed)
    if isinstance(learner, Stemmed):
        learner.caches_features = False  # A month's images come once, and would only pile up on disk.
        learner.distrusts_first_task = True
    return learner


def copy_of(learner: Learner) -> Learner:
    copy = new_learner(learner.name, learner.settings, learner.seed)
    copy.load_state(deepcopy(learner.state()))
    return copy


@dataclass(frozen=True)
class Knowledge:
    learner: Learner
    ledger: Ledger = field(default_factory=Ledger)
    calibration: Calibration = field(default_factory=Calibration)
    past: pd.DataFrame = field(default_factory=trials.no_trials)
    """Trials of images that it has since learned, the latest first. They cannot be repeated."""
    former_names: dict[str, str] = field(default_factory=dict)
    """What each class that was renamed or merged is called now."""
    dropped: dict[str, Tensor] = field(default_factory=dict)
    """The mean features of each dropped class, by which its images are flagged as unfamiliar."""
    _judges: dict[object, Judge] = field(default_factory=dict, repr=False)

    @property
    def names(self) -> Names:
        return Names(self.learner.classes, self.former_names)

    def judge(self) -> Judge:
        """It takes a factorisation, so the copies of a knowledge share the last one."""
        if (key := (self.learner, *self.dropped)) not in self._judges:
            self._judges.clear()
            self._judges[key] = Judge(self.learner, list(self.dropped.values()))
        return self._judges[key]

    def recent(self, source: str) -> pd.DataFrame:
        """Past trials of a model that was near enough to this one to speak for it."""
        past, classes = self.past[self.past["source"] == source], len(self.learner.classes)
        is_near = past["classes"].between(classes / 2, 2 * classes, "neither")
        return past[is_near & (3 * past["images"] >= int(self.learner.counts.sum()))]

    def trials(self) -> list[pd.DataFrame]:
        """Its trials by source, the least flattering first."""
        named, held = (
            trials.tried(self.judge(), *each) for each in ((self.ledger.named, NAMED), (self.ledger.held, HELD))
        )
        return [named, self.recent(LATER), held, self.recent(IN_TURN)]

    def calibrated(self) -> "Knowledge":
        named, later, held, in_turn = self.trials()
        if not len(found := enough_of([named, later, held, in_turn])):
            return replace(self, calibration=Calibration(self.calibration.temperature))
        return replace(
            self, calibration=Calibration.fitted(self.judge(), found, enough_of([named, held, in_turn, later]))
        )

    def corrected(self, intake: Intake, items: Sequence[Item]) -> "Knowledge":
        """`items` are images that it has met, under their right labels."""
        learner, was_learned = revising.closed_form(copy_of(self.learner), "correct labels"), self.ledger.learned
        for sample in intake.samples([item for item in items if item.id in was_learned], learner, "Correcting"):
            revising.move(
                learner, sample.inputs, [self.ledger.labels[image] for image in sample.ids], sample.labels
            )
        revising.regroup(learner, {})
        ledger = self.ledger.relabelled({item.id: item.label for item in items})
        # A class that is left with held-out images only would be unknown, so they are learned.
        if released := ledger.held.where(name not in learner.classes for name in ledger.held.labels):
            ledger = replace(ledger, held=ledger.held.relabelled(dict.fromkeys(released.ids)))
            features.add(learner, features.encoded(learner, released.inputs), released.labels)
        return self._revised(learner, ledger, {}).calibrated()

    def regrouped(self, into: Mapping[str, str | None]) -> "Knowledge":
        """With classes renamed, merged into others, or dropped where they map to None."""
        learner, names = copy_of(self.learner), [into.get(name, name) for name in self.learner.classes]
        ledger = self.ledger.regrouped(into)
        if len(set(filter(None, names))) == len(names):
            learner.classes = list(filter(None, names))
            return self._revised(learner, ledger, into)
        slda = revising.closed_form(learner, "drop a class" if None in names else "merge classes")
        means = zip(slda.classes, slda.sums / slda.counts.sum(0)[:, None], strict=True)
        dropped = self.dropped | {name: mean for name, mean in means if into.get(name, name) is None}
        revising.regroup(slda, into)
        knowledge = replace(self._revised(learner, ledger, into), dropped=dropped)
        return replace(knowledge, dropped=knowledge.still_dropped(ledger.held)).calibrated()

    def _revised(self, learner: Learner, ledger: Ledger, into: Mapping[str, str | None]) -> "Knowledge":
        leads_to = {old: into.get(new, new) for old, new in self.former_names.items()} | dict(into)
        former = {old: new for old, new in leads_to.items() if new and old not in learner.classes}
        truth, label = (
            self.past["id"].map(ledger.labels.get),
            self.past["label"].map(lambda old: into.get(old, old)),
        )
        past = self.past.assign(truth=truth, label=label)[truth.isin(learner.classes) & label.isin(learner.classes)]
        return replace(self, learner=learner, ledger=ledger, past=past, former_names=former)

    def still_dropped(self, unlearned: Sample) -> dict[str, Tensor]:
        """The dropped classes that these images do not show under another name."""
        if not self.dropped or not unlearned:
            return self.dropped
        sizes, kept = Counter(unlearned.labels), {}
        for (name, mean), claimed in zip(
            self.dropped.items(), self.judge()(unlearned.inputs).claimed.T, strict=True
        ):
            claims = Counter(compress(unlearned.labels, claimed))
            if all(count <= max(1, sizes[label] / 3) for label, count in claims.items()):
                kept[name] = mean
        return kept

    def state(self) -> State:
        return {
            "learner": self.learner.state(),
            "ledger": self.ledger.state(self.learner.classes),
            "calibration": asdict(self.calibration),
            "past": trials.as_state(self.past),
            "former_names": self.former_names,
            "dropped": self.dropped,
        }

    @classmethod
    def restored(cls, learner: Learner, saved: State) -> "Knowledge":
        learner.load_state(saved["learner"])
        ledger, calibration = Ledger.of(saved["ledger"], learner.classes), Calibration(**saved["calibration"])
        past = trials.from_state(saved["past"])
        return cls(learner, ledger, calibration, past, saved["former_names"], saved["dropped"])

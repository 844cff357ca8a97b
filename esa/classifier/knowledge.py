"""All that a classifier has learned. Each change gives a copy, so that a failed one leaves nothing behind."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, product

import torch
from torch import Tensor
from tqdm import tqdm

from esa.classifier import confidence, revising
from esa.classifier.intake import Intake, Item, Names
from esa.classifier.judge import SCORED_AT_ONCE, Judge, threshold
from esa.classifier.ledger import Ledger
from esa.engine.learner import Learner, Task
from esa.engine.stemmed import Stemmed
from esa.methods import METHODS
from esa.plumbing.progress import counted

FEWEST_FOR_A_THRESHOLD = 10
SAMPLE_FOR_DROPPED = 1024


def new_learner(method: str, settings: Learner.Settings, seed: int) -> Learner:
    learner = METHODS[method](settings, seed)
    if isinstance(learner, Stemmed):
        learner.caches_features = False  # A month's images come once, and would only pile up on disk.
        learner.distrusts_first_task = True
    return learner


@dataclass(frozen=True)
class Knowledge:
    learner: Learner
    ledger: Ledger = field(default_factory=Ledger)
    temperature: float = 1.0
    unfamiliar_above: float | None = None
    """None with too few held-out images. Learned ones look far more familiar than new ones, so cannot stand in."""
    former_names: dict[str, str] = field(default_factory=dict)
    """What each class that was renamed or merged is called now."""
    dropped: dict[str, Tensor] = field(default_factory=dict)
    """The mean features of each dropped class, by which its images are flagged as unfamiliar."""

    @property
    def names(self) -> Names:
        return Names(self.learner.classes, self.former_names)

    def _copy_of_learner(self) -> Learner:
        learner = new_learner(self.learner.name, self.learner.settings, self.learner.seed)
        learner.load_state(deepcopy(self.learner.state()))
        return learner

    def calibrated(self, stand_in: Task | None = None) -> "Knowledge":
        """Without held-out images, learned ones still give the temperature a usable scale."""
        if not (sample := self.ledger.held if self.ledger.held.labels else stand_in):
            return replace(self, unfamiliar_above=None)
        scores, strangeness = Judge(self.learner)(sample.images)
        if scores.isnan().any():
            raise ValueError("Training diverged, and nothing was changed. Try a lower lr, or the default method.")
        columns = {name: column for column, name in enumerate(self.learner.classes)}
        temperature = confidence.fit_temperature(scores, torch.tensor([columns[name] for name in sample.labels]))
        enough = len(self.ledger.held.labels) >= FEWEST_FOR_A_THRESHOLD
        return replace(self, temperature=temperature, unfamiliar_above=threshold(strangeness) if enough else None)

    def taught(self, month: Intake, hold_out: int) -> "Knowledge":
        if not month.items:
            return self
        held = self.ledger.to_hold(month.items, hold_out)
        taught, learner = sorted(set(month.items) - set(held)), self._copy_of_learner()
        with counted(None, "Learning", total=len(taught)) as bar:
            for task in month.portions(taught):
                learner.on_progress = partial(_advance, bar, int(bar.n), len(task.labels))
                learner.learn(task)
        dropped = self._unlike(month.portions(month.items[:SAMPLE_FOR_DROPPED])) if self.dropped else {}
        dropped = {name: mean for name, mean in dropped.items() if name not in learner.classes}
        knowledge = replace(self, learner=learner, ledger=self.ledger.including(month, held), dropped=dropped)
        return knowledge.calibrated(next(month.portions(taught[:SCORED_AT_ONCE])))

    def corrected(self, intake: Intake, items: Sequence[Item]) -> "Knowledge":
        """`items` are images that it has met, under their right labels."""
        learner, was_learned = revising.closed_form(self._copy_of_learner(), "correct labels"), self.ledger.learned
        learned = [item for item in items if item.id in was_learned]
        old = (self.ledger.labels[item.id] for item in learned)
        for task in intake.portions(learned):
            revising.move(learner, task.images, [next(old) for _ in task.labels], task.labels)
        revising.regroup(learner, {})
        ledger = self.ledger.relabelled({item.id: item.label for item in items})
        # A class that is left with held-out images only would be unknown, so they are learned.
        ledger, released = ledger.releasing(set(ledger.held.labels) - set(learner.classes))
        if released.labels:
            learner.learn(released)
        return replace(self, learner=learner, ledger=ledger).calibrated()

    def regrouped(self, into: Mapping[str, str | None]) -> "Knowledge":
        """With classes renamed, merged into others, or dropped where they map to None."""
        learner, names = self._copy_of_learner(), [into.get(name, name) for name in self.learner.classes]
        ledger = self.ledger.relabelled({image: into.get(name, name) for image, name in self.ledger.labels.items()})
        leads_to = {old: into.get(new, new) for old, new in self.former_names.items()} | dict(into)
        former = {old: new for old, new in leads_to.items() if new and old not in names}
        knowledge = replace(self, learner=learner, ledger=ledger, former_names=former)
        if len(set(filter(None, names))) == len(names):
            learner.classes = list(filter(None, names))
            return knowledge
        slda = revising.closed_form(learner, "drop a class" if None in names else "merge classes")
        means = zip(slda.classes, slda.sums / slda.counts.sum(0)[:, None], strict=True)
        dropped = self.dropped | {name: mean for name, mean in means if into.get(name, name) is None}
        revising.regroup(slda, into)
        knowledge = replace(knowledge, dropped=dropped)
        return replace(knowledge, dropped=knowledge._unlike([ledger.held])).calibrated()

    def _unlike(self, samples: Iterable[Task]) -> dict[str, Tensor]:
        """The dropped classes that these unlearned images do not show under another name."""
        dropped = dict(self.dropped)
        for sample, name in product((each for each in samples if each.labels), self.dropped):
            claimed = Judge(self.learner, {name: self.dropped[name]})(sample.images)[1].isinf()
            sizes, claims = Counter(sample.labels), Counter(compress(sample.labels, claimed))
            if any(count > max(1, sizes[label] / 3) for label, count in claims.items()):
                dropped.pop(name, None)
        return dropped


def _advance(bar: tqdm, start: int, size: int, share: float) -> None:
    bar.update(start + round(share * size) - bar.n)

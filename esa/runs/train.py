"""Training one experiment, task by task, with a checkpoint after each."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

import torch

from esa.data.dataset import Dataset
from esa.data.generate import make_split, split_in_order
from esa.data.sources import load_dataset, read_again
from esa.data.split import Split, load_split
from esa.engine import from_file
from esa.engine.learner import Learner, Task
from esa.engine.reads import Reads, noting_reads
from esa.engine.settings import ON_A_STEM
from esa.engine.state import checkpoint, saved_checkpoint
from esa.hardware import keep_freed_memory
from esa.methods import find_method
from esa.plumbing.files import cache_folder
from esa.runs.experiment import Experiment, SplitKind
from esa.runs.identity import Identity, digest, identify
from esa.runs.provenance import provenance
from esa.runs.record import Run
from esa.runs.scoring import Scorer
from esa.streams import seeded

# Processor time and the global generators belong to the whole process, so
# a worker with several threads still trains one run at a time.
_ONE_AT_A_TIME = threading.Lock()
_generate = lru_cache(maxsize=4)(make_split)
OnProgress = Callable[[float], None]


def split_for(experiment: Experiment, data: Dataset) -> Split:
    """The split that an experiment trains on."""
    validating = experiment.evaluate_on == "validation"
    if experiment.split is not None:
        split = load_split(experiment.split, data)
        return split.within(split.data.validation) if validating else split
    used = data.validation if validating else data
    match experiment.split_kind:
        case SplitKind.PROTOCOL:
            return _generate(used, seed=experiment.seed, protocol=experiment.protocol)
        case SplitKind.MONTHS:
            return _generate(used)
        case SplitKind.IN_ORDER:
            return split_in_order(used, cast(int, experiment.tasks))
    return _generate(
        used, experiment.tasks, experiment.overlap, experiment.imbalance, experiment.seed, experiment.order
    )


def make_run(experiment: Experiment, on_progress: OnProgress = lambda share: None) -> Run:
    return run_and_learner(experiment, on_progress)[0]


def run_and_learner(experiment: Experiment, on_progress: OnProgress) -> tuple[Run, Learner]:
    """Train, carrying on after the last finished task if this experiment was interrupted."""
    with _ONE_AT_A_TIME, torch.backends.cudnn.flags(enabled=True, deterministic=True):
        settings = experiment.settings
        data = read_again(load_dataset(experiment.dataset), settings.image_side, settings.align_objects)
        split, identity = split_for(experiment, data), identify(experiment, data.fingerprint)
        if not experiment.files:
            return _train(experiment, split, identity, on_progress)
        at_the_top = from_file.read_by(experiment.files)
        with noting_reads() as reads:
            run, learner = _train(experiment, split, identity, on_progress, at_the_top)
        return replace(run, made_with=run.made_with | {"reads": reads | at_the_top}), learner


def new_learner(experiment: Experiment) -> Learner:
    name = experiment.method
    with seeded(experiment.seed, "file"):
        method = from_file.fresh_method(name) if from_file.is_file(name) else find_method(name)
    return method(experiment.settings, experiment.seed)


def _train(
    experiment: Experiment,
    split: Split,
    identity: Identity,
    on_progress: OnProgress,
    inputs: Reads | None = None,
) -> tuple[Run, Learner]:
    """A checkpoint is resumed only with the same `inputs`."""
    learner = new_learner(experiment)
    settings, data = learner.settings, split.data
    if getattr(settings, "network", "mlp") not in (*ON_A_STEM, "mlp"):
        keep_freed_memory()
    made_with = provenance(learner.device)
    after_task = (
        cache_folder() / "checkpoints" / f"{digest([identity, inputs] if inputs else identity)}.safetensors"
    )
    after_epoch = after_task.with_suffix(".epoch.safetensors")
    each_epoch = getattr(settings, "score_each_epoch", False)
    if learner.bookmarks and not each_epoch:  # A bookmark holds no scores.
        learner.bookmark_file = after_epoch
    log = _resume(after_task, learner)
    scorer = Scorer(split.data, learner)
    each_task = not learner.offline and getattr(settings, "score_each_task", True)

    def within_run(task: int, share: float) -> None:
        on_progress((task + share) / len(split))

    for task in range(len(learner.counts), len(split)):
        learner.on_progress = on_progress if learner.offline else partial(within_run, task)
        clock, processor = time.perf_counter(), time.process_time() + learner.seconds_saved()
        if data.is_stream and task and each_task:
            log.setdefault("ahead", []).append(scorer.ahead(split[task]))
        last = task + 1 == len(split)
        if last and each_epoch:
            learner.on_epoch = scorer.note_epoch
        learner.learn(Task.of(split[task]))
        if last or each_task:
            log["correct"][str(task + 1)] = scorer.correct_by_class()
        log["seconds"] += time.perf_counter() - clock
        log["processor_seconds"] += time.process_time() + learner.seconds_saved() - processor
        if not last:
            checkpoint({"learner": learner.state(), "log": log}, after_task)

    first_task = ((learner.counts > 0).int().argmax(0) + 1).tolist()
    of_a_stream = {"ahead": log.get("ahead", []), "confused": scorer.confused()} if data.is_stream else {}
    run = Run(
        request=experiment.as_dict(),
        identity=identity,
        split_fingerprint=split.fingerprint,
        classes=learner.classes,
        first_task=first_task,
        train_counts=learner.counts.sum(0).tolist(),
        test_counts=[split.data.test.sizes.get(name, 0) for name in learner.classes],
        test_size=len(split.data.test),
        correct=log["correct"],
        diagnostics=learner.diagnostics() | scorer.diagnostics(first_task) | of_a_stream,
        seconds=round(log["seconds"], 2),
        processor_seconds=round(log["processor_seconds"], 2),
        kept_bytes=learner.kept_bytes(),
        made_with=made_with,
        trained=True,
    )
    for path in (after_task, after_epoch):
        with suppress(OSError):
            path.unlink()
    return run, learner


def _resume(path: Path, learner: Learner) -> dict[str, Any]:
    """Load the checkpoint into the learner, if there is one, and return the measurements so far."""
    if saved := saved_checkpoint(path):
        learner.load_state(saved["learner"])
        return saved["log"]
    return {"correct": {}, "seconds": 0.0, "processor_seconds": 0.0}

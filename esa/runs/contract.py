"""What every method must do. Each check trains on a few toy images, and raises AssertionError with the reason."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from esa.engine.learner import Learner, Task
from esa.engine.loop import Trained
from esa.engine.state import load_state, save_state
from esa.methods import find_method
from esa.plumbing.files import PathLike

SIDE = 8
QUICK = {"epochs": 4, "batch": 16, "filters": 8}
# Classes return, come out of order, and differ in number from task to task.
STREAM = ({"0": 30, "1": 12, "2": 3}, {"1": 9, "3": 30}, {"0": 24, "3": 20})

Make = Callable[..., Learner]


def toy_task(sizes: Mapping[str, int], seed: int = 0) -> Task:
    """Noise with one bright row, which the class (a digit from 0 to 7) decides."""
    labels = [name for name, size in sizes.items() for _ in range(size)]
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(100, (len(labels), 1, SIDE, SIDE), generator=generator, dtype=torch.uint8)
    images[torch.arange(len(labels)), 0, [int(name) for name in labels]] += 150
    return Task(images, labels)


def toy_stream(scale: int = 1) -> list[Task]:
    return [toy_task({name: size * scale for name, size in sizes.items()}, at) for at, sizes in enumerate(STREAM)]


def maker(method: type[Learner], **options: Any) -> Make:
    """A function that makes fresh learners, on a short schedule unless `options` say otherwise."""
    quick = {name: value for name, value in QUICK.items() if name in method.Settings.model_fields}
    return lambda memory=20, seed=1: method(method.Settings.parse(quick | options | {"memory": memory}), seed)


def scores_after(learner: Learner, tasks: list[Task]) -> Tensor:
    """Learn the tasks, then score five fresh images of every class."""
    for task in tasks:
        learner.learn(task)
    scores = learner.scores(toy_task(dict.fromkeys(learner.classes, 5), seed=99).images)
    _require(scores.shape == (5 * len(learner.classes), len(learner.classes)), "scores are not images × classes")
    _require(scores.isfinite().all(), "some scores are not finite")
    return scores


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def _kept_images(value: Any) -> Iterator[bytes]:
    if isinstance(value, Tensor) and value.dtype == torch.uint8 and value.numel() % SIDE**2 == 0:
        yield from (image.numpy().tobytes() for image in value.cpu().reshape(-1, SIDE**2))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _kept_images(item)


def keeps_at_most_k_images(make: Make) -> None:
    for memory in (0, 3, 20):
        learner = make(memory=memory)
        for task in toy_stream():
            scores_after(learner, [task])
            kept = list(_kept_images(learner.state()))
            _require(learner.offline or len(kept) <= memory, f"it keeps {len(kept)} images at K = {memory}")
            _require(len(set(kept)) == len(kept), "it keeps an image twice")


def keeps_no_more_when_given_more(make: Make) -> None:
    small, large = make(memory=6), make(memory=6)
    scores_after(small, toy_stream())
    scores_after(large, toy_stream(scale=3))
    _require(small.offline or large.kept_bytes() <= small.kept_bytes(), "its state grows with the data")


def cannot_reach_earlier_tasks(make: Make) -> None:
    learner = make()
    for task in toy_stream():
        learner.learn(task)
        task.images.zero_()
    same = scores_after(learner, []).equal(scores_after(make(), toy_stream()))
    _require(same, "it still reads a task's images after the task")


def resumes_from_its_state_alone(make: Make) -> None:
    straight = scores_after(make(), toy_stream())
    for stop in (1, 2, 3):
        before, after = make(), make()
        scores_after(before, toy_stream()[:stop])
        with tempfile.TemporaryDirectory() as folder:
            save_state(before.state(), Path(folder, "state"))
            after.load_state(load_state(Path(folder, "state")))
        same = scores_after(after, toy_stream()[stop:]).equal(straight)
        _require(same, f"reloaded after task {stop}, it ends differently: does `keeps` list all that it uses?")


def learns_from_every_task(make: Make) -> None:
    usual = scores_after(make(), toy_stream())
    _require((usual[15:].argmax(1) == 3).all(), "it has not learned a class that came in two tasks")
    for changed, sizes in enumerate(STREAM):
        tasks = toy_stream()
        tasks[changed] = toy_task(sizes, seed=7)
        _require(not scores_after(make(), tasks).equal(usual), f"the images of task {changed + 1} change nothing")


def copes_with_tiny_classes(make: Make) -> None:
    for memory in (0, 3, 10):
        tasks = [toy_task({"0": 20, "1": 1, "2": 2}), toy_task({"3": 9, "4": 5, "5": 4}, 1), toy_task({"1": 1}, 2)]
        scores_after(make(memory=memory), tasks)


def trains_on_leftover_batches(make: Make) -> None:
    for size in (17, 5, 1):
        scores_after(make(), [toy_task({"0": size})])
        one, other = (
            scores_after(make(), [toy_task({"0": 4, "1": 4}), toy_task({"2": size}, seed)]) for seed in (1, 2)
        )
        _require(not one.equal(other), f"a task of {size} images changes nothing")


def depends_on_its_seed_alone(make: Make) -> None:
    first = scores_after(make(), toy_stream())
    torch.rand(1)
    _require(scores_after(make(), toy_stream()).equal(first), "one seed gives two results")
    other = make(seed=2)
    if isinstance(other, Trained):  # A closed-form method may draw nothing at all.
        _require(not scores_after(other, toy_stream()).equal(first), "two seeds give one result")


def is_not_changed_by_scoring(make: Make) -> None:
    watched = make()
    scores = [scores_after(watched, [task]) for task in toy_stream()]
    _require(scores[-1].equal(scores_after(make(), toy_stream())), "scoring images changes what it learns")


def reports_plain_values(make: Make) -> None:
    learner = make()
    scores_after(learner, toy_stream())
    json.dumps(learner.diagnostics(), default=lambda value: _require(False, f"a diagnostic is a {type(value)}"))


CHECKS = (
    keeps_at_most_k_images,
    keeps_no_more_when_given_more,
    cannot_reach_earlier_tasks,
    resumes_from_its_state_alone,
    learns_from_every_task,
    copes_with_tiny_classes,
    trains_on_leftover_batches,
    depends_on_its_seed_alone,
    is_not_changed_by_scoring,
    reports_plain_values,
)


def check_method(method: type[Learner] | PathLike, **options: Any) -> None:
    """Run every check on a method's class, name or file. The first fault raises AssertionError."""
    kind = method if isinstance(method, type) else find_method(str(method))
    for check in CHECKS:
        check(maker(kind, **options))

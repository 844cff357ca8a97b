"""The points that the poster leaves open, and how one reading of them is chosen on validation."""

from collections.abc import Sequence
from statistics import mean
from typing import Any

from esa.runs.experiment import Experiment
from esa.runs.record import Run
from esa.runs.search import Sweep, on_validation

Reading = dict[str, Any]

# The first reading of each point is the plain one.
OPEN_POINTS: dict[str, tuple[Any, ...]] = {
    "weight_scale": ("one", "task", "size-ratio"),
    "power": (1.0, -1.0, -2.0),
    "voters": ("since", "held"),
    "old_experts": ("trained", "frozen"),
    "new_expert": ("random", "merged"),
    "weighted": ("exemplars", "seen-classes"),
    "unweighted": ("task", "all"),
    "counted": ("earlier", "so-far"),
    "batches": ("shuffled", "halves"),
}
PLAIN: Reading = {point: readings[0] for point, readings in OPEN_POINTS.items()}
SINGLE_CHANGES: list[Reading] = [{point: other} for point, found in OPEN_POINTS.items() for other in found[1:]]
RATES = (0.03, 0.1)
LEAST_GAIN = 0.1  # Points. Less is a handful of validation images, which rounding alone moves.


def trials(change: Reading, settings: Sequence[Experiment]) -> list[Experiment]:
    """The plain reading with `change`, in each setting and at each rate."""
    wanted = []
    for setting in settings:
        untuned = setting.untuned_settings.model_dump(include={"clip", "weight_decay"})
        wanted += [on_validation(setting, **untuned | PLAIN | change, lr=rate) for rate in RATES]
    return wanted


def score(runs: Sequence[Run]) -> float:
    """The mean, over the settings, of the accuracy at the better rate. `runs` is ordered as `trials` is."""
    return mean(max(run.accuracy for run in runs[at : at + len(RATES)]) for at in range(0, len(runs), len(RATES)))


def combine(settings: Sequence[Experiment], sweep: Sweep) -> list[tuple[Reading, float, bool]]:
    """Add the changes that beat the plain reading, best first, and keep each only if the score rises clearly.

    Returns each step's changes, its score, and whether it was kept.
    """
    best = score(sweep(trials({}, settings)))
    alone = [(score(sweep(trials(change, settings))), change) for change in SINGLE_CHANGES]
    promising = [change for value, change in sorted(alone, key=lambda pair: -pair[0]) if value > best]
    kept: Reading = {}
    steps = [(kept, best, True)]
    for change in promising:
        if change.keys() & kept.keys():
            continue
        value = score(sweep(trials(kept | change, settings)))
        steps.append((kept | change, value, better := value >= best + LEAST_GAIN))
        if better:
            kept, best = kept | change, value
    return steps

"""Where released modules and names live now. Their old paths keep working."""

import sys
from pkgutil import resolve_name
from types import ModuleType

_TO_ENGINE = (
    *("augment", "expert_probes", "from_file", "learner", "loop", "memory", "network"),
    *("perturb", "retrained", "schedule", "state", "stemmed", "teacher"),
)
MOVED = {
    **{f"esa.methods.{name}": f"esa.engine.{name}" for name in _TO_ENGINE},
    **{f"esa.runs.{name}": f"esa.studies.{name}" for name in ("ablations", "additions", "readings")},
    "esa.engine.loop.shuffle": "esa.engine.batches.shuffle",
    "esa.engine.from_file.is_file_method": "esa.engine.from_file.is_file",
    "esa.runs.search.POSTER_BASELINES": "esa.studies.contest.POSTER_BASELINES",
    "esa.report.drift.GUARDED": "esa.studies.guard.GUARDED",
    "esa.runs.search.best_baseline": "esa.studies.contest.best_baseline",
}


def keep_old_paths() -> None:
    for old, new in MOVED.items():
        parent, _, name = old.rpartition(".")
        moved = resolve_name(new)
        setattr(resolve_name(parent), name, moved)
        if isinstance(moved, ModuleType):
            sys.modules[old] = moved

"""Everything that decides a run's result. Its digest is the run's key in the store."""

import hashlib
import json
from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from esa.data import generate
from esa.data.catalog import entry
from esa.data.sources import load_dataset
from esa.data.split import members_fingerprint, read_members
from esa.engine import loop
from esa.engine.from_file import is_file, source_digest, source_of
from esa.engine.learner import Learner
from esa.methods import find_method
from esa.runs.experiment import Experiment
from esa.runs.recipes import find_recipe
from esa.stems.hub import folder_digest

Identity = dict[str, Any]
OF_SETTINGS = {"autoaugment": 2, "first_task": 2}
"""The revisions of what only a run that uses that setting computes."""
NETWORK_FILES = 2


def identify(experiment: Experiment, fingerprint: str | None = None) -> Identity:
    """`fingerprint` is that of the data in hand. Without it, a built-in dataset is taken to be the usual one."""
    if experiment.protocol is not None:
        split: dict[str, Any] = {"protocol": experiment.protocol}
    elif experiment.split is None:
        split = {name: getattr(experiment, name) for name in ("tasks", "overlap", "imbalance", "order")}
    else:
        split = {"file": members_fingerprint(read_members(experiment.split).values())}
    resolved = experiment.settings
    settings = resolved.model_dump()
    if is_file(network := str(settings.get("network"))):
        settings["network"] = source_digest(source_of(network))
    for source in ("weights", "mobilenet"):
        if content := folder_digest(settings.get(source, "")):
            settings[source] = content
    name, method = experiment.method, find_method(experiment.method)
    revision: object = method.revision
    if is_file(name):  # Its text, and the methods that it builds on. Its place does not matter.
        revision = [source_digest(source_of(name)), *(vars(each).get("revision") for each in _lineage(method))]
        name = "file"
    return {
        "data": fingerprint
        or entry(experiment.dataset).fingerprint
        or load_dataset(experiment.dataset).fingerprint,
        "evaluate_on": experiment.evaluate_on,
        "split": split,
        "seed": experiment.seed,
        "method": name,
        "recipe": "file" if is_file(experiment.recipe) else experiment.recipe,
        "settings": settings,
        "revisions": {
            "method": revision,
            "loop": loop.REVISION,
            "recipe": find_recipe(experiment.recipe).revision,
            "split": generate.REVISION,
            **_foundations(method, resolved),
        },
    }


def _lineage(method: type[Learner]) -> Iterator[type]:
    """The classes that it builds on. One of the book's methods counts once, however many its file is written as."""
    for module, classes in groupby(method.__mro__, attrgetter("__module__")):
        yield from islice(classes, 1 if module.startswith("esa.methods.") else None)


def _foundations(method: type[Learner], settings: Learner.Settings) -> dict[str, int]:
    """The revisions of a method's parents and of the parts that it uses. A first revision goes unsaid."""
    parents = {parent.__name__: vars(parent).get("revision", 1) for parent in method.__mro__[1:]}
    revisions = parents | {"stem": method.stem_revision(settings)}
    if is_file(getattr(settings, "network", "")):
        revisions["network"] = NETWORK_FILES
    revisions |= {name: revision for name, revision in OF_SETTINGS.items() if getattr(settings, name, False)}
    return {name: revision for name, revision in revisions.items() if revision != 1}


def digest(value: object) -> str:
    as_loaded = json.loads(json.dumps(value))  # Numbers as keys come back as text, which sorts differently.
    return hashlib.sha256(json.dumps(as_loaded, sort_keys=True).encode()).hexdigest()[:16]

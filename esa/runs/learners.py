"""A trained learner to take home. A stored run holds its figures, and no weights."""

from functools import partial

from esa.engine.learner import Learner
from esa.engine.state import load_state
from esa.plumbing.files import PathLike
from esa.plumbing.progress import Progress
from esa.runs.experiment import Experiment
from esa.runs.train import new_learner, run_and_learner


def train(experiment: Experiment) -> Learner:
    """Train as `esa.run` would, even if that run is stored, and return the learner as the last task left it.

    It has `predict` and `save`. If the method trains a network, `learner.net` is that torch module.
    """
    progress = Progress(1)
    try:
        _, learner = run_and_learner(experiment, partial(progress.show, str(experiment)))
    finally:
        progress.close()
    learner.on_progress, learner.on_epoch, learner.bookmark_file = lambda share: None, lambda: None, None
    return learner


def load_learner(path: PathLike, experiment: Experiment) -> Learner:
    """Open what `Learner.save` wrote. The experiment names the code, so that the file decides none that is run."""
    saved, learner = load_state(path), new_learner(experiment)
    if saved.keys() != {"class", "settings", "learner"}:
        raise ValueError(f"{path} was not written by a learner's save. esa.Classifier.load opens a model.")
    settings = learner.settings.parse(saved["settings"]) if saved["class"] == type(learner).__name__ else None
    if settings is None or dict(settings).get("network") != dict(learner.settings).get("network"):
        raise ValueError(f"{path} holds a {saved['class']}, of another method or network than {experiment}.")
    learner.settings = settings
    learner.load_state(saved["learner"])
    return learner

"""Who takes part in the book's contest, where, and on which seeds."""

from dataclasses import replace

from esa.data.catalog import BUILT_IN
from esa.data.sources import load_dataset
from esa.runs.experiment import Experiment
from esa.runs.search import Sweep, on_validation, repeats, steady_score
from esa.runs.train import split_for

SEEDS = (1, 2, 3, 4, 5, 6)
DATASETS = ("mnist", "cifar10", "cifar100")
POSTER_BASELINES = ("ewc", "rwalk", "icarl", "gdumb", "bic", "derpp", "rm", "clser")
CONTROLS = ("joint", "finetune", "er", "er_balanced")
ADDITIONS = ("esa_plus", "slda", "slda_small", "slda_wide")
RIVALS = ("wa", "er_ace", "lws", "der", "ranpac")
TUNED = (*CONTROLS, *POSTER_BASELINES, "esa", *ADDITIONS, *RIVALS)
WITH_A_MEMORY = ("er", "er_balanced", *POSTER_BASELINES, "esa", "esa_plus", "wa", "er_ace", "lws", "der")


def best_baseline(setting: Experiment, sweep: Sweep) -> str:
    """The poster's baseline that does best on validation: in the usual setting, if the dataset is built in.

    They are ranked as the finalists of a search are.
    """
    setting = Experiment(setting.dataset) if setting.dataset in BUILT_IN else replace(setting, options={})
    runs = sweep(
        [each for name in POSTER_BASELINES for each in repeats(on_validation(replace(setting, method=name)))]
    )
    return max(POSTER_BASELINES, key=lambda name: steady_score([r for r in runs if r.experiment.method == name]))


def can_split(setting: Experiment) -> bool:
    """Whether a user's dataset has the images for a setting. Stored runs of a built-in one need no data."""
    if setting.dataset not in BUILT_IN:
        data = load_dataset(setting.dataset)
        try:
            split_for(setting, data)
        except ValueError:
            return False
    return True

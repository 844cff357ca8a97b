"""A change in what a method computes must raise a revision, or stale runs would stay in the tables.

After raising one, record the new losses with: python -m tests.test_revisions
"""

import json
from contextlib import ExitStack
from unittest.mock import patch

import pytest
import torch

from esa.engine import loop
from esa.methods import METHODS, ranpac
from esa.runs import contract
from esa.runs.recipes import RECIPES
from esa.stems import patches, two_layers
from esa_book.studies.contest import TUNED
from tests.toys import FIXTURES, learner, usable

RECORD = FIXTURES / "losses.json"
RECORDED = json.loads(RECORD.read_text())
# Gentle and short, so that rounding on another processor cannot grow. Small memories make every policy choose.
CASES = {method: (method, "cpu", {}) for method in METHODS} | {
    "ewc": ("ewc", "cpu", {"penalty": 100}),
    "rwalk": ("rwalk", "cpu", {"penalty": 100}),
    # Much shrinkage softens the scores, which would otherwise give a loss of 0.
    "slda": ("slda", "cpu", {"shrinkage": 100}),
    "slda_wide": ("slda_wide", "cpu", {"shrinkage": 1000}),
    "tandem": ("tandem", "cpu", {"mixing": 0.4, "share": 0.99}),
    "convnet": ("er_balanced", "convnet", {"network": "convnet", "augment": "crop-flip"}),
    "deep": ("er_balanced", "deep", {"network": "deepnet", "optimizer": "normed-muon", "augment": "shift-flip"}),
    "autoaugment": ("er_balanced", "cpu", {"autoaugment": True, "batches": "halves", "herding": True}),
    "resnet": ("er_balanced", "resnet", {"network": "resnet32", "cutmix": 0.5, "lr": 1e-4, "epochs": 1}),
    "split-mnist": ("er", "split-mnist", {"network": "der-mlp", "outputs": 10, "schedule": "constant"}),
}
# Another instruction set moved these by 3e-4 (L-BFGS) and 3e-5 (depth), and the rest by 1e-7.
LOOSER = {"bic": 3e-3, "resnet": 1e-3, "deep": 1e-3}
# Stem features are stored in bfloat16, where the least difference can move a value by a whole step.
LOOSER |= dict.fromkeys(["slda", "slda_small", "slda_wide", "ranpac", "tandem"], 3e-3)


def _never(device):
    return False


def measure(case):
    method, recipe, options = CASES[case]
    trained = learner(method, memory=12, **usable(method, lr=0.003, epochs=2) | options)
    with ExitStack() as stack:
        for module in (patches, two_layers, ranpac):
            stack.enter_context(patch.object(module, "has_bfloat16", _never))
        scores = contract.scores_after(trained, contract.toy_stream())
    loss = torch.nn.functional.cross_entropy(scores, torch.arange(4).repeat_interleave(5))
    return {"revisions": [METHODS[method].revision, loop.REVISION, RECIPES[recipe].revision], "loss": loss.item()}


def test_every_method_with_stored_runs_is_recorded():
    assert set(TUNED) <= set(RECORDED)


@pytest.mark.parametrize("case", RECORDED)
def test_the_loss_is_the_recorded_one(case):
    recorded, now = RECORDED[case], measure(case)
    assert now["revisions"] == recorded["revisions"], "record the losses of the new revision"
    expected = pytest.approx(recorded["loss"], rel=LOOSER.get(case, 1e-4))
    assert now["loss"] == expected, "it computes something else: raise its revision"


if __name__ == "__main__":
    RECORD.write_text(json.dumps({case: measure(case) for case in CASES}, indent=1) + "\n")

import os
import subprocess
import sys

import pytest
import torch

from esa.methods import METHODS
from esa.methods.er_balanced import BalancedReplay
from esa.runs import contract
from esa.streams import generator
from esa_book.studies.readings import SINGLE_CHANGES
from tests.toys import ABLATED, ROOT, TRAINED, final_scores


@pytest.mark.parametrize("check", contract.CHECKS)
@pytest.mark.parametrize("method", METHODS)
def test_contract(method, check):
    check(contract.maker(METHODS[method]))


@pytest.mark.parametrize("method", TRAINED)
@pytest.mark.parametrize(
    "options", [{"network": "patches"}, {"network": "convnet", "augment": "crop-flip", "cutmix": 0.5}], ids=str
)
def test_every_method_resumes_on_other_networks(method, options):
    contract.resumes_from_its_state_alone(contract.maker(METHODS[method], epochs=1, batch=32, **options))


@pytest.mark.parametrize("options", [*SINGLE_CHANGES, *ABLATED], ids=str)
def test_every_variant_of_esa_resumes_and_copes(options):
    make = contract.maker(METHODS["esa"], epochs=1, **options)
    contract.resumes_from_its_state_alone(make)
    contract.copes_with_tiny_classes(make)


class Hoarder(BalancedReplay):
    def remember(self):
        return self.pool.rows


class HoarderOfFloats(BalancedReplay):
    keeps = ("stash",)

    def after_task(self):
        self.stash = self.pool.images.float()


class Smuggler(BalancedReplay):
    def update(self, images, labels):
        self.first = getattr(self, "first", (images, labels))
        super().update(torch.cat([self.first[0], images]), torch.cat([self.first[1], labels]))


class NewClassesOnly(BalancedReplay):
    def update(self, images, labels):
        new = labels >= self.classes_after(len(self.counts) - 1)
        super().update(images[new], labels[new])


class DropsLeftovers(BalancedReplay):
    def batches(self):
        return [rows for rows in self.pool.rows.split(16) if len(rows) == 16]


class DividesByZero(BalancedReplay):
    def scores(self, images):
        return super().scores(images) / self.memory_labels.bincount(minlength=len(self.classes))


class Unseeded(BalancedReplay):
    def before_task(self):
        generator().seed()


class Peeker(BalancedReplay):
    def scores(self, images):
        self.net(images)  # In training mode, this moves the BatchNorm statistics.
        return super().scores(images)


@pytest.mark.parametrize(
    ("cheat", "check"),
    [
        (Hoarder, contract.keeps_at_most_k_images),
        (HoarderOfFloats, contract.keeps_no_more_when_given_more),
        (Smuggler, contract.cannot_reach_earlier_tasks),
        (Smuggler, contract.resumes_from_its_state_alone),
        (NewClassesOnly, contract.learns_from_every_task),
        (DropsLeftovers, contract.trains_on_leftover_batches),
        (DividesByZero, contract.copes_with_tiny_classes),
        (Unseeded, contract.depends_on_its_seed_alone),
        (Peeker, contract.is_not_changed_by_scoring),
    ],
)
def test_each_check_catches_its_fault(cheat, check):
    with pytest.raises(AssertionError):
        check(contract.maker(cheat))


def test_check_method_names_the_fault():
    with pytest.raises(AssertionError, match="keeps 45 images at K = 0"):
        contract.check_method(Hoarder)


def test_another_process_with_another_hash_seed_gets_the_same_results():
    code = (
        "import torch; torch.set_num_threads(1); from tests.toys import *;"
        "print([final_scores(method).tolist() for method in METHODS])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment, text=True)
    assert printed.strip() == str([final_scores(method).tolist() for method in METHODS])

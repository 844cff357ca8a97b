"""Programs that were written against an earlier release keep working."""

from dataclasses import fields, is_dataclass
from importlib import import_module

import pytest
import torch

import esa
from esa import contract
from esa.methods import find_method
from tests.toys import FIXTURES, learner

NAMES = {line.split()[0]: line.split()[1:] for line in (FIXTURES / "names-0.1.0.txt").read_text().splitlines()}


def has(owner, name):
    declared = [each.name for each in fields(owner)] if is_dataclass(owner) else getattr(owner, "model_fields", ())
    return name in declared or hasattr(owner, name)


@pytest.mark.parametrize("module", NAMES)
def test_every_released_name_is_where_it_was(module):
    for name in NAMES[module]:
        owner, (*path, last) = import_module(module), name.split(".")
        for part in path:
            owner = getattr(owner, part)
        assert has(owner, last), f"{module}.{name} is gone"


def test_a_released_method_file_trains_as_the_packages_own_does():
    file = FIXTURES / "method-0.1.0.py"
    esa.check_method(file)
    old, new = contract.maker(find_method(str(file)), mixed_precision=False)(), learner("icarl", batches="halves")
    for each in (old, new):
        contract.scores_after(each, contract.toy_stream())
    torch.testing.assert_close(old.net.state_dict(), new.net.state_dict())

"""The guard must let other arithmetic pass, and must be able to fail."""

from dataclasses import replace

import pandas as pd
import pytest

from esa.runs.train import make_run
from esa_book.exhibits.drift import HALVED, read_drift, tolerances
from esa_book.studies.contest import WITH_A_MEMORY
from esa_book.studies.guard import GUARDED
from tools import drift


def test_tolerances_follow_from_the_drift_up_to_three_points():
    measured = pd.DataFrame({"threads": [0.0, -0.5, 2.0], "instructions": [0.1, 0.2, -4.0], HALVED: -9})
    assert tolerances(measured).tolist() == [1.5, 1.5, 3]


@pytest.mark.parametrize("guarded", GUARDED, ids=drift.label)
def test_the_measured_drift_is_within_the_tolerance_and_half_the_memory_is_not(guarded):
    measured, allowed = (each.loc[drift.label(guarded)] for each in (read_drift(), tolerances(read_drift())))
    assert measured.drop(HALVED).abs().max() < allowed <= 3
    if guarded.method in WITH_A_MEMORY:
        assert abs(measured[HALVED]) > allowed


@pytest.mark.needs_data("mnist")
def test_the_guard_fails_when_a_method_loses_half_of_its_memory(monkeypatch):
    monkeypatch.setattr(drift, "make_run", lambda each: make_run(replace(each, memory=each.memory // 2)))
    with pytest.raises(SystemExit, match="Too far from the shipped run: er_balanced"):
        drift.check(["er_balanced"])

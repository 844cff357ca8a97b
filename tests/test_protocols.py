"""The literature's protocols, against the counts and the class order that their papers give."""

from dataclasses import replace

import pytest

import esa
from esa.engine.schedule import rate
from esa.notebook import Chapter
from esa.report import tables
from esa.runs.contract import toy_stream
from esa.runs.identity import digest, identify
from tests.test_report import made_up
from tests.toys import learner, sized

LIKE_CIFAR100 = sized(*[500] * 100)


def counts(protocol, seed=1993):
    return esa.make_split(LIKE_CIFAR100, protocol=protocol, seed=seed).counts


def test_b0_has_icarls_class_order_and_every_image():
    table = counts("b0-inc10")
    first = {int(name[1:]) for name in table.columns[table.iloc[0] > 0]}
    assert first == {68, 56, 78, 8, 23, 84, 90, 65, 74, 76}
    assert (table > 0).sum(axis=1).tolist() == [10] * 10 and table.max().eq(500).all()


@pytest.mark.parametrize("protocol", ["b50-inc10", "lt-ordered", "lt-shuffled"])
def test_half_of_the_classes_come_first(protocol):
    assert (counts(protocol) > 0).sum(axis=1).tolist() == [50, *[10] * 5]


def test_the_long_tailed_protocols_have_cifar_lts_counts():
    ordered, shuffled = counts("lt-ordered"), counts("lt-shuffled")
    assert ordered.sum().sum() == 10_847 and sorted(ordered.sum()) == sorted(shuffled.sum())
    sizes = ordered.where(ordered > 0)
    assert (sizes.min(axis=1).to_numpy()[:-1] >= sizes.max(axis=1).to_numpy()[1:]).all()
    assert shuffled.iloc[-1].max() > ordered.iloc[1].max()


def test_cifar_lt_is_one_task_with_its_classes_in_order_of_name():
    table = counts("cifar-lt").sort_index(axis=1)
    assert len(table) == 1 and table.iloc[0].tolist() == sorted(counts("lt-ordered").sum(), reverse=True)


def test_a_blurry_class_is_in_every_task_and_mostly_in_its_own():
    table = counts("blurry10")
    assert all(sorted(table[name]) == [12, 12, 13, 13, 450] for name in table)
    assert (table == 450).sum(axis=1).tolist() == [20] * 5


def test_a_growing_memory_keeps_so_many_of_each_class():
    student = learner("icarl", memory=100, per_class=5)
    for task in toy_stream():
        student.learn(task)
        assert student.memory_labels.bincount().equal(student.counts.sum(0).clamp_max(5))
    assert student.settings.memory == 100


def test_an_experiment_takes_its_protocols_memory_rule_key_and_title():
    ordered = esa.Experiment("cifar100", "wa", seed=1993, protocol="lt-ordered")
    assert (ordered.settings.per_class, ordered.overlap) == (20, None)
    assert str(ordered) == "wa on cifar100, seed 1993, protocol lt-ordered"
    assert replace(ordered, protocol=None) == esa.Experiment("cifar100", "wa", seed=1993)
    assert digest(identify(ordered)) != digest(identify(replace(ordered, protocol="lt-shuffled")))
    titles = tables.beside_poster([made_up(protocol="b0-inc10")]).columns.tolist()
    assert titles == [("CIFAR-100, b0-inc10", "ours")]


def test_a_notebook_takes_protocols_and_reports_the_average_beside_the_last():
    page = Chapter({"protocol": "b0-inc10, blurry10", "methods": "esa"})
    assert [each.protocol for each in page.experiments()] == ["b0-inc10", "blurry10"]
    run = made_up(protocol="b0-inc10")
    column = tables.last_and_average([run])["ESA"]["CIFAR-100, b0-inc10"]
    assert run.accuracy != run.average_accuracy
    assert column.map(str).to_dict() == {"Last": f"{run.accuracy:.1f}", "Average": f"{run.average_accuracy:.1f}"}


def test_a_protocol_trains(toy_file):
    options = {"network": "mlp", "epochs": 2}
    assert esa.run(esa.Experiment(toy_file, "wa", protocol="blurry10", options=options)).accuracy > 25


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: esa.Experiment(protocol="B0-Inc10"), "Did you mean 'b0-inc10'"),
        (lambda: esa.Experiment(protocol="b0-inc10", overlap=0.5), "takes no overlap"),
        (lambda: esa.make_split(sized(9, 9), protocol="b50-inc10"), "at least 51 classes"),
        (lambda: esa.Experiment("cifar10", protocol="b0-inc10"), "at least 11 classes, and the data has 10"),
    ],
)
def test_a_protocol_that_cannot_be_met_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_pycils_first_task_has_a_schedule_of_its_own():
    settings = esa.Experiment(method="wa", recipe="pycil").settings
    assert [rate("steps", epoch, 170, settings.milestones) for epoch in (59.5, 60.5)] == [1, 0.1]
    student, epochs = learner("er_balanced", epochs=1, first_task={"epochs": 3}), []
    for task in toy_stream():
        student.learn(task)
        epochs.append(student.epoch + 1)
    assert epochs == [3, 1, 1]

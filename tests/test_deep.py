"""The parts of the `deep` recipe, its small search, and Joint's checkpoint between epochs."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

import esa
from esa import backbones
from esa.backbones import deepnet
from esa.engine.augment import augmented
from esa.engine.learner import as_tensor
from esa.engine.network import evaluate
from esa.engine.schedule import rate
from esa.engine.teacher import Teacher
from esa.methods import METHODS
from esa.methods.joint import Joint
from esa.runs import contract
from esa.runs.search import knobs_of, tune, tune_learning_rates
from esa.runs.store import stored
from esa.runs.train import make_run
from esa.streams import seeded
from esa_book.chapters import stored_deep_runs
from esa_book.studies import deep
from esa_book.studies.widening import STRONG
from tests.test_notebooks import chapter
from tests.toys import TRAINED, learner, toy_experiment, usable
from tools.deep import DATASETS, train_second_pass


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(deepnet, "WIDTHS", (8, 12, 16))


@pytest.mark.parametrize("method", TRAINED)
def test_every_method_trains_and_resumes_with_the_recipe(narrow, method):
    settings = dict(esa.Experiment("cifar100", method, recipe="deep").settings)
    settings |= usable(method, epochs=1, batch=32, filters=2)
    assert (settings["network"], settings["optimizer"]) == ("deepnet", "normed-muon")
    contract.resumes_from_its_state_alone(contract.maker(METHODS[method], **settings))


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28), (3, 8, 21), (1, 2, 2)])
def test_the_network_takes_any_size(shape):
    body, width = backbones.build("deepnet", shape)
    assert body(torch.rand(2, *shape)).shape == (2, width)


@pytest.mark.parametrize("size", [(7, 7), (8, 8), (7, 10)])
def test_skipping_the_last_row_changes_nothing(size):
    with seeded(0):
        conv, x = deepnet.PooledConv(2, 3, 3, bias=False), torch.randn(2, 2, *size)
    plain = F.max_pool2d(F.conv2d(x, conv.weight, padding=1), 2)
    torch.testing.assert_close(conv(x), plain, atol=1e-4, rtol=0)  # Winograd's convolution rounds more.


@pytest.mark.needs_data("cifar100")
def test_the_cosine_basis_decorrelates_photographs():
    images = as_tensor(esa.load_dataset("cifar100").train[:500]).float()

    def mean_correlation(filters):
        return (F.conv2d(images, filters).transpose(0, 1).flatten(1).corrcoef() - torch.eye(12)).abs().mean()

    assert mean_correlation(torch.eye(12).view(12, 3, 2, 2)) > 0.7
    assert mean_correlation(deepnet.Whitening(3).filters) < 0.05


def test_normed_muon_keeps_the_length_of_the_weights(narrow):
    def lengths(optimizer):
        student = learner("finetune", network="deepnet", optimizer=optimizer, lr=0.1, weight_decay=0)
        contract.scores_after(student, contract.toy_stream())
        filters = [each for each in student.net.body.parameters() if each.ndim == 4]
        return [each.norm().item() / len(each) ** 0.5 for each in filters]

    assert lengths("normed-muon") == pytest.approx([1] * 6, abs=0.01)
    assert max(lengths("muon")) > 1.05


def test_a_shift_is_small_and_brings_in_no_border():
    images = torch.arange(1, 145, dtype=torch.uint8).view(1, 1, 12, 12).repeat(400, 1, 1, 1)
    with seeded(0):
        shifted = augmented(images, "shift")
    assert shifted.all() and set(shifted[:, 0, 5, 5].tolist()) == set(images[0, 0, 3:8, 3:8].flatten().tolist())


@pytest.mark.parametrize("method", ["esa", "icarl", "bic", "clser"])
def test_mirrored_scores_are_the_same_for_an_image_and_its_mirror_image(method):
    images = contract.toy_task({"0": 3, "1": 3}, seed=5).images
    for mirrored in (False, True):
        student = learner(method, epochs=1, mirror_scores=mirrored)
        contract.scores_after(student, contract.toy_stream())
        assert student.scores(images).allclose(student.scores(images.flip(3)), atol=1e-5) == mirrored


def test_a_teacher_sees_only_the_students_view():
    student, task = learner("finetune", epochs=1, mirror_scores=True), contract.toy_stream()[0]
    student.learn(task)
    plain = student.net.eval()(task.images).detach()
    assert not evaluate(student.net, task.images).allclose(plain)
    torch.testing.assert_close(evaluate(Teacher(student.net, 3, None).net, task.images), plain)


@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "normed-muon"])
def test_joint_resumes_at_its_last_epoch_with_the_same_weights(narrow, toy_file, tmp_path, monkeypatch, optimizer):
    options = {"network": "deepnet", "optimizer": optimizer, "epochs": 4} | STRONG
    experiment, shares, weights = replace(toy_experiment(toy_file, "joint", options), tasks=2), [], []
    monkeypatch.setattr(Joint, "release", lambda self: weights.append(self.net.state_dict()))

    def stop(share):
        if share > 0.6:
            raise KeyboardInterrupt

    make_run(experiment)
    with pytest.raises(KeyboardInterrupt):
        make_run(experiment, stop)
    make_run(experiment, shares.append)
    assert 0.5 < min(shares) < 0.6
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert not list((tmp_path / "cache" / "checkpoints").iterdir())


def test_scoring_only_the_last_task_changes_no_result(toy_file):
    every, last = (
        make_run(toy_experiment(toy_file, "gdumb", {"network": "mlp", "epochs": 1, "score_each_task": each}))
        for each in (True, False)
    )
    assert len(every.correct) == 3 and last.correct == {"3": every.correct["3"]}


def best_at_a_high_rate(trials):
    return [SimpleNamespace(accuracy=-abs(math.log(trial.options["lr"] / 0.2))) for trial in trials]


@pytest.mark.parametrize("method", [*deep.METHODS, *deep.IN_THE_FIRST_COLUMN])
def test_the_small_search_is_short_and_leaves_the_augmentation_alone(method):
    (search,) = tune([deep.search_of("cifar100", method)], best_at_a_high_rate)
    assert search.chosen["lr"] == 0.2 and len(search.trials) <= 12
    lengths = [trial.settings.epochs for trial in search.trials]
    assert method == "gdumb" or (set(lengths[:-2]), lengths[-2:]) == ({4}, [2, 8])
    assert {(trial.seed, trial.evaluate_on) for trial in search.trials} == {(0, "validation")}
    assert {(trial.settings.cutmix, trial.settings.autoaugment) for trial in search.trials} == {(0, False)}
    assert set(deep.at_full_length(search)) <= set(search.trials)


@pytest.mark.parametrize(
    ("dataset", "best", "chosen"),
    [("cifar100", 1, 1), ("cifar100", 8, 8), ("cifar100", 99, 16), ("cifar10", 99, 24)],
)
def test_the_small_search_finds_the_best_length_up_to_the_recipes(dataset, best, chosen):
    def sweep(trials):
        return [SimpleNamespace(accuracy=-abs(trial.settings.epochs - best)) for trial in trials]

    (search,) = tune([deep.search_of(dataset, "icarl")], sweep)
    assert search.chosen["epochs"] == chosen


def test_a_length_that_the_user_gave_is_not_searched():
    knobs = knobs_of(esa.Experiment(recipe="deep", options={"epochs": 32}))
    assert [knob.name for knob in knobs] == ["lr", "batches"]


def test_the_check_at_full_length_ignores_the_tuned_length():
    pairs = deep.at_full_length(deep.search_of("cifar100", "esa")).items()
    assert [(short.settings.epochs, full.settings.epochs) for short, full in pairs] == [(4, 16)] * 3


def test_an_ablation_of_a_deep_run_gets_short_trials_too():
    (search,) = tune_learning_rates(
        [esa.Experiment(recipe="deep", options={"head": "single"})], best_at_a_high_rate
    )
    assert set(search.chosen) == {"lr", "batches"} and {trial.settings.epochs for trial in search.trials} == {4}


def test_a_notebook_states_the_time_before_it_trains_a_deep_run(monkeypatch, capsys):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("esa.notebook.chapter.sweep", stop)
    page = chapter(overlap=0.2, seeds="1,2,3")
    for recipe in ("cpu", "deep"):
        with pytest.raises(KeyboardInterrupt):
            page.sweep([replace(each, recipe=recipe) for each in page.experiments()])
        assert ("about 0.2 core-hours" in capsys.readouterr().out) == (recipe == "deep")


def test_a_page_that_shows_deep_runs_unasked_does_not_train_a_missing_one():
    shipped = esa.Experiment("cifar100", "esa", recipe="deep")
    assert [run.experiment for run in stored([shipped])] == [shipped]
    with pytest.raises(LookupError, match=r"seed 99.*make deep"):
        stored([shipped, replace(shipped, seed=99)])


def test_a_table_leads_with_the_deep_runs_of_the_settings_and_methods_that_have_them(capsys):
    runs = stored_deep_runs(chapter(overlap="0.4,0.5", methods="esa,slda", workers=2))
    assert [run.experiment for run in runs] == [
        esa.Experiment("cifar100", "esa", seed, "deep", overlap=0.5) for seed in (1, 2, 3)
    ]
    assert "quick recipe" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "given",
    [{"overlap": 0.2}, {"memory": 500}, {"seeds": 4}, {"methods": "esa,derpp", "options": "beta=2"}],
    ids=str,
)
def test_a_changed_setting_gets_no_deep_runs_and_says_so(given, capsys):
    assert stored_deep_runs(chapter(**given)) == []
    assert "quick recipe alone" in capsys.readouterr().out


@pytest.mark.parametrize("recipe", ["cpu", "deep"])
def test_a_named_recipe_is_shown_alone(recipe, capsys):
    assert stored_deep_runs(chapter(recipe=recipe)) == []
    assert not capsys.readouterr().out


def test_the_long_tailed_check_has_the_published_schedule():
    settings = deep.CIFAR_LT.settings
    shares = [rate("steps", epoch, 200, settings.milestones, settings.warm_up) for epoch in (2.5, 5, 159, 160, 180)]
    assert shares == pytest.approx([0.5, 1, 1, 0.01, 1e-4])


def second_pass(method, accuracy, dataset="cifar100"):
    """On a made-up landscape, whose first pass ends at a rate of 0.05 and four epochs."""

    def sweep(trials):
        assert {(trial.seed, trial.evaluate_on) for trial in trials} <= {(0, "validation")}
        settings = [dict(trial.settings) for trial in trials]
        usual = [abs(math.log(each["lr"] / 0.05)) + abs(math.log(each["epochs"] / 4)) for each in settings]
        return [
            SimpleNamespace(accuracy=accuracy(**each) - cost) for each, cost in zip(settings, usual, strict=True)
        ]

    return deep.widened(dataset, [method], sweep)[0]


@pytest.mark.parametrize("method", deep.WIDENED)
def test_the_second_pass_offers_every_method_the_same(method):
    search = second_pass(method, lambda autoaugment, herding=False, **_: 5 * autoaugment + 5 * herding)
    can_herd = method not in ("joint", "ewc", "rwalk", "derpp", "clser")
    assert search.chosen.items() >= STRONG.items() and search.chosen.get("herding", False) == can_herd


def test_strong_augmentation_gets_more_epochs_before_it_is_judged():
    search = second_pass("derpp", lambda autoaugment, epochs, cutmix, **_: autoaugment * (epochs - 12 - cutmix))
    assert search.chosen.items() >= {"autoaugment": True, "epochs": 16, "cutmix": 0}.items()


def test_settings_that_stand_keep_their_runs():
    search = deep.Widening.after(first := deep.stored_searches()["cifar10", "bic"])
    tune([search], lambda trials: [SimpleNamespace(accuracy=trial == first.winner) for trial in trials])
    assert len(search.trials) == 5 and len(stored(deep.tested(search))) == 3


def test_esa_keeps_its_rescaling_and_rm_its_augmentation():
    of_esa = second_pass("esa", lambda power, weight_scale, **_: 9 * (power == 0) + (weight_scale == "task"))
    assert (of_esa.chosen["power"], of_esa.chosen["weight_scale"]) == (1, "task")
    assert second_pass("rm", lambda cutmix, **_: -9 * cutmix).chosen.items() >= STRONG.items()


def test_the_driver_asks_for_every_column_ablation_and_diagnostic():
    asked = []

    def sweep(wanted):
        asked.extend(each for each in wanted if each.evaluate_on == "test")
        return [SimpleNamespace(accuracy=each.settings.autoaugment) for each in wanted]

    for dataset in DATASETS:
        train_second_pass(dataset, ["esa", "icarl_published", "ablations", "by-heart"], sweep)
    published = {(each.dataset, each.overlap, each.seed) for each in asked if each.method == "icarl_published"}
    assert len(published) == 9 and len({each for each in asked if each.seed == 6}) == 14
    assert sum(each.settings.score_each_epoch for each in asked) == 6

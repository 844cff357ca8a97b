from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from torch import tensor
from torch.nn import functional as F
from torch.testing import assert_close

from esa import Experiment
from esa.engine import compact_lda
from esa.engine.augment import pasted_and_blended
from esa.engine.compact_lda import CompactLDA
from esa.engine.network import evaluate
from esa.engine.state import count_bytes
from esa.methods.tandem import Tandem, averaged
from esa.report import compare
from esa.runs import contract
from esa.runs.provenance import provenance
from esa.runs.store import stored
from esa.stems.folded import FoldedStem
from esa_book.exhibits import tandem as tandem_report
from esa_book.studies import deep, tandem
from tests.toys import final_scores, learner
from tools import timings


def correlated_classes(width=64, count=600):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(count) % 3 + (torch.arange(count) >= count // 2)  # The fourth class comes late.
    mixer = torch.randn(width, width, generator=generator) / 8 + torch.eye(width)
    noise = torch.randn(count, width, generator=generator) @ mixer
    return noise + torch.randn(4, width, generator=generator)[labels], labels


def test_the_compact_head_is_textbook_lda_though_it_learns_in_pieces(monkeypatch):
    monkeypatch.setattr(compact_lda, "CHUNK", 7)
    features, labels = correlated_classes()
    head = CompactLDA(64, ridge=100)
    for rows in torch.arange(600).split(150):
        head.add(features[rows], labels[rows], int(labels[rows].max()) + 1)

    means = torch.stack([features[labels == each].mean(0) for each in range(4)])
    scatter = (features - means[labels]).T @ (features - means[labels])
    factor = torch.from_numpy(head.factor())
    assert_close(factor.T @ factor, scatter + 100 * torch.eye(64), atol=0.01 * scatter.max(), rtol=0)
    centre = features.mean(0)
    weight = torch.linalg.solve(scatter + 100 * torch.eye(64), (means - centre).T)
    expected = (features - centre) @ weight / ((features - means[labels]) @ weight).std(0, correction=0)
    assert_close(head(features), expected, atol=0.15, rtol=0)


def test_the_folded_stem_sees_each_image_alone_and_as_its_mirror_image():
    images, stem = contract.toy_task({"0": 6, "3": 6}).images, FoldedStem(1, 5)
    stem.fit(images)
    features = stem(images)
    assert features.shape == (12, stem.width) and not features[0].equal(features[1])
    assert stem(images[4:5]).equal(features[4:5])
    assert stem(images.flip(3)).equal(features)


@pytest.mark.parametrize("count", [1, 2, 5, 16])
def test_mixed_labels_follow_the_pixels(count):
    labels = torch.arange(count) % 4
    images = (200 * F.one_hot(labels, 4))[..., None, None].expand(-1, -1, 8, 8).to(torch.uint8)
    torch.manual_seed(3)
    mixed, shares = pasted_and_blended(images, F.one_hot(labels, 4).float(), 0.5)
    assert_close(mixed.float().mean((2, 3)) / 200, shares)
    assert count < 16 or (shares.amax(1) < 1).sum() > 4


def test_an_earlier_network_votes_only_among_the_classes_that_it_knew():
    last = tensor([[1.0, 3, 5]])
    assert averaged(last, []).equal(last)
    assert averaged(last, [tensor([[14.0, 10]])]).tolist() == [[2.5, 1.5, 5]]


def test_it_keeps_the_networks_of_the_latest_tasks():
    trained, images, answers = learner("tandem", earlier=1), contract.toy_task({"0": 3}).images, []
    for task in contract.toy_stream():
        contract.scores_after(trained, [task])
        answers.append(evaluate(trained.net, images))
    (kept,) = trained.earlier_networks
    assert_close(evaluate(kept, images), answers[1], atol=0.05, rtol=0.02)
    assert not answers[1].allclose(answers[2], atol=0.05, rtol=0.02)


def test_the_head_owes_nothing_to_the_network_or_the_memory():
    assert final_scores("tandem", share=0).equal(final_scores("tandem", share=0, memory=0, epochs=1))
    assert not final_scores("tandem").equal(final_scores("tandem", memory=0))


def test_mixing_needs_pixels():
    with pytest.raises(ValueError, match=r"mixing.*fixed stem"):
        Experiment("cifar100", "tandem", options={"mixing": 0.4})


def test_it_resumes_with_mixed_images_and_batch_norm():
    make = contract.maker(Tandem, network="deepnet", optimizer="normed-muon", mixing=0.4, epochs=1, batch=32)
    contract.resumes_from_its_state_alone(make)


def test_its_whole_state_on_cifar100_fits_in_128_megabytes():
    settings = Experiment("cifar100", "tandem", recipe="deep").settings
    full = Tandem(settings, device=torch.device("cpu"))
    full.classes, full.image_shape, full.counts = list(range(100)), [3, 32, 32], torch.ones(10, 100, dtype=int)
    full.rebuild()
    full.memory_images = torch.zeros(settings.memory, 3, 32, 32, dtype=torch.uint8)
    full.memory_labels = torch.zeros(settings.memory, dtype=int)
    assert 120e6 < full.kept_bytes() + settings.earlier * count_bytes(full.net.state_dict()) / 2 < 128e6


def test_the_steps_from_wide_slda_add_up_to_tandems_lead_on_the_same_splits():
    runs = deep.stored_runs(["tandem"])
    wide = stored([Experiment("cifar100", "slda_wide", seed) for seed in reversed(deep.SEEDS)])
    *steps, whole = tandem_report.gains(runs, wide).iloc[:, 0]
    assert whole == compare.paired(runs, wide)
    assert sum(step.mean for step in steps) == pytest.approx(whole.mean)


def test_the_timings_are_of_todays_runs_and_from_one_processor():
    timed = tandem_report.read_timings()
    runs = [run for runs in tandem.contenders(stored).values() for run in runs if run.experiment.seed == 1]
    assert timed["stored_accuracy"].to_dict() == pytest.approx({run.key: run.accuracy for run in runs})
    assert timed["hardware"].nunique() == 1


def test_a_run_is_timed_again_unless_it_was_trained_on_this_generation_of_processor(tmp_path, monkeypatch):
    here = provenance(torch.device("cpu"))
    mine, older = (
        replace(run, made_with=here | changed, processor_seconds=60)
        for run, changed in zip(deep.stored_runs(["esa", "bic"])[::3], ({}, {"generation": "0/0"}), strict=True)
    )
    for module in (timings, tandem_report):
        monkeypatch.setattr(module, "TIMINGS_FILE", tmp_path / "timings.csv")
    monkeypatch.setattr(tandem, "contenders", lambda sweep: {"both": [mine, older]})
    monkeypatch.setattr(timings, "make_run", train := Mock(return_value=replace(older, processor_seconds=180)))
    timings.main()
    timings.main()
    train.assert_called_once_with(older.experiment)
    assert tandem_report.read_timings()["core_minutes"].to_dict() == {mine.key: 1, older.key: 3}

import pytest
import torch

import esa
from esa import hardware
from esa.engine.augment import augmented, cutmix
from esa.engine.autoaugment import Views
from esa.engine.batches import Pool, half_and_half, shuffled_batches
from esa.engine.schedule import rate
from esa.runs import contract
from esa.streams import seeded
from tests.toys import learner


@pytest.mark.parametrize("size", [17, 5, 1])
def test_an_epoch_visits_every_row_once(size):
    batches = shuffled_batches(torch.arange(size), 16)
    assert sorted(torch.cat(batches).tolist()) == list(range(size))
    assert max(map(len, batches)) <= 16


def test_half_and_half_matches_each_task_batch_with_exemplars():
    batches = half_and_half(Pool(None, None, torch.zeros(23), remembered=3), 8)
    assert [((rows >= 3).sum(), (rows < 3).sum()) for rows in batches] == [(7, 7), (7, 7), (6, 6)]
    assert torch.cat(batches).bincount()[3:].eq(1).all()


def test_each_image_gets_its_own_crop_and_mirroring():
    images = torch.arange(1, 145, dtype=torch.uint8).view(1, 1, 12, 12).repeat(200, 1, 1, 1)
    with seeded(0):
        centres = augmented(images, "crop-flip")[:, 0, 5, 5:7].int()
    assert set((centres[:, 1] - centres[:, 0]).tolist()) == {-1, 1}
    assert len(centres[:, 0].unique()) > 60


def test_cutmix_reports_the_share_it_left():
    images = torch.arange(8, dtype=torch.uint8).view(8, 1, 1, 1).expand(8, 1, 16, 16)
    with seeded(1):
        mixed, partners, own = cutmix(images, [5, 3])
    assert 0 < own < 1 and (partners[:5] < 5).all()
    torch.testing.assert_close(mixed.float().mean((1, 2, 3)), own * torch.arange(8) + (1 - own) * partners)


def test_schedules():
    assert [rate("cosine", epoch, 10) for epoch in (0, 5, 10)] == pytest.approx([0, 0.5, 0])
    assert [rate("restarts", epoch, 8) for epoch in range(5)] == pytest.approx([0.1, 1, 1, 0.505, 1])


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_device_is_picked_by_what_is_there(monkeypatch, cuda, mps, chosen):
    monkeypatch.delenv("ESA_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.pick_device().type == chosen


@pytest.mark.parametrize("method", ["er", "clser", "gdumb", "lws", "esa"])
@pytest.mark.parametrize("changes", [{"epochs": 1}, {"batch": 2}, {"optimizer": "adamw", "lr": 0.01}], ids=str)
def test_the_first_task_trains_as_if_its_settings_were_the_usual_ones(method, changes):
    task = contract.toy_stream()[:1]
    first, usual = learner(method, first_task=changes), learner(method, **changes)
    assert contract.scores_after(first, task).equal(contract.scores_after(usual, task))
    assert first.settings == learner(method, first_task=changes).settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"first_task": {"epoch": 1}}, "Did you mean 'epochs'"),
        ({"first_task": {"epochs": 0}}, "epochs cannot be 0"),
        ({"resolution": 224}, "needs pretrained weights"),
        ({"milestones": [3]}, 'needs the schedule "steps"'),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        esa.Experiment(options=options)


def test_each_row_gets_views_of_its_own_image_and_an_exemplar_several(monkeypatch):
    images = torch.arange(44, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 1, 1, 2)
    draws = iter(range(100))

    def policy(group):
        return torch.stack([group[..., 0], torch.full_like(group[..., 0], next(draws))], 3)

    monkeypatch.setattr("torchvision.transforms.v2.AutoAugment", lambda *_, **__: policy)
    with seeded(0):
        views, rows = Views(Pool(images, images, torch.zeros(44), 4), halves=True), torch.arange(44).repeat(30)
        shown, draw = views[rows].flatten(1).T
    assert shown.equal(rows.byte()) and len(draw[rows == 0].unique()) > 4 and len(draw[rows == 9].unique()) == 1

import pytest
import torch
from torch.nn import functional as F

from esa.engine.learner import seeded
from esa.stems import patches
from esa.stems.cache import CachedStem

IMAGES = torch.randint(256, (24, 3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def stem():
    stem = patches.PatchStem((3, 32, 32), filters=8)
    with seeded(0):
        stem.fit(IMAGES)
    return stem


def shards(tmp_path):
    return list(tmp_path.glob("cache/features/*/*"))


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 5e-4), (True, 5e-3)])
def test_the_responses_are_the_plain_convolution_and_pooling(stem, monkeypatch, bfloat16, tolerance):
    def plain(images):
        maps = F.conv2d(images - 128.0, stem.filters, stem.offsets)
        pooled = F.avg_pool2d(torch.cat([maps - 0.5, -maps - 0.5], 1).relu(), 14, stride=7)
        return F.normalize(pooled.sqrt().flatten(1))

    monkeypatch.setattr(patches, "has_bfloat16", lambda device: bfloat16)
    torch.testing.assert_close(
        stem.responses(IMAGES), plain(IMAGES) + plain(IMAGES.flip(3)), atol=tolerance, rtol=0
    )


def test_the_cache_computes_each_image_once_and_alters_nothing(stem):
    expected, computed = stem(IMAGES), []
    stem.register_forward_pre_hook(lambda _, inputs: computed.append(len(inputs[0])))
    CachedStem(stem)(IMAGES[:10])
    assert CachedStem(stem)(IMAGES.flip(0)).equal(expected.flip(0))
    assert computed == [10, 14]


@pytest.mark.parametrize("damage", [lambda content: content[:50], lambda content: content[:-9] + b"x" * 9])
def test_a_damaged_shard_is_named_and_computed_again(stem, tmp_path, damage):
    CachedStem(stem)(IMAGES)
    (shard,) = shards(tmp_path)
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.warns(UserWarning, match=f"{shard.name} is damaged"):
        assert CachedStem(stem)(IMAGES).equal(stem(IMAGES))


def test_the_cache_stays_within_its_size(stem, tmp_path, monkeypatch):
    monkeypatch.setenv("ESA_CACHE_GB", "4e-6")
    cached = CachedStem(stem)
    for images in IMAGES.split(4):
        cached(images)
    assert 0 < sum(path.stat().st_size for path in shards(tmp_path)) <= 4400
    assert cached(IMAGES).equal(stem(IMAGES))


def test_a_cache_that_cannot_be_written_only_warns(stem, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.warns(UserWarning, match="not cached"):
        assert CachedStem(stem)(IMAGES).equal(stem(IMAGES))

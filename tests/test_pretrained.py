"""The pretrained recipe, on tiny random models in a local folder. Nothing is downloaded."""

import json

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

import esa
from esa.engine.state import count_bytes, load_state
from esa.methods import METHODS
from esa.runs import contract
from esa.runs.identity import identify
from esa.stems.pretrained import PretrainedStem
from esa.streams import seeded
from tests.toys import FIXTURES, write_images

CPU = torch.device("cpu")


def save_model(folder, kind="transformer", seed=0):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    if kind == "transformer":
        config = transformers.Dinov2Config(
            hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28
        )
    with seeded(seed):
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.BitImageProcessor().save_pretrained(folder)
    return {"weights": str(folder), "resolution": 28}


def experiment(dataset, method, options):
    return esa.Experiment(dataset, method, recipe="pretrained", tasks=3, memory=12, options=options)


@pytest.mark.parametrize("kind", ["transformer", "convolutional"])
@pytest.mark.parametrize("method", ["slda", "esa_plus"])
def test_a_method_learns_from_a_local_models_features(toy_file, tmp_path, kind, method):
    run = esa.run(experiment(toy_file, method, save_model(tmp_path / "model", kind)))
    assert run.accuracy > 100 / 6 + 10


def test_kept_bytes_include_the_pretrained_network(tmp_path):
    learner = contract.maker(METHODS["slda"], **save_model(tmp_path))()
    contract.scores_after(learner, contract.toy_stream())
    network = count_bytes(load_file(tmp_path / "model.safetensors"))
    assert learner.kept_bytes() == count_bytes(learner.state()) + network


@pytest.mark.parametrize("kind", ["transformer", "convolutional"])
def test_lower_layers_add_features_before_the_last_ones(tmp_path, kind):
    options, images = save_model(tmp_path, kind), contract.toy_stream()[0].images
    last, more = (PretrainedStem(**options, device=CPU, layers=count)(images) for count in (1, 2))
    lower = more.shape[1] - last.shape[1]
    assert lower > 0 and more[:, lower:].equal(last)


def test_wide_slda_keeps_its_own_stem_beside_a_pretrained_one(tmp_path):
    options = save_model(tmp_path / "model")
    make = contract.maker(METHODS["slda_wide"], filters=2, **options)
    learners = [
        contract.maker(METHODS["slda_wide"], filters=2)(),
        contract.maker(METHODS["slda"], **options)(),
        make(),
    ]
    for each in learners:
        each.learn(task := contract.toy_stream()[0])
    own, borrowed, joined = (each.encode(task.images) for each in learners)
    assert joined.equal(torch.cat([own, borrowed], 1))
    contract.resumes_from_its_state_alone(make)
    save_model(tmp_path / "model", seed=1)
    with pytest.raises(ValueError, match="no longer holds the weights"):
        make().load_state(learners[-1].state())


def test_features_are_extracted_once_for_all_seeds(tmp_path):
    make = contract.maker(METHODS["slda"], **save_model(tmp_path / "model"))
    contract.scores_after(make(seed=1), contract.toy_stream())
    shards = set(tmp_path.glob("cache/features/*/*"))
    contract.scores_after(make(seed=2), contract.toy_stream())
    assert shards and set(tmp_path.glob("cache/features/*/*")) == shards
    contract.resumes_from_its_state_alone(make)


def test_other_weights_in_the_same_folder_retire_runs_and_refuse_states(toy_file, tmp_path):
    options = save_model(tmp_path / "model")
    make, before = contract.maker(METHODS["slda"], **options), identify(experiment(toy_file, "slda", options))
    trained = make()
    contract.scores_after(trained, contract.toy_stream())
    save_model(tmp_path / "model", seed=1)
    assert identify(experiment(toy_file, "slda", options)) != before
    with pytest.raises(ValueError, match="no longer holds the weights"):
        make().load_state(trained.state())


def test_pickled_weights_are_refused(toy_file, tmp_path):
    options = save_model(tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").unlink()
    torch.save({}, tmp_path / "model" / "pytorch_model.bin")
    with pytest.raises(ValueError, match="safetensors form"):
        esa.run(experiment(toy_file, "slda", options))


TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = TINY | {"image_size": 32, "patch_size": 8}
FIXED_SIZE = {
    "vit": lambda: transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)),
    "deit": lambda: transformers.DeiTForImageClassification(transformers.DeiTConfig(**VISION)),
    "mae": lambda: transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION)),
    "clip": lambda: transformers.CLIPModel(transformers.CLIPConfig(text_config=TINY, vision_config=VISION)),
    "siglip": lambda: transformers.SiglipModel(transformers.SiglipConfig(text_config=TINY, vision_config=VISION)),
    "swin": lambda: transformers.SwinModel(transformers.SwinConfig(embed_dim=4, depths=[1] * 4, num_heads=[1] * 4)),
}


def save_fixed_size(folder, kind):
    with seeded(0):
        FIXED_SIZE[kind]().save_pretrained(folder)
    transformers.ViTImageProcessor().save_pretrained(folder)
    return folder


@pytest.mark.parametrize("kind", FIXED_SIZE)
def test_a_common_backbone_works_at_its_own_size_and_its_model_loads_again(tmp_path, kind):
    model = esa.Classifier(backbone=save_fixed_size(tmp_path / "weights", kind))
    month = write_images(tmp_path / "month", {"cod0": 3, "eel1": 3})
    model.learn(month)
    model.save(tmp_path / "fish.esa")
    assert esa.Classifier.load(tmp_path / "fish.esa").predict(month).equals(model.predict(month))


def test_a_run_at_a_size_that_the_backbone_cannot_take_names_the_right_one(toy_file, tmp_path):
    with pytest.raises(ValueError, match="give the option resolution=32"):
        esa.run(experiment(toy_file, "slda", {"weights": str(save_fixed_size(tmp_path / "weights", "vit"))}))


def test_a_released_model_whose_digest_covered_a_random_pooler_loads(tmp_path):
    model = esa.Classifier.load(FIXTURES / "model-1-vit.esa")
    assert (
        model.predict(write_images(tmp_path / "new", {"cod0": 3, "eel1": 3}, 1))["label"].tolist()
        == ["cod0"] * 3 + ["eel1"] * 3
    )


def test_being_offline_is_called_that(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match="offline"):
        esa.Classifier(backbone="nobody/nothing")


def test_a_few_images_that_are_much_alike_are_learned(tmp_path):
    options = {"resolution": 28, "shrinkage": 1e-4}
    config = transformers.Dinov2Config(**TINY | {"hidden_size": 768, "image_size": 28, "mlp_ratio": 1})
    with seeded(0):
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "wide")
    transformers.BitImageProcessor().save_pretrained(tmp_path / "wide")
    model = esa.Classifier(backbone=tmp_path / "wide", options=options)
    model.learn(month := write_images(tmp_path / "month", {"cod0": 3, "eel1": 3}))
    assert model.predict(month)["label"].tolist() == ["cod0"] * 3 + ["eel1"] * 3


@pytest.mark.parametrize(
    "processor",
    [
        lambda: transformers.BitImageProcessor(do_normalize=False),
        lambda: transformers.BitImageProcessor(do_rescale=False),
        transformers.MobileViTImageProcessor,
        transformers.EfficientNetImageProcessor,
    ],
)
def test_a_backbone_gets_the_colours_that_its_own_processor_gives(tmp_path, processor):
    options = save_model(tmp_path, "convolutional")
    processor().save_pretrained(tmp_path)
    picture, stem, seen = Image.new("RGB", (28, 28), (200, 90, 10)), PretrainedStem(**options, device=CPU), []
    stem._model.network.register_forward_pre_hook(lambda _, __, given: seen.append(given), with_kwargs=True)
    stem(torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None])
    expected = processor()(picture, return_tensors="pt")["pixel_values"][0, :, 100, 100]
    torch.testing.assert_close(seen[0]["pixel_values"][0, :, 9, 9].float(), expected, rtol=0.01, atol=0.01)


def test_a_map_with_its_channels_last_is_pooled_over_its_places(tmp_path):
    small = {"embed_dim": 4, "depths": (1, 1, 1, 1), "num_heads": (1, 1, 1, 1)}
    network = timm.create_model("swin_tiny_patch4_window7_224", **small)
    timm.models.save_for_hf(network, tmp_path, safe_serialization=True)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_args": small}))
    assert PretrainedStem(str(tmp_path), 224, CPU).width == network.num_features == 32
    assert PretrainedStem(str(tmp_path), 224, CPU, own_conventions=False).width == 7


def test_a_model_holds_the_very_weights_that_it_used_and_no_other_file(tmp_path):
    model = esa.Classifier(backbone=save_model(tmp_path / "weights")["weights"], options={"resolution": 28})
    (tmp_path / "weights/notes.json").write_text("{}")
    model.learn(month := write_images(tmp_path / "month", {"cod0": 6, "eel1": 6}))
    save_model(tmp_path / "weights", seed=1)
    model.save(tmp_path / "fish.esa")
    assert esa.Classifier.load(tmp_path / "fish.esa").predict(month).equals(model.predict(month))
    packed = load_state(tmp_path / "fish.esa")["weights"]
    assert list(packed) == ["config.json", "model.safetensors", "preprocessor_config.json"]

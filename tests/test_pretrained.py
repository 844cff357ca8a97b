"""The pretrained recipe, on tiny random models in a local folder. Nothing is downloaded."""

import pytest
import torch
import transformers

import esa
from esa import contract
from esa.engine.learner import seeded
from esa.methods import METHODS
from esa.runs.identity import identify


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

import pytest
import torch
from safetensors.torch import load_file

from indicator_bert import InputError, RelationTrainer, load_pipeline
from support.tiny_models import SENTENCES, compute_logits, create_model, save_encoder
from support.trainers import EXAMPLES, LABELS, assert_equal_weights, create_arguments, create_trainer, train_tiny_model


@pytest.fixture(scope="module")
def deep_encoder(tmp_path_factory):
    return save_encoder("bert", tmp_path_factory.mktemp("deep"), num_hidden_layers=8)


def count_layers(model):
    assert len(model.encoder.encoder.layer) == model.config.encoder_config.num_hidden_layers
    return len(model.encoder.encoder.layer)


def find_changed_layers(encoder, model):
    pretrained = load_file(encoder / "model.safetensors")
    names = [name for name, weights in model.encoder.state_dict().items() if not torch.equal(weights, pretrained[name])]
    return {name.split(".")[0 if name.startswith("embeddings") else 2] for name in names}


def test_few_rows_train_only_the_middle_layers_and_save_a_complete_model(deep_encoder, output_directory):
    model = train_tiny_model(deep_encoder, output_directory).model
    assert find_changed_layers(deep_encoder, model) == {"2", "3", "4", "5"}
    assert all(parameter.requires_grad for parameter in model.parameters())
    reloaded = load_pipeline(output_directory, "cpu").model
    assert count_layers(reloaded) == 6
    torch.testing.assert_close(compute_logits(reloaded, SENTENCES), compute_logits(model, SENTENCES))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"encoder_layers": 8, "frozen_layers": 0}, {"embeddings", *"01234567"}),
        ({"encoder_layers": 3}, {"1", "2"}),
        ({"frozen_layers": 7}, set()),
        ({"recipe": "paper"}, {"embeddings", *"01234567"}),
    ],
)
def test_explicit_layer_counts_and_published_recipes_take_precedence(deep_encoder, output_directory, options, expected):
    model = train_tiny_model(deep_encoder, output_directory, **options).model
    assert find_changed_layers(deep_encoder, model) == expected


@pytest.mark.parametrize("encoder_only", [False, True])
def test_a_trained_model_loses_no_further_layers(deep_encoder, tmp_path, encoder_only):
    first_directory = train_tiny_model(deep_encoder, tmp_path / "first").output_dir
    assert count_layers(train_tiny_model(first_directory, tmp_path / "second", encoder_only=encoder_only).model) == 6


def test_layer_counts_apply_to_the_model_of_model_init(deep_encoder, output_directory):
    args = create_arguments(output_directory, max_steps=2, encoder_layers=3, frozen_layers=2)
    trainer = RelationTrainer(model_init=lambda: create_model(deep_encoder, LABELS), args=args, train_dataset=EXAMPLES)
    trainer.train()
    assert find_changed_layers(deep_encoder, trainer.model) == {"2"}


def test_a_resumed_run_equals_an_uninterrupted_one(deep_encoder, tmp_path):
    options = {"lr_scheduler_type": "constant"}
    train_tiny_model(deep_encoder, tmp_path / "whole", num_train_epochs=2, **options)
    train_tiny_model(deep_encoder, tmp_path / "resumed", **options)
    train_tiny_model(deep_encoder, tmp_path / "resumed", num_train_epochs=2, resume=True, **options)
    assert_equal_weights(tmp_path / "whole", tmp_path / "resumed")


def test_another_architecture_keeps_its_layers_and_refuses_the_options(get_encoder, output_directory):
    encoder = get_encoder("distilbert")
    assert "embeddings" in find_changed_layers(encoder, train_tiny_model(encoder, output_directory).model)
    with pytest.raises(InputError, match="--encoder_layers needs a transformer of the type bert"):
        create_trainer(encoder, output_directory, encoder_layers=1)


@pytest.mark.parametrize(("name", "count"), [("encoder_layers", 0), ("encoder_layers", 9), ("frozen_layers", -1)])
def test_an_invalid_layer_count_is_refused(deep_encoder, output_directory, name, count):
    with pytest.raises(InputError, match=f"--{name} is {count}, and the encoder has . layers"):
        train_tiny_model(deep_encoder, output_directory, **{name: count})

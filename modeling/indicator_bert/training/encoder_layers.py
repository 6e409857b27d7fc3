"""Removing an encoder's top layers and freezing its bottom ones."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from transformers import PreTrainedModel

from ..model.example import InputError
from ..model.unpadded_encoder import BERT_LAYER_MODEL_TYPES


def get_layer_count(model: PreTrainedModel) -> int:
    """Return the number of encoder layers, or 0 if this module does not know the encoder's structure."""
    config = model.config
    is_supported = config.network == "transformer" and config.encoder_config.model_type in BERT_LAYER_MODEL_TYPES
    return config.encoder_config.num_hidden_layers if is_supported else 0


def remove_top_layers(model: PreTrainedModel, kept_count: int) -> None:
    """Keep the lowest `kept_count` layers, in the model and in its config."""
    _check_layer_count("encoder_layers", kept_count, model)
    del model.encoder.encoder.layer[kept_count:]
    model.config.encoder_config.num_hidden_layers = model.encoder.config.num_hidden_layers = kept_count


@contextmanager
def freeze_bottom_layers(model: PreTrainedModel, frozen_count: int) -> Iterator[None]:
    """Turn off the gradients of the embeddings and the lowest `frozen_count` layers, until exit."""
    _check_layer_count("frozen_layers", frozen_count, model)
    modules = nn.ModuleList([model.encoder.embeddings, *model.encoder.encoder.layer[:frozen_count]])
    parameters = [parameter for parameter in modules.parameters() if parameter.requires_grad]
    modules.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad_(True)


def _check_layer_count(name: str, count: int, model: PreTrainedModel) -> None:
    if not (layer_count := get_layer_count(model)):
        raise InputError(f"--{name} needs a transformer of the type {', '.join(BERT_LAYER_MODEL_TYPES)}. Remove it.")
    if not 1 <= count <= layer_count:
        raise InputError(f"--{name} is {count}, and the encoder has {layer_count} layers. Give 1 to {layer_count}.")

"""Training a peft model, such as LoRA. It is saved merged, so that it loads without peft."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import nn
from transformers import PreTrainedModel

# A checkpoint has this file beside the merged weights, from which the adapters cannot be recovered.
TRAINABLE_WEIGHTS_FILE = "trainable_weights.safetensors"


def is_peft_model(model: nn.Module) -> bool:
    """Return whether `model` is a `PeftModel`, without importing peft."""
    return "peft" in sys.modules and isinstance(model, sys.modules["peft"].PeftModel)


def get_base_model(model: Any) -> PreTrainedModel:
    """Return the relation model inside a `PeftModel`, with its adapter layers, or else `model`."""
    return model.get_base_model() if is_peft_model(model) else model


def unfreeze_heads(model: nn.Module) -> None:
    """Unfreeze the modules outside the encoder. peft freezes them, although they start untrained."""
    for name, module in get_base_model(model).named_children():
        if name != "encoder":
            for parameter_name, parameter in module.named_parameters():
                # peft trains a copy of each of its `modules_to_save`, and never runs the original.
                if "original_module" not in parameter_name:
                    parameter.requires_grad_(True)


def merge_adapters(model: Any) -> PreTrainedModel:
    """Return a copy of a `PeftModel`'s relation model, with the adapters merged into its weights."""
    with remove_autocast_wrapper(model):
        return deepcopy(model).merge_and_unload()


@contextmanager
def remove_autocast_wrapper(model: nn.Module) -> Iterator[None]:
    """Temporarily restore the `forward` that Accelerate replaces for mixed precision."""
    names = vars(model).keys() & {"forward", "_original_forward"}
    wrappers: dict[str, Any] = {name: vars(model).pop(name) for name in names}
    try:
        yield
    finally:
        vars(model).update(wrappers)


def save_trainable_weights(model: nn.Module, checkpoint: Path) -> None:
    """Save the parameters that require gradients."""
    weights = {name: parameter.detach() for name, parameter in model.named_parameters() if parameter.requires_grad}
    save_file(weights, checkpoint / TRAINABLE_WEIGHTS_FILE)


def load_trainable_weights(model: nn.Module, checkpoint: Path) -> None:
    """Load the parameters that `save_trainable_weights` saved."""
    weights = load_file(checkpoint / TRAINABLE_WEIGHTS_FILE)
    for name, parameter in model.named_parameters():
        if name in weights:
            parameter.data.copy_(weights[name])

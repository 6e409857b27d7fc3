"""Runs a BERT-family encoder's own layers without padding tokens, for speed on a CPU."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

BERT_LAYER_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
MASKED_LOGIT = -1e4
# oneDNN multiplies a few tokens by a large matrix faster than MKL. Elsewhere its set-up per shape outweighs that.
_HAS_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
_MAX_ONEDNN_TOKENS = 128
_MIN_ONEDNN_WIDTH = 768
# oneDNN compiles a kernel for each token count, and computes tokens in blocks of this size, so padding is free.
_ONEDNN_BLOCK_TOKENS = 6


def has_bert_layers(encoder: PreTrainedModel) -> bool:
    """Return whether `encoder` runs BERT's layers, without gradient checkpointing."""
    if encoder.config.model_type not in BERT_LAYER_MODEL_TYPES:
        return False
    return not (encoder.config.is_decoder or _is_checkpointing(encoder))


def can_run_unpadded(encoder: PreTrainedModel) -> bool:
    """Return whether `encode_unpadded` applies. Its data-dependent shapes would stall a GPU or a compiled graph."""
    is_compiled = torch.compiler.is_compiling() and not _is_exporting()
    return has_bert_layers(encoder) and encoder.get_input_embeddings().weight.is_cpu and not is_compiled


def encode_unpadded(
    encoder: PreTrainedModel,
    inputs: dict[str, torch.Tensor],
    attention_mask: torch.Tensor,
    output_mask: torch.Tensor | None,
) -> torch.Tensor:
    """Return the last hidden states of the tokens in `output_mask` (default: all), and zeros elsewhere.

    Tokens stay in one flat sequence, except in attention. The last layer skips those outside `output_mask`.
    """
    states = encoder.embeddings(**inputs).flatten(0, 1)
    indices = None if _is_exporting() or attention_mask.all() else attention_mask.flatten().nonzero()[:, 0]
    attention_bias = torch.where(attention_mask, 0.0, MASKED_LOGIT)[:, None, None, :].to(states.dtype)
    states = _remove_padding(states, indices)
    layers = list(encoder.encoder.layer)
    for layer in layers:
        attention = layer.attention.self
        query, key, value = (
            _restore_padding(_apply_linear(projection, states), indices, attention_mask)
            .unflatten(-1, (attention.num_attention_heads, -1))
            .transpose(1, 2)
            for projection in (attention.query, attention.key, attention.value)
        )
        context = _compute_attention(query, key, value, attention_bias, attention.dropout)
        context = context.transpose(1, 2).flatten(2).flatten(0, 1)
        if layer is layers[-1] and output_mask is not None:
            states = _restore_padding(states, indices, attention_mask).flatten(0, 1)
            indices = output_mask.flatten().nonzero()[:, 0]
            states = _remove_padding(states, indices)
        states = _add_residual(layer.attention.output, _remove_padding(context, indices), states)
        hidden = layer.intermediate.intermediate_act_fn(_apply_linear(layer.intermediate.dense, states))
        states = _add_residual(layer.output, hidden, states)
    return _restore_padding(states, indices, attention_mask)


class FastDropout(nn.Dropout):
    """Dropout that takes four decisions from each random number. On a CPU, generating them is the bottleneck."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """Apply dropout to `input`."""
        if not (self.training and input.is_cpu and 0 < self.p < 1) or torch.compiler.is_compiling():
            return super().forward(input)
        count = input.numel()
        samples = torch.empty(count // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)[:count]
        keep_mask = (samples >= int(self.p * 2**16) - 2**15).view(torch.uint8).view(input.shape)
        return input * keep_mask.to(input.dtype).mul_(1 / (1 - self.p))


def use_fast_dropout(model: nn.Module) -> None:
    """Replace each `nn.Dropout` in `model` with a `FastDropout`."""
    for parent in list(model.modules()):
        for name, module in list(parent.named_children()):
            if type(module) is nn.Dropout:
                setattr(parent, name, FastDropout(module.p))


def _add_residual(block: Any, inputs: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    return block.LayerNorm(block.dropout(_apply_linear(block.dense, inputs)) + residual)


def _apply_linear(layer: nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """Return `layer(inputs)`. The oneDNN operator has no gradient, autocast or export."""
    if not _HAS_ONEDNN or type(layer) is not nn.Linear or _is_exporting() or not torch.is_inference_mode_enabled():
        return layer(inputs)
    is_fp32 = layer.weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_fp32 and 0 < len(inputs) <= _MAX_ONEDNN_TOKENS and min(layer.weight.shape) >= _MIN_ONEDNN_WIDTH:
        padded = functional.pad(inputs, (0, 0, 0, -len(inputs) % _ONEDNN_BLOCK_TOKENS))
        return torch.ops.mkldnn._linear_pointwise(padded, layer.weight, layer.bias, "none", [], "")[: len(inputs)]
    return layer(inputs)


def _compute_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor, dropout: nn.Dropout
) -> torch.Tensor:
    if not dropout.training:
        mask = bias.to(query.dtype).expand(-1, -1, query.shape[2], -1)
        return functional.scaled_dot_product_attention(query, key, value, mask)
    # The CPU's fused attention has no dropout.
    scores = torch.add(bias, query @ key.mT, alpha=query.shape[-1] ** -0.5)
    return dropout(scores.softmax(dim=-1)) @ value


def _remove_padding(states: torch.Tensor, indices: torch.Tensor | None) -> torch.Tensor:
    return states if indices is None else states.index_select(0, indices)


def _restore_padding(states: torch.Tensor, indices: torch.Tensor | None, attention_mask: torch.Tensor) -> torch.Tensor:
    if indices is not None:
        states = states.new_zeros(attention_mask.numel(), states.shape[-1]).index_copy_(0, indices, states)
    return states.unflatten(0, attention_mask.shape)


def _is_exporting() -> bool:
    # torch 2.6, which Inference Endpoints pin, has no `is_exporting`.
    return hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting()


def _is_checkpointing(encoder: PreTrainedModel) -> bool:
    # The attribute's name depends on the transformers version.
    name = "is_activation_checkpointing"
    return encoder.training and getattr(encoder, name if hasattr(encoder, name) else "is_gradient_checkpointing")

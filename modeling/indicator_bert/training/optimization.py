"""The optimizer's parameters: a learning rate per layer, and a trainable subset of the word embeddings."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from ..model.example import InputError
from .arguments import RelationArguments

_LAYER_INDEX = re.compile(r"\.layers?\.(\d+)\.")


def create_parameter_groups(
    model: PreTrainedModel, args: RelationArguments, decay_names: Collection[str]
) -> list[dict[str, Any]]:
    """Return the optimizer's groups, in descending order of learning rate. The trainer logs the first group's."""
    groups = defaultdict(list)
    layer_count = model.config.encoder_config.num_hidden_layers
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            weight_decay = args.weight_decay if name in decay_names else 0.0
            groups[_get_learning_rate(name, layer_count, args), weight_decay].append(parameter)
    return [
        {"params": groups[learning_rate, weight_decay], "lr": learning_rate, "weight_decay": weight_decay}
        for learning_rate, weight_decay in sorted(groups, reverse=True)
    ]


def _get_learning_rate(name: str, layer_count: int, args: RelationArguments) -> float:
    if name.startswith("syntax_"):
        return args.syntax_learning_rate
    if not name.startswith("encoder."):
        return args.learning_rate if args.head_learning_rate is None else args.head_learning_rate
    if match := _LAYER_INDEX.search(name):
        depth = layer_count - 1 - int(match[1])
    else:
        depth = layer_count if name.startswith("encoder.embeddings.") else 0
    return args.learning_rate * args.layer_decay**depth


def compute_l2_penalty(model: PreTrainedModel) -> torch.Tensor | int:
    """Return the sum of the squared weights of the matrices outside the encoder and the auxiliary layers."""
    heads = [module for name, module in model.named_children() if name not in ("encoder", "token_head")]
    matrices = [
        parameter
        for head in heads
        if not isinstance(head, nn.Embedding)
        for parameter in head.parameters()
        if parameter.dim() > 1 and parameter.requires_grad
    ]
    return sum(matrix.square().sum() for matrix in matrices)


class EmbeddingSubset:
    """A trainable copy of the embedding rows `token_ids`, which stands in for the table while it is active.

    The other rows get no gradient in any case, and on a CPU an optimizer step over XLM-R's 250,000 rows takes as long
    as several layers. State dicts still hold the whole table.
    """

    def __init__(self, embedding: nn.Embedding, token_ids: torch.Tensor) -> None:
        self.embedding = embedding
        self.token_ids = token_ids
        self.rows = nn.Parameter(embedding.weight.detach()[token_ids])
        self._row_indices = torch.full((len(embedding.weight),), -1)
        self._row_indices[token_ids] = torch.arange(len(token_ids))

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Train `rows` instead of the table, and copy them to the table on exit."""
        embedding = self.embedding
        embedding.weight.requires_grad_(False)
        embedding.rows = self.rows
        with (
            embedding.register_state_dict_post_hook(_remove_rows_entry),
            embedding.register_forward_hook(self._look_up_rows),
            embedding.register_state_dict_pre_hook(self._copy_rows_to_table),
            embedding.register_load_state_dict_pre_hook(self._add_rows_entry),
        ):
            try:
                yield
            finally:
                self._copy_rows_to_table()
                del embedding.rows
                embedding.weight.requires_grad_(True)

    def select_optimizer_state(self, optimizer: torch.optim.Optimizer) -> None:
        """Reduce loaded optimizer state that covers the whole table, as a run on a GPU saves it, to `rows`."""
        state, table_shape = optimizer.state.get(self.rows, {}), self.embedding.weight.shape
        for name, value in state.items():
            if getattr(value, "shape", None) == table_shape:
                state[name] = value[self.token_ids]

    def _look_up_rows(self, module: nn.Module, inputs: tuple[torch.Tensor], table_output: torch.Tensor) -> torch.Tensor:
        indices = self._row_indices[inputs[0]]
        subset_output = nn.functional.embedding(indices.clamp(min=0), self.rows)
        return torch.where(indices.unsqueeze(-1) < 0, table_output, subset_output)

    def _copy_rows_to_table(self, *_: Any) -> None:
        self.embedding.weight.data[self.token_ids] = self.rows.data

    def _add_rows_entry(self, module: nn.Module, state: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
        table = state.get(f"{prefix}weight")
        state[f"{prefix}rows"] = self.rows.data if table is None else table[self.token_ids]


def _remove_rows_entry(module: nn.Module, state: dict[str, torch.Tensor], prefix: str, _: Any) -> None:
    del state[f"{prefix}rows"]


def check_optimizer_state(optimizer: torch.optim.Optimizer, checkpoint: str) -> None:
    """Refuse loaded state of another shape than its parameter, on which fused AdamW reads out of bounds."""
    for parameter, state in optimizer.state.items():
        if state.get("exp_avg", parameter).shape != parameter.shape:
            raise InputError(
                f"The optimizer state in {checkpoint} does not fit the parameters. "
                "If that run was on a CPU, resume it with --use_cpu."
            )

"""The classifier's pooling functions and its head."""

import torch
from torch import nn

from .configuration_indicator_bert import IndicatorBertConfig


def pool_mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return the mean of `states` under `mask`. Weights that sum to less than one scale the result toward zero."""
    weights = mask.to(states.dtype).unsqueeze(1)
    return (weights @ states)[:, 0] / weights.sum(dim=2).clamp(min=1)


def pool_max(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return the element-wise maximum of `states` under `mask`."""
    return states.masked_fill(mask.unsqueeze(-1) == 0, -torch.inf).max(dim=1).values


class RelationHead(nn.Module):
    """Computes logits from the pooled vectors that `sources` names."""

    def __init__(self, config: IndicatorBertConfig, sources: list[str], hidden_size: int) -> None:
        super().__init__()
        self.sources = sources
        projected_sources = [] if config.head == "linear" else sources
        self.projections = nn.ModuleDict(
            {_get_projection_name(source): nn.Linear(hidden_size, hidden_size) for source in projected_sources}
        )
        input_size = len(sources) * hidden_size
        if config.head == "paper":
            self.dense = nn.Sequential(nn.Linear(input_size, hidden_size), nn.Linear(hidden_size, hidden_size))
            input_size = hidden_size
        else:
            self.dense = nn.Sequential()
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.classifier = nn.Linear(input_size, config.num_labels)

    def forward(self, pooled: dict[str, torch.Tensor]) -> torch.Tensor:
        """Map vectors of shape `(batch, hidden)` to logits of shape `(batch, labels)`."""
        vectors = [pooled[source] for source in self.sources]
        if self.projections:
            vectors = [self.projections[_get_projection_name(source)](pooled[source].tanh()) for source in self.sources]
        return self.classifier(self.dropout(self.dense(torch.cat(vectors, dim=-1))))


def _get_projection_name(source: str) -> str:
    return "entity" if source in ("first", "second") else source

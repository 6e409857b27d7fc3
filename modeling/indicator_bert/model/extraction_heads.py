"""The extraction model's layers around the encoder: entity embeddings, the span head and the pair head."""

import torch
from torch import nn
from torch.nn import functional

from .configuration_indicator_bert import IndicatorBertConfig
from .extraction_features import DISTANCE_ID_COUNT
from .unpadded_encoder import MASKED_LOGIT

HEAD_SIZE = 128
SPAN_SIZE = 256
PAIR_LAYER_COUNT = 2
ATTENTION_HEAD_COUNT = 4
MAX_RELATIVE_POSITION = 16
# Makes the attention biases learn as fast as the attention logits, which are sums over many weights.
POSITION_BIAS_SCALE = 10.0


def get_type_count(config: IndicatorBertConfig) -> int:
    """Return the number of entity classes. Untyped entities make one class."""
    return max(len(config.entity_types), 1)


def get_entity_masks(entity_spans: torch.Tensor, token_count: int) -> torch.Tensor:
    """Return masks of each entity's first token, last token and all tokens: `(batch, entities, 3, tokens)`."""
    positions = torch.arange(token_count, device=entity_spans.device)
    first, last, type_ids = entity_spans.unsqueeze(-1).unbind(dim=2)
    masks = torch.stack([positions == first, positions == last, (first <= positions) & (positions <= last)], dim=2)
    return (masks & (type_ids > 0).unsqueeze(-1)).float()


def get_between_mask(entity_spans: torch.Tensor, pairs: torch.Tensor, token_count: int) -> torch.Tensor:
    """Return the mask of the tokens between each pair's entities: `(batch, pairs, tokens)`."""
    positions = torch.arange(token_count, device=pairs.device)
    head, tail = (entity_spans.gather(1, pairs[..., role, None].expand(-1, -1, 3)) for role in (0, 1))
    after_first = positions > torch.minimum(head[..., 1:2], tail[..., 1:2])
    return after_first & (positions < torch.maximum(head[..., :1], tail[..., :1]))


class EntityEmbeddings(nn.Module):
    """Marks all entities in the encoder's input, by adding vectors for their types to their tokens."""

    def __init__(self, config: IndicatorBertConfig, embedding_size: int) -> None:
        super().__init__()
        self.table = nn.Embedding(get_type_count(config) + 1, 3 * embedding_size)

    def forward(self, type_ids: torch.Tensor, entity_masks: torch.Tensor) -> torch.Tensor:
        """Return the vectors to add, of shape `(batch, tokens, embedding size)`."""
        vectors = self.table(type_ids).unflatten(-1, (3, -1)).flatten(1, 2)
        return entity_masks.flatten(1, 2).mT @ vectors


class SpanHead(nn.Module):
    """Scores each span of up to `config.max_entity_tokens` tokens for each entity type."""

    def __init__(self, config: IndicatorBertConfig) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.projection = nn.Linear(config.encoder_config.hidden_size, 3 * SPAN_SIZE)
        self.widths = nn.Embedding(config.max_entity_tokens, SPAN_SIZE)
        self.classifier = nn.Linear(SPAN_SIZE, get_type_count(config))

    def forward(self, states: torch.Tensor, sentence_ids: torch.Tensor, boundary_mask: torch.Tensor) -> torch.Tensor:
        """Return logits by last token and length minus one: `(batch, tokens, max_entity_tokens, types)`."""
        widths = torch.arange(self.widths.num_embeddings, device=states.device)
        # Index 0 is a special token, at which no span starts.
        first = (torch.arange(states.shape[1], device=states.device)[:, None] - widths).clamp(min=0)
        first_vectors, last_vectors, inner_vectors = self.projection(self.dropout(states)).chunk(3, dim=-1)
        sums = inner_vectors.float().cumsum(dim=1)
        means = (sums.unsqueeze(2) - _select_tokens(sums, (first - 1).clamp(min=0))) / (widths[:, None] + 1)
        vectors = _select_tokens(first_vectors, first) + last_vectors.unsqueeze(2) + self.widths.weight + means
        is_valid = _select_tokens(sentence_ids, first) == sentence_ids.unsqueeze(2)
        is_valid = is_valid & (_select_tokens(boundary_mask[..., 0], first) * boundary_mask[..., 1:] > 0)
        return self.classifier(functional.gelu(vectors)).masked_fill(~is_valid.unsqueeze(-1), MASKED_LOGIT)


class PairHead(nn.Module):
    """Scores all candidate pairs of a window for each relation label."""

    def __init__(self, config: IndicatorBertConfig) -> None:
        super().__init__()
        hidden_size = config.encoder_config.hidden_size
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.token_projection = nn.Linear(hidden_size, HEAD_SIZE)
        self.entity_projection = nn.Linear(3 * hidden_size, 2 * HEAD_SIZE)
        self.types = nn.Embedding(get_type_count(config) + 1, 2 * HEAD_SIZE)
        self.distances = nn.ModuleList(nn.Embedding(DISTANCE_ID_COUNT, HEAD_SIZE) for _ in range(3))
        self.pair_projection = nn.Linear(2 * HEAD_SIZE, HEAD_SIZE)
        self.layers = nn.ModuleList(PairLayer(config.classifier_dropout) for _ in range(PAIR_LAYER_COUNT))
        self.norm = nn.LayerNorm(HEAD_SIZE)
        self.classifier = nn.Linear(HEAD_SIZE, config.num_labels)

    def forward(
        self,
        states: torch.Tensor,
        attention_mask: torch.Tensor,
        entity_spans: torch.Tensor,
        entity_masks: torch.Tensor,
        pairs: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the relation logits `(batch, pairs, labels)` and the indicator logits `(batch, pairs, tokens)`."""
        states = self.dropout(states)
        tokens = self.token_projection(states)
        pooling_weights = (entity_masks / entity_masks.sum(dim=-1, keepdim=True).clamp(min=1)).flatten(1, 2)
        pooled = (pooling_weights @ states).unflatten(1, (-1, 3)).flatten(2)
        entities = self.entity_projection(pooled) + self.types(entity_spans[..., 2])
        # One-hot rows turn gathers and scatters between entities and pairs into matrix products.
        is_pair = (pairs[..., :1] != pairs[..., 1:2]).unsqueeze(-1)
        entity_indices = torch.arange(entity_spans.shape[1], device=pairs.device)
        roles = ((pairs[..., :2, None] == entity_indices) & is_pair).to(tokens.dtype)
        heads, tails = roles[:, :, 0] @ entities[..., :HEAD_SIZE], roles[:, :, 1] @ entities[..., HEAD_SIZE:]
        between = get_between_mask(entity_spans, pairs, states.shape[1]).to(tokens.dtype)
        between_mean = between @ tokens / between.sum(dim=-1, keepdim=True).clamp(min=1)
        vectors = heads + tails + self.pair_projection(torch.cat([heads * tails, between_mean], dim=-1))
        for index, distances in enumerate(self.distances):
            vectors = vectors + POSITION_BIAS_SCALE * distances(pairs[..., 2 + index])
        relative_positions = _get_relative_positions(entity_spans, states.shape[1])
        for layer in self.layers:
            vectors, attention_logits = layer(vectors, tokens, attention_mask, roles, relative_positions, between)
        logits = self.classifier(self.dropout(self.norm(vectors)))
        return logits.masked_fill(~is_pair[..., 0], MASKED_LOGIT), attention_logits[:, 0]


class PairLayer(nn.Module):
    """Refines each pair: it attends to the tokens, then pools the pairs that share one of its entities."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(HEAD_SIZE) for _ in range(4))
        self.query = nn.Linear(HEAD_SIZE, HEAD_SIZE)
        self.key_value = nn.Linear(HEAD_SIZE, 2 * HEAD_SIZE)
        self.position_bias = nn.Embedding(2 * MAX_RELATIVE_POSITION + 1, 2 * ATTENTION_HEAD_COUNT)
        self.between_bias = nn.Embedding(ATTENTION_HEAD_COUNT, 1)
        self.attention_output = nn.Linear(HEAD_SIZE, HEAD_SIZE)
        self.message = nn.Linear(HEAD_SIZE, 2 * HEAD_SIZE)
        self.message_output = nn.Linear(2 * HEAD_SIZE, 2 * HEAD_SIZE)
        self.feed_forward = nn.Sequential(
            nn.Linear(HEAD_SIZE, 2 * HEAD_SIZE), nn.GELU(), nn.Linear(2 * HEAD_SIZE, HEAD_SIZE)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        vectors: torch.Tensor,
        tokens: torch.Tensor,
        attention_mask: torch.Tensor,
        roles: torch.Tensor,
        relative_positions: torch.Tensor,
        between: torch.Tensor,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the new pair `vectors`, and the attention logits of shape `(batch, heads, pairs, tokens)`."""
        query = self.query(self.norms[0](vectors)) * (HEAD_SIZE // ATTENTION_HEAD_COUNT) ** -0.5
        key, value = self.key_value(self.norms[1](tokens)).chunk(2, dim=-1)
        query, key, value = (
            tensor.unflatten(-1, (ATTENTION_HEAD_COUNT, -1)).transpose(1, 2) for tensor in (query, key, value)
        )
        # The one-hot roles select their entities' biases within the same product, which saves passes over its result.
        query = torch.cat([query, roles.flatten(2).unsqueeze(1).expand(-1, ATTENTION_HEAD_COUNT, -1, -1)], dim=-1)
        logits = query @ torch.cat([key.mT, self._get_entity_bias(attention_mask, relative_positions)], dim=2)
        logits.addcmul_(between.unsqueeze(1), POSITION_BIAS_SCALE * self.between_bias.weight.unsqueeze(-1))
        context = (logits.softmax(dim=-1) @ value).transpose(1, 2).flatten(2)
        vectors = vectors + self.dropout(self.attention_output(context))
        vectors = vectors + self.dropout(self._pool_neighbours(self.norms[2](vectors), roles))
        return vectors + self.dropout(self.feed_forward(self.norms[3](vectors))), logits

    def _get_entity_bias(self, attention_mask: torch.Tensor, relative_positions: torch.Tensor) -> torch.Tensor:
        """Return the bias of each token's position relative to an entity: `(batch, heads, role × entities, tokens)`."""
        bias = POSITION_BIAS_SCALE * self.position_bias(relative_positions)
        bias = bias.masked_fill(~attention_mask[:, None, :, None], MASKED_LOGIT)
        return bias.unflatten(-1, (2, -1)).permute(0, 4, 3, 1, 2).flatten(2, 3)

    def _pool_neighbours(self, vectors: torch.Tensor, roles: torch.Tensor) -> torch.Tensor:
        """Take a softmax-weighted mean of each entity's pairs in each role, and return it to that entity's pairs."""
        scores, values = self.message(vectors).chunk(2, dim=-1)
        weights = scores.clamp(max=15).exp()
        sums = roles.flatten(2).mT @ torch.cat([weights * values, weights], dim=-1)
        means = sums[..., :HEAD_SIZE] / (1 + sums[..., HEAD_SIZE:])
        messages = self.message_output(means.unflatten(1, (2, -1)).transpose(1, 2).flatten(2))
        return roles[:, :, 0] @ messages[..., :HEAD_SIZE] + roles[:, :, 1] @ messages[..., HEAD_SIZE:]


def _get_relative_positions(entity_spans: torch.Tensor, token_count: int) -> torch.Tensor:
    """Return the id of each token's clipped, signed distance from each entity: `(batch, entities, tokens)`."""
    positions = torch.arange(token_count, device=entity_spans.device)
    before = (positions - entity_spans[..., :1]).clamp(-MAX_RELATIVE_POSITION, 0)
    after = (positions - entity_spans[..., 1:2]).clamp(0, MAX_RELATIVE_POSITION)
    return before + after + MAX_RELATIVE_POSITION


def _select_tokens(values: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return values.index_select(1, indices.flatten()).unflatten(1, indices.shape)

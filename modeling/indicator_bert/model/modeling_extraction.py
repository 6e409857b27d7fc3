"""The extraction model: one encoder pass finds a window's entities, and a second scores all their pairs."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn
from transformers.utils import ModelOutput

from .configuration_indicator_bert import IndicatorBertConfig
from .documents import Document
from .extraction_heads import EntityEmbeddings, PairHead, SpanHead, get_between_mask, get_entity_masks
from .extraction_schema import infer_config_values
from .losses import compute_indicator_loss, compute_multi_label_loss
from .modeling_base import IndicatorBertPreTrainedModel, load_pretrained_encoder, load_tokenizer

# Saving copies the modules that this one imports, and the pipeline must be among them.
from .pipeline_extraction import RelationExtractionPipeline  # noqa: F401
from .unpadded_encoder import MASKED_LOGIT, use_fast_dropout
from .windows import SHAPE_ID_COUNT

DEFAULT_MAX_SEQ_LENGTH = 256
# Nearly all spans and pairs are negative, so training starts from that prior.
INITIAL_SPAN_BIAS = -6.0
INITIAL_PAIR_BIAS = -4.0


@dataclass
class ExtractionOutput(ModelOutput):
    """The output of `IndicatorBertForRelationExtraction`.

    Args:
        loss: The mean over the windows of the summed span, pair and indicator losses, if `labels` were given.
        logits: The relation logits, of shape `(batch, pairs, labels)`.
        entity_logits: Span logits by last token and length minus one: `(batch, tokens, max_entity_tokens, types)`.
        indicator_logits: Each token's logit of being in a pair's indicator: `(batch, pairs, tokens)`.
        hidden_states: The embeddings and each layer's states in the last pass, if requested.
    """

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    entity_logits: torch.Tensor | None = None
    indicator_logits: torch.Tensor | None = None
    hidden_states: tuple[torch.Tensor, ...] | None = None


class IndicatorBertForRelationExtraction(IndicatorBertPreTrainedModel):
    """Finds typed entities in text, and the relations between them.

    >>> model = IndicatorBertForRelationExtraction.from_encoder("FacebookAI/roberta-base", read_documents("brat"))

    Args:
        config: A config with `task="extraction"`.
    """

    task = "extraction"

    def __init__(self, config: IndicatorBertConfig) -> None:
        super().__init__(config)
        embedding_size = self.get_input_embeddings().embedding_dim
        self.shape_embeddings = nn.Embedding(SHAPE_ID_COUNT, embedding_size)
        self.entity_embeddings = EntityEmbeddings(config, embedding_size)
        self.span_head = SpanHead(config)
        self.head = PairHead(config)
        use_fast_dropout(self)
        self.post_init()

    @classmethod
    def from_encoder(cls, name_or_path: str | Path, documents: Iterable[Document], **config_values: Any) -> Self:
        """Create a model from a pretrained encoder and new heads.

        Args:
            name_or_path: An encoder, or a trained model whose encoder is used.
            documents: The annotated training documents. They determine the labels, the entity types, the longest
                entity and the distance up to which pairs are scored.
            **config_values: Values of `IndicatorBertConfig`, which override those from `documents`.

        Returns:
            The untrained model.

        Raises:
            InputError: If the encoder cannot be loaded, a value is invalid, or `documents` have no relation.
        """
        has_parser = config_values.get("parser", "textblob") is not None
        defaults = {"indicator": "learned" if has_parser else "none", "max_seq_length": DEFAULT_MAX_SEQ_LENGTH}
        values, weights = load_pretrained_encoder(name_or_path, {"task": cls.task, **defaults, **config_values})
        config = IndicatorBertConfig(**deepcopy(values))
        tokenizer = load_tokenizer(name_or_path, config)
        inferred_values = infer_config_values(list(documents), config, tokenizer.backend_tokenizer)
        config = IndicatorBertConfig(**inferred_values | {"mask_token_id": tokenizer.mask_token_id} | values)
        model = cls._create_from_encoder(name_or_path, config, weights)
        nn.init.zeros_(model.shape_embeddings.weight)
        nn.init.zeros_(model.entity_embeddings.table.weight)
        nn.init.constant_(model.span_head.classifier.bias, INITIAL_SPAN_BIAS)
        nn.init.constant_(model.head.classifier.bias, INITIAL_PAIR_BIAS)
        return model

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        shape_ids: torch.Tensor,
        sentence_ids: torch.Tensor | None = None,
        boundary_mask: torch.Tensor | None = None,
        entity_spans: torch.Tensor | None = None,
        pairs: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        indicator_labels: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        inputs_embeds: None = None,
        output_attentions: None = None,
    ) -> ExtractionOutput | tuple[Any, ...]:
        """Run the entity pass if `boundary_mask` is given, and the relation pass if `pairs` is given.

        Args:
            input_ids: The token ids, of shape `(batch, tokens)`.
            attention_mask: 1 for each token that is not padding.
            shape_ids: The id of each token's letter case and position in its word, or 0 for a special token.
            sentence_ids: Each token's sentence number in the window. No span crosses sentences.
            boundary_mask: Whether a span can start, and can end, at each token: `(batch, tokens, 2)`.
            entity_spans: Each entity's first token, last token and 1-based type id: `(batch, entities, 3)`.
            pairs: Each pair's head index, tail index and three distance ids: `(batch, pairs, 5)`.
            labels: Each gold relation's pair index and 1-based label id: `(batch, relations, 2)`.
            indicator_labels: The pair index and token index of each gold indicator token: `(batch, count, 2)`.
            output_hidden_states: Whether to return each layer's states.
            return_dict: False returns a tuple.
            inputs_embeds: Unsupported; peft passes None.
            output_attentions: Unsupported; peft passes None.

        Returns:
            An `ExtractionOutput`. Rows of zeros in the last four tensors are padding.
        """
        self._check_unsupported(inputs_embeds, output_attentions)
        attention_mask = attention_mask.bool()

        def encode(added_embeddings: torch.Tensor) -> Any:
            token_ids = self._mask_tokens(input_ids, shape_ids > 0)
            return self.encode(token_ids, attention_mask, None, added_embeddings, None, output_hidden_states)

        values: dict[str, Any] = {}
        if boundary_mask is not None:
            encoded = encode(self.shape_embeddings(shape_ids))
            values["entity_logits"] = self.span_head(encoded.last_hidden_state, sentence_ids, boundary_mask)
        if pairs is not None and entity_spans is not None:
            entity_masks = get_entity_masks(entity_spans, input_ids.shape[1])
            encoded = encode(self.embed_shapes_and_entities(shape_ids, entity_spans, entity_masks))
            values["logits"], values["indicator_logits"] = self.head(
                encoded.last_hidden_state, attention_mask, entity_spans, entity_masks, pairs
            )
            if labels is not None:
                values["loss"] = self._compute_loss(values, entity_spans, pairs, labels, indicator_labels).mean()
        output = ExtractionOutput(**values, hidden_states=encoded.hidden_states)
        return output.to_tuple() if return_dict is False else output

    def embed_shapes_and_entities(
        self, shape_ids: torch.Tensor, entity_spans: torch.Tensor, entity_masks: torch.Tensor
    ) -> torch.Tensor:
        """Return the vectors that the relation pass adds to the word embeddings."""
        return self.shape_embeddings(shape_ids) + self.entity_embeddings(entity_spans[..., 2], entity_masks)

    def _mask_tokens(self, input_ids: torch.Tensor, is_text: torch.Tensor) -> torch.Tensor:
        """In training, hide random tokens, so that the model learns entities from their context too."""
        rate, mask_token_id = self.config.token_mask_rate, self.config.mask_token_id
        if not self.training or not rate or mask_token_id is None:
            return input_ids
        return input_ids.masked_fill(is_text & (torch.rand_like(is_text, dtype=torch.float32) < rate), mask_token_id)

    def _compute_loss(
        self,
        outputs: dict[str, torch.Tensor],
        entity_spans: torch.Tensor,
        pairs: torch.Tensor,
        labels: torch.Tensor,
        indicator_labels: torch.Tensor | None,
    ) -> torch.Tensor:
        """Return one loss per window."""
        logits = outputs["logits"].float()
        targets = _scatter_targets(logits, labels[..., 0], labels[..., 1] - 1)
        loss = compute_multi_label_loss(logits, targets).sum(dim=1)
        if indicator_labels is not None:
            token_logits = outputs["indicator_logits"].float()
            token_targets = _scatter_targets(token_logits, *indicator_labels.unbind(dim=-1))
            # Padding rows point at token 0, which is a special token.
            token_targets[..., 0] = False
            mask = targets.any(dim=-1, keepdim=True)
            if not self.config.dependency_path:
                mask = mask & get_between_mask(entity_spans, pairs, token_logits.shape[-1])
            loss = loss + compute_indicator_loss(token_logits, token_targets, mask).sum(dim=1)
        loss = self.config.relation_loss_weight * loss
        if "entity_logits" in outputs:
            span_logits = outputs["entity_logits"].float()
            first, last, type_ids = entity_spans.unbind(dim=-1)
            span_targets = _scatter_targets(span_logits, last, last - first, type_ids - 1)
            span_targets &= span_logits > MASKED_LOGIT / 2
            loss = loss + compute_multi_label_loss(span_logits, span_targets).sum(dim=(1, 2))
        return loss


def _scatter_targets(logits: torch.Tensor, *indices: torch.Tensor) -> torch.Tensor:
    """Return a boolean tensor like `logits` that is true at each row's in-range `indices`, one per axis."""
    flat_indices, is_valid = torch.zeros_like(indices[0]), torch.ones_like(indices[0], dtype=torch.bool)
    for index, size in zip(indices, logits.shape[1:], strict=True):
        flat_indices = flat_indices * size + index
        is_valid &= (index >= 0) & (index < size)
    size = logits[0].numel()
    targets = logits.new_zeros(len(logits), size + 1, dtype=torch.bool)
    return targets.scatter_(1, flat_indices.where(is_valid, size), True)[:, :size].reshape(logits.shape)

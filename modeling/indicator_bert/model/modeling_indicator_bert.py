"""The relation classifier: an encoder, pooled over the entities and the indicator."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn
from transformers import PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from .base_config import get_label_values
from .configuration_indicator_bert import IndicatorBertConfig
from .example import InputError
from .features import Featurizer, pad_features
from .heads import RelationHead, pool_mean
from .labels import LabelNormalizer, are_all_directed, find_negative_label, mirror_label
from .losses import (
    LOSSES,
    MULTI_LABEL_OFFSET,
    compute_distillation_loss,
    compute_indicator_loss,
    compute_multi_label_loss,
    compute_negative_offset,
    cross_entropy,
)
from .lstm_cnn import HIDDEN_SIZE, LstmCnn
from .modeling_base import IndicatorBertPreTrainedModel, load_pretrained_encoder

# Saving copies the modules that this one imports, and the pipeline must be among them.
from .pipeline_indicator_bert import RelationPipeline  # noqa: F401
from .records import as_examples
from .unpadded_encoder import use_fast_dropout


@dataclass
class RelationOutput(ModelOutput):
    """The output of `IndicatorBertForRelationClassification`.

    Args:
        loss: The mean loss over the rows, if targets were given.
        logits: The labels' logits, of shape `(batch, labels)`.
        indicator_logits: For a `learned` model, each token's logit of being in the indicator.
        hidden_states: The embeddings and each layer's states, if requested.
    """

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    indicator_logits: torch.Tensor | None = None
    hidden_states: tuple[torch.Tensor, ...] | None = None


class IndicatorBertForRelationClassification(IndicatorBertPreTrainedModel):
    """Classifies the relation between two given entities of a sentence.

    >>> model = IndicatorBertForRelationClassification.from_encoder("google-bert/bert-base-uncased", labels)
    >>> trained = IndicatorBertForRelationClassification.from_pretrained("runs/semeval")

    Args:
        config: A config with `task="classification"`.
    """

    task = "classification"

    def __init__(self, config: IndicatorBertConfig) -> None:
        super().__init__(config)
        if config.network == "transformer":
            sources = ["first", "second"]
            if config.pool_cls:
                sources.append("cls")
            if config.indicator != "none":
                sources.append("indicator")
            self.head = RelationHead(config, sources, config.encoder_config.hidden_size)
        else:
            self.encoder = LstmCnn(config)
            self.head = RelationHead(config, self.encoder.sources, HIDDEN_SIZE)
        if config.indicator == "learned":
            self.token_head = nn.Linear(config.encoder_config.hidden_size, 1)
        if config.syntax_embedding:
            embedding_size = self.get_input_embeddings().embedding_dim
            self.syntax_pos = nn.Embedding(len(config.pos_tags) + 1, embedding_size, padding_idx=0)
            self.syntax_dependency = nn.Embedding(len(config.dependency_tags) + 1, embedding_size, padding_idx=0)
        self._mirror_ids = config.mirror_ids
        use_fast_dropout(self)
        self.post_init()

    @classmethod
    def from_encoder(
        cls, name_or_path: str | Path, labels: Iterable[str], negative_label: str | None = None, **config_values: Any
    ) -> Self:
        """Create a model from a pretrained encoder and a new head.

        Args:
            name_or_path: An encoder, or a trained model whose encoder is used. A network without a transformer
                uses only the word vectors, which may also come from a file in GloVe's format.
            labels: The label names. Duplicates are allowed.
            negative_label: The label that means "no relation". By default it is inferred, and `""` means none.
            **config_values: Values of `IndicatorBertConfig`.

        Returns:
            The untrained model.

        Raises:
            InputError: If the encoder cannot be loaded, a value is invalid, or there are fewer than two labels.
        """
        names = set(map(LabelNormalizer(), labels))
        negative_label = find_negative_label(names, negative_label)
        if are_all_directed(names, negative_label, config_values.get("symmetric_labels", ())):
            names |= {mirror_label(name) for name in names}
        if len(names) < 2:
            raise InputError(f"A classifier needs two labels or more, and the data has {sorted(names)}.")
        values, weights = load_pretrained_encoder(name_or_path, config_values)
        config = IndicatorBertConfig(**values, **get_label_values(names), negative_label=negative_label)
        model = cls._create_from_encoder(name_or_path, config, weights)
        if model.config.syntax_embedding:
            # Random initial values would add more noise to the pretrained input than the tags add information.
            nn.init.zeros_(model.syntax_pos.weight)
            nn.init.zeros_(model.syntax_dependency.weight)
        return model

    def featurize(self, inputs: Iterable[Any], tokenizer: PreTrainedTokenizerBase) -> dict[str, torch.Tensor]:
        """Build one batch for `forward`: `model(**model.featurize(texts, tokenizer))`.

        Args:
            inputs: Tagged sentences, records or examples.
            tokenizer: The model's tokenizer.

        Returns:
            The padded tensors, on the model's device.

        Raises:
            InputError: If an input is invalid.
        """
        features = Featurizer(self.config, tokenizer.backend_tokenizer)(list(as_examples(inputs)))
        arrays = pad_features(features, tokenizer.pad_token_id)
        return {name: torch.from_numpy(values).to(self.device) for name, values in arrays.items()}

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        head_mask: torch.Tensor | None = None,
        tail_mask: torch.Tensor | None = None,
        indicator_mask: torch.Tensor | None = None,
        pos_ids: torch.Tensor | None = None,
        dependency_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        teacher_probabilities: torch.Tensor | None = None,
        indicator_labels: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        inputs_embeds: None = None,
        output_attentions: None = None,
    ) -> RelationOutput | tuple[Any, ...]:
        """Encode, pool and classify a batch from `featurize`. Tensors have shape `(batch, tokens)` unless stated.

        Args:
            input_ids: The token ids.
            attention_mask: 1 for each token that is not padding.
            token_type_ids: The segment ids.
            head_mask: 1 for the tokens of e1.
            tail_mask: 1 for the tokens of e2.
            indicator_mask: 1 for the indicator sequence; in a `learned` model, for the tokens that it may mark.
            pos_ids: Part-of-speech ids, for the syntax embedding.
            dependency_ids: Dependency label ids, for the syntax embedding.
            labels: Label ids, of shape `(batch,)`. An id that the model does not have contributes no loss.
                For a multi-label model, 1 for each label that holds, of shape `(batch, labels)`.
            teacher_probabilities: Targets of shape `(batch, labels)`, which replace `labels` in the loss.
            indicator_labels: 1 for the tokens that a `learned` model should mark.
            output_hidden_states: Whether to return each layer's states.
            return_dict: False returns a tuple.
            inputs_embeds: Unsupported; peft passes None.
            output_attentions: Unsupported; peft passes None.

        Returns:
            A `RelationOutput`. Its loss is the one that `config.loss` names; `auto` is cross-entropy.

        Raises:
            InputError: If the entity masks are missing.
        """
        self._check_unsupported(inputs_embeds, output_attentions)
        if head_mask is None or tail_mask is None:
            raise InputError(
                "The entities' positions are missing, and a tokenizer alone does not give them. Predict with "
                "`indicator_bert.load_pipeline(model)`, or build the inputs with `model.featurize`."
            )
        attention_mask = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).bool()
        syntax = None
        if self.config.syntax_embedding:
            syntax = self.syntax_pos(pos_ids) + self.syntax_dependency(dependency_ids)
        indicator_logits = hidden_states = None
        if self.config.network == "transformer":
            masks = {"first": head_mask, "second": tail_mask}
            if indicator_mask is not None:
                masks["indicator"] = indicator_mask
            output_mask = sum(masks.values(), attention_mask.cumsum(dim=1) == 1) > 0
            encoded = self.encode(input_ids, attention_mask, token_type_ids, syntax, output_mask, output_hidden_states)
            pooled, indicator_logits = self.pool(encoded.last_hidden_state, masks)
            hidden_states = encoded.hidden_states
        else:
            embeddings = self.get_input_embeddings()(input_ids) + (0 if syntax is None else syntax)
            pooled = self.encoder(embeddings, attention_mask, head_mask, tail_mask, indicator_mask)
        is_tail_first = tail_mask.argmax(dim=1) < head_mask.argmax(dim=1)
        logits = self.classify(pooled, is_tail_first)
        loss = self._compute_label_loss(logits.float(), labels, teacher_probabilities)
        if loss is not None and labels is not None and self._uses_few_shot_loss and self._mirror_ids is not None:
            # The entities alone, in the opposite order, teach the opposite direction of each relation.
            entities = {name: vectors * (name in ("first", "second")) for name, vectors in pooled.items()}
            loss = loss + self._compute_single_label_loss(self.classify(entities, ~is_tail_first).float(), labels)
        if loss is not None and indicator_logits is not None and indicator_labels is not None:
            loss = loss + compute_indicator_loss(indicator_logits.float(), indicator_labels, masks["indicator"]).mean()
        output = RelationOutput(loss, logits, indicator_logits, hidden_states)
        return output.to_tuple() if return_dict is False else output

    @property
    def _uses_few_shot_loss(self) -> bool:
        """Evaluation uses plain cross-entropy."""
        return bool(self.training and self.config.loss == "few-shot")

    def pool(
        self, states: torch.Tensor, masks: dict[str, torch.Tensor]
    ) -> tuple[dict[str, torch.Tensor], torch.Tensor | None]:
        """Return the first token's state and the mean under each mask, and a `learned` model's indicator logits."""
        indicator_logits = None
        if self.config.indicator == "learned":
            indicator_logits = self.token_head(states)[..., 0]
            masks = masks | {"indicator": masks["indicator"] * indicator_logits.sigmoid()}
        pooled = {name: pool_mean(states, mask) for name, mask in masks.items()}
        return pooled | {"cls": states[:, 0]}, indicator_logits

    def classify(self, pooled: dict[str, torch.Tensor], is_tail_first: torch.Tensor) -> torch.Tensor:
        """Return the logits for `pooled` vectors. `is_tail_first` marks the rows in which e2 precedes e1."""
        is_swapped = is_tail_first.unsqueeze(-1)
        if self._mirror_ids is not None and "first" in pooled:
            head, tail = pooled["first"], pooled["second"]
            first, second = torch.where(is_swapped, tail, head), torch.where(is_swapped, head, tail)
            pooled = pooled | {"first": first, "second": second}
        logits = self.head(pooled)
        if self._mirror_ids is not None:
            # Indexing by a list copies it to the GPU, which a CUDA graph cannot record.
            columns = logits.unbind(dim=1)
            logits = torch.where(is_swapped, torch.stack([columns[index] for index in self._mirror_ids], dim=1), logits)
        if (self.config.loss == "pairwise" or self.config.is_multi_label) and self.config.negative_id is not None:
            # The negative label has no score of its own: it is predicted when every relation's logit is below zero.
            logits = logits * (torch.arange(logits.shape[1], device=logits.device) != self.config.negative_id)
        return logits

    def _compute_label_loss(
        self, logits: torch.Tensor, labels: torch.Tensor | None, teacher_probabilities: torch.Tensor | None
    ) -> torch.Tensor | None:
        if teacher_probabilities is not None:
            return compute_distillation_loss(logits, teacher_probabilities).mean()
        if labels is None:
            return None
        if self.config.is_multi_label:
            return self._compute_set_loss(logits, labels).mean()
        return self._compute_single_label_loss(logits, labels)

    def _compute_single_label_loss(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if self._uses_few_shot_loss and self.config.negative_id is not None:
            # Training makes up for the lowered logit, so prediction has it raised.
            is_negative = torch.arange(logits.shape[1], device=logits.device) == self.config.negative_id
            logits = logits - compute_negative_offset(self.config.negative_share) * is_negative
        is_known = (labels >= 0) & (labels < logits.shape[1])
        compute_loss = LOSSES.get(self.config.loss, cross_entropy)
        return (compute_loss(logits, labels * is_known, self.config.negative_id) * is_known).mean()

    def _compute_set_loss(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if labels.dim() != 2:
            raise InputError(f"A multi-label model takes labels of shape (batch, labels), not {tuple(labels.shape)}.")
        # Further columns are evaluation labels that the model lacks.
        targets = labels[:, : logits.shape[1]] > 0
        if (index := self.config.negative_id) is not None:
            logits, targets = (torch.cat([item[:, :index], item[:, index + 1 :]], dim=1) for item in (logits, targets))
        return compute_multi_label_loss(logits - MULTI_LABEL_OFFSET, targets)

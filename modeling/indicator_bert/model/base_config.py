"""The values that determine a prediction, apart from the weights and the tokenizer. This module needs no torch."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from types import SimpleNamespace
from typing import Any, Literal, get_args

from .example import InputError
from .labels import are_all_directed, mirror_label
from .parsers import PARSERS
from .syntax import DEPENDENCY_TAGS, POS_TAGS

MODEL_TYPE = "indicator-bert"
FORMAT_VERSION = 2
MIN_SEQ_LENGTH = 32
MULTI_LABEL = "multi_label_classification"
PROBLEM_TYPES = ("single_label_classification", MULTI_LABEL)
# The values that are fitted to the trained weights, on the validation set.
CALIBRATED_NAMES = ("temperature", "entity_threshold", "relation_threshold", "given_entity_relation_threshold")

Task = Literal["classification", "extraction"]
IndicatorMode = Literal["paired", "learned", "none", "only"]
Network = Literal["transformer", "lstm-cnn", "lstm", "cnn"]
Head = Literal["linear", "projected", "paper"]
# `bag` occurs only in checkpoints of releases 0.5.0 to 0.6.1.
Loss = Literal["auto", "ranking", "pairwise", "cross-entropy", "few-shot", "bag", "distillation"]
CHOICES: dict[str, tuple[Any, ...]] = {
    "task": get_args(Task),
    "indicator": get_args(IndicatorMode),
    "network": get_args(Network),
    "head": get_args(Head),
    "loss": get_args(Loss),
    "parser": (*PARSERS, None),
}
_NETWORK_INDICATOR_MODES = {"lstm-cnn": ("paired", "none"), "lstm": ("none",), "cnn": ("only", "none")}


def get_label_values(labels: Iterable[str]) -> dict[str, Any]:
    """Return the config values `id2label` and `label2id` for the distinct `labels`, in sorted order."""
    names = sorted(set(labels))
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}


@dataclass(kw_only=True, repr=False, eq=False)
class BaseConfig:
    """The values of an `IndicatorBertConfig`.

    Args:
        task: `classification` labels one given pair; `extraction` finds a document's entities and relations.
        encoder_config: The config of the BERT-family encoder.
        encoder_name: The encoder's Hub id, if it was loaded from the Hub.
        problem_type: With `multi_label_classification`, a classifier gives a pair every relation whose logit is
            positive, and the negative label if there is none.
        negative_label: The label that means "no relation", if there is one.
        negative_share: The fraction of the training rows that had the negative label, if it is known.
        symmetric_labels: The relations that hold in both orders of a pair.
        type_pairs: The types of e1 and e2 seen in training. If there are any, every input must give its types.
        language: A language code, or several separated by commas.
        parser: The library that tags or parses the text.
        parser_model: The parser's model, as a name or a directory.
        indicator: The input is the sentence and its indicator (`paired`), or one of them (`none`, `only`).
            With `learned` it is the sentence, in which the model marks the indicator.
        dependency_path: Whether the indicator also takes words from the dependency path between the entities.
        network: The encoder's `transformer`, or a BiLSTM and a CNN, or one of them, over its word vectors.
        head: One `linear` layer over the pooled vectors; a layer for each vector first (`projected`, as in R-BERT);
            or that and two more layers (`paper`).
        pool_cls: Whether the first token's vector is among the pooled ones.
        classifier_dropout: The dropout probability in the head.
        loss: A classifier's training loss. `RelationTrainer` replaces `auto` with the one that suits the labels.
            With `pairwise` the negative label's logit is fixed at zero.
        markers: The text before and after e1, then before and after e2.
        syntax_embedding: Whether each token's input adds embeddings of its word's `pos_tags` and `dependency_tags`.
        max_seq_length: The maximum number of tokens in an input.
        context_tokens: The maximum number of tokens before the first entity and after the last. None reads all.
        temperature: The divisor of a classifier's logits.
        entity_types: The types that an extraction model finds. It is empty if the entities have no types.
        nested_entities: Whether an extraction model may find one entity inside another.
        subword_entities: Whether it may find an entity that starts or ends inside a word.
        max_entity_tokens: The length of the longest entity that an extraction model can find.
        max_pair_distance: An extraction model scores a pair across sentences if it spans at most this many tokens.
        token_mask_rate: The share of an extraction model's input tokens that training replaces with `mask_token_id`.
        mask_token_id: The id of the tokenizer's mask token. Without one, no token is masked.
        relation_loss_weight: The weight of an extraction model's relation and indicator losses. The entity loss has 1.
        entity_threshold: The logit above which an extraction model accepts an entity.
        relation_threshold: The logit above which it accepts a relation between entities that it found.
        given_entity_relation_threshold: The same, between entities that were given.
        format_version: The version of the checkpoint format.
    """

    task: Task = "classification"
    encoder_config: Any = None
    encoder_name: str | None = None
    id2label: Any = None
    label2id: Any = None
    problem_type: Any = None
    negative_label: str | None = None
    negative_share: float | None = None
    symmetric_labels: list[str] = field(default_factory=list)
    type_pairs: list[list[str]] = field(default_factory=list)
    language: str = "en"
    parser: str | None = "textblob"
    parser_model: str | None = None
    indicator: IndicatorMode = "paired"
    dependency_path: bool = False
    network: Network = "transformer"
    head: Head = "linear"
    pool_cls: bool = True
    classifier_dropout: float = 0.1
    loss: Loss = "auto"
    markers: list[str] = field(default_factory=lambda: ["@", "@", "#", "#"])
    syntax_embedding: bool = False
    pos_tags: list[str] = field(default_factory=POS_TAGS.copy)
    dependency_tags: list[str] = field(default_factory=DEPENDENCY_TAGS.copy)
    max_seq_length: int = 128
    context_tokens: int | None = None
    temperature: float = 1.0
    entity_types: list[str] = field(default_factory=list)
    nested_entities: bool = False
    subword_entities: bool = False
    max_entity_tokens: int = 16
    max_pair_distance: int = 0
    token_mask_rate: float = 0.15
    mask_token_id: int | None = None
    relation_loss_weight: float = 1.0
    entity_threshold: float = 0.0
    relation_threshold: float = 0.0
    given_entity_relation_threshold: float = 0.0
    format_version: int = FORMAT_VERSION

    @staticmethod
    def from_values(values: dict[str, Any]) -> "BaseConfig":
        """Return the validated config for the content of a `config.json`. Missing keys get their defaults."""
        config = BaseConfig(**{key.name: values[key.name] for key in fields(BaseConfig) if key.name in values})
        config.id2label = {int(index): label for index, label in config.id2label.items()}
        config.encoder_config = SimpleNamespace(**config.encoder_config)
        config.check()
        return config

    @staticmethod
    def from_config(config: Any) -> "BaseConfig":
        """Return `config` with all current keys, even if its class comes from an older checkpoint's remote code."""
        return config if isinstance(config, BaseConfig) else BaseConfig.from_values(config.to_dict())

    @property
    def labels(self) -> list[str]:
        """The label names, in the order of their ids."""
        return [self.id2label[index] for index in range(len(self.id2label))]

    @property
    def languages(self) -> list[str]:
        """The codes in `language`."""
        return self.language.replace(",", " ").split()

    @property
    def negative_id(self) -> int | None:
        """The id of `negative_label`."""
        return None if self.negative_label is None else self.labels.index(self.negative_label)

    @property
    def relation_ids(self) -> list[int]:
        """The ids of all labels but the negative one."""
        return [index for index, label in enumerate(self.labels) if label != self.negative_label]

    @property
    def is_multi_label(self) -> bool:
        """Whether a pair can get several labels. Format 1 stored `problem_type` without applying it."""
        return self.problem_type == MULTI_LABEL and self.format_version > 1

    @property
    def needs_parser(self) -> bool:
        """Whether prediction needs the parser. Training also needs it for `learned` indicators."""
        return self.indicator in ("paired", "only") or self.syntax_embedding

    @property
    def mirror_ids(self) -> list[int] | None:
        """For each label, the id of its opposite direction; None unless every relation has both directions.

        Such a classifier reads each pair in text order, and mirrors its prediction when e2 comes first.
        """
        labels = self.labels
        label_ids = {label: index for index, label in enumerate(labels)}
        mirrored = [mirror_label(label) for label in labels]
        if are_all_directed(labels, self.negative_label, self.symmetric_labels) and set(mirrored) == set(labels):
            return [label_ids[label] for label in mirrored]
        return None

    def check(self) -> None:
        """Raise `InputError` if a value is invalid."""
        if self.format_version > FORMAT_VERSION:
            raise InputError(
                f"This checkpoint has format_version={self.format_version}, and this code reads up to "
                f"{FORMAT_VERSION}. Upgrade indicator-bert."
            )
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name}={getattr(self, name)!r} is unknown. Use one of {choices}.")
        if self.negative_label is not None and self.negative_label not in self.labels:
            raise InputError(f"negative_label={self.negative_label!r} is not among the labels {self.labels}.")
        if self.indicator not in _NETWORK_INDICATOR_MODES.get(self.network, CHOICES["indicator"]):
            modes = " or ".join(_NETWORK_INDICATOR_MODES[self.network])
            raise InputError(f"network={self.network!r} takes indicator={modes}.")
        if len(self.markers) != 4 or not all(marker.strip() for marker in self.markers):
            raise InputError(f"markers={self.markers!r} must be four strings: before and after e1, then e2.")
        self._check_problem_type()
        self._check_lengths()
        if self.needs_parser or self.indicator == "learned":
            self._check_parser()
        if self.task == "extraction":
            self._check_extraction()

    def _check_problem_type(self) -> None:
        if self.problem_type not in (None, *PROBLEM_TYPES) and self.format_version > 1:
            raise InputError(f"problem_type={self.problem_type!r} is not supported. Use one of {PROBLEM_TYPES}.")
        if self.is_multi_label and self.loss not in ("auto", "cross-entropy", "bag"):
            raise InputError(f"loss={self.loss!r} is for one label per pair. For {MULTI_LABEL}, pass --loss auto.")

    def _check_lengths(self) -> None:
        position_count = getattr(self.encoder_config, "max_position_embeddings", self.max_seq_length)
        if position_count == 514:
            # RoBERTa reserves two position embeddings.
            position_count -= 2
        if not MIN_SEQ_LENGTH <= self.max_seq_length <= position_count:
            raise InputError(f"max_seq_length={self.max_seq_length} must be from {MIN_SEQ_LENGTH} to {position_count}.")
        if self.context_tokens is not None and self.context_tokens < 0:
            raise InputError(f"context_tokens={self.context_tokens} must be 0 or more.")

    def _check_parser(self) -> None:
        if self.parser is None:
            raise InputError("Indicators and syntax embeddings need a parser. Name one with --parser.")
        if len(self.languages) > 1:
            raise InputError(f"A parser supports one language, but language={self.language!r}. Omit --parser.")
        if self.dependency_path and self.parser == "textblob":
            raise InputError("textblob gives no dependency paths. Use --parser spacy or --parser stanza.")

    def _check_extraction(self) -> None:
        if self.indicator not in ("learned", "none"):
            raise InputError(f"task='extraction' takes indicator=learned or none, not {self.indicator!r}.")
        for name in ("network", "head", "pool_cls", "loss", "syntax_embedding", "context_tokens", "problem_type"):
            if getattr(self, name) != getattr(BaseConfig, name):
                raise InputError(f"{name}={getattr(self, name)!r} applies only to task='classification'.")
        if not 0 <= self.token_mask_rate < 1:
            raise InputError(f"token_mask_rate={self.token_mask_rate} must be at least 0 and below 1.")
        if not 0 < self.relation_loss_weight < math.inf:
            raise InputError(f"relation_loss_weight={self.relation_loss_weight} must be a positive number.")
        if not 0 <= self.max_pair_distance <= self.pair_distance_limit:
            raise InputError(
                f"max_pair_distance={self.max_pair_distance} must be from 0 to {self.pair_distance_limit}. "
                f"For a longer distance, raise max_seq_length={self.max_seq_length}."
            )

    @property
    def pair_distance_limit(self) -> int:
        """The largest valid `max_pair_distance`: half of a window, without its two special tokens."""
        return self.max_seq_length // 2 - 1

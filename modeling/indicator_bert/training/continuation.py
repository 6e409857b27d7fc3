"""Continuing from a trained model: its head and settings are kept, and new labels get new rows."""

import logging
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel

from ..inference.loading import is_export, load_config
from ..model.base_config import FORMAT_VERSION, BaseConfig
from ..model.configuration_indicator_bert import IndicatorBertConfig
from ..model.example import InputError
from ..model.labels import are_all_directed, mirror_label
from ..model.modeling_indicator_bert import IndicatorBertForRelationClassification

logger = logging.getLogger(__name__)
ENCODER_ONLY_REMEDY = "pass --encoder_only to start a new head on its encoder"
# The config values that determine the shapes and the meaning of a classifier's weights outside the encoder.
_HEAD_SETTINGS = ("network", "head", "pool_cls", "indicator", "syntax_embedding")


def find_trained_config(name_or_path: str) -> BaseConfig | None:
    """Return the config of `name_or_path` if it is a trained model, and None if it is an encoder or word vectors."""
    if Path(name_or_path).is_file():
        return None
    try:
        config = load_config(name_or_path)
    except InputError:
        # Loading the encoder reports a path that is missing or damaged.
        return None
    if is_export(name_or_path):
        raise InputError(f"{name_or_path} is an export, which cannot be trained. Give its checkpoint.")
    return config


def extend_classifier(name_or_path: str, labels: Iterable[str], config_values: dict[str, Any]) -> PreTrainedModel:
    """Load a trained classifier with `config_values`, and append a row to its head for each new item of `labels`."""
    trained = IndicatorBertForRelationClassification.from_pretrained(name_or_path, dtype=torch.float32)
    values = {key.name: getattr(trained.config, key.name) for key in fields(BaseConfig)}
    for name in _HEAD_SETTINGS:
        if config_values.get(name, values[name]) != values[name]:
            raise InputError(
                f"{name_or_path} was trained with {name}={values[name]!r}, and this run has {config_values[name]!r}. "
                f"Keep its value, or {ENCODER_ONLY_REMEDY}."
            )
    values |= {"loss": "auto", "problem_type": None} | config_values | {"format_version": FORMAT_VERSION}
    known_labels = trained.config.labels
    names = {*known_labels, *labels}
    if are_all_directed(names, values["negative_label"], values["symmetric_labels"]):
        names |= set(map(mirror_label, names))
    new_labels = sorted(names - set(known_labels))
    values["id2label"] = dict(enumerate([*known_labels, *new_labels]))
    values["label2id"] = {label: index for index, label in values["id2label"].items()}
    model = IndicatorBertForRelationClassification(IndicatorBertConfig(**values))
    model.name_or_path = name_or_path
    trained_weights = trained.state_dict()
    for name, weights in model.state_dict().items():
        weights[: len(trained_weights[name])] = trained_weights[name]
    logger.info(
        "Continuing %s, with its head, its settings and its %d labels. New labels: %s. To replace the head, %s.",
        *(name_or_path, len(known_labels), ", ".join(new_labels) or "none", ENCODER_ONLY_REMEDY),
    )
    return model


def restore_extraction_heads(model: PreTrainedModel, name_or_path: str) -> None:
    """Load the heads of the trained extraction model into `model`, if their labels, types and shapes are equal."""
    trained = type(model).from_pretrained(name_or_path, dtype=torch.float32)

    def get_signature(item: PreTrainedModel) -> tuple[Any, ...]:
        shapes = {name: weights.shape for name, weights in item.state_dict().items()}
        return item.config.labels, item.config.entity_types, shapes

    if get_signature(model) == get_signature(trained):
        model.load_state_dict(trained.state_dict())
        logger.info("Continuing %s, with its heads. To replace them, %s.", name_or_path, ENCODER_ONLY_REMEDY)
    else:
        logger.warning(
            "This run's labels, entity types or head shapes differ from those of %s, so it keeps the encoder and the "
            "language, and starts new heads. To keep what the heads learnt, add that model's data to --train_file.",
            name_or_path,
        )

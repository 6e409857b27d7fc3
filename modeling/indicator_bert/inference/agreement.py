"""Measuring how closely an export reproduces its checkpoint."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..model.batching import Arrays, Runner
from ..model.documents import Document
from ..model.example import Example
from ..model.extraction_features import pad_windows
from ..model.extraction_predictor import ExtractionPredictor
from ..model.extractions import merge_extractions
from ..model.predictor import Predictor

MIN_LABEL_AGREEMENT = 0.9
MAX_SCORE_SHIFT = 0.05


class Agreement(NamedTuple):
    """The comparison of an export's outputs with its checkpoint's.

    Attributes:
        label_share: The fraction of the items with the same label.
        score_shift: The mean total variation distance between the two distributions of an item.
        item_count: The number of items compared.
        item_name: What the items are, in the plural.
    """

    label_share: float
    score_shift: float
    item_count: int
    item_name: str

    @property
    def is_acceptable(self) -> bool:
        """Whether both measures are within their limits. NaN is not."""
        return self.label_share >= MIN_LABEL_AGREEMENT and self.score_shift <= MAX_SCORE_SHIFT

    def __str__(self) -> str:
        return (
            f"{self.label_share:.1%} of {self.item_count:,} {self.item_name} keep their label, "
            f"and scores move by {self.score_shift:.3f}"
        )


def compare_classifiers(checkpoint: Predictor, export: Predictor, examples: Sequence[Example]) -> list[Agreement]:
    """Return the agreement on the rows of `examples`."""
    predictions = [list(predictor(examples)) for predictor in (checkpoint, export)]
    expected, actual = (np.array([item.scores for item in items]) for items in predictions)
    if checkpoint.config.is_multi_label:
        label_sets = ([set(item.label_scores or ()) for item in items] for items in predictions)
        label_share = np.mean(list(map(set.__eq__, *label_sets)))
        score_shift = np.abs(expected - actual).max(axis=1).mean()
    else:
        label_share = (expected.argmax(axis=1) == actual.argmax(axis=1)).mean()
        score_shift = np.abs(expected - actual).sum(axis=1).mean() / 2
    return [Agreement(float(label_share), float(score_shift), len(examples), "rows")]


def compare_extraction_models(
    checkpoint: ExtractionPredictor, export: ExtractionPredictor, documents: Iterable[Document]
) -> list[Agreement]:
    """Return the agreement of each pass that `documents` give an input for."""
    config, featurize = checkpoint.config, checkpoint.featurize
    entity_inputs, relation_inputs = [], []
    for document in _add_missing_entities(checkpoint, documents):
        for window, inputs, _ in featurize.iter_labelled_windows(featurize.drop_unknown_types(document)):
            entity_inputs.append(pad_windows([featurize.get_entity_inputs(window)], checkpoint.pad_token_id))
            if len(inputs["pairs"]):
                relation_inputs.append(pad_windows([featurize.get_relation_inputs(window)], checkpoint.pad_token_id))
    passes = {
        "entity": (checkpoint.run_entity_pass, export.run_entity_pass, entity_inputs, config.entity_threshold),
        "relation": (
            checkpoint.run_relation_pass,
            export.run_relation_pass,
            relation_inputs,
            config.given_entity_relation_threshold,
        ),
    }
    return [_compare_pass(name, *arguments) for name, arguments in passes.items() if arguments[2]]


def _add_missing_entities(predictor: ExtractionPredictor, documents: Iterable[Document]) -> Iterator[Document]:
    for document in documents:
        if document.entities is None:
            [extraction] = merge_extractions(predictor([document]))
            document = replace(document, entities=extraction.entities)
        yield document


def _compare_pass(
    name: str, run_checkpoint: Runner, run_export: Runner, windows: list[Arrays], threshold: float
) -> Agreement:
    """Compare the candidates that either model accepts, and each window's best. Nearly all others score zero."""
    output_name, selected = "entity_logits" if name == "entity" else "logits", []
    for window in windows:
        [expected], [actual] = run_checkpoint([window]), run_export([window])
        logits = np.stack([expected[output_name].ravel(), actual[output_name].ravel()]) - threshold
        mask = ~(logits <= 0).all(axis=0)
        mask[logits[0].argmax()] = True
        selected.append(logits[:, mask])
    expected_scores, actual_scores = 0.5 + 0.5 * np.tanh(np.concatenate(selected, axis=1) / 2)
    label_share = ((expected_scores > 0.5) == (actual_scores > 0.5)).mean()
    score_shift = np.abs(expected_scores - actual_scores).mean()
    return Agreement(float(label_share), float(score_shift), len(expected_scores), f"{name} candidates")

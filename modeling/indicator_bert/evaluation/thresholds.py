"""Choosing an extraction model's thresholds on validation documents."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.documents import Document
from ..model.extraction_predictor import ExtractionPredictor
from ..model.extractions import Extraction, merge_extractions
from .document_scorer import get_match_key

logger = logging.getLogger(__name__)

# Logits, in order of preference: of equal scores, the threshold nearest to zero is chosen.
ENTITY_THRESHOLDS = (0.0, 1.0, -1.0, 2.0)
RELATION_THRESHOLDS = np.array(sorted(np.arange(-3, 6.5, 0.5), key=abs))
# With fewer relations, the choice would follow the noise.
MIN_RELATION_COUNT = 100


def predict_documents(
    predictor: ExtractionPredictor,
    documents: Sequence[Document],
    use_gold_entities: bool,
    min_score: float | None = None,
) -> list[Extraction]:
    """Return one `Extraction` per annotated document, from its text alone or with its entities of known types."""
    inputs = (
        replace(predictor.featurize.drop_unknown_types(document))
        if use_gold_entities
        else replace(document, entities=None, relations=[])
        for document in documents
    )
    return list(merge_extractions(predictor(inputs, min_score)))


def fit_thresholds(predictor: ExtractionPredictor, documents: Sequence[Document]) -> None:
    """Set the thresholds in `predictor.config` that give the best relation F1 on `documents`."""
    config = predictor.config
    if (relation_count := sum(len(document.relations) for document in documents)) < MIN_RELATION_COUNT:
        logger.info("The thresholds stay at zero: the validation set has only %d relations.", relation_count)
        return
    config.given_entity_relation_threshold = _find_relation_threshold(predictor, documents, use_gold_entities=True)[1]
    candidates = []
    for entity_threshold in ENTITY_THRESHOLDS:
        config.entity_threshold = entity_threshold
        candidates.append((*_find_relation_threshold(predictor, documents, use_gold_entities=False), entity_threshold))
    _, config.relation_threshold, config.entity_threshold = max(candidates, key=lambda candidate: candidate[0])


def _find_relation_threshold(
    predictor: ExtractionPredictor, documents: Sequence[Document], use_gold_entities: bool
) -> tuple[float, float]:
    """Return the best F1, and the relation threshold that gives it."""
    min_scores = 1 / (1 + np.exp(-RELATION_THRESHOLDS))
    symmetric_labels = predictor.config.symmetric_labels
    scores, is_correct, gold_count = [], [], 0
    extractions = predict_documents(predictor, documents, use_gold_entities, float(min_scores.min()))
    for document, extraction in zip(documents, extractions, strict=True):
        gold_keys = {get_match_key(relation, symmetric_labels) for relation in document.relations}
        gold_count += len(gold_keys)
        scores += [relation.score for relation in extraction.relations]
        is_correct += [get_match_key(relation, symmetric_labels) in gold_keys for relation in extraction.relations]
    is_accepted = np.array(scores) > min_scores[:, None]
    f1 = 2 * (is_accepted & np.array(is_correct, dtype=bool)).sum(axis=1) / (is_accepted.sum(axis=1) + gold_count)
    return float(f1.max()), float(RELATION_THRESHOLDS[f1.argmax()])

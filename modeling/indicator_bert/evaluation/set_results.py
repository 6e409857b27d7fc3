"""The results and the calibration of label sets, and the choice between them and the results of single labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.label_sets import LABEL_SEPARATOR, collect_label_sets, find_first_rows
from ..model.base_config import BaseConfig
from ..model.labels import LabelNormalizer
from ..model.predictor import Prediction
from .bag_scorer import compute_bag_scores
from .calibration import TEMPERATURES, can_calibrate, compute_calibration_error, compute_reliability_bins
from .results import Results
from .scorer import get_group_key
from .set_scorer import compute_set_scores

_TEMPERATURE_STRIDE = 5


class SetResults(Results):
    """`Results` that compare sets. Each item of `predictions` is one pair, with its labels joined for display."""

    def __init__(
        self,
        predictions: Sequence[Prediction],
        config: BaseConfig,
        negative_label: str | None,
        overlap_count: int | None,
    ) -> None:
        self.overlap_count = overlap_count
        self.scores = scores = compute_set_scores(
            [prediction.label_scores or [prediction.label] for prediction in predictions],
            [prediction.example.get_labels() for prediction in predictions],
            negative_label,
            config.symmetric_labels,
            [get_group_key(prediction.example) for prediction in predictions],
        )
        self.predictions = [_join_labels(prediction, config.negative_id) for prediction in predictions]
        self.is_correct = np.array([predicted == reference for predicted, reference in scores.set_pairs])
        self.reliability_bins = compute_reliability_bins(self.predictions, self.is_correct)
        self.calibration_error = compute_calibration_error(self.reliability_bins)

    def __str__(self) -> str:
        note = "Sets of labels are compared: precision and recall count labels, and accuracy needs a pair's whole set."
        return f"{note}\n{super().__str__()}"


def create_results(
    predictions: Sequence[Prediction],
    config: BaseConfig,
    negative_label: str | None,
    overlap_flags: Sequence[bool] | None = None,
) -> Results:
    """Score labelled predictions: as sets for a multi-label model, or if a list or a document gives a pair several.

    Args:
        predictions: At least one prediction.
        config: The model's config.
        negative_label: The label for "no relation", if there is one.
        overlap_flags: For each prediction, whether its sentence is also in the training set, if that is known.
    """

    def count_overlaps(indices: Sequence[int]) -> int | None:
        return None if overlap_flags is None else sum(overlap_flags[index] for index in indices)

    examples, is_mirrored = [prediction.example for prediction in predictions], config.mirror_ids is not None
    # Plain rows that repeat a pair with another label are conflicts, and are scored one by one.
    may_have_sets = config.is_multi_label or any(row.labels or row.document_id is not None for row in examples)
    rows = collect_label_sets(examples, negative_label, is_mirrored) if may_have_sets else []
    results: Results
    if config.is_multi_label or any(len(row.get_labels()) > 1 for row in rows):
        indices = find_first_rows(examples, is_mirrored)
        merged = [replace(predictions[index], example=rows[index]) for index in indices]
        results = SetResults(merged, config, negative_label, count_overlaps(indices))
    else:
        results = Results(predictions, negative_label, config.symmetric_labels, count_overlaps(range(len(examples))))
    results.bag_scores = compute_bag_scores(predictions, config, negative_label)
    return results


def fit_set_temperature(predictions: Sequence[Prediction], config: BaseConfig) -> float:
    """Return the temperature at which each relation's score best predicts whether it holds, or 1.0 for few rows."""
    if not can_calibrate(len(predictions)):
        return 1.0
    examples = [prediction.example for prediction in predictions]
    rows = collect_label_sets(examples, config.negative_label, config.mirror_ids is not None)
    normalize, relation_ids = LabelNormalizer(config.labels), config.relation_ids
    label_sets = [set(map(normalize, row.get_labels())) for row in rows]
    holds = np.array([[config.id2label[index] in labels for index in relation_ids] for labels in label_sets])
    logits = np.array([prediction.logits for prediction in predictions], dtype=np.float32)[:, relation_ids]
    # Platt's targets keep a validation set without errors from driving every score to 0 or 1.
    targets = np.where(holds, 1 - 1 / (holds.sum() + 2), 1 / ((~holds).sum() + 2))
    target_logit = float((targets * logits).mean())

    def compute_log_loss(temperature: float) -> float:
        return float(np.logaddexp(0, logits / temperature).mean()) - target_logit / temperature

    return round(min(TEMPERATURES[::_TEMPERATURE_STRIDE].tolist(), key=compute_log_loss), 3)


def _join_labels(prediction: Prediction, negative_id: int | None) -> Prediction:
    """A multi-label prediction gets the probability of its whole set as its score."""
    example = replace(prediction.example, label=LABEL_SEPARATOR.join(prediction.example.get_labels()))
    if prediction.label_scores is None:
        return replace(prediction, example=example)
    scores = prediction.scores if negative_id is None else np.delete(prediction.scores, negative_id)
    label, score = LABEL_SEPARATOR.join(sorted(prediction.label_scores)), float(np.maximum(scores, 1 - scores).prod())
    return replace(prediction, example=example, label=label, score=score)

"""Temperature scaling, so that nine in ten predictions with a score of 0.9 are correct."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..model.predictor import Prediction
from .scorer import MIN_RELIABLE_ROWS, create_label_normalizer

logger = logging.getLogger(__name__)
BIN_COUNT = 15
MIN_CALIBRATION_ROWS = MIN_RELIABLE_ROWS
TEMPERATURES = np.geomspace(0.1, 10, 461)
# The grid is searched from coarse to fine, with these strides.
_SEARCH_STRIDES = (20, 4, 1)
# Lower exponents give subnormal float32 values, which are slow.
_MIN_EXPONENT = -60
_MIN_PROBABILITY = 1e-300


class ReliabilityBin(NamedTuple):
    """The predictions whose score lies in one of `BIN_COUNT` ranges of equal width."""

    mean_score: float
    accuracy: float
    row_count: int


def fit_temperature(predictions: Sequence[Prediction], symmetric_labels: Iterable[str] = ()) -> float:
    """Return the temperature at which the top score best predicts whether the label is correct.

    The likelihood of the reference label would be a poor objective: the ranking losses never train the negative
    label's score.

    Args:
        predictions: Predictions at temperature 1, on labelled validation rows.
        symmetric_labels: The relations for which either direction is correct.

    Returns:
        A temperature from 0.1 to 10, or 1.0 if there are fewer than `MIN_CALIBRATION_ROWS` predictions.
    """
    if not can_calibrate(len(predictions)):
        return 1.0
    is_correct = compare_labels(predictions, symmetric_labels)
    correct_count, error_count = is_correct.sum(), (~is_correct).sum()
    # Platt's targets keep a validation set without errors from driving every score to 1.
    targets = np.where(is_correct, (correct_count + 1) / (correct_count + 2), 1 / (error_count + 2))
    logits = np.sort(_get_logits(predictions).astype(np.float32), axis=1)
    margins = logits[:, :-1] - logits[:, -1:]

    @cache
    def compute_log_loss(index: int) -> float:
        exponents = (margins / float(TEMPERATURES[index])).clip(min=_MIN_EXPONENT)
        # The top score is 1 / (1 + odds).
        odds = np.exp(exponents, out=exponents).sum(axis=1, dtype=np.float64).clip(min=1e-12)
        return float((np.log1p(odds) - (1 - targets) * np.log(odds)).mean())

    best_index, radius = 0, len(TEMPERATURES)
    for stride in _SEARCH_STRIDES:
        candidates = range(max(best_index - radius, 0), min(best_index + radius + 1, len(TEMPERATURES)), stride)
        best_index, radius = min(candidates, key=compute_log_loss), stride
    return round(float(TEMPERATURES[best_index]), 3)


def can_calibrate(row_count: int) -> bool:
    """Return whether there are enough validation rows to fit a temperature, and log the reason if not."""
    if row_count < MIN_CALIBRATION_ROWS:
        message = "The scores are not calibrated: that needs %d validation rows, and there are %d."
        logger.info(message, MIN_CALIBRATION_ROWS, row_count)
    return row_count >= MIN_CALIBRATION_ROWS


def compare_labels(predictions: Sequence[Prediction], symmetric_labels: Iterable[str] = ()) -> np.ndarray:
    """Return, for each prediction, whether its label is its example's."""
    normalize = create_label_normalizer(symmetric_labels)
    return np.array(
        [normalize(prediction.label) == normalize(prediction.example.label or "") for prediction in predictions]
    )


def compute_reliability_bins(predictions: Sequence[Prediction], is_correct: np.ndarray) -> list[ReliabilityBin]:
    """Return the non-empty bins, by ascending score."""
    scores = np.array([prediction.score for prediction in predictions])
    bin_indices = np.minimum((scores * BIN_COUNT).astype(int), BIN_COUNT - 1)
    masks = (bin_indices == index for index in np.unique(bin_indices))
    return [
        ReliabilityBin(float(scores[mask].mean()), float(is_correct[mask].mean()), int(mask.sum())) for mask in masks
    ]


def compute_calibration_error(bins: Sequence[ReliabilityBin]) -> float:
    """Return the expected calibration error: the gap between score and accuracy, averaged over the rows."""
    total_gap = sum(abs(mean_score - accuracy) * row_count for mean_score, accuracy, row_count in bins)
    return total_gap / sum(row_count for _, _, row_count in bins)


def _get_logits(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.log(np.array([prediction.scores for prediction in predictions], dtype=np.float64) + _MIN_PROBABILITY)

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from indicator_bert import Example, Span, load_pipeline
from indicator_bert.evaluation.calibration import fit_temperature
from indicator_bert.evaluation.results import Results
from indicator_bert.model.predictor import Prediction
from support.tiny_models import SENTENCES


def apply_temperature(predictions, temperature):
    weights = np.array([prediction.scores for prediction in predictions]) ** (1 / temperature)
    return [
        replace(prediction, score=scores.max(), scores=scores)
        for prediction, scores in zip(predictions, weights / weights.sum(axis=1, keepdims=True), strict=True)
    ]


def create_predictions(scores, references):
    return [
        Prediction(Example("", "a b", Span(0, 1), Span(2, 3), str(label)), str(row.argmax()), row.max(), row, [])
        for row, label in zip(np.array(scores), references, strict=True)
    ]


def create_distorted_predictions(row_count, label_count, temperature):
    torch.manual_seed(0)
    logits = 4 * torch.randn(row_count, label_count, dtype=torch.float64)
    references = logits.softmax(1).multinomial(1).ravel().tolist()
    return create_predictions((temperature * logits).softmax(1).numpy(), references)


def test_calibration_error_is_the_mean_gap_between_score_and_accuracy():
    predictions = create_predictions([[0.9, 0.1]] * 4 + [[0.45, 0.55]], [0, 0, 0, 1, 1])
    assert Results(predictions, None).calibration_error == pytest.approx(0.8 * (0.9 - 0.75) + 0.2 * (1 - 0.55))


@pytest.mark.parametrize(("row_count", "label_count", "temperature"), [(3000, 5, 3), (3000, 5, 0.3), (1000, 2000, 2)])
def test_fit_recovers_a_known_temperature(row_count, label_count, temperature):
    predictions = create_distorted_predictions(row_count, label_count, temperature)
    assert fit_temperature(predictions) == pytest.approx(temperature, rel=0.1)


def test_calibration_lowers_the_error_and_changes_no_label():
    predictions = create_distorted_predictions(3000, 5, 3)
    calibrated = apply_temperature(predictions, fit_temperature(predictions))
    assert Results(predictions, None).calibration_error > 0.1
    assert Results(calibrated, None).calibration_error < 0.03
    assert [str(row.scores.argmax()) for row in calibrated] == [row.label for row in predictions]


def test_a_validation_set_without_errors_does_not_make_scores_certain():
    predictions = create_predictions([[0.9999, 0.0001]] * 100, [0] * 100)
    assert apply_temperature(predictions, fit_temperature(predictions))[0].score == pytest.approx(101 / 102, abs=0.001)


def test_a_small_validation_set_does_not_calibrate():
    assert fit_temperature(create_distorted_predictions(99, 5, 3)) == 1.0


def test_the_saved_temperature_is_applied(trained, tmp_path):
    directory = shutil.copytree(trained, tmp_path / "model")
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps(config | {"temperature": 2.5}))
    pipeline = load_pipeline(directory)
    logits = pipeline.model(**pipeline.model.featurize(SENTENCES, pipeline.tokenizer)).logits
    expected = (logits / 2.5).softmax(1).amax(1).tolist()
    assert [output["score"] for output in pipeline(SENTENCES)] == pytest.approx(expected, abs=1e-5)

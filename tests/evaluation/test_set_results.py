from dataclasses import replace

import numpy as np
import pytest

from indicator_bert import Example, Span
from indicator_bert.evaluation.scorer import compute_scores
from indicator_bert.evaluation.set_results import create_results, fit_set_temperature
from indicator_bert.evaluation.set_scorer import compute_set_scores
from indicator_bert.model.base_config import MULTI_LABEL, BaseConfig, get_label_values
from indicator_bert.model.predictor import create_predictions

CONFIG = BaseConfig(**get_label_values(["NA", "a", "b"]), negative_label="NA")
EXAMPLE = Example("1", "x y", Span(0, 1), Span(2, 3))


def predict(examples, logits, config=CONFIG):
    return list(create_predictions(examples, np.array(logits, dtype=float), [[]] * len(examples), config))


def test_precision_and_recall_count_labels_and_accuracy_counts_sets():
    scores = compute_set_scores([["a"], ["a", "b"], ["NA"], ["b"]], [["a", "b"], ["b", "a"], [], ["NA"]], "NA")
    summary = scores.summarize()
    assert (summary["micro_precision"], summary["micro_recall"], summary["accuracy"]) == (3 / 4, 3 / 4, 2 / 4)


def test_sets_of_one_label_score_like_single_labels():
    labels = ["Other", "A(e1,e2)", "A(e2,e1)", "B(e1,e2)"]
    predicted, reference = np.random.default_rng(0).choice(labels, (2, 60)).tolist()
    actual = compute_set_scores(zip(predicted), zip(reference), "Other").to_dict()
    assert actual == compute_scores(predicted, reference).to_dict()


@pytest.mark.parametrize(("document_id", "expected_precision"), [("d", 1), (None, 0.5)])
def test_relations_of_a_document_form_a_set_and_conflicting_rows_do_not(document_id, expected_precision):
    examples = [replace(EXAMPLE, label=label, document_id=document_id) for label in "ab"]
    summary = create_results(predict(examples, [[0, 5, 0]] * 2), CONFIG, "NA").scores.summarize()
    assert (summary["micro_precision"], summary["micro_recall"]) == (expected_precision, 0.5)


def test_bag_scores_rank_facts_by_their_best_sentence():
    rows = [("x", "a", [0.05, 0.9, 0.05]), ("x", "a", [0.8, 0.1, 0.1]), ("y", "NA", [0.1, 0.7, 0.2])]
    rows += [("z", "b", [0.3, 0.1, 0.6]), ("w", "unknown", [0.98, 0.01, 0.01])]
    examples = [replace(EXAMPLE, bag=bag, label=label) for bag, label, _ in rows]
    results = create_results(predict(examples, np.log([scores for *_, scores in rows])), CONFIG, "NA")
    assert results.to_dict()["bag_pr_area"] == pytest.approx((1 + 2 / 3) / 3)


def test_temperature_of_overconfident_logits_is_recovered():
    generator, config = np.random.default_rng(0), replace(CONFIG, problem_type=MULTI_LABEL)
    logits = generator.normal(0, 2, (2000, 3)) * [0, 1, 1]
    holds = generator.random(logits.shape) < 1 / (1 + np.exp(-logits))
    label_sets = [tuple(np.array(["a", "b"])[row[1:]].tolist()) or ("NA",) for row in holds]
    examples = [replace(EXAMPLE, text=f"x y {index}", labels=labels) for index, labels in enumerate(label_sets)]
    assert fit_set_temperature(predict(examples, 3 * logits, config), config) == pytest.approx(3, rel=0.1)

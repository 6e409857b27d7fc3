import json
import re

import numpy as np
import pytest

from indicator_bert import Example, Span
from indicator_bert.evaluation.results import Results
from indicator_bert.model.predictor import Prediction
from support.tiny_models import FIRE, SAMPLE


def create_predictions(row_count, get_text=lambda index: f"a b {index}", get_document_id=lambda index: None):
    """Every reference is `cause`, and so is the first half of the predictions."""
    return [
        Prediction(
            Example(str(index), get_text(index), Span(0, 1), Span(2, 3), "cause", get_document_id(index)),
            "cause" if index < row_count / 2 else "Other",
            0.9,
            np.array([0.9, 0.1]),
            [],
        )
        for index in range(row_count)
    ]


def get_interval_width(predictions):
    lower, upper = Results(predictions, "Other").to_dict()["accuracy_interval"]
    return upper - lower


def test_rows_of_one_sentence_or_document_are_resampled_together():
    # Wilson's interval for one half is 0.137 wide at 200 trials, and 0.40 at 20.
    by_sentence = create_predictions(200, get_text=lambda index: f"a b {index // 10}")
    by_document = create_predictions(200, get_document_id=lambda index: str(index // 10))
    assert get_interval_width(create_predictions(200)) == pytest.approx(0.137, abs=0.01)
    assert get_interval_width(by_sentence) == pytest.approx(0.4, abs=0.03)
    assert get_interval_width(by_document) == pytest.approx(0.4, abs=0.03)


def test_the_table_shows_the_interval_the_baseline_and_the_overlap():
    results = Results(create_predictions(100), "Other", overlap_count=7)
    assert re.search(r"Accuracy +50.00 +[34]\d.\d\d to [56]\d.\d\d +100.00", str(results))
    assert "7 of 100 rows share their sentence with training" in str(results)
    assert "Official score (macro-F1, Other left out): 66.67" in str(results)
    assert results.to_dict()["training_overlap_rows"] == 7


def test_a_small_set_has_no_official_score():
    table = str(Results(create_predictions(16), "Other"))
    assert "Official" not in table
    assert "too few rows (16)" in table


def test_evaluate_refuses_a_misspelt_negative_label(cli, trained):
    result = cli("evaluate", trained, SAMPLE / "test.tsv", "--negative_label=Othr")
    assert (result.status, result.out) == (1, "")
    assert "'Othr' is not among the labels" in result.err


def test_evaluate_refuses_a_misspelt_negative_label_for_documents(cli, trained, write):
    entities = [
        {"id": index, "label": "X", "start_offset": 2 * index, "end_offset": 2 * index + 1} for index in range(3)
    ]
    relations = [{"id": 9, "from_id": 0, "to_id": 1, "type": "Other"}]
    documents = write(json.dumps({"text": "a b c", "entities": entities, "relations": relations}), "documents.jsonl")
    assert "'Othr' is not among the labels" in cli("evaluate", trained, documents, "--negative_label=Othr").err


@pytest.mark.parametrize(("requested", "expected"), [("other", "Other"), ("nothing", "nothing"), ("", None)])
def test_evaluate_accepts_a_negative_label_of_the_model_or_the_file(cli, trained, write, requested, expected):
    result = cli("evaluate", trained, write(f"nothing\t{FIRE}"), f"--negative_label={requested}", "--json")
    assert json.loads(result.out)["negative_label"] == expected

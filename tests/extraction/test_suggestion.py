import json
from types import SimpleNamespace

import numpy as np
import pytest
from openpyxl import load_workbook

from indicator_bert import Example, Span, load_pipeline, read_examples, suggest_rows
from indicator_bert.extraction.suggestion import select_predictions
from indicator_bert.model.predictor import Prediction
from support.tiny_models import SAMPLE, create_extraction_model, get_mentions, read_sample


def select_ids(rows, count):
    """Each row is a text and the score of the label `a`, against `b`."""
    predictions = []
    for index, (text, score) in enumerate(rows):
        example, scores = Example(str(index), text, Span(0, 1), Span(2, 3)), np.array([score, 1 - score])
        predictions.append(Prediction(example, "ab"[scores.argmax()], scores.max(), scores, []))
    pipeline = SimpleNamespace(predictor=lambda examples: predictions)
    return [int(prediction.example.id) for prediction in select_predictions(pipeline, [], count)]


def test_the_least_certain_rows_come_first():
    assert select_ids([("a b", 0.9), ("c d", 0.55), ("e f", 0.6), ("g h", 0.1), ("i j", 0.2)], 3) == [1, 2, 4]


def test_repeated_mentions_come_last_and_a_duplicate_is_omitted():
    assert select_ids([("a b", 0.51), ("a b", 0.52), ("d e", 0.9)], 5) == [0, 2]
    assert select_ids([("a b", 0.51), ("a b c", 0.53), ("d e", 0.9)], 5) == [0, 2, 1]


@pytest.mark.parametrize("name", ["next.xlsx", "next.csv", "next.jsonl"])
def test_file_reads_back_as_labelled_pairs(cli, trained, name):
    assert cli("suggest", trained, SAMPLE / "test.tsv", "--count=7", "--output_file", name).status == 0
    rows, originals = read_examples(name), {example.id: example for example in read_sample("test")}
    assert [(row.text, *get_mentions(row)) for row in rows] == [
        (originals[row.id].text, *get_mentions(originals[row.id])) for row in rows
    ]
    assert [row.label for row in rows] == [output["label"] for output in load_pipeline(trained)(rows)]
    assert len(rows) == 7


def test_workbook_lists_the_labels_and_is_never_replaced(cli, trained, tmp_path):
    suggest_rows(trained, read_sample("test"), 3, output_file="next.xlsx")
    labels = [cell.value for cell in load_workbook("next.xlsx")["choices"][1]]
    assert labels == load_pipeline(trained).predictor.config.labels
    assert "next.xlsx exists" in cli("suggest", trained, SAMPLE / "test.tsv", "--output_file=next.xlsx").err


def test_plain_text_gives_pairs_of_nouns_except_the_labelled_ones(cli, trained, write):
    text_file = write("The fire was caused by fuel. The lid of the jar is stuck.")
    labelled_file = write("Other\tThe  <e1>lid</e1> of the <e2>jar</e2> is stuck.", "labels.txt")
    lines = cli("suggest", trained, text_file, "--exclude", labelled_file).out.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["The <e1>fire</e1> was caused by <e2>fuel</e2>."]
    assert "no entity pair" in cli("suggest", trained, labelled_file, "--exclude", labelled_file).err


def test_extraction_model_is_refused(cli, encoder, write):
    create_extraction_model(encoder).config.save_pretrained("model")
    assert "extract --output_format" in cli("suggest", "model", write("The fire caused smoke.")).err

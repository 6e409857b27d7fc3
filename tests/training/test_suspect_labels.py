from dataclasses import replace

import pytest
from indicator_bert.hub_card.files import list_model_files

from indicator_bert import load_pipeline, read_examples
from support.trainers import EXAMPLES, read_margins, read_suspects


def test_margins_equal_those_of_the_model_when_it_does_not_change(run_training, output_directory):
    options = {"learning_rate": 0, "head_learning_rate": 0, "classifier_dropout": 0, "num_train_epochs": 2}
    run_training(**options, per_device_train_batch_size=8, gradient_accumulation_steps=2)
    predictor, expected = load_pipeline(output_directory).predictor, {}
    for prediction in predictor(EXAMPLES):
        logits = dict(zip(predictor.config.labels, prediction.logits, strict=True))
        expected[prediction.example.id] = logits.pop(prediction.example.label) - max(logits.values())
    margins = read_margins(output_directory)
    assert margins == pytest.approx(expected, abs=1e-3)
    assert list(margins.values()) == sorted(margins.values())
    assert "suspect_labels.csv" not in list_model_files(output_directory)


def test_wrong_label_comes_first_and_the_file_is_training_data(run_training, output_directory):
    texts = {"cause": "The <e1>fire</e1> was caused by <e2>fuel</e2>", "part": "The <e1>lid</e1> of the <e2>jar</e2>"}
    rows = [{"text": f"{text} {number}", "label": label} for label, text in texts.items() for number in range(8)]
    rows[3] |= {"id": "=1+1", "label": "part"}
    run_training(train_file=rows, num_train_epochs=8, learning_rate=1e-2)
    first = read_suspects(output_directory)[0]
    assert first.items() >= {"id": "'=1+1", "text": rows[3]["text"], "label": "part", "model_label": "cause"}.items()
    assert len(read_examples(output_directory / "suspect_labels.csv")) == 16


def test_resumed_run_includes_the_earlier_epochs(run_training, output_directory):
    options = {"num_train_epochs": 2, "learning_rate": 1e-2, "save_total_limit": None}
    run_training(**options)
    expected = read_suspects(output_directory)
    run_training(**options, resume=output_directory / "checkpoint-3")
    assert read_suspects(output_directory) == expected


def test_only_trained_rows_are_listed_and_a_symmetric_one_once(run_training, output_directory):
    run_training(max_steps=1, per_device_train_batch_size=4)
    assert len(read_suspects(output_directory)) == 4
    rows = [replace(example, label="ab"[index % 2]) for index, example in enumerate(EXAMPLES[:8])]
    run_training(train_file=rows, symmetric_labels=["a"], overwrite_output_dir=True)
    assert len(read_suspects(output_directory)) == 8

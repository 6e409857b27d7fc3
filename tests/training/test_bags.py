import json
from dataclasses import replace

import pytest

from indicator_bert import InputError, load_pipeline
from support.trainers import EXAMPLES

BAG_ROWS = [replace(example, bag=example.label) for example in EXAMPLES]
PROBLEM_TYPES = ["single_label_classification", "multi_label_classification"]


@pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
def test_rows_with_bags_add_bag_scores(run_training, problem_type):
    result = run_training(train_file=BAG_ROWS, test_file=BAG_ROWS, save_strategy="no", problem_type=problem_type)
    assert result.metrics["test_bags"] == len({example.label for example in EXAMPLES})


@pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
def test_checkpoint_of_the_bag_loss_predicts_and_trains_further(run_training, output_directory, problem_type):
    run_training(train_file=BAG_ROWS, save_strategy="no", problem_type=problem_type)
    expected = load_pipeline(output_directory)(EXAMPLES)
    checkpoint = output_directory.rename(output_directory.with_name("bag"))
    config_file = checkpoint / "config.json"
    config_file.write_text(json.dumps(json.loads(config_file.read_text()) | {"loss": "bag"}))
    assert load_pipeline(checkpoint)(EXAMPLES) == expected
    result = run_training(train_file=BAG_ROWS, model_name_or_path=checkpoint, save_strategy="no")
    assert result.model.config.loss in ("few-shot", "cross-entropy")


def test_training_with_the_bag_loss_is_refused(run_training):
    with pytest.raises(InputError, match="loss='bag'"):
        run_training(train_file=BAG_ROWS, loss="bag")

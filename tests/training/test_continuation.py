import shutil
from dataclasses import replace

import pytest
import torch

from indicator_bert import IndicatorBertForRelationClassification, InputError
from support.tiny_models import SENTENCES, compute_logits, create_documents
from support.trainers import EXAMPLES

FROZEN = {"learning_rate": 0, "head_learning_rate": 0, "max_steps": 1, "save_strategy": "no"}
RELATIONS = [example for example in EXAMPLES if example.label != "Other"][:4]


def test_head_is_kept_and_new_labels_are_appended(run_training, trained):
    rows = [*RELATIONS, replace(EXAMPLES[-1], label="Author(e1,e2)"), replace(EXAMPLES[-2], label="other")]
    model = run_training(model_name_or_path=trained, train_file=rows, **FROZEN).model.eval()
    original = IndicatorBertForRelationClassification.from_pretrained(trained)
    assert model.config.labels == [*original.config.labels, "Author(e1,e2)", "Author(e2,e1)"]
    assert model.config.negative_label == "Other"
    torch.testing.assert_close(compute_logits(model, SENTENCES)[:, :-2], compute_logits(original, SENTENCES))


@pytest.mark.parametrize(
    "settings", [{"language": "fa", "head": "projected", "max_seq_length": 64}, {"network": "lstm-cnn"}], ids=str
)
def test_settings_are_kept(run_training, output_directory, tmp_path, settings):
    original = run_training(**settings, **FROZEN).model.eval()
    shutil.move(output_directory, tmp_path / "first")
    model = run_training(model_name_or_path=tmp_path / "first", train_file=RELATIONS, **FROZEN).model.eval()
    assert model.config.to_dict().items() >= settings.items()
    torch.testing.assert_close(compute_logits(model, SENTENCES), compute_logits(original, SENTENCES))


def test_encoder_only_starts_a_new_head(run_training, trained):
    rows = [replace(example, label="ab"[index % 2]) for index, example in enumerate(RELATIONS)]
    model = run_training(model_name_or_path=trained, train_file=rows, encoder_only=True, **FROZEN).model
    assert model.config.labels == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "paper"}, "head='linear'.*--encoder_only"),
        ({"train_file": [*RELATIONS, replace(EXAMPLES[-1], label="NA")]}, "negative label 'Other'"),
        ({"train_file": [replace(EXAMPLES[0], label="Cause-Effect")]}, "a direction"),
        ({"train_file": create_documents(2)}, "reads no entity types"),
    ],
)
def test_data_or_options_that_do_not_fit_the_head_are_refused(run_training, trained, options, message):
    with pytest.raises(InputError, match=message):
        run_training(model_name_or_path=trained, **options)


def test_extraction_model_keeps_its_heads(run_training, output_directory, tmp_path):
    options = {"task": "extraction", "train_file": create_documents(6), **FROZEN}
    original = run_training(**options).model
    shutil.move(output_directory, tmp_path / "first")
    model = run_training(model_name_or_path=tmp_path / "first", seed=1, **options).model
    torch.testing.assert_close(model.state_dict(), original.state_dict())

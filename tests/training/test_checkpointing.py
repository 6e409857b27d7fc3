import json
import os
import shutil
from dataclasses import replace

import pytest
from transformers import Trainer

from indicator_bert import InputError, load_pipeline
from support.tiny_models import FIRE, read_sample
from support.trainers import (
    EXAMPLES,
    assert_equal_weights,
    list_checkpoint_names,
    read_files,
    train_tiny_model,
)

OPTIONS = {"validation_split": 0.2, "num_train_epochs": 2, "train_file": read_sample()[::5]}


@pytest.fixture(scope="module")
def finished_run(encoder, tmp_path_factory):
    return train_tiny_model(encoder, tmp_path_factory.mktemp("finished"), **OPTIONS).output_dir


@pytest.fixture
def checkpoint(finished_run, output_directory):
    [path] = shutil.copytree(finished_run, output_directory).glob("checkpoint-*")
    return path


@pytest.mark.parametrize("interrupted_step", [4, 5])
def test_run_interrupted_while_saving_resumes_to_the_same_weights(
    run_training, encoder, tmp_path, output_directory, monkeypatch, interrupted_step
):
    # An epoch has 3 steps, so one run resumes between epochs and the other within one.
    options = {"num_train_epochs": 2, "save_strategy": "steps", "save_steps": 1, "learning_rate": 1e-3}
    train_tiny_model(encoder, tmp_path / "uninterrupted", **options)
    save_rng_state = Trainer._save_rng_state

    def interrupt_save(trainer, directory):
        if trainer.state.global_step == interrupted_step:
            raise KeyboardInterrupt
        save_rng_state(trainer, directory)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_save_rng_state", interrupt_save)
        run_training(**options)
    assert list_checkpoint_names(output_directory) == [f"checkpoint-{interrupted_step - 1}"]
    assert load_pipeline(output_directory / f"checkpoint-{interrupted_step - 1}")(FIRE)
    with pytest.raises(InputError, match="--resume"):
        run_training(**options)
    run_training(**options, resume=True)
    assert_equal_weights(output_directory, tmp_path / "uninterrupted")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"train_file": [replace(row, text=row.text + " Yes.") for row in read_sample()[::5]]},
            "training rows changed",
        ),
        ({"validation_split": 0.4}, "validation rows changed"),
        ({"seed": 1}, "seed was 42 and is now 1"),
        ({"loss": "pairwise"}, "loss was 'few-shot' and is now 'pairwise'"),
        ({"learning_rate": 0.5}, "learning_rate was 0.0001 and is now 0.5"),
        ({"per_device_train_batch_size": 8}, "total_batch_size was 32 and is now 8"),
        ({"num_train_epochs": 1}, "is past num_train_epochs=1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_resume_names_what_changed(run_training, checkpoint, changes, message):
    with pytest.raises(InputError, match=message):
        run_training(**OPTIONS | changes, resume=True)


def test_resume_allows_more_epochs(run_training, checkpoint, output_directory):
    run_training(**OPTIONS | {"num_train_epochs": 3}, resume=True)
    [new_checkpoint] = output_directory.glob("checkpoint-*")
    assert json.loads((new_checkpoint / "trainer_state.json").read_text())["epoch"] == 3


def test_resuming_a_finished_run_changes_neither_weights_nor_loss(run_training, output_directory):
    options = {"max_steps": 2, "lr_scheduler_type": "constant"}
    expected_loss = run_training(**options).metrics["train_loss"]
    expected_files = read_files(output_directory, "*.safetensors")
    assert run_training(**options, resume=True).metrics["train_loss"] == pytest.approx(expected_loss)
    assert read_files(output_directory, "*.safetensors") == expected_files


@pytest.mark.parametrize("name", ["optimizer.pt", "rng_state.pth", "model.safetensors", "trainer_state.json"])
def test_resume_names_a_truncated_file(run_training, checkpoint, name):
    os.truncate(checkpoint / name, 100)
    with pytest.raises(InputError, match=f"Cannot read {checkpoint / name}"):
        run_training(**OPTIONS, resume=True)


def test_resume_refuses_a_checkpoint_without_a_fingerprint(run_training, checkpoint):
    (checkpoint / "run_fingerprint.json").unlink()
    with pytest.raises(InputError, match="cannot be compared"):
        run_training(**OPTIONS, resume=True)


def test_stale_later_checkpoint_does_not_displace_new_ones(create_trainer, tmp_path):
    (tmp_path / "checkpoint-900").mkdir()
    create_trainer(num_train_epochs=2, save_strategy="epoch").train()
    assert list_checkpoint_names(tmp_path) == ["checkpoint-6"]


def test_best_checkpoint_is_kept_and_saved_as_the_model(run_training, output_directory):
    best = {"load_best_model_at_end": True, "metric_for_best_model": "loss", "greater_is_better": True}
    run_training(validation_file=EXAMPLES, num_train_epochs=3, **best)
    assert list_checkpoint_names(output_directory) == ["checkpoint-3"]
    assert_equal_weights(output_directory, output_directory / "checkpoint-3")

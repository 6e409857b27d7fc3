"""A run's output is complete and true, or the run fails and the old output stays."""

import errno
import json
import os
import random
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from transformers import TrainerCallback

from indicator_bert import IndicatorBertForRelationClassification, InputError
from indicator_bert.data.atomic_writes import lock_directory
from support.forked_process import run_until_killed
from support.tiny_models import read_sample
from support.trainers import EXAMPLES, list_checkpoint_names, read_files, train_tiny_model

RENAMED_EXAMPLES = [replace(example, label=example.label.replace("Cause", "Zone")) for example in EXAMPLES]
REPLACING_OPTIONS = {"train_file": RENAMED_EXAMPLES, "overwrite_output_dir": True, "seed": 1}


@pytest.fixture(scope="module")
def old_run(encoder, tmp_path_factory):
    directory = train_tiny_model(encoder, tmp_path_factory.mktemp("old"), test_file=read_sample("test")).output_dir
    (directory / "notes.py").write_text("mine")
    return directory


@pytest.fixture
def old_files(old_run, output_directory):
    return read_files(shutil.copytree(old_run, output_directory), "**/*")


def test_existing_model_is_replaced_only_on_request(run_training, old_files):
    with pytest.raises(InputError, match="--overwrite_output_dir"):
        run_training()


def test_overwriting_removes_old_scores_and_checkpoints_and_keeps_other_files(
    run_training, old_files, output_directory
):
    run_training(**REPLACING_OPTIONS, max_steps=1)
    assert list_checkpoint_names(output_directory) == ["checkpoint-1"]
    names = {path.name for path in output_directory.iterdir()} - {"checkpoint-1"}
    old_names = {name for name in old_files if "/" not in name}
    assert names == old_names - {"test_results.json", "test_predictions.txt", "confusion_matrix.svg"}


def test_kill_at_seeded_points_leaves_the_old_or_the_new_model(encoder, old_run, tmp_path):
    def read_model(directory):
        files = read_files(directory)
        # This file holds timings.
        return files | {"train_results.json": json.loads(files["train_results.json"])["train_loss"]}

    def run_on_copy(name, kill_index, event_log=None):
        directory = shutil.copytree(old_run, tmp_path / name)
        return directory, run_until_killed(partial(run, directory), kill_index, event_log)

    run = partial(train_tiny_model, encoder, **REPLACING_OPTIONS, validation_file=RENAMED_EXAMPLES)
    # This run also fills the feature cache, so that all later runs have the same operations.
    models = [read_model(old_run), read_model(run(shutil.copytree(old_run, tmp_path / "new")).output_dir)]
    run_on_copy("logged", None, tmp_path / "events")
    events = (tmp_path / "events").read_text().splitlines()
    final_save_index = next(index for index, event in enumerate(events) if "logged/.partial-files/new" in event)
    generator = random.Random(0)
    kill_indices = generator.sample(range(final_save_index), 5)
    kill_indices += generator.sample(range(final_save_index, len(events)), 15)
    directories = {}
    for kill_index in sorted(kill_indices):
        directory, was_killed = run_on_copy(str(kill_index), kill_index)
        assert was_killed
        model_index = models.index(read_model(directory))
        directories.setdefault(model_index, []).append(directory)
        if model_index == 0:
            assert read_files(directory / "checkpoint-3") == read_files(old_run / "checkpoint-3")
    # These two kills are the closest to the switch, when the files are symbolic links.
    for model_index, directory in ((0, directories[0][-1]), (1, directories[1][0])):
        labels = IndicatorBertForRelationClassification.from_pretrained(directory).config.labels
        assert ("Zone-Effect(e1,e2)" in labels) == bool(model_index)
        assert read_model(run(directory, resume=True).output_dir)["model.safetensors"] == models[1]["model.safetensors"]
        assert not list(directory.glob(".*"))


@pytest.mark.parametrize("max_steps", [1, 6])
def test_diverged_run_keeps_the_old_output(run_training, old_files, output_directory, max_steps):
    with pytest.raises(InputError, match="Training diverged"):
        run_training(**REPLACING_OPTIONS, learning_rate=1e30, warmup_steps=0, max_steps=max_steps)
    assert read_files(output_directory, "**/*").items() >= old_files.items()


@pytest.mark.parametrize(("save_strategy", "size_factor"), [("no", 0.5), ("epoch", 0.5), ("epoch", 1.1)])
def test_failed_write_names_the_path_and_keeps_the_old_output(
    run_training, old_files, output_directory, save_strategy, size_factor
):
    class LimitFileSize(TrainerCallback):
        def on_train_begin(self, *args, **kwargs):
            resource.setrlimit(
                resource.RLIMIT_FSIZE, (int(size_factor * len(old_files["model.safetensors"])), limits[1])
            )

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(OSError, match=str(output_directory)):
            run_training(**REPLACING_OPTIONS, save_strategy=save_strategy, callbacks=[LimitFileSize()])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_files(output_directory, "**/*") == old_files


def test_second_run_into_the_same_directory_is_refused(run_training, output_directory):
    class WriteFromAnotherThread(TrainerCallback):
        def on_train_begin(self, *args, **kwargs):
            errors.append(executor.submit(lock_directory(output_directory).__enter__).exception())

    errors = []
    with ThreadPoolExecutor() as executor:
        with lock_directory(output_directory):
            errors.append(executor.submit(run_training).exception())
        run_training(callbacks=[WriteFromAnotherThread()])
    assert ["Another run is writing to" in str(error) for error in errors] == [True, True]


def test_interrupted_overwriting_run_resumes_from_its_own_checkpoint(run_training, old_files, output_directory):
    class Interrupt(TrainerCallback):
        def on_save(self, *args, **kwargs):
            raise KeyboardInterrupt

    options = REPLACING_OPTIONS | {"num_train_epochs": 2, "save_total_limit": None}
    for changes in ({"seed": 2, "per_device_train_batch_size": 8}, {}):
        with pytest.raises(KeyboardInterrupt):
            run_training(**options | changes, callbacks=[Interrupt()])
    assert read_files(output_directory, "**/*").items() >= old_files.items()
    run_training(**options, resume=True)
    assert sorted(path.name for path in output_directory.iterdir() if path.is_dir()) == ["checkpoint-3", "checkpoint-6"]
    assert "Zone-Effect" in (output_directory / "checkpoint-3/config.json").read_text()


def test_read_only_directory_is_reported_before_a_model_loads(run_training, output_directory, monkeypatch):
    def open_read_only(path, *args, **kwargs):
        # Permission bits do not apply to root, so the file system's response is simulated.
        if Path(path).parent == output_directory:
            raise OSError(errno.EROFS, "Read-only file system", str(path))
        return open_file(path, *args, **kwargs)

    open_file = os.open
    monkeypatch.setattr(os, "open", open_read_only)
    monkeypatch.delattr(IndicatorBertForRelationClassification, "from_encoder")
    with pytest.raises(OSError, match=f"Read-only.*{output_directory}"):
        run_training()


def test_weights_have_the_permissions_of_other_files(old_run):
    modes = {path.stat().st_mode for path in old_run.rglob("*.safetensors")}
    assert modes == {(old_run / "notes.py").stat().st_mode}

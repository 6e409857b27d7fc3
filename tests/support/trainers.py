"""Creating trainers and runs on tiny models."""

import csv
from pathlib import Path

import torch
from safetensors.torch import load_file

from indicator_bert import RelationArguments, RelationTrainer
from indicator_bert.training.run import train_model
from support.tiny_models import create_model, read_sample

EXAMPLES = read_sample()[::7]
LABELS = [example.label for example in EXAMPLES]
VALIDATION_EXAMPLES = read_sample()[1::4]


def create_arguments(output_directory, **options):
    defaults = {"save_strategy": "no", "disable_tqdm": True, "bf16": False, "use_cpu": True}
    return RelationArguments(str(output_directory), **defaults | options)


def create_trainer(encoder, output_directory, config=(), trainer=(), trainer_class=RelationTrainer, **options):
    """`config` goes to the model, `trainer` to the trainer, and `options` to its arguments."""
    model = create_model(encoder, LABELS, **{"classifier_dropout": 0.0, **dict(config)})
    arguments = create_arguments(output_directory, **options)
    return trainer_class(model, arguments, **{"train_dataset": EXAMPLES, **dict(trainer)})


def train_tiny_model(encoder, output_directory, **options):
    defaults = {"train_file": EXAMPLES, "num_train_epochs": 1, "bf16": False, "use_cpu": True, "disable_tqdm": True}
    defaults |= {"model_name_or_path": encoder, "per_device_train_batch_size": 32}
    return train_model(output_dir=output_directory, **defaults | options)


def assert_equal_weights(directory, other_directory, atol=0.0):
    weights = (load_file(Path(path, "model.safetensors")) for path in (directory, other_directory))
    torch.testing.assert_close(*weights, atol=atol, rtol=0)


def read_files(directory, pattern="[!.]*"):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.glob(pattern) if path.is_file()}


def list_checkpoint_names(directory):
    return sorted(path.name for path in Path(directory).glob("checkpoint-*"))


def read_suspects(directory):
    with Path(directory, "suspect_labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_margins(directory):
    return {row["id"]: float(row["margin"]) for row in read_suspects(directory)}

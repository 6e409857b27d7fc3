"""Checkpoints: each appears only when it is complete and finite, and resumes only the run that saved it."""

import hashlib
import json
import math
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from accelerate import Accelerator
from datasets import Dataset
from safetensors import SafetensorError, safe_open
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, TrainerState

from ..data.atomic_writes import apply_default_permissions, report_write_errors
from ..model.base_config import CALIBRATED_NAMES
from ..model.example import InputError
from . import adapters
from .arguments import RelationArguments

FINGERPRINT_FILE = "run_fingerprint.json"
STATE_FILE = "trainer_state.json"
STAGING_DIRECTORY = ".partial"
_CHECKPOINT_NAME = re.compile(r"checkpoint-(\d+)")
# The training arguments that determine the weights, except for the length of the run and the hardware.
_FINGERPRINT_ARGUMENTS = (
    *("learning_rate", "head_learning_rate", "layer_decay", "syntax_learning_rate", "head_l2", "weight_decay"),
    *("optim", "optim_args", "adam_beta1", "adam_beta2", "adam_epsilon", "max_grad_norm", "neftune_noise_alpha"),
    *("lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps", "metric_for_best_model", "greater_is_better"),
    *("seed", "data_seed", "balance_classes", "train_sampling_strategy", "dataloader_drop_last"),
    *("encoder_layers", "frozen_layers"),
)
_DERIVED_CONFIG_NAMES = {"encoder_config", "negative_share", *CALIBRATED_NAMES}


def list_checkpoints(directory: Path) -> list[Path]:
    """Return the `checkpoint-N` subdirectories of `directory`, in ascending order of step."""
    paths = [path for path in directory.glob("checkpoint-*") if _CHECKPOINT_NAME.fullmatch(path.name)]
    return sorted(filter(Path.is_dir, paths), key=_get_step)


def delete_checkpoint(checkpoint: Path) -> None:
    """Delete `checkpoint`. It is renamed first, so that a kill leaves no partial checkpoint."""
    deleted_directory = checkpoint.with_name(STAGING_DIRECTORY)
    shutil.rmtree(deleted_directory, ignore_errors=True)
    checkpoint.rename(deleted_directory)
    shutil.rmtree(deleted_directory, ignore_errors=True)


@contextmanager
def stage_checkpoint(checkpoint: Path, should_save: bool, accelerator: Accelerator) -> Iterator[Path]:
    """Yield the path at which all processes write `checkpoint`, and delete whatever is not committed."""
    staging_directory = checkpoint.with_name(STAGING_DIRECTORY)
    if should_save:
        shutil.rmtree(staging_directory, ignore_errors=True)
    accelerator.wait_for_everyone()
    try:
        with report_write_errors(checkpoint):
            yield staging_directory / checkpoint.name
    finally:
        if should_save:
            shutil.rmtree(staging_directory, ignore_errors=True)
    accelerator.wait_for_everyone()


def complete_checkpoint(
    staged_checkpoint: Path, model: nn.Module, state: TrainerState, fingerprint: dict[str, dict[str, Any]]
) -> None:
    """Add the files that resuming needs beside those of `Trainer`."""
    state.save_to_json(str(staged_checkpoint / STATE_FILE))
    (staged_checkpoint / FINGERPRINT_FILE).write_text(json.dumps(fingerprint, indent=2))
    if adapters.is_peft_model(model):
        adapters.save_trainable_weights(model, staged_checkpoint)
    apply_default_permissions(staged_checkpoint)


def commit_checkpoint(staged_checkpoint: Path, directory: Path, limit: int | None, best_checkpoint: str | None) -> None:
    """Move `staged_checkpoint` into `directory`, and delete the oldest checkpoints beyond `limit`."""
    checkpoint = directory / staged_checkpoint.name
    if checkpoint.exists():
        checkpoint.rename(staged_checkpoint.with_name("replaced"))
    staged_checkpoint.rename(checkpoint)
    shutil.rmtree(staged_checkpoint.parent)
    if not limit or limit < 0:
        return
    # A checkpoint of a later step is from an earlier run, so it counts as the oldest.
    checkpoints = sorted(list_checkpoints(directory), key=lambda path: _get_step(path) <= _get_step(checkpoint))
    protected_names = {checkpoint.name, Path(best_checkpoint or "").name}
    deletable_checkpoints = [path for path in checkpoints if path.name not in protected_names]
    for path in deletable_checkpoints[: max(len(checkpoints) - limit, 0)]:
        delete_checkpoint(path)


def check_finite(values: Iterable[float], description: str, step: int) -> None:
    """Raise `InputError` if training has diverged, so that the result replaces no model or checkpoint."""
    if not all(map(math.isfinite, values)):
        raise InputError(
            f"Training diverged: {description} NaN or infinite at step {step}, so the model was not saved. "
            "Lower --learning_rate, and start the run again."
        )


def check_weights(model: nn.Module, step: int) -> None:
    """Raise `InputError` if a weight of `model` is not finite."""
    sums = [parameter.detach().sum(dtype=torch.float32) for parameter in model.parameters()]
    check_finite(map(float, sums), "a weight is", step)


def create_fingerprint(
    model: PreTrainedModel,
    args: RelationArguments,
    train_features: Dataset,
    validation: Dataset | dict[str, Dataset] | None,
) -> dict[str, dict[str, Any]]:
    """Return the `settings` and the hashed `data` that a resumed run must share with the checkpoint's run."""
    config = model.config
    base_names = {option.name for option in fields(PreTrainedConfig)}
    config_names = [option.name for option in fields(config) if option.name not in base_names | _DERIVED_CONFIG_NAMES]
    settings = {name: getattr(config, name) for name in ("labels", *config_names)}
    settings |= {name: getattr(args, name) for name in _FINGERPRINT_ARGUMENTS}
    settings["total_batch_size"] = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    validation_sets = validation.values() if isinstance(validation, dict) else [validation]
    splits = {
        "training rows": [train_features],
        "validation rows": [dataset for dataset in validation_sets if dataset is not None],
    }
    data = {name: _hash_features(datasets) for name, datasets in splits.items()}
    data["encoder or its adapters"] = _hash_shapes(model)
    return json.loads(json.dumps({"settings": settings, "data": data}, default=str))


def check_checkpoint(checkpoint: Path, fingerprint: dict[str, dict[str, Any]], args: RelationArguments) -> None:
    """Refuse to resume from a checkpoint that is damaged, is from another run, or is past the end of this run."""
    if not (checkpoint / STATE_FILE).is_file():
        raise InputError(f"{checkpoint} has no {STATE_FILE}. Give a checkpoint-N directory, or --resume alone.")
    for path in sorted(checkpoint.iterdir()):
        _check_file(path)
    if not (checkpoint / FINGERPRINT_FILE).is_file():
        raise InputError(
            f"{checkpoint} has no {FINGERPRINT_FILE}, so its data and options cannot be compared with this run's. "
            "Finish that run with the release that started it, or start again with --overwrite_output_dir."
        )
    if differences := _describe_differences(json.loads((checkpoint / FINGERPRINT_FILE).read_bytes()), fingerprint):
        raise InputError(
            f"Cannot resume from {checkpoint}: {'; '.join(differences)}. Resume with the same data and options "
            "(more epochs are allowed), or replace --resume with --overwrite_output_dir."
        )
    state = TrainerState.load_from_json(str(checkpoint / STATE_FILE))
    name, progress = ("max_steps", state.global_step) if args.max_steps > 0 else ("num_train_epochs", state.epoch)
    if progress > math.ceil(getattr(args, name)):
        raise InputError(f"{checkpoint} is past {name}={getattr(args, name):g}. Give at least {progress:g}.")


def _get_step(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def _check_file(path: Path) -> None:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix in (".pt", ".pth"):
            zipfile.ZipFile(path).close()
        elif path.suffix == ".safetensors":
            safe_open(path, "pt")
    except (ValueError, zipfile.BadZipFile, SafetensorError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Copy the checkpoint again, or start again with --overwrite_output_dir."
        ) from None


def _describe_differences(saved: dict[str, dict[str, Any]], current: dict[str, dict[str, Any]]) -> list[str]:
    # A setting that a later release adds is absent from the saved fingerprint.
    differences = [
        f"{name} was {saved['settings'][name]!r} and is now {value!r}"
        for name, value in current["settings"].items()
        if saved["settings"].get(name, value) != value
    ]
    # Settings determine the features, so the hashes are informative only if the settings are equal.
    return differences or [
        f"the {name} changed ({saved['data'].get(name)} before, {value} now)"
        for name, value in current["data"].items()
        if saved["data"].get(name) != value
    ]


def _hash_shapes(model: nn.Module) -> str:
    shapes = sorted((name, tuple(weights.shape)) for name, weights in model.state_dict().items())
    return f"{len(shapes)} tensors, hash {hashlib.sha256(repr(shapes).encode()).hexdigest()[:12]}"


def _hash_features(datasets: list[Dataset]) -> str:
    digest = hashlib.sha256()
    for dataset in datasets:
        for table in dataset.with_format("arrow").iter(4096):
            for name in sorted(table.column_names):
                values = table[name].combine_chunks()
                while pa.types.is_list(values.type):
                    digest.update(values.value_lengths().to_numpy().tobytes())
                    values = values.flatten()
                is_numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
                digest.update(values.to_numpy().tobytes() if is_numeric else repr(values.to_pylist()).encode())
    return f"{sum(map(len, datasets)):,} rows, hash {digest.hexdigest()[:12]}"

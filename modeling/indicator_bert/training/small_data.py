"""The defaults for a classifier with few training rows, for which a recipe's epochs give too few steps."""

import math
from typing import Any

from transformers import PreTrainedModel
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from .arguments import RelationArguments
from .encoder_layers import get_layer_count
from .run_arguments import RunArguments

# The other recipes reproduce published settings, or are for distillation.
ADAPTIVE_RECIPES = ("default", "small", "large")
MAX_ROWS = 2000
MAX_ROWS_WITH_LABEL_NAMES = 1000
LABEL_NAME_ROWS = 4
BATCH_SIZE = 16
TARGET_STEPS = 100
# An encoder narrower than BERT-base learns more slowly, and its steps cost little.
NARROW_TARGET_STEPS = 200
MAX_EPOCHS = 40
# An encoder wider than BERT-base diverges at this rate, so it keeps the recipe's.
MIN_LEARNING_RATE = 1e-4
BASE_HIDDEN_SIZE = 768
HEAD_LEARNING_RATE = 1e-3
# The top layers are specific to the pretraining task, and a few rows cannot retrain them.
KEPT_LAYER_SHARE = 3 / 4
FROZEN_LAYER_SHARE = 0.45
# The number of checkpoints and of evaluations, which would otherwise take longer than the short epochs.
MAX_CHECKPOINTS = 4


def choose_label_name_row_count(row_count: int, label_count: int, arguments: RunArguments) -> int:
    """Return the number of synthetic rows per label. By default, they are at most a third of all rows."""
    if arguments.data.label_name_rows is not None:
        return arguments.data.label_name_rows
    if row_count > MAX_ROWS_WITH_LABEL_NAMES or not _is_adaptive(arguments) or arguments.is_multi_label:
        return 0
    return min(LABEL_NAME_ROWS, row_count // (2 * max(label_count, 1)))


def choose_small_data_values(
    row_count: int, model: PreTrainedModel, args: RelationArguments, arguments: RunArguments
) -> dict[str, Any]:
    """Return the options that suit `row_count` rows and the explicit options. Above `MAX_ROWS` there are none."""
    if row_count > MAX_ROWS or not _is_adaptive(arguments):
        return {}
    config, explicit_names = model.config, arguments.explicit_names
    hidden_size = config.encoder_config.hidden_size
    batch_size, learning_rate = args.per_device_train_batch_size, args.learning_rate
    batches_per_step = max(args.n_gpu, 1) * args.world_size * args.gradient_accumulation_steps
    if "per_device_train_batch_size" not in explicit_names:
        batch_size = max(BATCH_SIZE // batches_per_step, 1)
    if "learning_rate" not in explicit_names and hidden_size <= BASE_HIDDEN_SIZE:
        learning_rate = max(learning_rate, MIN_LEARNING_RATE)
    values: dict[str, Any] = {
        "per_device_train_batch_size": batch_size,
        "learning_rate": learning_rate,
        "head_learning_rate": max(learning_rate, HEAD_LEARNING_RATE),
    }
    if not config.is_multi_label and arguments.config_values.get("loss", "auto") == "auto":
        values["loss"] = "few-shot"
    values |= _choose_layers(get_layer_count(model), arguments)
    if explicit_names.isdisjoint({"max_steps", "num_train_epochs"}):
        steps_per_epoch = math.ceil(row_count / (batch_size * batches_per_step))
        step_count = NARROW_TARGET_STEPS if hidden_size < BASE_HIDDEN_SIZE else TARGET_STEPS
        epoch_count = max(args.num_train_epochs, min(round(step_count / steps_per_epoch), MAX_EPOCHS))
        values["num_train_epochs"] = epoch_count
        values |= _choose_intervals(steps_per_epoch * math.ceil(epoch_count / MAX_CHECKPOINTS), args, explicit_names)
    return values


def _is_adaptive(arguments: RunArguments) -> bool:
    return arguments.recipe in ADAPTIVE_RECIPES and not arguments.distillation.teacher


def _choose_layers(layer_count: int, arguments: RunArguments) -> dict[str, int]:
    """A trained model keeps all its layers, since they are already adapted to relations."""
    values = {}
    if "encoder_layers" not in arguments.explicit_names and not arguments.is_encoder_trained:
        kept_count = max(round(KEPT_LAYER_SHARE * layer_count), arguments.training_values.get("frozen_layers", 0))
        if kept_count < layer_count:
            values["encoder_layers"] = layer_count = kept_count
    if frozen_count := int(FROZEN_LAYER_SHARE * layer_count):
        values["frozen_layers"] = frozen_count
    return values


def _choose_intervals(step_count: int, args: RelationArguments, explicit_names: frozenset[str]) -> dict[str, Any]:
    """Selecting a checkpoint or a rate by a metric needs the per-epoch evaluations."""
    values: dict[str, Any] = {}
    if args.metric_for_best_model:
        return values
    if explicit_names.isdisjoint({"save_strategy", "save_steps"}):
        values |= {"save_strategy": SaveStrategy.STEPS, "save_steps": step_count}
    if args.eval_strategy == "epoch" and explicit_names.isdisjoint({"eval_strategy", "eval_steps"}):
        values |= {"eval_strategy": IntervalStrategy.STEPS, "eval_steps": step_count}
    return values

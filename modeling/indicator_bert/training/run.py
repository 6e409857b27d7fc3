"""One run: read the data, train or distil, calibrate, test, save and publish."""

import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, TrainerCallback, set_seed

from ..data.atomic_writes import lock_directory
from ..data.reader import Source
from ..evaluation.results import Results
from ..hub_card import widget
from ..hub_card.push import check_destination, push_model
from ..model.example import InputError
from .adapters import remove_autocast_wrapper
from .arguments import RelationArguments
from .distillation import prepare_distillation
from .output_directory import (
    choose_checkpoint_directory,
    finalize_checkpoints,
    find_resume_checkpoint,
    get_destination,
)
from .run_arguments import RunArguments, resolve_arguments
from .splits import Splits
from .suspect_labels import INDEX_COLUMN, MAX_RECORDED_LOGITS, SUSPECTS_FILE, LogitRecorder, format_suspect_labels
from .tasks import get_task_class
from .trainer import RelationTrainer

logger = logging.getLogger(__name__)
_METRIC_PREFIXES = {"validation": "eval", "test": "test"}


@dataclass(frozen=True)
class TrainingResult:
    """The outcome of `train_model`.

    Args:
        output_dir: The directory of the saved model.
        model: The trained and calibrated model.
        metrics: The values of the result files, such as `train_loss`, `eval_macro_f1` and `test_macro_f1`.
        results: The predictions and scores under `validation` and `test`. `str()` of each is its table.
        repository_url: The URL of the Hub repository, if the model was pushed.
        is_main_process: False in the other processes of a distributed run, which write no files.
    """

    output_dir: Path
    model: PreTrainedModel
    metrics: dict[str, Any]
    results: dict[str, Results]
    repository_url: str | None
    is_main_process: bool


def train_model(
    train_file: Source | None = None,
    output_dir: str | PathLike[str] | None = None,
    *,
    recipe: str | None = None,
    validation_file: Source | None = None,
    test_file: Source | None = None,
    teacher: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
    callbacks: Sequence[TrainerCallback] = (),
    **options: Any,
) -> TrainingResult:
    """Do all that `indicator-bert train` does or, with a `teacher`, all that `indicator-bert distill` does.

    >>> result = train_model("labels.xlsx", "runs/mine", recipe="small", validation_split=0.1, num_train_epochs=3)
    >>> result.metrics["eval_macro_f1"]

    Args:
        train_file: A path, a list of paths, or rows such as a `Dataset`, a `DataFrame` or a list of examples.
        output_dir: The directory to save the model in.
        recipe: The name of a set of defaults. The default is `default`, or `student` with a `teacher`.
        validation_file: A path or rows, which are scored after each epoch and calibrate the model.
        test_file: A path or rows, which are predicted after training, and scored if they have labels.
        teacher: One or several checkpoints or exports to distil.
        callbacks: `TrainerCallback`s, such as `EarlyStoppingCallback`.
        **options: Any other option of the two commands, or any field of `RelationArguments` or `ReadOptions`.
            A given value overrides the recipe's.

    Returns:
        The model, its directory and its scores.

    Raises:
        InputError: An option or the data is invalid, `output_dir` holds a model or is in use, training diverged,
            or the push failed. Except after a failed push, the model that was in `output_dir` is unchanged.
        OSError: `output_dir` is not writable, or its disk is full.
    """
    named_options = {"train_file": train_file, "validation_file": validation_file, "test_file": test_file}
    named_options |= {"output_dir": output_dir, "recipe": recipe, "teacher": teacher}
    arguments = resolve_arguments({name: value for name, value in named_options.items() if value is not None} | options)
    splits = get_task_class(arguments.task).read_splits(arguments)
    args = arguments.create_training_arguments()
    if "validation" not in splits.rows and args.eval_strategy != "no":
        raise InputError("Evaluation during training needs --validation_file or --validation_split.")
    directory = Path(args.output_dir)
    with ExitStack() as stack:
        if args.should_save:
            stack.enter_context(lock_directory(directory))
        checkpoint = find_resume_checkpoint(directory, args.resume_from_checkpoint, arguments.overwrite_output_dir)
        if args.push_to_hub and args.should_save:
            check_destination(get_destination(args))
        trainer = _create_trainer(arguments, splits, args, callbacks)
        trainer.checkpoint_directory = choose_checkpoint_directory(directory, checkpoint)
        if args.should_save:
            summary = trainer.task.summarize_splits(splits, trainer.train_dataset)
            logger.info("\n".join([*summary, *splits.close_reports(directory)]))
        metrics = _save_with_results(trainer, splits, trainer.train(checkpoint).metrics)
        repository_url = _publish_model(trainer, splits) if args.should_save else None
    return TrainingResult(directory, trainer.model, metrics, trainer.card.results, repository_url, args.should_save)


def _create_trainer(
    arguments: RunArguments, splits: Splits, args: RelationArguments, callbacks: Sequence[TrainerCallback]
) -> RelationTrainer:
    set_seed(args.seed)
    model = get_task_class(arguments.task).create_model(arguments, splits)
    train_rows, teacher_probabilities = splits.rows["train"] + splits.synthetic_rows, None
    if arguments.distillation.teacher:
        train_rows, teacher_probabilities = prepare_distillation(arguments, splits, model.config, str(args.device))
        if args.should_save:
            logger.info("Transfer set: %s pairs", f"{len(train_rows):,}")
    trainer = RelationTrainer(
        model,
        args,
        train_dataset=train_rows,
        eval_dataset=splits.rows.get("validation"),
        teacher_probabilities=teacher_probabilities,
        callbacks=list(callbacks),
    )
    _apply_data_dependent_values(trainer, arguments)
    _start_recording_logits(trainer)
    dataset_name = arguments.data.dataset_name
    # A local data set's path must not appear in the card.
    hub_dataset = dataset_name if dataset_name and not Path(dataset_name).exists() else None
    card = arguments.card
    trainer.card = replace(
        trainer.card,
        train_rows=len(train_rows) - len(splits.synthetic_rows),
        recipe=arguments.recipe,
        dataset=card.card_dataset or hub_dataset,
        license=card.license,
    )
    return trainer


def _apply_data_dependent_values(trainer: RelationTrainer, arguments: RunArguments) -> None:
    values = trainer.task.choose_training_values(trainer.train_dataset, trainer.args, arguments)
    values = {name: value for name, value in values.items() if name not in arguments.explicit_names}
    trainer.task.config.loss = values.get("loss", trainer.task.config.loss)
    trainer.update_arguments({name: value for name, value in values.items() if name != "loss"})
    if values and trainer.args.should_save:
        options = (f"--{name} {getattr(value, 'value', value)}" for name, value in values.items())
        logger.info("Chosen for this data: %s", " ".join(options))


def _start_recording_logits(trainer: RelationTrainer) -> None:
    row_count, label_count = len(trainer.task.feature_rows), trainer.task.config.num_labels
    if row_count * label_count > MAX_RECORDED_LOGITS:
        logger.info("There will be no %s: %d rows of %d labels are too many.", SUSPECTS_FILE, row_count, label_count)
    elif row_count:
        trainer.logit_recorder = LogitRecorder(row_count, label_count, trainer.accelerator)
        trainer.train_dataset = trainer.train_dataset.add_column(INDEX_COLUMN, list(range(row_count)))
        # `Trainer` would remove that column. The collator ignores the other columns that `forward` lacks.
        trainer.args.remove_unused_columns = False


def _save_with_results(trainer: RelationTrainer, splits: Splits, train_metrics: dict[str, Any]) -> dict[str, Any]:
    """Test the model, save it in one step with its scores and its card, and return all the metrics."""
    card, task = trainer.card, trainer.task
    # Every process predicts, since a sharded model's forward pass is a collective operation.
    with remove_autocast_wrapper(trainer.model):
        if "test" in splits.rows:
            test_results, trainer.result_files = task.evaluate_test_rows(splits.rows["test"], splits.rows["train"])
            if test_results is not None:
                card.results["test"] = test_results
        card.widget = task.build_widget(splits.widget_examples)
    if trainer.logit_recorder:
        mean_logits = trainer.logit_recorder.compute_means()
        trainer.result_files[SUSPECTS_FILE] = format_suspect_labels(task.feature_rows, mean_logits, task.config)
    metrics_by_prefix = {"train": train_metrics}
    for split_name, results in card.results.items():
        prefix = _METRIC_PREFIXES[split_name]
        metrics_by_prefix[prefix] = {f"{prefix}_{name}": value for name, value in results.to_dict().items()}
    for prefix, metrics in metrics_by_prefix.items():
        trainer.result_files[f"{prefix}_results.json"] = json.dumps(metrics, ensure_ascii=False, indent=2) + "\n"
    # An internal call does not push.
    trainer.save_model(_internal_call=True)
    trainer.accelerator.wait_for_everyone()
    trainer.accelerator.end_training()
    return {name: value for metrics in metrics_by_prefix.values() for name, value in metrics.items()}


def _publish_model(trainer: RelationTrainer, splits: Splits) -> str | None:
    """Complete the output directory, and return the repository's URL if the run pushes."""
    directory = Path(trainer.args.output_dir)
    finalize_checkpoints(directory, trainer.checkpoint_directory or directory)
    splits.delete_stale_reports(directory)
    if not trainer.card.widget and trainer.task.config.task == "classification":
        logger.info(widget.ADVICE)
    if trainer.logit_recorder:
        logger.info("The labels most worth checking come first in %s", directory / SUSPECTS_FILE)
    logger.info("The model is in %s", directory)
    if not trainer.args.push_to_hub:
        return None
    repository_url = push_model(directory, get_destination(trainer.args))
    logger.info("Pushed to %s", repository_url)
    return repository_url

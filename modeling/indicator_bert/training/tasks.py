"""The interface between the training code and one kind of model, and the table of its implementations."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from datasets import Dataset
from transformers import EvalPrediction, PreTrainedModel, PreTrainedTokenizerBase

from ..model.example import InputError
from .arguments import RelationArguments
from .classification import ClassificationTask
from .extraction import ExtractionTask
from .run_arguments import RunArguments
from .splits import Splits


class Task(Protocol):
    """All that is specific to one kind of model. `RelationTrainer` creates one instance per model.

    Features are a `Dataset` with an `input_ids` and a `length` column. Results are an object that the model card
    accepts, with `to_dict()` for the result files and `str()` for the terminal.
    """

    #: The config of the model.
    config: Any
    #: The batch keys that `compute_metrics` receives as `label_ids`.
    label_names: list[str]
    #: Whether the shape of `input_ids` determines the shapes and the code path of the whole training pass.
    supports_cuda_graphs: bool
    #: The example of each training feature row, if the task lists suspect labels.
    feature_rows: Sequence[Any]

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None: ...

    @staticmethod
    def read_splits(arguments: RunArguments) -> Splits:
        """Read and check the run's sources, before any model is loaded."""

    @staticmethod
    def create_model(arguments: RunArguments, splits: Splits) -> PreTrainedModel:
        """Create the model to train."""

    def read_rows(self, rows: Iterable[Any]) -> list[Any]:
        """Convert a data set that is given to the trainer into the task's records."""

    def build_training_features(self, rows: list[Any], teacher_probabilities: np.ndarray | None) -> Dataset:
        """Set the config values that depend on the training rows, and return their features."""

    def build_features(self, rows: list[Any]) -> Dataset:
        """Return the features of rows to evaluate or predict."""

    def choose_training_values(
        self, features: Dataset, args: RelationArguments, arguments: RunArguments
    ) -> dict[str, Any]:
        """Return the options that suit the size of the training `features`. Explicit options override them."""

    def create_collator(self, pad_to_multiple_of: int) -> Callable[..., dict[str, Any]]:
        """Return the function from feature rows to a batch."""

    def compute_sampling_weights(self, features: Dataset) -> np.ndarray:
        """Return each feature row's expected occurrences per epoch under `balance_classes`."""

    @property
    def compute_metrics(self) -> Callable[[EvalPrediction], dict[str, float]] | None:
        """The function from the evaluation loop's logits and labels to metrics, if they determine any."""

    def compute_dataset_metrics(self, features: Dataset) -> dict[str, float]:
        """Return the metrics of `features` that need a prediction pass of their own."""

    def summarize_splits(self, splits: Splits, train_features: Dataset) -> list[str]:
        """Return the lines that describe the data before training."""

    def reset_calibration(self) -> None:
        """Reset the config values that were fitted to the current weights."""

    def calibrate(self, rows: list[Any], train_rows: Sequence[Any], outputs: Any | None) -> Any:
        """Fit the config's calibration values to the validation `rows`, and return their results.

        `outputs` are the current weights' fp32 predictions for the features of `rows`, in order, if there are any.
        """

    def evaluate_test_rows(self, rows: list[Any], train_rows: Sequence[Any]) -> tuple[Any | None, dict[str, str]]:
        """Return the results of `rows`, or None without labels, and the text of each prediction file by name."""

    def build_widget(self, examples: list[Any]) -> list[dict[str, Any]]:
        """Return the card's widget entries for `examples`, or for default inputs if that is empty."""


TASKS: dict[str, type[Task]] = {"classification": ClassificationTask, "extraction": ExtractionTask}


def get_task_class(name: str) -> type[Task]:
    """Return the implementation of the task `name`."""
    if name not in TASKS:
        raise InputError(f"task={name!r} is unknown. Use one of: {', '.join(TASKS)}.")
    return TASKS[name]

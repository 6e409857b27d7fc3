"""The classification task: one label, or a set of labels, for each pair of marked entities."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from datasets import Dataset
from transformers import EvalPrediction, PreTrainedModel, PreTrainedTokenizerBase

from ..data.label_sets import LABEL_SEPARATOR, collect_label_sets, expand_label_lists, merge_label_sets
from ..data.splits import get_sentence_key
from ..data.summary import count_unseen_labels, format_counts, summarize_splits
from ..evaluation.calibration import fit_temperature
from ..evaluation.results import Results
from ..evaluation.scorer import compute_scores
from ..evaluation.set_results import create_results, fit_set_temperature
from ..evaluation.set_scorer import compute_set_scores
from ..hub_card import widget
from ..inference.loading import load_config, load_pipeline, predict_with_progress
from ..model.example import Example, InputError, find_type_pairs
from ..model.labels import LabelNormalizer
from ..model.losses import choose_loss
from ..model.modeling_indicator_bert import IndicatorBertForRelationClassification
from ..model.pipeline_mixin import RelationPipelineMixin
from ..model.predictor import Prediction, create_predictions, select_label_ids
from ..model.records import as_examples
from .arguments import RelationArguments
from .classification_data import add_swapped_rows, has_labels, read_example_splits
from .collator import RelationDataCollator
from .continuation import extend_classifier
from .data_checks import check_label_column, check_label_directions, check_label_lists, check_language
from .feature_cache import build_features
from .run_arguments import RunArguments
from .sampling import compute_balancing_weights
from .small_data import choose_small_data_values
from .splits import Splits


class ClassificationTask:
    """The `Task` of `IndicatorBertForRelationClassification`, whose records are `Example`s."""

    label_names = ["labels"]  # noqa: RUF012
    supports_cuda_graphs = True

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model = model
        self.config = model.config
        self.tokenizer = tokenizer
        # Evaluation labels that the model lacks are appended, so that they are scored as errors.
        self._labels: list[str] = self.config.labels
        #: The labelled example of each training feature row. It stays empty under distillation.
        self.feature_rows: Sequence[Example] = []

    @staticmethod
    def read_splits(arguments: RunArguments) -> Splits:
        """Read and check the splits. Only the test rows may lack labels."""
        return read_example_splits(arguments)

    @staticmethod
    def create_model(arguments: RunArguments, splits: Splits) -> PreTrainedModel:
        """Create a classifier for the training rows' labels, or for the teachers', or extend a trained one."""
        labels = [example.label for example in splits.rows["train"]]
        values = arguments.config_values | splits.config_values
        if arguments.trained_config:
            return extend_classifier(arguments.model_name_or_path, labels, values)
        if teachers := arguments.distillation.teacher:
            config = load_config(teachers[0])
            if unseen_labels := count_unseen_labels(splits.rows["train"], config.labels):
                raise InputError(
                    f"The training rows have labels that the teacher {teachers[0]} lacks: "
                    f"{format_counts(unseen_labels)}. Train the teacher on these labels first."
                )
            labels, values["negative_label"] = config.labels, config.negative_label
        negative_label = values.pop("negative_label") or ""
        return IndicatorBertForRelationClassification.from_encoder(
            arguments.model_name_or_path, labels, negative_label, **values
        )

    def read_rows(self, rows: Iterable[Any]) -> list[Example]:
        """Convert tagged sentences or records to examples."""
        if not (examples := list(as_examples(rows))):
            raise InputError("The data set has no rows.")
        if self.config.is_multi_label:
            return [replace(row, label=self.config.negative_label) if row.labels == () else row for row in examples]
        return examples

    def build_training_features(self, rows: list[Example], teacher_probabilities: np.ndarray | None) -> Dataset:
        """Set `type_pairs`, `negative_share` and `loss` in the config, and return the features of `rows`."""
        config = self.config
        check_language([example.text for example in rows], config.languages, "train_dataset")
        if teacher_probabilities is not None:
            config.type_pairs = config.type_pairs or find_type_pairs(rows)
            config.loss = "distillation"
            features = build_features(rows, config, self.tokenizer, with_indicator_labels=True)
            features = features.add_column("labels", teacher_probabilities.argmax(axis=1).tolist())
            return features.add_column("teacher_probabilities", list(teacher_probabilities))
        if config.loss == "bag":
            raise InputError("loss='bag' cannot be trained with. Set it to 'auto'.")
        self.feature_rows = rows = self._prepare_training_rows(rows)
        config.negative_share = sum(row.label == config.negative_label for row in rows) / len(rows)
        if config.loss in ("auto", "distillation"):
            config.loss = "cross-entropy" if config.is_multi_label else choose_loss(config.negative_share)
        features = build_features(rows, config, self.tokenizer, with_indicator_labels=True)
        return features.add_column("labels", self._encode_labels(rows))

    def _prepare_training_rows(self, rows: list[Example]) -> list[Example]:
        """Check `rows`, set `type_pairs`, and return one row per input, with the model's spelling of its labels."""
        config, normalize_label = self.config, LabelNormalizer(self.config.labels)
        if not has_labels(rows, "train_dataset"):
            raise InputError("The rows of train_dataset have no labels.")
        check_label_lists(rows, config.is_multi_label, "train_dataset")
        rows = [replace(row, label=normalize_label(row.label or "")) for row in expand_label_lists(rows)]
        if unknown_labels := sorted({row.label or "" for row in rows} - set(config.labels)):
            raise InputError(f"The model has no label {unknown_labels[0]!r}. Give all labels to `from_encoder`.")
        check_label_column(rows, "train_dataset")
        check_label_directions(rows, config.negative_label, config.symmetric_labels, "train_dataset")
        rows_in_both_orders = add_swapped_rows(rows, config.symmetric_labels, config.negative_label)
        config.type_pairs = config.type_pairs or find_type_pairs(rows_in_both_orders)
        # A model that mirrors its labels reads both orders of a pair identically.
        is_mirrored = config.mirror_ids is not None
        rows = rows if is_mirrored else rows_in_both_orders
        return merge_label_sets(rows, config.negative_label, is_mirrored) if config.is_multi_label else rows

    def build_features(self, rows: list[Example]) -> Dataset:
        """Return the features of `rows`, with a `labels` column if they have labels."""
        features, label_ids = build_features(rows, self.config, self.tokenizer), self._encode_labels(rows)
        return features if label_ids is None else features.add_column("labels", label_ids)

    def choose_training_values(
        self, features: Dataset, args: RelationArguments, arguments: RunArguments
    ) -> dict[str, Any]:
        """Return the defaults for a small data set, if this is one."""
        return choose_small_data_values(len(features), self.model, args, arguments)

    def create_collator(self, pad_to_multiple_of: int) -> RelationDataCollator:
        """Return the collator."""
        return RelationDataCollator(self.tokenizer, pad_to_multiple_of)

    def compute_sampling_weights(self, features: Dataset) -> np.ndarray:
        """Return weights that balance the relation labels."""
        if self.config.is_multi_label:
            raise InputError("--balance_classes needs one label per pair. Remove it, or --problem_type.")
        return compute_balancing_weights(features["labels"][:], self.config.negative_id)

    def compute_metrics(self, output: EvalPrediction) -> dict[str, float]:
        """Return the scorer's summary, such as `macro_f1`."""
        negative_label, symmetric_labels = self.config.negative_label or "", self.config.symmetric_labels
        if self.config.is_multi_label:
            predicted_sets = [[self._labels[index] for index in select_label_ids(row)] for row in output.predictions]
            reference_sets = [list(compress(self._labels, row)) for row in output.label_ids]
            return compute_set_scores(predicted_sets, reference_sets, negative_label, symmetric_labels).summarize()
        predicted_labels = [self._labels[index] for index in output.predictions.argmax(axis=-1)]
        reference_labels = [self._labels[index] for index in output.label_ids]
        return compute_scores(predicted_labels, reference_labels, negative_label, symmetric_labels).summarize()

    def compute_dataset_metrics(self, features: Dataset) -> dict[str, float]:
        """Return no metrics: `compute_metrics` gives them all."""
        return {}

    def summarize_splits(self, splits: Splits, train_features: Dataset) -> list[str]:
        """Return the row and label counts, the overlaps between the splits, and the loss."""
        windowed_count = sum(train_features["windowed"][:])
        lines = summarize_splits(
            splits.rows, splits.config_values["negative_label"], windowed_count, self.config.is_multi_label
        )
        if splits.synthetic_rows:
            lines.append(f"Rows made from the labels' names (--label_name_rows): {len(splits.synthetic_rows):,}")
        return [*lines, f"Loss: {self.config.loss}"]

    def reset_calibration(self) -> None:
        """Reset the temperature."""
        self.config.temperature = 1.0

    def calibrate(self, rows: list[Example], train_rows: Sequence[Example], outputs: np.ndarray | None) -> Results:
        """Fit the temperature to `rows`, whose logits are `outputs` if given, and return their results."""
        self.reset_calibration()
        config = self.config
        if isinstance(outputs, np.ndarray):
            predictions = list(create_predictions(rows, outputs.astype(np.float64), [[]] * len(rows), config))
        else:
            predictions = list(predict_with_progress(self._create_pipeline(), rows))
        if config.is_multi_label:
            config.temperature = fit_set_temperature(predictions, config)
        else:
            config.temperature = fit_temperature(predictions, config.symmetric_labels)
        logits, spans = np.array([item.logits for item in predictions]), [item.indicator_spans for item in predictions]
        return self._create_results(list(create_predictions(rows, logits, spans, config)), train_rows)

    def evaluate_test_rows(
        self, rows: list[Example], train_rows: Sequence[Example]
    ) -> tuple[Results | None, dict[str, str]]:
        """Predict through the pipeline, as `evaluate` does, and return the results and `test_predictions.txt`."""
        predictions = list(predict_with_progress(self._create_pipeline(), rows))
        lines = "".join(
            f"{item.example.id}\t{LABEL_SEPARATOR.join(item.label_scores or [item.label])}\n" for item in predictions
        )
        results = self._create_results(predictions, train_rows) if rows[0].label else None
        return results, {"test_predictions.txt": lines}

    def build_widget(self, examples: list[Example]) -> list[dict[str, Any]]:
        """Return the widget entries of `examples`, or of sample sentences that have the model's labels."""
        examples = examples or widget.get_default_widget_examples(self.config)
        return widget.build_widget(self._create_pipeline(), examples) if examples else []

    def _create_pipeline(self) -> RelationPipelineMixin:
        return load_pipeline(self.model, str(self.model.device), tokenizer=self.tokenizer)

    def _create_results(self, predictions: list[Prediction], train_rows: Sequence[Example]) -> Results:
        train_keys = {get_sentence_key(example.text) for example in train_rows}
        overlap_flags = [get_sentence_key(prediction.example.text) in train_keys for prediction in predictions]
        return create_results(predictions, self.config, self.config.negative_label, overlap_flags)

    def _encode_labels(self, examples: list[Example]) -> list[Any] | None:
        """Return each row's label id, or for a multi-label model its flag for each label."""
        if not has_labels(examples, "The data set"):
            return None
        config, normalize_label = self.config, LabelNormalizer(self._labels)
        if config.is_multi_label:
            examples = collect_label_sets(examples, config.negative_label, config.mirror_ids is not None)
        label_lists = [list(map(normalize_label, example.get_labels())) for example in examples]
        self._labels += sorted({label for labels in label_lists for label in labels} - set(self._labels))
        if config.is_multi_label:
            return [[label in labels for label in self._labels] for labels in label_lists]
        label_ids = {label: index for index, label in enumerate(self._labels)}
        return [label_ids[labels[0]] for labels in label_lists]

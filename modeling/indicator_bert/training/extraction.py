"""The extraction task: the entities and relations of annotated documents."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow
from datasets import Dataset, Features, List, Value
from pyarrow import compute
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..data.reader import DocumentReader, read_documents
from ..data.splits import get_sentence_key, split_documents
from ..data.summary import format_counts
from ..evaluation.document_scorer import DocumentResults
from ..evaluation.thresholds import fit_thresholds, predict_documents
from ..model.documents import Document, as_documents, is_document
from ..model.example import InputError
from ..model.extraction_features import INPUT_SHAPES, ExtractionFeaturizer
from ..model.extraction_predictor import ExtractionPredictor
from ..model.extraction_schema import normalize_relations
from ..model.hardware import TorchRunner
from ..model.modeling_extraction import IndicatorBertForRelationExtraction
from ..model.records import as_records
from .arguments import RelationArguments
from .collator import RelationDataCollator
from .continuation import restore_extraction_heads
from .data_checks import check_language
from .feature_cache import Batch, get_featurizer_fingerprint, get_parser_fingerprint, map_with_cache
from .run_arguments import RunArguments
from .splits import Splits, find_sources, get_source_name

# Windows are as short as a sentence or as long as `max_seq_length`, so the batch size follows their mean length.
BATCH_TOKENS = 400
MIN_STEPS = 300
MAX_EPOCHS = 100
_INTEGER = Value("int32")


class ExtractionTask:
    """The `Task` of `IndicatorBertForRelationExtraction`. Its records are `Document`s, and its features windows."""

    label_names = ["labels"]  # noqa: RUF012
    supports_cuda_graphs = False
    feature_rows: Sequence[Any] = ()
    # The logits of single windows do not give the scores of whole documents.
    compute_metrics = None

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model = model
        self.config = model.config
        self.tokenizer = tokenizer
        self._featurizer = ExtractionFeaturizer(self.config, tokenizer.backend_tokenizer)

    @staticmethod
    def read_splits(arguments: RunArguments) -> Splits:
        """Read the annotated documents of each split."""
        if arguments.distillation.teacher or arguments.card.widget_examples:
            name = "teacher" if arguments.distillation.teacher else "widget_examples"
            raise InputError(f"--{name} applies only to --task classification.")
        data, options = arguments.data, replace(arguments.reading, needs_labels=True)
        train_sources, held_out_sources = find_sources(data)
        readers = {
            name: DocumentReader(source, options, get_source_name(data, name))
            for name, source in (train_sources | held_out_sources).items()
        }
        # The reader has reported each document without annotations.
        documents = {name: [item for item in reader if item.entities is not None] for name, reader in readers.items()}
        for name, reader in readers.items():
            if not documents[name]:
                raise InputError(f"{reader.report.source} has no annotated documents.")
        rows = {"train": [document for name in train_sources for document in documents[name]]}
        check_language([document.text for document in rows["train"]], arguments.languages, "train_file")
        if data.validation_split:
            rows["train"], rows["validation"] = split_documents(rows["train"], data.validation_split, arguments.seed)
        rows |= {name: documents[name] for name in ("validation", "test") if name in held_out_sources}
        symmetric_labels = sorted({label for name in train_sources for label in readers[name].symmetric_labels})
        reports = {name: reader.report for name, reader in readers.items()}
        return Splits(rows, reports, {"symmetric_labels": symmetric_labels})

    @staticmethod
    def create_model(arguments: RunArguments, splits: Splits) -> PreTrainedModel:
        """Create a model for the labels, entity types and distances of the training documents."""
        values = arguments.config_values | splits.config_values
        model = IndicatorBertForRelationExtraction.from_encoder(
            arguments.model_name_or_path, splits.rows["train"], **values
        )
        if arguments.trained_config:
            restore_extraction_heads(model, arguments.model_name_or_path)
        return model

    def read_rows(self, rows: Iterable[Any]) -> list[Document]:
        """Convert records to annotated documents."""
        records = list(as_records(rows))
        # `Document`s have been read, and their warnings reported, already.
        if not (documents := records if all(map(is_document, records)) else read_documents(records)):
            raise InputError("The data set has no documents.")
        if plain := next((document for document in documents if document.entities is None), None):
            raise InputError(f"Document {plain.id} has no `entities`. Annotate it, or remove it.")
        return documents

    def build_training_features(self, rows: list[Document], teacher_probabilities: np.ndarray | None) -> Dataset:
        """Return the inputs and targets of each window of `rows`."""
        if teacher_probabilities is not None:
            raise InputError("teacher_probabilities applies only to a classifier.")
        check_language([document.text for document in rows], self.config.languages, "train_dataset")
        labels = {label for document in rows for _, _, label in normalize_relations(document.relations, self.config)}
        if unknown := sorted(labels - set(self.config.labels)):
            raise InputError(f"The model has no label {unknown[0]!r}. Give all training documents to `from_encoder`.")
        return self._map_windows(rows)

    def build_features(self, rows: list[Document]) -> Dataset:
        """Return the features of `rows`. The first window's `documents` column holds them all, for the metrics."""
        features = self._map_windows(list(map(self._featurizer.drop_unknown_types, rows)))
        records = json.dumps([document.to_dict() for document in rows])
        return features.add_column("documents", [records] + [""] * (len(features) - 1))

    def choose_training_values(
        self, features: Dataset, args: RelationArguments, arguments: RunArguments
    ) -> dict[str, Any]:
        """Return a batch size for the length of the windows, and enough epochs for a small data set."""
        batch_size = max(round(BATCH_TOKENS / np.mean(features["length"][:])), 1)
        min_epochs = math.ceil(MIN_STEPS / math.ceil(len(features) / batch_size))
        return {
            "per_device_train_batch_size": batch_size,
            "per_device_eval_batch_size": 4 * batch_size,
            "num_train_epochs": max(args.num_train_epochs, min(min_epochs, MAX_EPOCHS)),
        }

    def create_collator(self, pad_to_multiple_of: int) -> RelationDataCollator:
        """Return the collator."""
        return RelationDataCollator(self.tokenizer)

    def compute_sampling_weights(self, features: Dataset) -> np.ndarray:
        """Refuse `balance_classes`, since a window has many labels."""
        raise InputError("--balance_classes applies only to --task classification.")

    def compute_dataset_metrics(self, features: Dataset) -> dict[str, float]:
        """Return the scores of the documents that `features` were built from, such as `relation_f1`."""
        if "documents" not in features.column_names:
            return {}
        records = [record for value in features["documents"][:] if value for record in json.loads(value)]
        return self._score_documents(list(as_documents(records)), None).summarize()

    def summarize_splits(self, splits: Splits, train_features: Dataset) -> list[str]:
        """Return the counts of documents, entities and relations, and the share of relations that are out of reach."""
        config, documents = self.config, splits.rows["train"]
        types = Counter(entity.type or "untyped" for document in documents for entity in document.entities)
        labels = Counter(relation.label for document in documents for relation in document.relations)
        distance = config.max_pair_distance
        reach = f"and across sentences up to {distance} tokens" if distance else "only"
        lines = [
            "Documents: " + ", ".join(f"{len(rows):,} {name}" for name, rows in splits.rows.items()),
            f"Entities: {format_counts(types)}",
            f"Relations: {format_counts(labels)}",
            f"Windows: {len(train_features):,}. Pairs are scored within a sentence {reach}.",
        ]
        for name, rows in splits.rows.items():
            count, total = self._featurizer.count_unreachable(rows), sum(len(set(row.relations)) for row in rows)
            lines.append(f"Out of reach: {count:,} of {total:,} {name} relations ({count / max(total, 1):.1%})")
        return lines

    def reset_calibration(self) -> None:
        """Reset the thresholds."""
        config = self.config
        config.entity_threshold = config.relation_threshold = config.given_entity_relation_threshold = 0.0

    def calibrate(self, rows: list[Document], train_rows: Sequence[Document], outputs: Any) -> DocumentResults:
        """Fit the thresholds to `rows`, and return their results."""
        fit_thresholds(self._create_predictor(), rows)
        return self._score_documents(rows, train_rows)

    def evaluate_test_rows(
        self, rows: list[Document], train_rows: Sequence[Document]
    ) -> tuple[DocumentResults, dict[str, str]]:
        """Return the results of `rows`, and no prediction file."""
        return self._score_documents(rows, train_rows), {}

    def build_widget(self, examples: list[Any]) -> list[dict[str, Any]]:
        """Return no entries: the Hub has no widget for this task."""
        return []

    def _map_windows(self, documents: list[Document]) -> Dataset:
        names = [name for name in INPUT_SHAPES if name != "indicator_labels" or self.config.indicator == "learned"]

        def encode_batch(batch: Batch, indices: list[int]) -> Batch:
            windows = [self._featurizer.build_training_rows([documents[index]]) for index in indices]
            return {name: [[row[name].tolist() for row in rows] for rows in windows] for name in names}

        # The map gives one row per document, which lets the cache check that its file is complete.
        schema = Features({name: List(List(List(_INTEGER) if INPUT_SHAPES[name] else _INTEGER)) for name in names})
        records = [json.dumps(document.to_dict()) for document in documents]
        parser = get_parser_fingerprint(self.config) if self.config.indicator == "learned" else None
        key = [records, parser, get_featurizer_fingerprint(self.config, self.tokenizer)]
        table = map_with_cache(Dataset.from_dict({"record": records}), encode_batch, "Tokenizing", key, schema).data
        columns = {name: compute.list_flatten(table[name]) for name in names}
        if not len(columns["input_ids"]):
            raise InputError("The documents have no text.")
        return Dataset(pyarrow.table(columns | {"length": compute.list_value_length(columns["input_ids"])}))

    def _create_predictor(self) -> ExtractionPredictor:
        run = TorchRunner(self.model.eval())
        return ExtractionPredictor(self._featurizer, run, run, self.tokenizer.pad_token_id, run.batch_tokens)

    def _score_documents(self, rows: list[Document], train_rows: Sequence[Document] | None) -> DocumentResults:
        predictor, overlap_count = self._create_predictor(), None
        if train_rows is not None:
            train_keys = {get_sentence_key(document.text) for document in train_rows}
            overlap_count = sum(get_sentence_key(document.text) in train_keys for document in rows)
        return DocumentResults(
            rows,
            predict_documents(predictor, rows, use_gold_entities=False),
            predict_documents(predictor, rows, use_gold_entities=True),
            self.config.symmetric_labels,
            self._featurizer.count_unreachable(rows),
            overlap_count,
            negative_label="",
        )

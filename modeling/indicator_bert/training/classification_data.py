"""Reading and checking the splits of a classification run."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ..data.label_sets import expand_label_lists, merge_label_sets
from ..data.reader import ExampleReader
from ..data.splits import split_validation
from ..data.summary import find_conflicting_duplicates
from ..hub_card import widget
from ..model.base_config import BaseConfig
from ..model.example import Example, InputError, find_type_pairs
from ..model.labels import LabelNormalizer, check_directions, find_negative_label
from .continuation import ENCODER_ONLY_REMEDY
from .data_checks import (
    MULTI_LABEL_REMEDY,
    check_label_column,
    check_label_directions,
    check_label_lists,
    check_language,
)
from .label_name_rows import create_label_name_rows, get_label_phrases
from .run_arguments import RunArguments
from .small_data import choose_label_name_row_count
from .splits import Splits, find_sources, get_source_name

logger = logging.getLogger(__name__)
DOCUMENTS_NOTICE = (
    "The training data are annotated documents. A classifier will not find entities in new text, nor relations "
    "across sentences. For a model that does both, pass --task extraction."
)


def read_example_splits(arguments: RunArguments) -> Splits:
    """Read and check the splits. Only the test rows may lack labels."""
    if arguments.is_multi_label and arguments.distillation.teacher:
        raise InputError("A student has one label per pair. Remove --problem_type.")
    data, options = arguments.data, replace(arguments.reading, needs_labels=True, multi_label=arguments.is_multi_label)
    trained = arguments.trained_config
    if trained and options.negative_label is None:
        options = replace(options, negative_label=trained.negative_label)
    train_sources, held_out_sources = find_sources(data)
    readers = {
        name: ExampleReader(source, options, get_source_name(data, name)) for name, source in train_sources.items()
    }
    train_rows, values = _read_training_rows(list(readers.values()), arguments)
    if any(reader.has_documents for reader in readers.values()):
        logger.warning(DOCUMENTS_NOTICE)
        if not arguments.is_multi_label and (conflicts := find_conflicting_duplicates(train_rows)):
            logger.warning("%d relations are a further label of their pair. %s", len(conflicts), MULTI_LABEL_REMEDY)
    rows, labels = {"train": train_rows}, {example.label or "" for example in train_rows}
    labels.update(trained.labels if trained else ())
    for name, source in held_out_sources.items():
        split_options = replace(options, needs_labels=name != "test", **values)
        readers[name] = ExampleReader(source, split_options, get_source_name(data, name))
        rows[name] = _read_held_out_rows(readers[name], labels)
    if data.validation_split:
        rows["train"], rows["validation"] = split_validation(
            train_rows, data.validation_split, arguments.seed, len(arguments.languages) > 1
        )
    if arguments.is_multi_label and "validation" in rows:
        rows["validation"] = merge_label_sets(rows["validation"], values["negative_label"], is_mirrored=False)
    phrases = get_label_phrases(rows["train"], values["negative_label"])
    rows_per_label = choose_label_name_row_count(len(rows["train"]), len(phrases), arguments)
    widget_file = arguments.card.widget_examples
    return Splits(
        {name: rows[name] for name in ("train", "validation", "test") if name in rows},
        {name: reader.report for name, reader in readers.items()},
        values,
        widget.read_widget_examples(str(widget_file), values["type_pairs"]) if widget_file else [],
        create_label_name_rows(rows["train"], phrases, rows_per_label, arguments.seed),
    )


def add_swapped_rows(
    examples: Sequence[Example], symmetric_labels: Collection[str], negative_label: str | None
) -> list[Example]:
    """Return `examples` with each symmetric relation in both orders, replacing a negative row of the other order."""

    def get_pair_key(example: Example) -> tuple[Any, ...]:
        return example.text, example.head.offsets, example.tail.offsets

    swapped_rows = [replace(row, head=row.tail, tail=row.head) for row in examples if row.label in symmetric_labels]
    swapped_keys = set(map(get_pair_key, swapped_rows))
    rows = [row for row in examples if row.label != negative_label or get_pair_key(row) not in swapped_keys]
    existing_keys = set(map(get_pair_key, rows))
    return rows + [row for row in swapped_rows if get_pair_key(row) not in existing_keys]


def _read_training_rows(readers: list[ExampleReader], arguments: RunArguments) -> tuple[list[Example], dict[str, Any]]:
    """Return the rows of all the training sources, with one spelling per label, and the config values they imply."""
    rows_by_source = [list(reader) for reader in readers]
    for reader, examples in zip(readers, rows_by_source, strict=True):
        check_label_lists(examples, arguments.is_multi_label, reader.report.source)
    rows_by_source = list(map(expand_label_lists, rows_by_source))
    rows = [example for examples in rows_by_source for example in examples]
    trained = arguments.trained_config
    normalize_label = LabelNormalizer(trained.labels if trained else ())
    for example in rows:
        example.label = normalize_label(example.label or "")
    for reader, examples in zip(readers, rows_by_source, strict=True):
        check_label_column(examples, reader.report.source)
    first_labels, *other_labels = ({example.label or "" for example in examples} for examples in rows_by_source)
    for labels in other_labels:
        check_directions(first_labels, labels, ("first training file's labels", "other's"))
    labels = first_labels.union(*other_labels)
    if trained:
        negative_label = _find_continued_negative_label(labels, trained, arguments)
    else:
        negative_label = find_negative_label(labels, arguments.reading.negative_label)
    symmetric_labels = sorted({normalize_label(label) for reader in readers for label in reader.symmetric_labels})
    for reader, examples in zip(readers, rows_by_source, strict=True):
        check_label_directions(examples, negative_label, symmetric_labels, reader.report.source)
    source_names = ", ".join(reader.report.source for reader in readers)
    check_language([example.text for example in rows], arguments.languages, source_names)
    type_pairs = find_type_pairs(add_swapped_rows(rows, symmetric_labels, negative_label))
    if trained:
        type_pairs = _merge_type_pairs(type_pairs, trained, arguments.model_name_or_path)
    return rows, {"negative_label": negative_label, "symmetric_labels": symmetric_labels, "type_pairs": type_pairs}


def _find_continued_negative_label(labels: set[str], trained: BaseConfig, arguments: RunArguments) -> str | None:
    """Check `labels` against the trained model's, and return the negative label of both."""
    check_directions(labels, trained.labels, ("training labels", "trained model's labels"))
    requested, known_label = arguments.reading.negative_label, trained.negative_label
    if requested is not None:
        return find_negative_label([*trained.labels, *labels], requested)
    new_label = find_negative_label(labels - set(trained.labels))
    if known_label and new_label and known_label not in labels:
        raise InputError(
            f"{arguments.model_name_or_path} has the negative label {known_label!r}, and the training rows have "
            f"{new_label!r}. Rename it in the rows; or pass --negative_label {known_label} if it is a relation; "
            f"or {ENCODER_ONLY_REMEDY}."
        )
    return known_label or new_label


def _merge_type_pairs(type_pairs: list[list[str]], trained: BaseConfig, model_name: str) -> list[list[str]]:
    if bool(type_pairs) != bool(trained.type_pairs):
        problem = "reads no entity types, and the rows have some. Pass --ignore_types"
        if trained.type_pairs:
            problem = "needs entity types, and the rows have none. Add them"
        raise InputError(f"{model_name} {problem}, or {ENCODER_ONLY_REMEDY}.")
    return sorted(type_pairs + [pair for pair in trained.type_pairs if pair not in type_pairs])


def _read_held_out_rows(reader: ExampleReader, train_labels: set[str]) -> list[Example]:
    if not (examples := list(reader)):
        raise InputError(f"{reader.report.source} has no rows.")
    if has_labels(examples, reader.report.source):
        normalize_label = LabelNormalizer(train_labels)
        for example in examples:
            example.label = normalize_label(example.label or "")
            example.labels = example.labels and tuple(map(normalize_label, example.labels))
        check_directions([label for example in examples for label in example.get_labels()], train_labels)
    return examples


def has_labels(examples: list[Example], source: str) -> bool:
    """Return whether `examples` have labels. Raise `InputError` if only some do."""
    unlabelled = [example for example in examples if example.label is None]
    if 0 < len(unlabelled) < len(examples):
        raise InputError(f"{source}: the row with id {unlabelled[0].id} has no label, while others have one. Add it.")
    return not unlabelled

"""Choosing the entity pairs that are most worth labelling: those of which a classifier is least certain."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..data.label_sets import LABEL_SEPARATOR
from ..data.output_files import check_not_an_input
from ..data.reader import DocumentReader, Source, read_examples
from ..data.source import ReadOptions
from ..data.splits import get_sentence_key
from ..data.table_writer import TABLE_FORMATS, get_output_format, write_records, write_table
from ..inference.loading import load_pipeline
from ..model.base_config import BaseConfig
from ..model.documents import Document
from ..model.example import Example, InputError
from ..model.markup import write_markup
from ..model.pipeline_mixin import check_positive_integer
from ..model.predictor import Prediction
from .extractor import Extractor

DEFAULT_COUNT = 100
COLUMNS = ("id", "text", "label", "score")
# This multiple of `count` candidates is kept, of which some are then skipped as too similar.
CANDIDATE_FACTOR = 40


def suggest_rows(
    model: str | Path | Any,
    source: Source,
    count: int = DEFAULT_COUNT,
    *,
    output_file: str | PathLike[str] | None = None,
    exclude: Source | None = None,
    **extractor_options: Any,
) -> list[Prediction]:
    """Choose the pairs to label next, as `indicator-bert suggest` does.

    >>> suggest_rows("runs/mine", "unlabelled.txt", 50, output_file="next.xlsx", exclude="labels.xlsx")

    Args:
        model: A classifier's directory, Hub id or loaded pipeline.
        source: A path or rows: tagged pairs, documents with entities, or plain text. Their labels are not used.
        count: The maximum number of pairs.
        output_file: A new .xlsx, .csv, .tsv or .jsonl file to write, which `train` reads.
        exclude: A path or rows of pairs that already have labels.
        **extractor_options: The options of `Extractor` that find the pairs of a text, such as `ner_model`.

    Returns:
        The model's prediction for each chosen pair, the most useful first.

    Raises:
        InputError: The model is an extraction model, `source` has no new pair, or `output_file` exists.
    """
    check_positive_integer("count", count)
    path = None if output_file is None else Path(output_file)
    check_output_file(path, source if isinstance(source, str | Path) else None)
    pipeline = load_pipeline(model) if isinstance(model, str | Path) else model
    config = BaseConfig.from_config(pipeline.predictor.config)
    check_classifier(config)
    reader = DocumentReader(source, ReadOptions(ignore_relations=True))
    examples = find_pairs(reader, pipeline, extractor_options)
    predictions = select_predictions(pipeline, examples, count, () if exclude is None else read_examples(exclude))
    if path:
        write_suggestions(predictions, path, config)
    return predictions


def check_classifier(config: BaseConfig) -> None:
    """Raise `InputError` for an extraction model, which learns from whole documents."""
    if config.task == "extraction":
        raise InputError(
            "This is an extraction model, and suggest chooses pairs for a classifier. To get documents to correct, "
            "use `indicator-bert extract --output_format brat` or `--output_format label-studio`."
        )


def check_output_file(path: Path | None, input_file: str | Path | None) -> None:
    """Refuse an unsupported format, and an existing file, which may hold the labels of an earlier round."""
    get_output_format(path)
    check_not_an_input(path, input_file)
    if path and (path.is_file() or path.is_dir()):
        raise InputError(f"{path} exists, and may hold labels. Choose another --output_file, or delete it.")


def find_pairs(reader: DocumentReader, pipeline: Any, extractor_options: dict[str, Any]) -> Iterator[Example]:
    """Yield the pair that each row marks, and the pairs that `extract` would score in each other document."""

    def is_pair(document: Document) -> bool:
        return reader.has_pair_rows and len(document.entities or ()) == 2

    # Marked pairs need no entity detector, which some languages lack.
    options: dict[str, Any] = {**extractor_options, "all_pairs": True}
    create_extractor = cache(lambda: Extractor(pipeline, **options))
    for has_pairs, documents in groupby(reader, is_pair):
        if has_pairs:
            yield from (Example(document.id, document.text, *document.entities or ()) for document in documents)
        else:
            yield from create_extractor().find_pairs(documents)
            reader.report.invalid += create_extractor().summary.skipped


def select_predictions(
    pipeline: Any, examples: Iterable[Example], count: int, labelled: Iterable[Example] = ()
) -> list[Prediction]:
    """Return up to `count` predictions, in ascending order of the margin between their two best labels.

    A pair that repeats a chosen sentence or both mentions of a chosen pair is taken only when no other is left.
    """
    labelled_keys = set(map(_get_pair_key, labelled))
    predictions = pipeline.predictor(example for example in examples if _get_pair_key(example) not in labelled_keys)
    candidates = _find_least_certain(tqdm(predictions, "Predicting", unit=" pairs"), CANDIDATE_FACTOR * count)
    if not candidates:
        raise InputError(
            "The input has no entity pair that is new and fits the model. Give tagged pairs or more text; "
            "a model with entity types needs --ner_model or --spacy_model for plain text."
        )
    distinct: dict[object, Prediction] = {}
    for prediction in candidates:
        distinct.setdefault(_get_pair_key(prediction.example), prediction)
    varied: list[Prediction] = []
    similar: list[Prediction] = []
    chosen_keys: set[object] = set()
    for prediction in distinct.values():
        example = prediction.example
        mentions = frozenset(example.text[span.start : span.end].casefold() for span in (example.head, example.tail))
        keys = {get_sentence_key(example.text), mentions}
        if chosen_keys.isdisjoint(keys):
            chosen_keys |= keys
            varied.append(prediction)
        else:
            similar.append(prediction)
    return (varied + similar)[:count]


def write_suggestions(predictions: Sequence[Prediction], path: Path | None, config: BaseConfig) -> None:
    """Write each tagged sentence with the model's label. In Excel, the label cells have a drop-down list."""
    rows = (
        {
            "id": item.example.id,
            "text": write_markup(item.example),
            "label": LABEL_SEPARATOR.join(item.label_scores or [item.label]),
            "score": round(item.score, 3),
        }
        for item in predictions
    )
    if get_output_format(path) in TABLE_FORMATS:
        write_table(rows, path, COLUMNS, choices={"label": config.labels})
    else:
        write_records(rows, path, COLUMNS)


def _find_least_certain(predictions: Iterable[Prediction], count: int) -> list[Prediction]:
    """Return the `count` predictions with the smallest margins, in memory that does not grow with the input."""
    # A view of `scores` would keep its whole batch in memory.
    compact_predictions = (replace(item, scores=item.scores.copy(), logits=None) for item in predictions)
    return heapq.nsmallest(count, compact_predictions, key=_compute_margin)


def _compute_margin(prediction: Prediction) -> float:
    if prediction.label_scores is not None:
        return float(np.abs(2 * prediction.scores - 1).min())
    second_score, first_score = np.partition(prediction.scores, -2)[-2:]
    return float(first_score - second_score)


def _get_pair_key(example: Example) -> tuple[object, ...]:
    """The key ignores whitespace, which a table may have changed."""
    prefixes = (example.text[:offset] for span in (example.head, example.tail) for offset in span.offsets)
    return get_sentence_key(example.text), *(len(get_sentence_key(prefix)) for prefix in prefixes)

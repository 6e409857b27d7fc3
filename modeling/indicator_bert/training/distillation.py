"""The transfer set: the rows that teachers label for a student."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from os import PathLike
from pathlib import Path

import numpy as np

from ..data.reader import ExampleReader, Source
from ..data.readers.text_files import read_text
from ..data.source import ReadOptions
from ..data.splits import get_sentence_key
from ..extraction.noun_phrases import find_noun_runs, get_model_tagger
from ..model.base_config import BaseConfig
from ..model.example import Example, InputError, Span
from ..model.markup import has_tags
from ..model.sentences import split_sentences
from ..model.syntax import WORD_PATTERN
from .classification_data import add_swapped_rows
from .run_arguments import RunArguments
from .splits import Splits
from .teachers import compute_teacher_probabilities, load_teacher_configs

# The largest distance between the two mentions of a sampled pair, counted in mentions.
MAX_MENTION_DISTANCE = 8
MIN_WORD_LENGTH = 3


def prepare_distillation(
    arguments: RunArguments, splits: Splits, config: BaseConfig, device: str
) -> tuple[list[Example], np.ndarray]:
    """Return the transfer set and the teachers' probabilities for it, and set the student's `negative_share`."""
    options = arguments.distillation
    # The student learns the negative label from the teachers, whatever its share of the transfer set.
    config.negative_share = min(teacher.negative_share or 0.0 for teacher in load_teacher_configs(options.teacher))
    pairs = splits.rows["train"]
    sentences: list[str] = []
    if config.mirror_ids is None:
        pairs = add_swapped_rows(pairs, config.symmetric_labels, config.negative_label)
    if options.unlabeled_file is not None:
        read_options = replace(arguments.reading, type_pairs=config.type_pairs, skip_invalid=False)
        unlabeled_pairs, sentences = _read_unlabeled_source(options.unlabeled_file, read_options)
        pairs = pairs + unlabeled_pairs
    held_out_rows = [example for name, examples in splits.rows.items() if name != "train" for example in examples]
    rows = build_transfer_set(pairs, sentences, held_out_rows, config, options.pairs_per_sentence, arguments.seed)
    return rows, compute_teacher_probabilities(options.teacher, rows, config.labels, device)


def build_transfer_set(
    pairs: Sequence[Example],
    sentences: Sequence[str],
    held_out_rows: Iterable[Example],
    config: BaseConfig,
    pairs_per_sentence: int,
    seed: int,
) -> list[Example]:
    """Return `pairs`, and pairs sampled from their texts and `sentences`, without the texts of `held_out_rows`."""
    excluded_keys = {get_sentence_key(example.text) for example in held_out_rows}
    pairs_by_text: dict[str, list[Example]] = defaultdict(list, {text: [] for text in sentences})
    for example in pairs:
        pairs_by_text[example.text].append(example)
    texts = [text for text in pairs_by_text if get_sentence_key(text) not in excluded_keys]
    rows = [example for text in texts for example in pairs_by_text[text]]
    generator = np.random.default_rng(seed)
    for text, mentions in zip(texts, _find_mentions(texts, config), strict=True):
        for head, tail in _sample_pairs(mentions, pairs_by_text[text], config, pairs_per_sentence, generator):
            rows.append(Example(f"sampled-{len(rows)}", text, head, tail))
    if not rows:
        raise InputError("Every training sentence is also a validation or test sentence. Give disjoint splits.")
    return rows


def _read_unlabeled_source(source: Source, options: ReadOptions) -> tuple[list[Example], list[str]]:
    """Return the pairs of any supported source, or the sentences of a plain text file."""
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and path.is_file() and path.suffix.lower() in ("", ".txt", ".md") and not options.format:
        text = read_text(path, options.encoding)
        if not has_tags(text) and not text.lstrip().startswith("{"):
            if options.type_pairs:
                raise InputError(f"{path} is plain text, and the teachers need typed entities. Give annotated text.")
            return [], [text[span.start : span.end] for span in split_sentences(text)]
    return list(ExampleReader(source, options, "unlabeled_file")), []


def _find_mentions(texts: Sequence[str], config: BaseConfig) -> list[list[Span]]:
    if config.type_pairs:
        return [[] for _ in texts]
    if tagger := get_model_tagger(config):
        return [[noun for run in find_noun_runs(words) for noun in run] for words in tagger.tag_words(texts)]
    return [
        [Span(*word.span()) for word in WORD_PATTERN.finditer(text) if len(word[0]) >= MIN_WORD_LENGTH]
        for text in texts
    ]


def _sample_pairs(
    mentions: list[Span], known_pairs: list[Example], config: BaseConfig, count: int, generator: np.random.Generator
) -> Iterator[tuple[Span, Span]]:
    """Yield new pairs, with a probability inverse to their distance, since related mentions tend to be close."""
    entities = {span for example in known_pairs for span in (example.head, example.tail)}
    new_mentions = {span for span in mentions if not any(map(span.overlaps, entities))}
    spans = sorted(entities | new_mentions, key=Span.get_sort_key)
    known_offsets = {(example.head.offsets, example.tail.offsets) for example in known_pairs}
    needs_one_order = config.mirror_ids is not None and not config.type_pairs
    if needs_one_order:
        known_offsets |= {(tail, head) for head, tail in known_offsets}
    weights = {
        (head, tail): 1 / distance
        for distance in range(1, MAX_MENTION_DISTANCE + 1)
        for first, second in zip(spans, spans[distance:], strict=False)
        if not first.overlaps(second)
        for head, tail in ([(first, second)] if needs_one_order else permutations((first, second)))
        if (head.offsets, tail.offsets) not in known_offsets
        and (not config.type_pairs or [head.type, tail.type] in config.type_pairs)
    }
    if weights:
        probabilities = np.array(list(weights.values()))
        probabilities /= probabilities.sum()
        candidates = list(weights)
        for index in generator.choice(len(weights), min(count, len(weights)), replace=False, p=probabilities):
            yield candidates[index]

"""The one path from examples to a classifier's inputs, for training and for all prediction.

The Python loops only cut each example into chunks of text. All work per token is done on arrays for the whole batch.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .base_config import BaseConfig
from .batching import Arrays
from .example import Example, require_types
from .indicators import find_indicator
from .markup import get_boundaries
from .parser_textblob import find_context_range
from .parsers import load_parser
from .syntax import Word
from .tokenization import WordTokenizer, concatenate_ranges
from .truncation import select_tokens

Features = dict[str, Any]
MODEL_INPUTS = ("input_ids", "token_type_ids", "head_mask", "tail_mask", "indicator_mask", "pos_ids", "dependency_ids")
TRAINING_INPUTS = (*MODEL_INPUTS, "indicator_labels")

# A chunk is a text, its offset in the example or _INSERTED, and a bit set of the entities that contain it.
_TextChunk = tuple[str, int, int]
_INSERTED = -1
_TAGGING_BATCH_SIZE = 32
_IN_HEAD, _IN_TAIL = 1, 2
# Tokenizers differ in how they treat other whitespace, so that stays inside a word.
_split_words = re.compile(r" (?<=[\w.,;:] )(?=\w)").split


@dataclass
class FeatureBatch:
    """The features of several examples. Each of `columns` concatenates the rows, which have `lengths` tokens."""

    columns: Arrays
    lengths: np.ndarray
    indicator_spans: list[list[tuple[int, int]]]
    is_truncated: np.ndarray

    def pad(self, indices: np.ndarray, pad_token_id: int) -> Arrays:
        """Return the model inputs of the rows at `indices`."""
        lengths = self.lengths[indices]
        tokens = concatenate_ranges(self.lengths.cumsum()[indices] - lengths, lengths)
        columns = {name: values[tokens] for name, values in self.columns.items() if name in TRAINING_INPUTS}
        return _pad_columns(columns, lengths, pad_token_id)

    def split_column(self, name: str) -> list[list[int]]:
        """Return the values of the column `name` for each row."""
        values = self.columns[name].tolist()
        return [values[start:end] for start, end in pairwise([0, *self.lengths.cumsum().tolist()])]

    def to_rows(self) -> list[Features]:
        """Return one dict of lists per row, with its `indicator_spans` and whether it was `windowed`."""
        columns: dict[str, Any] = {name: self.split_column(name) for name in self.columns}
        columns |= {"indicator_spans": self.indicator_spans, "windowed": self.is_truncated.tolist()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class Featurizer:
    """Converts examples to a classifier's inputs.

    For a `learned` model, `indicator_mask` covers the tokens that it may mark, and `token_ends` has their end offsets.

    Args:
        config: The model's config.
        tokenizer: The model's backend tokenizer.
        with_indicator_labels: Whether a `learned` model also gets `indicator_labels`, from the rules.
    """

    def __init__(self, config: BaseConfig, tokenizer: Tokenizer, with_indicator_labels: bool = False) -> None:
        self.config = config
        self._has_labels = with_indicator_labels and config.indicator == "learned"
        self.uses_parser = config.needs_parser or self._has_labels
        self._has_sentence = config.indicator != "only"
        self._has_indicator = config.indicator in ("paired", "only")
        self._segment_count = self._has_sentence + self._has_indicator
        self._tokenizer = WordTokenizer(tokenizer, config.languages, self._segment_count)
        self._reads_in_text_order = config.mirror_ids is not None

    def __call__(self, examples: Sequence[Example], words: Sequence[Sequence[Word]] | None = None) -> list[Features]:
        """Return the features of each example as a dict of lists."""
        return self.encode(examples, words).to_rows()

    def parse(self, texts: Sequence[str]) -> list[list[Word]]:
        """Return the words of each text, or empty lists if the model uses no parser."""
        config = self.config
        if not self.uses_parser or not texts:
            return [[] for _ in texts]
        distinct_texts = list(dict.fromkeys(texts))
        parser = load_parser(config.parser, config.language, config.parser_model)
        parses = dict(zip(distinct_texts, parser(distinct_texts), strict=True))
        return [parses[text] for text in texts]

    def encode(self, examples: Sequence[Example], words: Sequence[Sequence[Word]] | None = None) -> FeatureBatch:
        """Return the features of `examples`. `words` are their parses, if those are known."""
        config = self.config
        # Reading an attribute of a transformers config takes microseconds, so the loops read none.
        markers, type_pairs, dependency_path = config.markers, config.type_pairs, config.dependency_path
        parses = self._parse_examples(examples) if words is None else words
        indicators: list[list[Word]] = [[] for _ in examples]
        if self._has_indicator or self._has_labels:
            indicators = [find_indicator(*row, dependency_path) for row in zip(examples, parses, strict=True)]
        segments = []
        for example, indicator in zip(examples, indicators, strict=True):
            if self._has_sentence:
                segments.append(self._split_sentence(example, markers, type_pairs))
            if self._has_indicator:
                segments.append(_split_indicator(example, indicator))
        tokens = self._tokenize(segments)
        rows, segment_indices = np.divmod(tokens["segment"], self._segment_count)
        columns = {"input_ids": tokens["id"]}
        for name, role in (("head_mask", _IN_HEAD), ("tail_mask", _IN_TAIL)):
            columns[name] = (tokens["roles"] & role > 0) & (segment_indices == 0)
        if self._has_indicator:
            columns["indicator_mask"] = segment_indices == self._segment_count - 1
        if config.indicator == "learned":
            columns |= self._get_markable_tokens(examples, indicators, tokens, rows)
        if config.syntax_embedding:
            columns |= self._get_syntax_ids(examples, list(parses), tokens["end"], rows)
        full_lengths = np.bincount(tokens["segment"], minlength=len(segments)).reshape(-1, self._segment_count)
        max_tokens = config.max_seq_length - self._tokenizer.special_count
        is_kept = select_tokens(tokens["roles"], full_lengths, max_tokens, config.context_tokens)
        lengths = np.bincount(tokens["segment"][is_kept], minlength=len(segments)).reshape(full_lengths.shape)
        return FeatureBatch(
            self._add_special_tokens({name: values[is_kept] for name, values in columns.items()}, lengths),
            lengths.sum(axis=1) + self._tokenizer.special_count,
            [[(word.start, word.end) for word in indicator] for indicator in indicators],
            lengths[:, 0] < full_lengths[:, 0],
        )

    def _parse_examples(self, examples: Sequence[Example]) -> Iterable[Sequence[Word]]:
        if not self.uses_parser or self.config.parser != "textblob" or self.config.syntax_embedding:
            return self.parse([example.text for example in examples])
        # Only the words between the entities are used, and this tagger needs little context for them.
        texts = []
        for example in examples:
            first, second = example.in_text_order()
            start, end = find_context_range(example.text, first.end, second.start)
            texts.append(" " * start + example.text[start:end])
        # Parsed lazily, the words are freed before the garbage collector promotes them.
        batches = (texts[start : start + _TAGGING_BATCH_SIZE] for start in range(0, len(texts), _TAGGING_BATCH_SIZE))
        return chain.from_iterable(map(self.parse, batches))

    def _split_sentence(self, example: Example, markers: list[str], type_pairs: list[list[str]]) -> list[_TextChunk]:
        """Return the sentence, cut at the four entity boundaries, with a marker at each."""
        text = example.text
        if type_pairs:
            require_types(example, type_pairs)
        boundaries = get_boundaries(example)
        first_marked = boundaries[0][1] if self._reads_in_text_order else example.head
        chunks, position, roles = [], 0, 0
        for offset, span, is_closing in boundaries:
            if stripped := text[position:offset].lstrip():
                chunks.append((stripped.rstrip(), offset - len(stripped), roles))
            marker = markers[2 * (span is not first_marked) + is_closing]
            if type_pairs and span.type and not is_closing:
                marker += f" * {span.type.lower().replace('_', ' ').replace('-', ' ')} *"
            role = _IN_HEAD if span is example.head else _IN_TAIL
            chunks.append((marker, _INSERTED, roles | role))
            position, roles = offset, roles ^ role
        if stripped := text[position:].lstrip():
            chunks.append((stripped.rstrip(), len(text) - len(stripped), 0))
        return chunks

    def _tokenize(self, segments: list[list[_TextChunk]]) -> Arrays:
        """Return each token's `id`, `segment`, `roles`, and `end` offset in its example, which is 0 if inserted."""
        chunks = list(chain.from_iterable(segments))
        # A list per chunk would outlive the young generation, and trigger full garbage collections.
        words: list[str] = []
        word_totals = [0]
        for text, _, _ in chunks:
            words += _split_words(text) if " " in text else (text,)
            word_totals.append(len(words))
        word_counts = np.diff(word_totals)
        encoded = self._tokenizer.encode(words)
        chunk_indices = np.repeat(np.arange(len(chunks)), word_counts)[encoded.word_indices]
        tokens = {
            "id": encoded.ids,
            "segment": np.repeat(np.arange(len(segments)), list(map(len, segments)))[chunk_indices],
            "roles": np.array([roles for _, _, roles in chunks], dtype=np.int64)[chunk_indices],
        }
        if self.config.indicator == "learned" or self.config.syntax_embedding:
            word_sizes = np.fromiter(map(len, words), np.int64, len(words)) + 1
            word_starts = word_sizes.cumsum() - word_sizes
            chunk_starts = word_starts[word_counts.cumsum() - word_counts][chunk_indices]
            ends = np.maximum(word_starts[encoded.word_indices] - chunk_starts + encoded.ends, 1)
            offsets = np.array([offset for _, offset, _ in chunks], dtype=np.int64)[chunk_indices]
            tokens["end"] = np.where(offsets == _INSERTED, 0, offsets + ends)
        return tokens

    def _get_markable_tokens(
        self, examples: Sequence[Example], indicators: Sequence[Sequence[Word]], tokens: Arrays, rows: np.ndarray
    ) -> Arrays:
        is_markable = (tokens["roles"] == 0) & (tokens["end"] > 0)
        if not self.config.dependency_path:
            gaps = [(first.end, second.start) for first, second in (example.in_text_order() for example in examples)]
            gap_starts, gap_ends = np.array(gaps, dtype=np.int64).reshape(-1, 2)[rows].T
            is_markable &= (gap_starts < tokens["end"]) & (tokens["end"] <= gap_ends)
        columns = {"token_ends": tokens["end"] * is_markable, "indicator_mask": is_markable}
        if self._has_labels:
            indices = _find_word_indices(examples, indicators, tokens["end"], rows)
            word_starts = np.array([*(word.start for words in indicators for word in words), 0])
            columns["indicator_labels"] = is_markable & (indices >= 0) & (word_starts[indices] < tokens["end"])
        return columns

    def _get_syntax_ids(
        self, examples: Sequence[Example], words: Sequence[Sequence[Word]], token_ends: np.ndarray, rows: np.ndarray
    ) -> Arrays:
        # Id 0 is for tokens without a word, and id 1 stands for any unknown tag.
        pos_ids = {tag: index + 1 for index, tag in enumerate(self.config.pos_tags)}
        dependency_ids = {"": 0} | {tag: index + 1 for index, tag in enumerate(self.config.dependency_tags)}
        ids = [(pos_ids.get(word.pos, 1), dependency_ids.get(word.relation, 1)) for word in chain(*words)]
        token_ids = np.array([*ids, (0, 0)])[_find_word_indices(examples, words, token_ends, rows)]
        return {"pos_ids": token_ids[:, 0], "dependency_ids": token_ids[:, 1]}

    def _add_special_tokens(self, columns: Arrays, segment_lengths: np.ndarray) -> Arrays:
        template = self._tokenizer.template
        item_lengths = np.ones((len(segment_lengths), len(template)), np.int64)
        is_text_item = np.array([item.segment is not None for item in template])
        item_lengths[:, is_text_item] = segment_lengths
        items = np.repeat(np.arange(item_lengths.size) % len(template), item_lengths.ravel())
        result = {name: np.zeros(len(items), np.int64) for name in columns}
        result["input_ids"] = np.array([item.token_id or 0 for item in template])[items]
        if getattr(self.config.encoder_config, "type_vocab_size", 0) > 1:
            result["token_type_ids"] = np.array([item.type_id for item in template])[items]
        is_text = is_text_item[items]
        for name, values in columns.items():
            result[name][is_text] = values
        return result


def pad_features(rows: Sequence[Mapping[str, Any]], pad_token_id: int, multiple: int = 1) -> Arrays:
    """Return the model inputs among `rows`, padded to the longest row and then to a `multiple` of tokens."""
    columns = {
        name: np.fromiter(chain.from_iterable(row[name] for row in rows), np.int64)
        for name in TRAINING_INPUTS
        if name in rows[0]
    }
    return _pad_columns(columns, np.array([len(row["input_ids"]) for row in rows]), pad_token_id, multiple)


def _pad_columns(columns: Arrays, lengths: np.ndarray, pad_token_id: int, multiple: int = 1) -> Arrays:
    attention_mask = np.arange(lengths.max() + -lengths.max() % multiple) < lengths[:, None]
    batch = {"attention_mask": attention_mask.astype(np.int64)}
    for name, values in columns.items():
        batch[name] = np.full(attention_mask.shape, pad_token_id if name == "input_ids" else 0, dtype=np.int64)
        batch[name][attention_mask] = values
    return batch


def _split_indicator(example: Example, indicator: Sequence[Word]) -> list[_TextChunk]:
    """Return `e1 # indicator $ e2`, with the entities in text order."""
    text = example.text
    first, second = example.in_text_order()
    first_role, second_role = (_IN_HEAD, _IN_TAIL) if first is example.head else (_IN_TAIL, _IN_HEAD)
    return [
        (text[first.start : first.end], first.start, first_role),
        ("#", _INSERTED, first_role),
        *[(text[word.start : word.end], word.start, 0) for word in indicator],
        ("$", _INSERTED, second_role),
        (text[second.start : second.end], second.start, second_role),
    ]


def _find_word_indices(
    examples: Sequence[Example], words: Sequence[Sequence[Word]], token_ends: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """For each token, return the index among all `words` of its row's first word that ends at or after it, or -1."""
    row_stride = max((len(example.text) for example in examples), default=0) + 1
    word_counts = np.array(list(map(len, words)), dtype=np.int64)
    word_ends = np.array([word.end for word in chain(*words)], dtype=np.int64)
    word_keys = np.repeat(np.arange(len(words)), word_counts) * row_stride + word_ends
    indices = np.searchsorted(word_keys, rows * row_stride + token_ends)
    return np.where((token_ends > 0) & (indices < word_counts.cumsum()[rows]), indices, -1)

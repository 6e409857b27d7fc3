"""Splitting a document into the overlapping token windows that the extraction model reads.

A window is a context followed by a core. The cores partition the document. An entity belongs to the core that contains
its end, and a pair to the core of its later entity, so each is scored exactly once.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from .base_config import BaseConfig
from .batching import iter_chunks
from .documents import Document
from .example import Span
from .mentions import is_word_boundary
from .sentences import split_document
from .tokenization import WordTokenizer

TOKENIZED_CHARACTERS = 50_000
# A word that is hyphenated at the end of a line is read as one word.
_LINE_END_HYPHEN = r"(?<=[a-z]{2})-\r?\n[ \t]*(?=[a-z]{2})"
_WORD = re.compile(r"\S+(?:(?<=[a-z]{2}-)\r?\n[ \t]*[a-z]{2}\S*)*")
_COMBINING_MARKS = re.compile("[\u0300-\u036f\u064b-\u0655]+")
# Offsets count characters of the document. A pair that ends at a token can start at most `reach` tokens before it.
TOKEN_FIELDS = (
    *("id", "shape_id", "start", "end", "sentence", "sentence_start", "sentence_end"),
    *("can_start", "can_end", "reach"),
)
# 0 is for special tokens. The others combine three letter cases with whether a token continues a word.
SHAPE_ID_COUNT = 7
_TOKEN_DTYPE = np.dtype([(name, np.int64) for name in TOKEN_FIELDS])


@dataclass
class Window:
    """The `tokens` of `document` that make one model input. The core starts at the token `core_start`.

    `core_entities` are the entities that end in the core, and None until they are found. `context_entities` are the
    others that lie inside the window.
    """

    document: Document
    tokens: np.ndarray
    core_start: int
    is_first: bool
    core_entities: list[Span] | None
    context_entities: list[Span]

    @property
    def entities(self) -> list[Span]:
        """All entities of the window, in text order."""
        return sorted([*self.context_entities, *(self.core_entities or ())], key=Span.get_sort_key)

    def inherit_entities(self, previous: "Window | None") -> None:
        """Fill `context_entities` from the window that precedes this one."""
        if previous is not None and not self.is_first:
            start = self.tokens["start"][0]
            self.context_entities = [entity for entity in previous.entities if entity.start >= start]

    def get_sentence(self, first_token: int, last_token: int) -> Span:
        """Return the span of the sentences that contain the two tokens, clipped to the window."""
        start = max(self.tokens["sentence_start"][first_token], self.tokens["start"][0])
        return Span(int(start), int(min(self.tokens["sentence_end"][last_token], self.tokens["end"][-1])))


def locate_entities(tokens: np.ndarray, entities: list[Span]) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each entity's first and last token."""
    last = np.searchsorted(tokens["start"], [entity.end for entity in entities]) - 1
    first = np.searchsorted(tokens["end"], [entity.start for entity in entities], side="right")
    # An entity has no token of its own if the tokenizer drops all its characters.
    last = np.maximum(last, 0)
    return np.minimum(first, last), last


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether `offset` is inside a word. The boundary between a number and its unit is not."""
    return not is_word_boundary(text, offset) and text[offset - 1].isdigit() == text[offset].isdigit()


def _include_combining_marks(text: str, tokens: np.ndarray) -> None:
    """Extend each token over the accents after it that the tokenizer removed or composed."""
    if len(tokens) and not text.isascii():
        starts, ends = tokens["start"], tokens["end"]
        for match in _COMBINING_MARKS.finditer(text, starts[0], tokens["sentence_end"][-1]):
            index = np.searchsorted(starts, match.end()) - 1
            if ends[index] >= match.start():
                ends[index] = max(ends[index], match.end())


def _find_letter_cases(text: str, tokens: np.ndarray) -> np.ndarray:
    """Return 0 for each token without a capital, 1 if only its first letter is one, and 2 otherwise."""
    pieces = map(text.__getitem__, map(slice, tokens["start"].tolist(), tokens["end"].tolist()))
    cases = [0 if piece == piece.lower() else 1 if piece[1:] == piece[1:].lower() else 2 for piece in pieces]
    return np.array(cases, dtype=np.int64)


class WindowSplitter:
    """Tokenizes documents and splits them into windows of at most `config.max_seq_length` tokens."""

    def __init__(self, config: BaseConfig, tokenizer: Tokenizer) -> None:
        self._config = config
        self.tokenizer = WordTokenizer(tokenizer, config.languages, ignored_pattern=_LINE_END_HYPHEN)
        self._capacity = config.max_seq_length - self.tokenizer.special_count

    def __call__(self, document: Document) -> Iterator[Window]:
        """Yield the windows of `document`. A document without tokens gives one empty window."""
        entities = sorted(set(document.entities or ()), key=lambda entity: (entity.end, entity.get_sort_key()))
        entity_ends = [entity.end for entity in entities]
        entity_index = 0
        for window_index, (tokens, core_start, core_end) in enumerate(self._pack_segments(document)):
            next_index = bisect_right(entity_ends, core_end)
            core_entities = None if document.entities is None else entities[entity_index:next_index]
            entity_index = next_index
            yield Window(document, tokens, core_start, window_index == 0, core_entities, [])

    def tokenize_sentences(self, document: Document) -> Iterator[np.ndarray]:
        """Yield the tokens of each sentence that has any."""
        sentences = enumerate(split_document(document))
        for chunk in iter_chunks(sentences, 1024, lambda item: item[1].end - item[1].start, TOKENIZED_CHARACTERS):
            tokens = self._tokenize(document.text, chunk)
            if len(tokens):
                yield from np.split(tokens, np.flatnonzero(np.diff(tokens["sentence"])) + 1)

    def _tokenize(self, text: str, sentences: list[tuple[int, Span]]) -> np.ndarray:
        words, word_fields = [], []
        for index, (start, end, _) in sentences:
            for match in _WORD.finditer(text, start, end):
                words.append(match[0])
                word_fields.append((match.start(), index, start, end))
        encoded = self.tokenizer.encode(words)
        tokens = np.zeros(len(encoded.ids), _TOKEN_DTYPE)
        token_fields = np.array(word_fields, dtype=np.int64).reshape(-1, 4)[encoded.word_indices].T
        word_starts, tokens["sentence"], tokens["sentence_start"], tokens["sentence_end"] = token_fields
        tokens["id"] = encoded.ids
        tokens["end"] = word_starts + np.maximum(encoded.ends, 0)
        tokens["start"] = np.minimum(word_starts + encoded.starts, tokens["end"])
        _include_combining_marks(text, tokens)
        self._mark_boundaries(text, tokens)
        tokens["shape_id"] = 1 + 2 * _find_letter_cases(text, tokens) + (encoded.starts > 0)
        return tokens

    def _mark_boundaries(self, text: str, tokens: np.ndarray) -> None:
        starts, ends = tokens["start"], tokens["end"]
        is_visible = starts < ends
        # A byte-level tokenizer can give one character several tokens.
        is_boundary = starts[1:] >= ends[:-1]
        if not self._config.subword_entities:
            adjacent = np.flatnonzero((starts[1:] == ends[:-1]) & is_visible[1:])
            is_boundary[adjacent] = [not is_inside_word(text, offset) for offset in ends[adjacent].tolist()]
        tokens["can_start"] = tokens["can_end"] = is_visible
        tokens["can_start"][1:] &= is_boundary
        tokens["can_end"][:-1] &= is_boundary

    def _split_segments(self, sentences: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield each sentence with its `reach` filled in; a sentence that exceeds a window is yielded in pieces."""
        distance = self._config.max_pair_distance
        piece_distance = max(distance, self._capacity // 4)
        for sentence in sentences:
            fits = len(sentence) <= self._capacity - distance
            piece_length = len(sentence) if fits else self._capacity - piece_distance
            for start in range(0, len(sentence), piece_length):
                segment = sentence[start : start + piece_length]
                segment["reach"] = np.maximum(np.arange(len(segment)), (piece_distance if start else distance) - 1)
                yield segment

    def _pack_segments(self, document: Document) -> Iterator[tuple[np.ndarray, int, int]]:
        """Yield each window's tokens, the index of its core's first token, and the offset at which its core ends."""
        tokens, core_start = np.zeros(0, _TOKEN_DTYPE), 0
        for segment in self._split_segments(self.tokenize_sentences(document)):
            context_length = int(segment["reach"][0])
            if len(tokens) and (context_length == 0 or len(tokens) + len(segment) > self._capacity):
                yield tokens, core_start, int(segment["start"][0])
                tokens = self._select_context(tokens, context_length, self._capacity - len(segment))
                core_start = len(tokens)
            tokens = np.concatenate([tokens, segment])
        yield tokens, core_start, len(document.text)

    @staticmethod
    def _select_context(tokens: np.ndarray, min_length: int, max_length: int) -> np.ndarray:
        """Return the last `min_length` tokens, extended to the start of their sentence if that fits `max_length`."""
        if min_length == 0:
            return tokens[:0]
        start = max(len(tokens) - min_length, 0)
        sentence_start = np.searchsorted(tokens["sentence"], tokens["sentence"][start])
        return tokens[sentence_start if len(tokens) - sentence_start <= max_length else start :]

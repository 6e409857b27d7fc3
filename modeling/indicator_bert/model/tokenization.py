"""Tokenizing user text word by word, such that no part of it becomes a special token."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from .example import DIRECTION_MARKS, PERSIAN_LETTERS


class WordTokens(NamedTuple):
    """One entry per token of a word sequence. `starts` and `ends` are character offsets within the token's word."""

    ids: np.ndarray
    word_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class TemplateItem(NamedTuple):
    """One element of an input's layout: the special token `token_id`, or else the text of `segment`."""

    token_id: int | None
    segment: int | None
    type_id: int


class WordTokenizer:
    """A private copy of a tokenizer, and the `template` of special tokens that it puts around the segments.

    Matches of `ignored_pattern` are removed from each word.
    """

    def __init__(
        self, tokenizer: Tokenizer, languages: Sequence[str], segment_count: int = 1, ignored_pattern: str | None = None
    ) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.to_str())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.template = self._find_template(segment_count)
        self.special_count = len(self.template) - segment_count
        self._tokenizer.encode_special_tokens = True
        added_tokens = self._tokenizer.get_added_tokens_decoder().values()
        is_word_piece = isinstance(self._tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        self._splits_at_spaces = is_word_piece and not any(" " in token.content for token in added_tokens)
        removals = [normalizers.Replace(Regex(ignored_pattern), "")] if ignored_pattern else []
        self._tokenizer.normalizer = normalizers.Sequence([*removals, *self._create_normalizers(languages)])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A pickled tokenizer loses this setting.
        self._tokenizer.encode_special_tokens = True

    def encode(self, words: Sequence[str]) -> WordTokens:
        """Tokenize `words`, each as if it followed a space. A repeated word is tokenized once."""
        vocabulary = {word: index for index, word in enumerate(dict.fromkeys(words))}
        ids, word_indices, offsets = self._encode_words([" " + word for word in vocabulary])
        token_counts = np.bincount(word_indices, minlength=len(vocabulary))
        entries = np.fromiter(map(vocabulary.__getitem__, words), np.int64, len(words))
        tokens = concatenate_ranges((token_counts.cumsum() - token_counts)[entries], token_counts[entries])
        # The offsets count the added space.
        offsets = offsets[tokens] - 1
        return WordTokens(
            ids[tokens],
            np.repeat(np.arange(len(words)), token_counts[entries]),
            np.maximum(offsets[:, 0], 0),
            offsets[:, 1],
        )

    def _encode_words(self, words: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each token's id, the index of its word, and its start and end in that word."""
        # The normalizers have a cost per string, so the words are joined where that gives the same tokens.
        is_joined = self._splits_at_spaces
        encoding = self._tokenizer.encode(
            "".join(words) if is_joined else words, is_pretokenized=not is_joined, add_special_tokens=False
        )
        ids = np.array(encoding.ids, dtype=np.int64)
        offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int64).reshape(-1, 2)
        if not is_joined:
            return ids, np.array(encoding.word_ids, dtype=np.int64), offsets
        word_starts = np.cumsum([0, *map(len, words)])
        word_indices = np.searchsorted(word_starts, offsets[:, 0], side="right") - 1
        return ids, word_indices, offsets - word_starts[word_indices, None]

    def _find_template(self, segment_count: int) -> list[TemplateItem]:
        encoding = self._tokenizer.encode(["a"], ["a"] if segment_count == 2 else None, is_pretokenized=True)
        template: list[TemplateItem] = []
        for token_id, is_special, type_id in zip(
            encoding.ids, encoding.special_tokens_mask, encoding.type_ids, strict=True
        ):
            if is_special:
                template.append(TemplateItem(token_id, None, type_id))
            elif not template or template[-1].segment is None:
                template.append(TemplateItem(None, sum(item.segment is not None for item in template), type_id))
        return template

    def _create_normalizers(self, languages: Sequence[str]) -> list[normalizers.Normalizer]:
        steps: list[normalizers.Normalizer] = [normalizers.Replace(Regex(f"[{DIRECTION_MARKS}]"), "")]
        if "fa" in languages:
            steps += [normalizers.Replace(arabic, persian) for arabic, persian in PERSIAN_LETTERS.items()]
        if self._tokenizer.normalizer is not None:
            steps.append(self._tokenizer.normalizer)
        # A SentencePiece vocabulary contains its special tokens as ordinary pieces, so their spellings are split.
        specials = [token.content for token in self._tokenizer.get_added_tokens_decoder().values() if token.special]
        for bracket in "<[":
            if suffixes := [re.escape(token[1:]) for token in specials if token.startswith(bracket)]:
                steps.append(normalizers.Replace(Regex(f"\\{bracket}(?={'|'.join(suffixes)})"), f"{bracket} "))
        return steps


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(start, start + length)` over both arrays."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())

"""Word vectors in GloVe's text format, and a tokenizer for their words."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from .example import InputError

# Such files list the most frequent words first.
MAX_WORDS = 400_000
_SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}


class WordVectors(NamedTuple):
    """An embedding table and the tokenizer for its rows."""

    table: np.ndarray
    tokenizer: PreTrainedTokenizerFast


def is_vector_file(name_or_path: str | Path) -> bool:
    """Return whether `name_or_path` is a file, as opposed to a model's directory or Hub id."""
    return Path(name_or_path).is_file()


def read_vectors(path: str) -> WordVectors:
    """Read lines of a word and its vector. A header of two counts, as in word2vec and fastText, is skipped."""
    return _read_vector_file(path, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _read_vector_file(path: str, modified_time: int) -> WordVectors:
    vectors: dict[str, np.ndarray] = {}
    size = line_number = 0
    try:
        with Path(path).open(encoding="utf-8-sig") as lines:
            for line_number, line in enumerate(lines, start=1):
                fields = line.split()
                if len(vectors) == MAX_WORDS:
                    break
                if not fields or (line_number == 1 and len(fields) == 2):
                    continue
                size = size or len(fields) - 1
                # The tokenizer never produces a word that contains whitespace.
                vector = np.array(fields[-size:], dtype=np.float32).reshape(size)
                if len(fields) == size + 1 and fields[0] not in _SPECIAL_TOKENS.values():
                    vectors.setdefault(fields[0], vector)
    except ValueError as error:
        raise InputError(f"{path}, line {line_number}: expected a word and its vector, in UTF-8 ({error}).") from None
    if not vectors:
        raise InputError(f"{path} contains no word vectors.")
    special = np.random.default_rng(0).normal(0, 0.1, (len(_SPECIAL_TOKENS), size)).astype(np.float32)
    return WordVectors(
        np.vstack([special, *vectors.values()]), _create_tokenizer([*_SPECIAL_TOKENS.values(), *vectors])
    )


def _create_tokenizer(words: list[str]) -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    if all(word == word.lower() for word in words[len(_SPECIAL_TOKENS) :]):
        tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(*((name, words.index(name)) for name in ("[SEP]", "[CLS]")))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL_TOKENS)

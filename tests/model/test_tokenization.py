"""Tokenizing word by word."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from indicator_bert.model.tokenization import WordTokenizer

PIECES = [*"aT1.(é中ي😀 \t\n\0\u0301\u200f\u00a0", "the", "[SEP]", "[", "SEP]", "İ"]


@pytest.fixture(scope="module")
def tokenizers(encoder):
    backend = AutoTokenizer.from_pretrained(encoder).backend_tokenizer
    joining, separating = WordTokenizer(backend, ["fa"]), WordTokenizer(backend, ["fa"])
    assert joining._splits_at_spaces
    separating._splits_at_spaces = False
    return joining, separating


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), max_size=6))
def test_joined_words_give_the_tokens_and_offsets_of_separate_ones(tokenizers, words):
    np.testing.assert_equal(*(tuple(tokenizer.encode(words)) for tokenizer in tokenizers))

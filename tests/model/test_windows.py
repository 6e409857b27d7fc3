from collections import Counter
from functools import cache
from itertools import accumulate, permutations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from indicator_bert import Document, Relation, Span
from indicator_bert.model.base_config import BaseConfig
from indicator_bert.model.extraction_features import ExtractionFeaturizer

MAX_SEQ_LENGTH = 32
CAPACITY = MAX_SEQ_LENGTH - 2


@cache
def create_featurizer(max_pair_distance):
    """With this tokenizer each word is one token, so that the tests can count distances themselves."""
    tokenizer = Tokenizer(models.WordLevel({"[CLS]": 0, "[SEP]": 1, "[UNK]": 2}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    config = BaseConfig(
        task="extraction",
        indicator="none",
        encoder_config=SimpleNamespace(),
        id2label={0: "near"},
        max_seq_length=MAX_SEQ_LENGTH,
        max_pair_distance=max_pair_distance,
    )
    return ExtractionFeaturizer(config, tokenizer)


@st.composite
def annotated_documents(draw):
    """A document, and each entity's sentence index, first word index and last word index."""
    lengths = draw(st.lists(st.integers(2, 12) | st.integers(2, 70), min_size=1, max_size=8))
    text = " ".join("Word " + "word " * (length - 2) + "end." for length in lengths)
    entities = {}
    for sentence, (end, length) in enumerate(zip(accumulate(lengths), lengths, strict=True)):
        for first, size in draw(st.lists(st.tuples(st.integers(end - length, end - 1), st.integers(0, 2)), max_size=4)):
            last = min(first + size, end - 1)
            entities[Span(5 * first, 5 * last + 4)] = sentence, first, last
    return Document("1", text, list(entities)), entities, lengths


@given(annotated_documents(), st.sampled_from([0, 5, 15]))
def test_windows_lose_and_repeat_nothing_within_reach(annotated, distance):
    document, positions, lengths = annotated
    windows = list(create_featurizer(distance).iter_labelled_windows(document))
    assert all(len(inputs["input_ids"]) <= MAX_SEQ_LENGTH for _, inputs, _ in windows)
    core_starts = np.concatenate([window.tokens["start"][window.core_start :] for window, _, _ in windows])
    assert core_starts.tolist() == list(range(0, len(document.text), 5))
    assert Counter(entity for window, _, _ in windows for entity in window.core_entities) == Counter(document.entities)
    counts = Counter(
        (window.entities[head], window.entities[tail])
        for window, inputs, _ in windows
        for head, tail in inputs["pairs"][:, :2]
    )
    for head, tail in permutations(document.entities, 2):
        (head_sentence, head_first, head_last), (tail_sentence, tail_first, tail_last) = (
            positions[head],
            positions[tail],
        )
        extent = max(head_last, tail_last) - min(head_first, tail_first) + 1
        if head_sentence != tail_sentence and lengths[max(head_sentence, tail_sentence)] <= CAPACITY - distance:
            assert counts[head, tail] == (extent <= distance)
        elif extent <= distance or (
            head_sentence == tail_sentence
            and (lengths[head_sentence] <= CAPACITY - distance or extent <= CAPACITY // 4)
        ):
            assert counts[head, tail] == 1
        else:
            assert counts[head, tail] <= 1


@pytest.mark.parametrize(("distance", "expected"), [(0, 2), (3, 1), (5, 0)])
def test_relations_out_of_reach_are_counted(distance, expected):
    first, second, third = Span(5, 9), Span(15, 19), Span(25, 29)
    relations = [Relation(first, second, "near"), Relation(third, first, "near"), Relation(second, third, "near")]
    document = Document("1", "Word word end. Word word end.", [first, second, third], relations)
    assert create_featurizer(distance).count_unreachable([document]) == expected

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indicator_bert import Span
from indicator_bert.extraction.text_normalization import NormalizedText


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("infec-\r\n  tion", "infection"),
        ("INFEC-\nTION", "INFECTION"),
        ("in\u00adfec\u00ad\ntion", "infection"),
        ("some-\nthing", "something"),
        ("drug-\nresistant", "drug-resistant"),
        ("COVID-\n19", "COVID-19"),
        ("anti-\nNazi", "anti-Nazi"),
        ("a -\nb", "a - b"),
        ("me\u0302le\u0301e", "mêlée"),
        ("two  spaces,\ta tab, 5 \u212b and well-known", "two  spaces,\ta tab, 5 \u212b and well-known"),
    ],
)
def test_normalized_text(text, expected):
    assert NormalizedText(text, "en").text == expected


WORDS = st.lists(st.sampled_from(["ab", "e\u0301", "c-\nd", "c-\r\n d", "x\u00ady", "😀"]), min_size=1, max_size=3)


@given(st.lists(st.tuples(WORDS.map("".join), st.sampled_from([" ", "\n", " \r\n  "])), max_size=8))
def test_word_spans_map_in_both_directions(words):
    text, expected = "", []
    for word, separator in words:
        expected.append(Span(len(text), len(text) + len(word)))
        text += word + separator
    normalized = NormalizedText(text)
    spans = [Span(*match.span()) for match in re.finditer(r"\S+", normalized.text)]
    assert [normalized.to_original(span) for span in spans] == expected
    assert [normalized.to_normalized(span) for span in expected] == spans

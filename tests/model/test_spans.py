import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from indicator_bert import Example, InputError, Span
from indicator_bert.model.markup import parse_markup, write_markup
from indicator_bert.model.records import read_record
from support.annotations import FIRE, get_mentions


def read_example(record):
    return read_record(record, "1")[0]


@pytest.mark.parametrize(
    "tagged",
    [
        "The <E1>fire</E1> was caused by <E2>fuel</E2>.",
        "The [E1]fire[/E1] was caused by [e2]fuel[/e2].",
        "The < e1 >fire< / e1 > was caused by <e2> fuel</e2 >.",
        "The <e1> fire </e1> was caused by <e2>fuel</e2>.",
        "The << fire >> was caused by [[ fuel ]].",
        "The <<fire>> was caused by [[fuel]].",
    ],
)
def test_tag_styles_give_the_same_example(tagged):
    assert (
        read_example(tagged)
        == read_example(FIRE)
        == Example("1", "The fire was caused by fuel.", Span(4, 8), Span(23, 27))
    )


@pytest.mark.parametrize(
    ("tagged", "expected", "repairs"),
    [
        ("<e1>oak <e2></e1>table </e2>", ("oak", "table"), {"crossed tags"}),
        ("<e2>oak <e1></e2>table </e1>", ("table", "oak"), {"crossed tags"}),
        ("<e1>Rust</e2> ate the <e2>gate</e1>", ("Rust", "gate"), {"closing tags exchanged"}),
        ("<e1>Ice</e1> melts and <e1>rust</e1> ate <e2>it</e2>", ("rust", "it"), {"entity tagged more than once"}),
        ("<e1>Rust</e1> ate the <e1></e1><e2>gate</e2>", ("Rust", "gate"), {"entity tagged more than once"}),
        ("The <e1>potter</e1>'s <e2>wheel</e2>", ("potter", "wheel"), set()),
        ("<e1>کتاب</e1>ش در <e2>کیف</e2> بود", ("کتاب", "کیف"), set()),
        ("<e2><e1>Shiraz</e1> University</e2>", ("Shiraz", "Shiraz University"), set()),
        ("[[ Salt ]] >> sugar in << brine >>", ("brine", "Salt"), set()),
        ("<< [[1]]-ol >> binds [[ [3H]x ]]", ("[[1]]-ol", "[3H]x"), set()),
        ("<e1>Estrone</e1> [E1] gives <e2>estradiol</e2> [E2]", ("Estrone", "estradiol"), set()),
    ],
)
def test_tags_are_read_and_repairs_are_named(tagged, expected, repairs):
    example, actual_repairs = read_record(tagged, "1")
    assert (get_mentions(example), actual_repairs) == (expected, repairs)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("<e1>Rust ate the <e2>gate</e2>", "missing </e1>"),
        ("<e1>Rust</e1> ate the <e2>gate", "missing </e2>"),
        ("Rust</e1> ate the <e2>gate</e2>", "Add <e1>"),
        ("<e1>Rust</e1> ate the gate", "<e2> is missing"),
        ("The kettle released steam.", "<e1>fire</e1>.*extract"),
        ("<e1></e1> ate the <e2>gate</e2>", "e1 is empty"),
        ("<e1>\u200c</e1> ate the <e2>gate</e2>", "e1 is empty"),
        ("<e1>a</e1> " * 21 + "<e2>b</e2>", "limit"),
        ("word " * 5000 + FIRE, "limit is 20,000"),
        ("\ud83d " + FIRE, "half of a character"),
        ({"text": "Art is art.", "head": "is", "tail": "ART"}, "occurs 2 times"),
        ({"text": "The art of art.", "head": "art", "tail": "of"}, "occurs 2 times"),
        ({"text": "The cart fell.", "head": "art", "tail": "fell"}, "whole word"),
        ({"text": "Rust ate it", "head": "Rust", "head_start": 1, "tail": "it"}, "are 'ust ', not 'Rust'"),
        ({"text": "Rust ate it", "head": {"start": 0, "end": 4}, "tail": {"start": 9, "end": 12}}, "does not fit"),
        ({"text": "Rust ate it", "head": {"start": 0, "end": 4}, "tail": {"start": 0, "end": 4}}, "same span"),
        ({"token": ["Rust", "ate", "it"], "h": {"pos": [0, 4]}, "t": {"pos": [9, 11]}}, "not character offsets"),
        ({"token": ["a", "b", "c"], "h": {"name": "a", "pos": [0, 1]}, "t": {"name": "b", "pos": [2, 3]}}, "not 'b'"),
        ({"text": FIRE, "label": "a", "relation": "b"}, "--label_column"),
        ({"text": FIRE, "e1": "fuel", "e2": "fire"}, "the tags mark 'fire'"),
        ({"tokens": ["a", "b", "c"], "head": {"start": 0, "end": 1}, "tail": {"start": 2, "end": 2}}, "may or may not"),
        ({"phrase": FIRE}, "--text_column"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_ambiguous_input_is_refused_with_its_cause(record, message):
    with pytest.raises(InputError, match=message):
        read_example(record)


@pytest.mark.parametrize(
    ("text", "head", "tail", "spans"),
    [
        ("The cart held art.", "art", "cart", (Span(14, 17), Span(4, 8))),
        ("Rust ate the gate", "rust", "gate", (Span(0, 4), Span(13, 17))),
        ("铁锈吃掉了大门", "铁锈", "大门", (Span(0, 2), Span(5, 7))),
        ("Zoe\u0308 left the café", "Zoë", "cafe\u0301", (Span(0, 4), Span(14, 18))),
    ],
)
def test_a_mention_without_an_offset_is_a_whole_word(text, head, tail, spans):
    example = read_example({"text": text, "head": head, "tail": tail})
    assert (example.head, example.tail) == spans


def test_offsets_win_over_tags_that_are_part_of_the_text():
    example = read_example({"text": "<e1> is a tag", "head": {"start": 0, "end": 4}, "tail": {"start": 10, "end": 13}})
    assert get_mentions(example) == ("<e1>", "tag")


def test_tags_win_over_offsets_that_describe_the_same_entities():
    assert read_example(
        {"text": FIRE, "head_start": 4, "head_end": 8, "tail_start": 23, "tail_end": 27}
    ) == read_example(FIRE)


LETTERS = st.characters(categories=("L", "N", "So", "Mn", "Pd"))


@given(st.lists(st.text(LETTERS, min_size=1, max_size=4), min_size=2, max_size=6), st.data())
def test_spans_survive_tagging_in_any_script(words, data):
    text = " ".join(words)
    offsets = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    head, tail = (Span(*data.draw(offsets), entity_type).trim(text) for entity_type in ("A", None))
    assume(head.start < head.end and tail.start < tail.end and head[:2] != tail[:2])
    assert parse_markup(write_markup(Example("1", text, head, tail)))[:3] == (text, head, tail)

import textwrap
import unicodedata

import pytest

from indicator_bert import Span
from indicator_bert.model.sentences import split_sentences

PARAGRAPH = [
    "The long delay at the northern depot was blamed by inspectors on Storm Edda and on Corvale Freight, which had "
    "moved 300 Volvo trucks to Lindau before Dr. Brandt could object.",
    "Nobody at the company answered the letters that the regional transport authority sent during March and April.",
    "Several Quercus spp. were felled.",
]


def get_sentences(text, entities=()):
    return [text[span.start : span.end] for span in split_sentences(text, entities)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("width", [60, 66, 72, 80, 100])
def test_wrapping_does_not_change_the_sentences(width, line_end):
    text = line_end.join(textwrap.wrap(" ".join(PARAGRAPH), width))
    assert [" ".join(sentence.split()) for sentence in get_sentences(text)] == PARAGRAPH


@pytest.mark.parametrize(
    "sentences",
    [
        ["The delay was caused by\nStorm Edda.", "The corro-\nsion spread to the Anglo-\nFrench line."],
        ["Notes", "Rust ate the gate."],
        ["A Survey of Corrosion in the Gates and Fences of Northern Farms", "Rust ate most gates."],
        ["Why the gates and fences of the northern farms fail so early in life", "The cause is rust."],
        ["We need:", "- nails", "- wire", "1. rope", "2. tar"],
        ["part\tcause", "gate\trust", "roof\thail"],
        ["| part | cause |", "| gate | rust |"],
        ["# Repairs to", "Gates rust."],
        [
            "Ines Brandt has managed the Corvale depot since early spring",
            "Tomas Reik has managed the Lindau depot since last autumn",
        ],
    ],
    ids=["wrapped", "title", "long title", "sentence-case title", "list", "tabs", "pipes", "heading", "rows"],
)
def test_titles_list_items_and_table_rows_end_a_sentence_but_wrapped_lines_do_not(sentences):
    assert get_sentences("\n".join(sentences)) == sentences


def test_a_text_without_capitals_is_split_at_full_stops():
    assert get_sentences("the gate rusted. the roof leaked.") == ["the gate rusted.", "the roof leaked."]


def test_decomposed_accents_give_the_same_sentences():
    text = "Émile met É. Roux at the café. Zoé stayed. Noël left."
    expected = [unicodedata.normalize("NFD", sentence) for sentence in get_sentences(text)]
    assert get_sentences(unicodedata.normalize("NFD", text)) == expected
    assert expected[-1] == "Noe\u0308l left."


def test_no_sentence_ends_inside_an_entity():
    assert get_sentences("Wow! Big Store opened. It sells hats.", [Span(0, 14)])[0] == "Wow! Big Store opened."

import random
import re
from collections import Counter

import pytest

from indicator_bert import Document, InputError, read_examples
from indicator_bert.data.alignment import FactAligner
from indicator_bert.data.facts import Fact, read_facts
from indicator_bert.data.name_matching import NameMatcher, get_name_key
from indicator_bert.data.reader import read_documents
from indicator_bert.data.source import ReadOptions
from indicator_bert.model.sentences import split_document
from support.annotations import create_workbook, format_delimited, format_json_lines, get_triples

TABLE = [["Subject", "Relation", "Object"], ["Ines Brandt", "runs", "Corvale"], ["Tomas", "Runs", "Lindau Works"]]
FACTS = [Fact("Ines Brandt", "runs", "Corvale"), Fact("Tomas", "runs", "Lindau Works")]


def align_text(facts, text, **options):
    return get_triples(FactAligner(facts, **options).align([Document("1", text)]))


def find_mentions(names, text, case_sensitive=False):
    matcher = NameMatcher([get_name_key(name, case_sensitive) for name in names], case_sensitive)
    return [text[span.start : span.end] for _, span in matcher.find_names(text)]


@pytest.mark.parametrize(
    "content",
    [
        format_delimited(TABLE),
        format_delimited([["Known facts"], [], *TABLE], delimiter=";"),
        create_workbook(TABLE),
        format_json_lines({"head": {"text": head}, "label": label, "tail": tail} for head, label, tail in TABLE[1:]),
    ],
    ids=["csv", "title row", "excel", "jsonl"],
)
def test_facts_are_read_from_any_table(write, content):
    assert list(read_facts(write(content))) == FACTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ines,runs,Corvale\n", "No header row names a head column"),
        ("head,relation,tail\nInes,,Corvale\n", "line 2: The fact has no label"),
        ("head,relation,tail\n", "has no facts"),
    ],
)
def test_an_invalid_table_of_facts_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        list(read_facts(write(content)))


def test_fact_columns_can_be_named(write):
    options = ReadOptions(columns={"head": "who", "label": "how", "tail": "what"})
    assert list(read_facts(write(format_delimited([["who", "how", "what"], *TABLE[1:]])), options)) == FACTS


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["art"], "The cart held art.", ["art"]),
        (["New York", "New York Times", "Times"], "The New York Times left New York.", ["New York Times", "New York"]),
        (["Old Mill", "Mill Lane Farm"], "Old Mill Lane Farm", ["Mill Lane Farm"]),
        (["New", "New York"], "A New Yorker", ["New"]),
        (["ines_brandt"], "By Ines\r\nBrandt.", ["Ines\r\nBrandt"]),
        (["Vale, Inc."], "At Vale , Inc . today", ["Vale , Inc ."]),
        (["Café", "Strasse"], "🌊 Straße cafe\u0301 cafe", ["Straße", "cafe\u0301"]),
        (["علی"], "علي و علیرضا", ["علي"]),
        (["नद"], "नदी", []),
        (["水车", "河"], "河水推动水车", ["河", "水车"]),
    ],
)
def test_names_match_as_whole_words_longest_first(names, text, expected):
    assert find_mentions(names, text) == expected


def test_case_sensitive_matching_ignores_other_letter_cases():
    assert find_mentions(["US"], "Tell us about the US.", case_sensitive=True) == ["US"]


def test_single_word_names_match_as_a_regular_expression_does():
    generator = random.Random(0)
    for _ in range(200):
        text = "".join(generator.choices(["a", "b", "é", "İ", "ß", " ", "\n", "-", "🌊"], k=30))
        assert find_mentions(["a", "ab", "é"], text) == re.findall(r"\b(?:a|ab|é)\b", text)


def test_a_sentence_needs_both_names_and_other_pairs_are_negatives():
    text = "Ines Brandt founded Corvale. Corvale grew. Tomas left. Tomas visited Corvale."
    assert align_text(FACTS, text) == [
        ("Ines Brandt", "Corvale", "runs"),
        ("Corvale", "Ines Brandt", "no_relation"),
        ("Tomas", "Corvale", "no_relation"),
        ("Corvale", "Tomas", "no_relation"),
    ]


def test_negatives_have_the_types_of_some_fact():
    facts = [fact._replace(head_type="PER", tail_type="ORG") for fact in FACTS]
    assert align_text(facts, "Tomas met Ines Brandt at Corvale.") == [
        ("Ines Brandt", "Corvale", "runs"),
        ("Tomas", "Corvale", "no_relation"),
    ]


def test_a_symmetric_fact_has_no_reverse_negative():
    facts = [Fact("Ines", "spouse", "Tomas")]
    assert align_text(facts, "Tomas married Ines.", symmetric_labels=["spouse"]) == [("Ines", "Tomas", "spouse")]


@pytest.mark.parametrize(("ratio", "expected"), [(0, 0), (0.5, 5), (2, 20), (float("inf"), 110)])
def test_negatives_are_bounded_by_the_ratio(ratio, expected):
    text = "Tomas visited Corvale. " * 50 + "Ines Brandt founded Corvale. " * 10
    labels = Counter(label for *_, label in align_text(FACTS, text, negative_ratio=ratio))
    assert labels == Counter(runs=10, no_relation=expected)


def test_a_corpus_without_any_fact_is_refused():
    with pytest.raises(InputError, match="None of the 1 sentences"):
        align_text(FACTS, "Tomas visited Corvale.")


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_chunks_of_a_plain_text_have_the_same_sentences(write, separator):
    sentences = [f"Pump {number} feeds the tank that stands behind the old mill." for number in range(20_000)]
    documents = read_documents(write(separator.join(sentences)), chunk_length=30_000)
    assert len(documents) > 3
    assert [
        document.text[start:end] for document in documents for start, end, _ in split_document(document)
    ] == sentences


def test_align_writes_training_rows_with_bags_and_a_summary(cli, write):
    facts, corpus = write(format_delimited(TABLE), "facts.csv"), write("Ines Brandt founded Corvale. " * 2)
    result = cli("align", facts, corpus, "--negative_ratio", "0", "--output_file", "rows.jsonl")
    examples = read_examples("rows.jsonl", needs_labels=True)
    assert get_triples(examples) == [("Ines Brandt", "Corvale", "runs")] * 2
    assert {example.bag for example in examples} == {"Ines Brandt | Corvale"}
    assert result.err.splitlines()[2].split() == ["2", "1", "2", "runs"]


def test_align_cannot_overwrite_its_input(cli, write):
    corpus = write("Ines Brandt founded Corvale.")
    assert cli("align", write(format_delimited(TABLE), "facts.csv"), corpus, "--output_file", corpus).status == 1
    assert corpus.read_text() == "Ines Brandt founded Corvale."

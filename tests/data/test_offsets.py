"""Offset conventions: a file gives its true spans or an error, never other spans."""

import json
import random

import pytest

from indicator_bert import InputError, read_examples
from indicator_bert.data.reader import DocumentReader, ExampleReader, read_documents
from indicator_bert.data.source import ReadOptions
from support.annotations import (
    create_doccano,
    create_document_record,
    create_label_studio,
    create_prodigy,
    find_entities,
    format_brat,
    format_delimited,
    format_json_lines,
    get_mentions,
)

HEADER = ["text", "head_start", "head_end", "tail_start", "tail_end"]
SPACED_WORDS = ["mill", "river", "I", "cafe\u0301", "re\u0301sume\u0301", "آسیاب", "नदी", "B12", "Oslo"]
UNSPACED_WORDS = ["水车", "河", "磨坊主", "東京"]
SEPARATORS = [" ", " ", ", ", "\r\n", " 🌊 ", "\r\n\r\n", " 🌾🌾"]


def encode_entities(text, entities, convention):
    def encode_offset(offset):
        prefix = text[:offset].replace("\r\n", "\n") if "crlf" in convention else text[:offset]
        return len(prefix.encode("utf-16-le")) // 2 if "utf16" in convention else len(prefix)

    decrement = 1 if "inclusive" in convention else 0
    return [(encode_offset(start), encode_offset(end) - decrement, name) for start, end, name in entities]


def generate_document(generator, number, words):
    text, entities = f"{number}: ", []
    for word in generator.choices(words, k=8):
        entities.append((len(text), len(text) + len(word), "THING"))
        text += word + generator.choice(SEPARATORS if words is SPACED_WORDS else ["", "", "，", "\r\n", "🌊"])
    return text, sorted(generator.sample(entities, 2))


def write_layout(directory, layout, documents, convention):
    directory.mkdir()
    relations, records, rows = [(0, 1, "near")], [], [HEADER]
    for number, (text, true_entities) in enumerate(documents):
        entities = encode_entities(text, true_entities, convention)
        mentions = [text[start:end] for start, end, _ in true_entities]
        if layout == "brat":
            (directory / f"{number:03}.txt").write_bytes(text.encode())
            (directory / f"{number:03}.ann").write_bytes(format_brat(entities, relations, mentions).encode())
        rows.append([text, *entities[0][:2], *entities[1][:2]])
        records.append(
            {
                "doccano": create_doccano(text, entities, relations),
                "prodigy": create_prodigy(text, entities, relations),
                "label-studio": create_label_studio(text, entities, relations, mentions),
                "documents": create_document_record(text, entities, relations),
                "opennre": {"text": text, "h": {"pos": entities[0][:2]}, "t": {"pos": entities[1][:2]}},
            }.get(layout)
        )
    if layout == "brat":
        return directory
    (directory / "data").write_bytes(
        (format_delimited(rows) if layout == "csv" else format_json_lines(records)).encode()
    )
    return directory / "data"


@pytest.mark.parametrize("convention", ["", "utf16", "crlf", "utf16,crlf", "inclusive", "utf16,inclusive"])
@pytest.mark.parametrize("layout", ["doccano", "prodigy", "label-studio", "documents", "brat", "csv", "opennre"])
def test_generated_files_give_the_true_spans_or_an_error(tmp_path, layout, convention):
    generator = random.Random(f"{layout} {convention}")
    for trial, document_count in enumerate([1, 1, 1, 1, 2, 2, 3, 3, 15, 15]):
        # Without spaces or mentions, nothing distinguishes an inclusive end from a shorter entity.
        words = UNSPACED_WORDS if trial % 2 and "inclusive" not in convention else SPACED_WORDS
        documents = [generate_document(generator, number, words) for number in range(document_count)]
        path = write_layout(tmp_path / str(trial), layout, documents, convention)
        expected = [(text, [entity[:2] for entity in entities]) for text, entities in documents]
        try:
            actual = read_documents(path)
        except InputError:
            assert document_count < 15 or words is UNSPACED_WORDS
            actual = read_documents(path, offsets=convention or "characters")
        assert [(document.text, [span.offsets for span in document.entities]) for document in actual] == expected


@pytest.mark.parametrize(
    ("text", "convention", "description"),
    [
        ("Log\r\nTuesday\r\n\r\nThe turbine drives the pump.", "crlf", "CRLF as one character"),
        ("🌊🌊 The turbine drives the pump.", "utf16", "UTF-16 code units"),
    ],
)
def test_other_units_are_repaired_and_reported(text, convention, description):
    entities = encode_entities(text, find_entities(text, "turbine", "pump"), convention)
    reader = ExampleReader([create_doccano(text, entities, [(0, 1, "drives")])], ReadOptions())
    example, _ = reader
    assert get_mentions(example) == ("turbine", "pump")
    assert reader.report.counts == {f"repaired, offsets that count {description}": 1}


def test_a_few_inclusive_ends_are_refused_with_the_likely_cause(write):
    path = write(format_delimited([HEADER, ["The turbine drives the pump.", 4, 10, 23, 26]]))
    with pytest.raises(InputError, match=r"2 of 2 entities split a word.*probably inclusive"):
        read_examples(path)


def test_many_inclusive_ends_are_repaired(write):
    path = write(format_delimited([HEADER, *[["The turbine drives the pump.", 4, 10, 23, 26]] * 10]))
    assert set(map(get_mentions, read_examples(path))) == {("turbine", "pump")}


def test_token_indices_given_as_character_offsets_are_refused():
    with pytest.raises(InputError, match=r"split a word.*token indices"):
        read_examples([{"text": "Yesterday hail dented the roof", "h": {"pos": [1, 2]}, "t": {"pos": [4, 5]}}])


def test_rare_split_words_are_kept(write):
    rows = [HEADER, ["The teapot fell.", 4, 7, 7, 10], *[["The lid fell.", 4, 7, 8, 12]] * 30]
    assert get_mentions(read_examples(write(format_delimited(rows)))[0]) == ("tea", "pot")


def test_one_document_with_shifted_offsets_is_refused():
    text = "Copper, silver, nickel, cobalt"
    entities = find_entities(text, "Copper", "silver", "nickel", "cobalt")
    records = [create_doccano(f"{text} {number}", entities, []) for number in range(20)]
    with pytest.raises(InputError, match="row 21: 4 of 4 entities split a word"):
        read_examples([*records, create_doccano("Pure" + text, entities, [])])


def test_ambiguous_offsets_in_a_script_without_spaces_need_the_option():
    record = create_doccano("🌊河水推动水车转动", [(2, 4, "A"), (6, 8, "B")], [(0, 1, "drives")])
    with pytest.raises(InputError, match="could count characters or UTF-16"):
        read_examples([record])
    assert get_mentions(read_examples([record], offsets="utf16")[0]) == ("河水", "水车")


def test_printed_documents_are_never_ambiguous():
    record = create_doccano("🌊河水推动水车转动", [(1, 3, "A"), (5, 7, "B")], [(0, 1, "drives")])
    documents = list(DocumentReader([record], ReadOptions(offsets="characters")))
    assert read_documents([json.loads(json.dumps(documents[0].to_dict()))]) == documents


def create_tacred(tokens, *indices):
    return {"token": tokens.split()} | dict(
        zip(["subj_start", "subj_end", "obj_start", "obj_end"], indices, strict=True)
    )


@pytest.mark.parametrize(("indices", "decision"), [((0, 1, 3, 3), "inclusive"), ((0, 2, 3, 4), "exclusive")])
def test_token_ends_are_detected_and_reported(indices, decision):
    reader = ExampleReader([create_tacred("Ines Brandt left Corvale this year .", *indices)], ReadOptions())
    assert list(map(get_mentions, reader)) == [("Ines Brandt", "Corvale")]
    assert reader.report.counts == {f"rows whose token ends were read as {decision}": 1}


def test_undecidable_token_ends_need_the_option():
    rows = [create_tacred("the old mill drives a small pump well", 1, 2, 5, 6)]
    with pytest.raises(InputError, match="--offsets inclusive"):
        read_examples(rows)
    assert get_mentions(read_examples(rows, offsets="inclusive")[0]) == ("old mill", "small pump")


def test_an_unknown_convention_is_refused():
    with pytest.raises(InputError, match="--offsets is 'bytes'"):
        ReadOptions(offsets="bytes")

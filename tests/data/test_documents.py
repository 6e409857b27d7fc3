"""Annotated documents as examples, and any source as documents."""

import json

import pytest

from indicator_bert import Document, InputError, Span, read_examples
from indicator_bert.data.reader import DocumentReader, ExampleReader, read_documents
from indicator_bert.data.source import ReadOptions
from indicator_bert.model.documents import Relation
from support.annotations import (
    FIRE,
    create_doccano,
    create_document_record,
    create_label_studio,
    create_prodigy,
    find_entities,
    format_brat,
    format_json_lines,
    get_triples,
)

TEXT = "Notes\nRust ate the gate near the barn. Frost came, e.g. at night."
ENTITIES = [(6, 10, "CAUSE"), (19, 23, "THING"), (33, 37, "THING"), (39, 44, "CAUSE")]
MENTIONS = ["Rust", "gate", "barn", "Frost"]
RELATIONS = [(0, 1, "eats")]
EXPECTED = [("Rust", "gate", "eats"), ("Rust", "barn", "no_relation")]
DOCCANO = create_doccano(TEXT, ENTITIES, RELATIONS)


def write_brat(write, lines, text=TEXT):
    write(text, "doc.txt")
    entity_lines = format_brat(ENTITIES, [], MENTIONS).splitlines()
    return write("\r\n".join([*lines, *entity_lines, "#1\tAnnotatorNotes T0\tfine"]), "doc.ann").parent


@pytest.mark.parametrize(
    "export",
    [
        DOCCANO,
        create_prodigy(TEXT, ENTITIES, RELATIONS),
        create_document_record(TEXT, ENTITIES, RELATIONS),
        [create_label_studio(TEXT, ENTITIES, RELATIONS, MENTIONS)],
        [create_label_studio(TEXT, ENTITIES, [(1, 0, "eats")], direction="left")],
    ],
)
def test_an_export_gives_its_relations_and_negatives_of_the_same_types(write, export):
    examples = read_examples(write(json.dumps(export)))
    assert get_triples(examples) == EXPECTED
    assert {(example.text, example.head.type, example.tail.type, example.document_id) for example in examples} == {
        ("Rust ate the gate near the barn.", "CAUSE", "THING", "1")
    }


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    "lines", [["R1\teats Arg1:T0 Arg2:T1\t"], ["E1\tCAUSE:T0 eats2:T1"], ["R1\teats Arg1:E1 Arg2:T1", "E1\tCAUSE:T0"]]
)
def test_brat_relations_and_event_arguments_are_read(write, lines, text):
    assert get_triples(read_examples(write_brat(write, lines, text))) == EXPECTED


@pytest.mark.parametrize(
    ("lines", "text", "message"),
    [(["R1\teats Arg1:T0 Arg2:T9"], TEXT, "doc.ann, line 1: .*T9"), ([], "X" + TEXT, "doc.ann: Characters 6 to 10")],
)
def test_an_invalid_brat_annotation_is_named(write, lines, text, message):
    with pytest.raises(InputError, match=message):
        read_examples(write_brat(write, lines, text))


def test_nested_brat_fragments_extend_to_their_last_character(write):
    directory = write_brat(write, ["T7\tTHING 15 37;19 23\tthe gate near the barn gate", "R1\teats Arg1:T0 Arg2:T7"])
    assert get_triples(read_examples(directory))[0] == ("Rust", "the gate near the barn", "eats")


def test_a_brat_text_without_annotations_is_reported_and_gives_no_negatives(write):
    directory = write_brat(write, ["R1\teats Arg1:T0 Arg2:T1"])
    write("Hail dented the roof.", "new.txt")
    reader = DocumentReader(directory, ReadOptions())
    assert list(reader)[1] == Document("new", "Hail dented the roof.", None)
    assert reader.report.counts == {"text files without an .ann file, so not annotated": 1}
    assert get_triples(read_examples(directory)) == EXPECTED


def test_brat_configuration_declares_symmetric_labels(write):
    write("[relations]\nnear\tArg1:THING, Arg2:THING, <REL-TYPE>:symmetric-transitive\n", "annotation.conf")
    reader = ExampleReader(write_brat(write, ["R1\tnear Arg1:T1 Arg2:T2"]), ReadOptions())
    assert get_triples(reader) == [("gate", "barn", "near")]
    assert reader.symmetric_labels == ["near"]


@pytest.mark.parametrize(
    ("options", "expected"), [([], ["near", "no_relation"]), (["--symmetric_labels", "NEAR"], ["near"])]
)
def test_a_symmetric_label_has_no_reverse_negative(cli, write, options, expected):
    result = cli("convert", write(json.dumps(create_doccano(TEXT, ENTITIES, [(1, 2, "near")]))), *options)
    assert [json.loads(line)["label"] for line in result.out.splitlines()] == expected


def test_a_misspelt_symmetric_label_is_refused(cli, write):
    result = cli("convert", write(json.dumps(DOCCANO)), "--symmetric_labels", "eat")
    assert (result.status, result.out) == (1, "")
    assert "'eat' is not among the labels" in result.err


def test_label_studio_text_is_the_field_that_was_annotated():
    task = create_label_studio(TEXT, ENTITIES, RELATIONS, field="title")
    task["data"] |= {"text": "An unrelated paragraph that is long enough for every offset.", "document_id": "memo"}
    examples = read_examples([task])
    assert get_triples(examples) == EXPECTED
    assert examples[0].document_id == "memo"


def test_a_label_studio_mention_may_have_an_escaped_line_break():
    text = "Rust ate the iron\ngate."
    task = create_label_studio(text, [(0, 4, "A"), (13, 22, "B")], RELATIONS, ["Rust", "iron\\ngate"])
    assert get_triples(read_examples([task])) == [("Rust", "iron\ngate", "eats")]


def test_a_label_studio_task_with_a_file_address_is_refused():
    with pytest.raises(InputError, match="address of a file"):
        read_examples([create_label_studio("/data/upload/3/a-rather-long-name-of-a-file.txt", ENTITIES, RELATIONS)])


def test_repeated_annotations_of_a_text_are_merged():
    tasks = [create_prodigy(TEXT, ENTITIES, [relation]) for relation in [(0, 1, "eats"), (0, 2, "spares")]]
    assert get_triples(read_examples(tasks)) == [EXPECTED[0], ("Rust", "barn", "spares")]
    assert len(read_documents(tasks)) == 1


def test_a_document_without_relations_gives_negatives_and_is_counted():
    reader = ExampleReader([create_doccano(TEXT + " More.", ENTITIES, []), DOCCANO], ReadOptions())
    assert get_triples(reader)[:2] == [("Rust", "gate", "no_relation"), EXPECTED[1]]
    assert reader.report.counts == {"documents without any relation": 1}


def test_spelling_variants_of_a_type_are_one_type():
    entities = [*ENTITIES[:2], (33, 37, " thing ")]
    assert get_triples(read_examples([create_doccano(TEXT, entities, RELATIONS)])) == EXPECTED


def test_negatives_get_the_negative_label_of_the_export():
    examples = read_examples([create_doccano(TEXT, ENTITIES, [(0, 1, "eats"), (1, 2, "No-rel")])])
    assert [example.label for example in examples] == ["eats", "No-rel", "No-rel", "No-rel"]


def test_omitted_and_second_relations_are_reported():
    records = [
        create_doccano(TEXT, ENTITIES, [(0, 1, "eats"), (0, 1, "likes"), (3, 1, "eats")]),
        create_prodigy(TEXT, ENTITIES, RELATIONS, "reject"),
    ]
    reader = ExampleReader(records, ReadOptions())
    assert get_triples(reader) == [EXPECTED[0], ("Rust", "gate", "likes"), EXPECTED[1]]
    assert reader.report.format_warnings() == [
        "input: tasks that were not accepted, left out: 1 (row 2)",
        "input: second labels of a pair, each kept as a row: 1 (row 1: likes('Rust', 'gate'))",
        "input: relations across sentences, left out: 1 (row 1: eats('Frost', 'gate'))",
    ]


def test_an_abbreviation_does_not_separate_a_pair():
    text = "Several Quercus spp. shelter the beetle."
    record = create_doccano(text, find_entities(text, "Quercus", "beetle"), [(0, 1, "hosts")])
    assert get_triples(read_examples([record]))[0] == ("Quercus", "beetle", "hosts")


def test_a_sentence_with_too_many_entities_is_refused():
    entities = [(2 * index, 2 * index + 1, "A") for index in range(101)]
    with pytest.raises(InputError, match="101 entities, and the limit is 100"):
        read_examples([create_doccano("a " * 101, entities, RELATIONS)])


@pytest.mark.parametrize("options", [[], ["--documents"]])
def test_ignore_types_removes_every_type(cli, write, options):
    path = write(json.dumps(DOCCANO))
    assert '"type": "CAUSE"' in cli("convert", path, *options).out
    output = cli("convert", path, "--ignore_types", *options).out
    assert '"eats"' in output
    assert '"type"' not in output


def test_printed_documents_have_the_documented_layout_and_read_back(cli, write):
    path = write(json.dumps(DOCCANO))
    output = cli("convert", path, "--documents").out
    assert json.loads(output) == {"id": "1"} | create_document_record(TEXT, ENTITIES, RELATIONS)
    assert read_examples(write(output, "documents.jsonl")) == read_examples(path)


def test_rows_of_one_sentence_become_one_document_without_the_negatives(write):
    rows = "eats\t<e1>Rust</e1> ate the <e2>gate</e2> today.\nOther\t<e1>Rust</e1> ate the gate <e2>today</e2>.\n"
    spans = [Span(0, 4), Span(13, 17), Span(18, 23)]
    assert read_documents(write(rows)) == [
        Document("1", "Rust ate the gate today.", spans, [Relation(spans[0], spans[1], "eats")])
    ]


def test_plain_text_files_are_unannotated_documents_with_their_line_ends(write, tmp_path):
    paths = [write("\ufeffEstrone [E1] rose.\r\nIt fell.\r\n", "a.txt"), write("Hail fell.", "b.TXT")]
    expected = [Document(str(paths[0]), "Estrone [E1] rose.\r\nIt fell.\r\n"), Document(str(paths[1]), "Hail fell.")]
    assert read_documents(tmp_path) == expected
    assert read_documents(paths[0]) == expected[:1]


@pytest.mark.parametrize(("name", "row"), [("a.tsv", "1\t{}"), ("a.csv", '1,"{}"')])
def test_a_long_cell_is_read_whole(write, name, row):
    text = "Hail fell, again. " * 10_000
    header = row.replace("1", "id").format("text")
    assert read_documents(write(f"{header}\n{row.format(text)}\n", name)) == [Document("1", text)]


def test_a_row_without_its_text_cell_is_refused(write):
    with pytest.raises(InputError, match="line 3: The row has 1 cells"):
        read_documents(write("id\ttext\n1\tHail fell.\nSnow fell.\n", "a.tsv"))


def test_skip_invalid_reports_the_documents_that_it_dropped(cli, write, tmp_path):
    invalid = create_doccano("Short", ENTITIES, RELATIONS)
    result = cli("convert", write(format_json_lines([DOCCANO, invalid]), "a.jsonl"), "--skip_invalid")
    assert "skipped documents: 1" in result.err
    entry = json.loads((tmp_path / "a.jsonl.invalid.jsonl").read_text())
    assert (entry["place"], entry["row"]) == ("line 2", invalid)


@pytest.mark.parametrize("is_default_name", [False, True])
def test_the_invalid_file_cannot_overwrite_the_input(cli, write, tmp_path, is_default_name):
    path = write(f"{FIRE}\nNo tags.\n")
    (tmp_path / "data.txt.invalid.jsonl").symlink_to(path)
    result = cli("convert", path, "--skip_invalid", *([] if is_default_name else ["--invalid_file", path]))
    assert result.status == 1
    assert path.read_text() == f"{FIRE}\nNo tags.\n"

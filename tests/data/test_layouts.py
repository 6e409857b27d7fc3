"""The layouts of research corpora, zip archives, and the layouts that are refused by name."""

import json

import pytest

from indicator_bert import InputError, read_examples
from indicator_bert.data.reader import read_documents
from indicator_bert.data.readers import archives
from support.annotations import (
    FIRE,
    create_doccano,
    create_workbook,
    create_zip,
    find_entities,
    format_brat,
    format_json_lines,
    get_triples,
)

TOKENS = ["Ines", "Brandt", "runs", "Corvale", "."]
TEXT = "Ines Brandt runs Corvale ."
ENTITIES = [(0, 11, "PER"), (17, 24, "ORG")]
EXPECTED = [("Ines Brandt", "Corvale", "runs")]
SPO = {"subject": "Ines Brandt", "predicate": "runs", "subject_type": "PER"}
LAYOUTS = {
    "SpERT": {
        "tokens": TOKENS,
        "entities": [{"type": "PER", "start": 0, "end": 2}, {"type": "ORG", "start": 3, "end": 4}],
        "relations": [{"type": "runs", "head": 0, "tail": 1}],
    },
    "CrossRE": {
        "sentence": TOKENS,
        "ner": [[0, 1, "PER"], [3, 3, "ORG"]],
        "relations": [[0, 1, 3, 3, "runs", "", False, False]],
    },
    "DyGIE": {
        "sentences": [["News"], TOKENS],
        "ner": [[], [[1, 2, "PER"], [4, 4, "ORG"]]],
        "relations": [[], [[1, 2, 4, 4, "runs"]]],
    },
    "spo_list": {"text": TEXT, "spo_list": [SPO | {"object": "Corvale", "object_type": "ORG"}]},
    "DuIE 2": {"text": TEXT, "spo_list": [SPO | {"object": {"@value": "Corvale"}, "object_type": {"@value": "ORG"}}]},
    "KLUE": {
        "sentence": TEXT,
        "subject_entity": {"word": "Ines Brandt", "start_idx": 0, "end_idx": 10, "type": "PER"},
        "object_entity": {"word": "Corvale", "start_idx": 17, "end_idx": 23, "type": "ORG"},
        "label": "runs",
    },
    "early OpenNRE": {
        "sentence": TEXT,
        "head": {"word": "Ines Brandt"},
        "tail": {"word": "Corvale"},
        "relation": "runs",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_research_layouts_give_their_relation(write, layout):
    assert get_triples(read_examples(write(json.dumps([LAYOUTS[layout]], indent=1)))) == EXPECTED


def test_given_sentence_boundaries_are_kept_through_printed_documents():
    record = LAYOUTS["CrossRE"] | {"sentence": ["Ines", "Brandt", "!", "Corvale", "."]}
    assert get_triples(read_examples([read_documents([record])[0].to_dict()])) == EXPECTED


def test_a_triple_list_is_located_by_mentions_outside_longer_names():
    text = "Lindau Works , near Lindau , hired Ines ."
    triples = [["Lindau Works", "near", "Lindau"], ["Lindau Works", "hired", "Ines"]]
    [document] = read_documents([{"text": text, "triple_list": triples}])
    assert [(head.offsets, tail.offsets) for head, tail, _ in document.relations] == [
        ((0, 12), (20, 26)),
        ((0, 12), (35, 39)),
    ]


@pytest.mark.parametrize("header", ["", "sentence\tlabel\n"])
def test_placeholders_are_the_entities(write, header):
    path = write(f"{header}@DISEASE$ follows the loss of @GENE$.\t1\n")
    assert get_triples(read_examples(path)) == [("@DISEASE$", "@GENE$", "1")]


@pytest.mark.parametrize(
    "members",
    [
        {"admin.jsonl": format_json_lines([create_doccano(TEXT, ENTITIES, [(0, 1, "runs")])]), "README.md": "Notes"},
        {
            "corpus/a.txt": TEXT,
            "corpus/a.ann": format_brat(ENTITIES, [(0, 1, "runs")], ["Ines Brandt", "Corvale"]),
            "__MACOSX/corpus/._a.ann": b"\0\5\xff",
        },
    ],
    ids=["doccano", "brat"],
)
def test_a_zip_is_read(write, members):
    assert get_triples(read_examples(write(create_zip(members), "export.zip"))) == EXPECTED


def test_a_zip_member_is_not_written_outside_the_temporary_directory(write, tmp_path):
    target = tmp_path / "escaped.txt"
    assert len(read_examples(write(create_zip({"../" * 10 + str(target)[1:]: FIRE}), "a.zip"))) == 1
    assert not target.exists()


@pytest.mark.parametrize(
    "content", [create_zip({"a.txt": " " * 2000}), create_workbook([["text"], [FIRE]])], ids=[1, 2]
)
def test_a_zip_or_workbook_past_the_size_limit_is_refused(write, monkeypatch, content):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000 bytes"):
        read_examples(write(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (create_zip({"train.txt": FIRE, "test.txt": FIRE}), "several splits"),
        (create_zip({"inner.zip": create_zip({"a.txt": FIRE})}), "archive inside an archive"),
        ("12|t|Rust and gates.\n12|a|Rust eats gates.\n", "PubTator, which is not supported"),
        ("#FORMAT=WebAnno TSV 3.3\n", "WebAnno TSV, which is not supported"),
        ('<?xml version="1.0"?>\n<document/>', "XML or HTML, which is not supported"),
        (json.dumps([{"vertexSet": [], "sents": [], "labels": []}] * 9), "DocRED's layout, which is not supported"),
        (str({"text": FIRE}), "Python literals, not JSON"),
        (str([{"text": FIRE}]), "Python literals, not JSON"),
        (json.dumps([{"text": TEXT, "annotation_id": 1, "label": [{"start": 0, "labels": ["A"]}]}]), "JSON-MIN"),
        (f"7,{FIRE},Cause\n8,{FIRE},Other", "without a header row"),
        (f'{FIRE};"Cause(e2,e1)"', "without a header row"),
    ],
    ids=range(11),
)
def test_an_unsupported_layout_gives_one_error_that_names_it(write, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_examples(write(content), skip_invalid=True)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("read_source", [read_examples, read_documents])
def test_training_on_an_export_without_relations_says_how_to_export_them(read_source):
    with pytest.raises(InputError, match=r"no relations.*JSONL\(relation\)"):
        read_source([create_doccano(TEXT, find_entities(TEXT, "Ines", "Corvale"), [])], needs_labels=True)

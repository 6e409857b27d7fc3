import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
import spacy

from indicator_bert.data.reader import read_documents
from support.extraction_helpers import TEXT, get_pair_texts, parse_output, save_classifier

FIRE = "The fire was caused by fuel."
BRAT_ANNOTATIONS = "T1\tA 4 8\tRust\nT2\tB 9 12\tate\n"


def test_documents_come_from_directories_tables_and_annotations(cli, untyped_model, write):
    Path("texts").mkdir()
    write(f"\ufeff{FIRE}", "texts/a.TXT")
    table = write(f'Reports\n\nID;Text\nx;"{FIRE}"\ny;\n', "table.csv")
    record = {"id": "z", "text": "Rust ate it.", "spans": [{"start": 0, "end": 4}, {"start": 9, "end": 11}]}
    spans = write(json.dumps(record), "spans.jsonl")
    write("Go. Rust ate it.", "brat.txt")
    brat = write(BRAT_ANNOTATIONS, "brat.ann")
    result = cli("extract", untyped_model, "texts", table, "--min_score=0", spans, brat)
    relations = parse_output(result)
    assert get_pair_texts(relations) == ["fire fuel", "fire fuel", "Rust it", "Rust ate"]
    locations = [(relation["document"], relation["head"]["start"]) for relation in relations]
    assert locations == [("texts/a.TXT", 4), ("x", 4), ("z", 0), ("brat", 4)]
    assert "documents: 5, entities: 8, pairs scored: 4, relations: 4" in result.err


def test_text_without_annotations_in_a_brat_directory_is_extracted(cli, untyped_model, write, tmp_path):
    write("Go. Rust ate it.", "a.txt")
    write(BRAT_ANNOTATIONS, "a.ann")
    write(FIRE, "b.txt")
    assert get_pair_texts(parse_output(cli("extract", untyped_model, tmp_path))) == ["Rust ate", "fire fuel"]


def test_tagged_file_gives_its_entities_and_points_to_predict(cli, untyped_model, write):
    result = cli("extract", untyped_model, write("The <e1>fire</e1> was caused by <e2>fuel</e2>."))
    assert get_pair_texts(parse_output(result)) == ["fire fuel"]
    assert "indicator-bert predict" in result.err


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        (f"{FIRE} " * 3000 + "Word " * 5000, "a.txt", [], "limit is 20,000"),
        ("café".encode("cp1252"), "a.txt", [], "--encoding"),
        ("fire".encode("utf-16-le"), "a.txt", [], "NUL"),
        ('{"text": "fire", "entities": [[0, 9]]}', "a.jsonl", [], "line 1"),
        ('{"text": "fire", "entities": "fire"}', "a.jsonl", [], "list"),
        ('{"body": "fire"}', "a.jsonl", [], "--text_column"),
        (f"id\ttext\n1\t{FIRE}\n{FIRE}\n", "a.tsv", [], "line 3"),
        (TEXT, "a.txt", ["--min_score=90"], "from 0 to 1"),
        (TEXT, "a.txt", ["--ner_model=./none"], "cannot be loaded"),
        (TEXT, "a.txt", ["--spacy_model=blank:en"], "finds no entities"),
        (TEXT, "a.txt", ["--type_map=PER=PERSON"], "knows no entity types"),
        (TEXT, "a.txt", ["--output_file=out.parquet"], ".xlsx"),
        (TEXT, "a.txt", ["--output_file=out.xlsx", "--output_format=csv"], "contradicts"),
        (TEXT, "a.txt", ["--output_dir=.", "--output_format=brat"], "not empty"),
        (TEXT, "a.txt", ["--output_file=out", "--skip_invalid", "--invalid_file=out"], "two different files"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_input_is_reported_before_any_output(cli, untyped_model, write, content, name, options, message):
    result = cli("extract", untyped_model, write(content, name), *options)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize(
    "options",
    [
        "--known_facts=a.csv",
        "--invalid_file=a",
        "--output_dir=a",
        "--output_format=brat",
        "--merge --output_format=brat",
    ],
)
def test_option_without_its_counterpart_is_a_usage_error(cli, untyped_model, write, options):
    assert cli("extract", untyped_model, write(FIRE), *options.split()).status == 2


@pytest.mark.parametrize("option", ["--output_file", "--invalid_file"])
@pytest.mark.parametrize(
    ("source", "target"),
    [("in/a.txt", "in/a.txt"), ("in", "in/a.ann"), ("in/a.ann", "in/a.txt"), ("in", "model/config.json")],
)
def test_inputs_are_never_overwritten(cli, untyped_model, write, option, source, target):
    shutil.copytree(untyped_model, "model")
    Path("in").mkdir()
    write("Go. Rust ate it.", "in/a.txt")
    write(BRAT_ANNOTATIONS, "in/a.ann")
    content = Path(target).read_bytes()
    assert "would be lost" in cli("extract", "model", source, "--skip_invalid", option, target).err
    assert Path(target).read_bytes() == content


def test_skip_invalid_continues_after_an_overlong_sentence(cli, untyped_model, write):
    long_sentence = "Word " * 5000 + "end."
    write("\n".join(map(json.dumps, [{"text": f"{long_sentence} {FIRE}"}, {"body": FIRE}])), "in.jsonl")
    result = cli("extract", untyped_model, "in.jsonl", "--skip_invalid", "--invalid_file=skipped.jsonl")
    assert get_pair_texts(parse_output(result)) == ["fire fuel"]
    assert "skipped sentences and documents: 1" in result.err
    rows = [json.loads(line)["row"] for line in Path("skipped.jsonl").read_text().splitlines()]
    assert rows == [{"body": FIRE}, {"id": "1", "text": long_sentence, "start": 0, "end": len(long_sentence)}]


def test_csv_output_escapes_formulas(cli, untyped_model, write):
    document = {"id": "@x", "text": '=cmd|"a";+1 in -2', "entities": [[0, 4], [9, 11], [15, 17]]}
    assert cli("extract", untyped_model, write(json.dumps(document), "in.jsonl"), "--output_file=out.CSV").status == 0
    with Path("out.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["head"], row["tail"]) for row in rows] == [("'=cmd", "'+1"), ("'=cmd", "'-2"), ("'+1", "'-2")]
    assert (rows[0]["document"], rows[0]["sentence"], rows[0]["tail_start"]) == ("'@x", "'" + document["text"], "9")


def test_merged_facts_are_written_to_excel_with_evidence(cli, untyped_model, write):
    write(f"{FIRE} Fire is from FUEL. The flood was caused by rain.", "a.txt")
    write("subject,relation,object\nrain,causes,flood\n", "facts.csv")
    result = cli("extract", untyped_model, "a.txt", "--merge", "--known_facts=facts.csv", "--output_file=out.xlsx")
    assert "facts: 2, new: 1" in result.err
    header, *values = openpyxl.load_workbook("out.xlsx").active.values
    rows = {row["head"].lower(): row for row in (dict(zip(header, cells, strict=True)) for cells in values)}
    assert (rows["fuel"]["count"], rows["fuel"]["new"]) == (2, True)
    columns = ("label", "tail", "new", "evidence_1", "evidence_1_document", "evidence_1_start", "evidence_2")
    expected = ["causes", "flood", False, "The flood was caused by rain.", "a.txt", 48, None]
    assert [rows["rain"][column] for column in columns] == expected


def test_brat_output_keeps_documents_without_relations(cli, untyped_model, write):
    write(f"id,text\na,{FIRE}\nb,Go.\n", "in.csv")
    assert cli("extract", untyped_model, "in.csv", "--output_format=brat", "--output_dir=out").status == 0
    first, second = read_documents("out")
    assert first.relations == [((23, 27, "Entity"), (4, 8, "Entity"), "causes")]
    assert (second.text, second.relations) == ("Go.", [])


def test_label_studio_output_is_a_json_array_of_tasks(cli, untyped_model, write):
    result = cli(
        "extract", untyped_model, write(f"id,text\na,{FIRE}\nb,Go.\n", "in.csv"), "--output_format=label-studio"
    )
    assert [task["data"]["document_id"] for task in json.loads(result.out)] == ["a", "b"]
    assert '<Relation value="causes"/>' in result.err


def test_parser_finds_nouns_for_a_persian_model_without_one(cli, encoder, write):
    config_values = {"language": "fa", "parser": None, "indicator": "none", "negative_label": "Other"}
    save_classifier(encoder, "model", ["in(e1,e2)", "in(e2,e1)", "Other"], [20, 0, 0], **config_values)
    write("کتاب در کیف بود.", "a.txt")
    assert "--parser stanza or --parser hazm" in cli("extract", "model", "a.txt").err
    nlp = spacy.blank("fa")
    nlp.add_pipe("attribute_ruler").add([[{"ORTH": {"IN": ["کتاب", "کیف"]}}]], {"POS": "NOUN"})
    nlp.to_disk("tagger")
    result = cli("extract", "model", "a.txt", "--parser=spacy", "--parser_model=./tagger")
    assert get_pair_texts(parse_output(result)) == ["کتاب کیف"]

import csv
import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from indicator_bert import Example, InputError, Span, read_examples
from indicator_bert.data.readers.hub_datasets import load_splits
from support.annotations import FIRE, create_workbook, format_delimited, get_mentions

GATE = 'Rust, "red; old", ate <e2>the gate</e2> of <e1>iron</e1>'
EXPECTED = [
    Example("1", "The fire was caused by fuel.", Span(4, 8), Span(23, 27), "Cause"),
    Example("2", 'Rust, "red; old", ate the gate of iron', Span(34, 38), Span(22, 30), "NA"),
]
TEXTS = [example.text for example in EXPECTED]
TABLES = {
    "tags": [["sentence", "relation"], [FIRE, "Cause"], [GATE, "NA"]],
    "mentions": [
        ["Label", "E1", "E2", "TEXT"],
        ["Cause", "fire", "fuel", TEXTS[0]],
        ["NA", "iron", "the gate", TEXTS[1]],
    ],
    "offsets": [
        ["ID", " Text ", "Head Start", "head_end", "tail-start", "TailEnd", "label"],
        [1, TEXTS[0], 4, 8, 23, 27, "Cause"],
        [2, TEXTS[1], 34.0, 38.0, 22.0, 30.0, "NA "],
    ],
}
LAYOUTS = {
    "clean": lambda rows: rows,
    "title rows": lambda rows: [["Labelled sentences"], [], *rows],
    "empty rows": lambda rows: [[], rows[0], [""] * len(rows[0]), rows[1], [], rows[2], [" "]],
    "empty columns": lambda rows: [["", *row, ""] for row in rows],
}


def to_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


@pytest.mark.parametrize(
    "serialize",
    [
        format_delimited,
        lambda rows: "\ufeff" + format_delimited(rows, delimiter=";", quoting=csv.QUOTE_ALL),
        lambda rows: "sep=|\n" + format_delimited(rows, delimiter="|", lineterminator="\r"),
        lambda rows: format_delimited(rows, delimiter="\t", lineterminator="\n"),
        lambda rows: "\n".join("\t".join(map(str, row)) for row in rows),
        create_workbook,
        lambda rows: create_workbook([["Notes"]], rows),
    ],
)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("table", TABLES)
def test_a_table_gives_the_same_examples_however_it_was_saved(write, table, layout, serialize):
    assert read_examples(write(serialize(LAYOUTS[layout](TABLES[table])))) == EXPECTED


@pytest.mark.parametrize(
    "serialize",
    [
        lambda rows: "\n".join(map(json.dumps, rows)),
        lambda rows: "\ufeff\r\n" + "\r\n\r\n".join(map(json.dumps, rows)),
        json.dumps,
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: json.dumps({"data": rows}, indent=2),
        lambda rows: pd.DataFrame(rows).to_parquet(),
    ],
)
@pytest.mark.parametrize("table", TABLES)
def test_records_give_the_same_examples_however_they_were_saved(write, table, serialize):
    assert read_examples(write(serialize(to_records(TABLES[table])))) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        f'1\t"{FIRE}"\r\nCause\r\nComment: not <e1>this</e1>\r\n\r\n2\t"{GATE}"\r\nNA\r\nComment:\r\n',
        f'1\t"{FIRE}"\nCause\n2\t"{GATE}"\nNA',
        f"Cause\t{FIRE}\n\nNA\t{GATE}\n",
        f"{FIRE}\tCause\n{GATE}\tNA\t\n",
        f"1\t{FIRE}\tCause\n2\t{GATE}\tNA\n",
        f"Cause\t1\t{FIRE}\nNA\t2\t{GATE}\n",
        format_delimited([["Cause", FIRE], ["NA", GATE]], delimiter="\t"),
    ],
)
def test_tagged_text_is_read_with_its_labels(write, content):
    assert read_examples(write(content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "ids", "labels"),
    [
        (f"{FIRE}\n{GATE}", ["1", "2"], [None, None]),
        (f"sentence\n{FIRE}\n{GATE}", ["1", "2"], [None, None]),
        (f's7\t"{FIRE}"\ns9\t"{GATE}"', ["s7", "s9"], [None, None]),
        (f"0\t{FIRE}\n0\t{GATE}", ["1", "2"], ["0", "0"]),
    ],
)
def test_a_leading_cell_is_detected_as_id_or_label(write, content, ids, labels):
    actual = [(example.id, example.text, example.label) for example in read_examples(write(content))]
    assert actual == list(zip(ids, TEXTS, labels, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        [
            {
                "token": ["Old", "rust", "ate", "it"],
                "h": {"name": "old rust", "pos": [0, 2]},
                "t": {"pos": [3, 4]},
                "relation": "P1",
            }
        ],
        [
            {
                "text": "Old rust ate it",
                "h": {"name": "Old rust", "pos": [0, 8]},
                "t": {"pos": [13, 15]},
                "relation": "P1",
            }
        ],
        [
            {
                "token": ["Old", "rust", "ate", "it"],
                "subj_start": 0,
                "subj_end": 1,
                "obj_start": 3,
                "obj_end": 3,
                "relation": "P1",
            }
        ],
        {"P1": [{"tokens": ["Old", "rust", "ate", "it"], "h": ["old rust", "Q1", [[0, 1]]], "t": ["it", "Q2", [[3]]]}]},
    ],
    ids=["OpenNRE", "OpenNRE with text", "TACRED", "FewRel"],
)
def test_benchmark_layouts_give_the_same_example(write, content):
    assert read_examples(write(json.dumps(content))) == [
        Example("1", "Old rust ate it", Span(0, 8), Span(13, 15), "P1")
    ]


def test_options_name_the_columns_the_sheet_the_format_and_the_encoding(write):
    rows = [["Phrase", "Kind", "label"], [FIRE, "Cause", "x"], [GATE, "NA", "y"]]
    columns = {"text": "phrase", "label": "Kind"}
    assert read_examples(write(format_delimited(rows).encode("utf-16")), columns=columns, encoding="utf-16") == EXPECTED
    assert read_examples(write(create_workbook(rows[:2], rows)), columns=columns, sheet="s1") == EXPECTED
    assert read_examples(write(f"P17\t{FIRE}"), format="label-text")[0].label == "P17"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (f"café\t{FIRE}".encode("cp1252"), "a.txt", "--encoding"),
        (FIRE.encode("utf-16"), "a.txt", "--encoding"),
        (FIRE.encode("utf-16-le"), "a.txt", "--encoding"),
        (f"phrase,kind\n{FIRE},a", "a.csv", "--text_column"),
        (f"text,label,label\n{FIRE},a,b", "a.csv", "Two columns are named 'label'"),
        (f"text,label\n{FIRE} Yes, it was,a", "a.csv", "line 2: The row has 3 cells"),
        (f'text,label\n{FIRE},a\n"{FIRE},a\n{FIRE},b', "a.csv", "line 3: The row is not valid CSV"),
        (f"{FIRE},a\ntext,label\n{FIRE},b", "a.csv", "line 1: A tagged sentence stands above"),
        (create_workbook(TABLES["tags"], TABLES["tags"]), "a.xlsx", "--sheet"),
        (b"PK\x03\x04 broken", "a.xlsx", "not an Excel workbook"),
        (b"PAR1 broken", "a.parquet", "not a whole Parquet file"),
        ('[\n{"text": "a"},\n{"text"', "a.json", "not JSON at line 3"),
        (json.dumps({"text": FIRE}) + '\n{"text": ', "a.jsonl", "line 2: This is not JSON"),
        (json.dumps({"train": [{"text": FIRE}], "test": [{"text": FIRE}]}), "a.json", "several lists"),
        (f"My sentences\n{FIRE}", "a.txt", "line 1: No entities are tagged"),
    ],
    ids=range(15),
)
def test_an_unreadable_file_is_refused_with_its_cause(write, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_examples(write(content, name))


def test_an_unbalanced_quote_affects_no_other_row(write):
    content = f'label\ttext\na\t"{FIRE}\nb\t{FIRE}\nc\t{FIRE}"\nd\t"Stop," {FIRE}'
    assert [example.label for example in read_examples(write(content))] == ["a", "b", "c", "d"]


def test_a_space_that_starts_a_cell_counts_unless_the_header_is_spaced_too(write):
    rows = [["id", "text", "head_start", "head_end", "tail_start", "tail_end"], [1, " ab cd", 1, "3,0", "4E+00", 6]]
    assert get_mentions(*read_examples(write(format_delimited(rows)))) == ("ab", "cd")
    assert read_examples(write(f'label, text\nCause, "{FIRE}"')) == EXPECTED[:1]


def test_a_cell_may_contain_a_line_break(write):
    [example] = read_examples(write(format_delimited([["text"], [f"Note:\n{FIRE}"]])))
    assert example.text == f"Note:\n{TEXTS[0]}"


def test_labels_that_differ_in_case_or_spaces_are_one():
    rows = [{"text": FIRE, "label": label} for label in ("Other", "other ", "A (e1, e2)", "a(E2,E1)", 1, 1.0)]
    assert [example.label for example in read_examples(rows)] == ["Other", "Other", "A(e1,e2)", "A(e2,e1)", "1", "1"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters='\n\t,";'), min_size=2), st.data())
def test_spans_survive_writing_and_reading_in_any_script(write, text, data):
    offsets = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    head, tail = (Span(*data.draw(offsets)).trim(text) for _ in range(2))
    assume(head.start < head.end and tail.start < tail.end and head != tail)
    example = Example("1", text, head, tail, "NA")
    table = [["text", "head_start", "head_end", "tail_start", "tail_end", "label"], [text, *head[:2], *tail[:2], "NA"]]
    assert read_examples(write(json.dumps(example.to_dict(), ensure_ascii=False))) == [example]
    assert read_examples(write(format_delimited(table)), offsets="characters") == [example]


@pytest.mark.parametrize("serialize", [create_workbook, format_delimited])
def test_a_spreadsheet_error_value_is_an_invalid_row(write, serialize):
    with pytest.raises(InputError, match="3: The column 'label' has the spreadsheet error value #N/A"):
        read_examples(write(serialize([["text", "label"], [FIRE, "Cause"], [FIRE, "#N/A"]])))


def test_an_escaped_carriage_return_in_excel_is_one_character(write):
    rows = [["text", "head_start", "head_end", "tail_start", "tail_end"], ["Log_x000D_\nRust ate iron", 5, 9, 14, 18]]
    assert get_mentions(*read_examples(write(create_workbook(rows)), offsets="characters")) == ("Rust", "iron")


def test_a_relations_column_holds_the_labels(write):
    assert read_examples(write(format_delimited([["sentence", "relations"], [FIRE, "Cause"]]))) == EXPECTED[:1]


def test_tagged_text_beside_an_empty_list_of_relations_is_an_unlabelled_row():
    [example] = read_examples([{"text": FIRE, "relations": []}])
    assert (get_mentions(example), example.label) == (("fire", "fuel"), None)


def test_a_bag_is_read_and_printed(cli, write):
    assert json.loads(cli("convert", write(format_delimited([["text", "Bag"], [FIRE, 12]]))).out)["bag"] == "12"


def test_the_label_na_of_a_csv_dataset_is_not_a_missing_value(write):
    directory = write(format_delimited(TABLES["tags"]), "train.csv").parent
    assert read_examples(load_splits(str(directory), None)["train"]) == EXPECTED


def test_an_unknown_column_role_is_refused():
    with pytest.raises(InputError, match="unknown role 'sentence'"):
        read_examples([FIRE], columns={"sentence": "Phrase"})

import csv
import math

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from indicator_bert import InputError
from indicator_bert.data import table_writer
from indicator_bert.data.table_writer import write_records, write_table


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_delimited_cells_are_never_formulas(tmp_path, name, delimiter):
    texts = ["=1+1", "\t@a", "a\r\n=b", 'say "کیف"']
    write_table([{"text": text, "score": -1.5} for text in texts], tmp_path / name, ["text", "score", "label"])
    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["text", "score", "label"]
    assert rows == [[text, "-1.5", ""] for text in ["'=1+1", "' @a", "a  =b", 'say "کیف"']]


def test_excel_cells_keep_their_text(tmp_path):
    texts = ["=1+1", "#N/A", "a\r\nb\x00\x0c\uffff", "_x000D_", " 007 ", "😀"]
    write_table([{"text": text} for text in texts], tmp_path / "out.xlsx", ["text"])
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [unescape(cell.value) for cell in cells] == texts
    assert {cell.data_type for cell in cells} == {"s"}


@pytest.mark.parametrize(("row_count", "expected"), [(0, [[]]), (2, [[0, 1]]), (5, [[0, 1], [2, 3], [4]])])
def test_rows_past_the_excel_limit_continue_on_further_sheets(tmp_path, monkeypatch, row_count, expected):
    monkeypatch.setattr(table_writer, "EXCEL_MAX_ROWS", 3)
    write_table(({"id": index} for index in range(row_count)), tmp_path / "out.xlsx", ["id"])
    sheets = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [[value for (value,) in sheet.values] for sheet in sheets] == [["id", *values] for values in expected]


def test_excel_column_has_a_drop_down_list(tmp_path):
    labels = ["Cause(e1,e2)", "=Other"]
    write_table([{"text": "a"}], tmp_path / "out.xlsx", ["text", "label"], choices={"label": labels})
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    [validation] = workbook.active.data_validations.dataValidation
    sheet_name, cell_range = validation.formula1.split("!")
    assert "B2" in validation.sqref
    assert [cell.value for cell in workbook[sheet_name][cell_range][0]] == labels


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("out.xlsx", "😀" * 16_384, "32,768 characters"),
        ("out.xlsx", math.nan, "nan"),
        ("out.csv", math.inf, "inf"),
        ("out.jsonl", math.nan, "NaN"),
        ("out.xls", "a", "Use the suffix"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_value_that_cannot_be_written_leaves_the_old_file(tmp_path, name, value, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write_records([{"value": "a"}, {"value": value}], tmp_path / name, ["value"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

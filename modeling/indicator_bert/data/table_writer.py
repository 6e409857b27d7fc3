"""Streaming output as JSON Lines, CSV, TSV or Excel. A spreadsheet never evaluates a cell as a formula."""

import csv
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, Any

from ..model.example import InputError
from .output_files import is_standard_stream, open_output, to_json

TABLE_FORMATS = ("csv", "tsv", "xlsx")
RECORD_FORMATS = ("jsonl", *TABLE_FORMATS)
# The columns that `flatten_record` adds for a record's two entities.
ENTITY_COLUMNS = [f"{role}_{key}" for role in ("head", "tail") for key in ("start", "end", "type")]
EXCEL_MAX_ROWS = 1_048_576
EXCEL_MAX_CELL_LENGTH = 32_767
_UNSUPPORTED_SUFFIXES = {
    *(".xls", ".xlsb", ".xlsm", ".ods", ".numbers", ".parquet", ".arrow", ".feather", ".orc", ".db", ".sqlite"),
    *(".bz2", ".gz", ".xz", ".zip", ".zst"),
}
_CHOICES_SHEET = "choices"
_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x85\u2028\u2029]")
# What XML forbids or normalizes, and the underscore of a literal `_xHHHH_`.
_EXCEL_ESCAPED_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

Record = Mapping[str, Any]
logger = logging.getLogger(__name__)


def get_output_format(path: Path | None, requested_format: str | None = None) -> str:
    """Return `requested_format`, or else the table format that the suffix of `path` names, or else `jsonl`.

    Raises:
        InputError: The suffix names an unsupported format, or another table format than `requested_format`.
    """
    suffix = path.suffix.lower() if path else ""
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"Cannot write {path} as a {suffix} file. Use the suffix .jsonl, .csv, .tsv or .xlsx.")
    if suffix[1:] in TABLE_FORMATS:
        if requested_format not in (None, suffix[1:]):
            raise InputError(f"--output_format {requested_format} contradicts the name {path}. Change one of them.")
        return suffix[1:]
    if requested_format == "xlsx" and is_standard_stream(path):
        raise InputError("--output_format xlsx needs an --output_file.")
    return requested_format or "jsonl"


def write_records(
    records: Iterable[Record],
    path: Path | None,
    columns: Sequence[str],
    output_format: str | None = None,
    to_row: Callable[[Record], Record] | None = None,
) -> None:
    """Write `records` as JSON Lines, or as a table of `columns`, according to `get_output_format`.

    `to_row` converts a record to a table row. The default is `flatten_record`.
    """
    if get_output_format(path, output_format) in TABLE_FORMATS:
        write_table(map(to_row or flatten_record, records), path, columns, output_format)
        return
    with open_output(path) as file:
        file.writelines(to_json(record) + "\n" for record in records)


def flatten_record(record: Record) -> dict[str, Any]:
    """Convert `{"head": {"text": "fire", "start": 4}}` to `{"head": "fire", "head_start": 4}`."""
    row: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, Mapping):
            row |= {name if key == "text" else f"{name}_{key}": item for key, item in value.items()}
        else:
            row[name] = value
    return row


def write_table(
    rows: Iterable[Record],
    path: Path | None,
    columns: Sequence[str],
    output_format: str | None = None,
    choices: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write a header and `rows` in constant memory. The file is written whole or not at all.

    Excel cells keep their text exactly, and rows past a sheet's limit continue on further sheets. In CSV and TSV, each
    control character, such as a line break, becomes one space, and an apostrophe precedes text that starts a formula.

    Args:
        rows: The cells of each row by column name. A missing or None value is an empty cell.
        path: The output file, or None for standard output.
        columns: The column names, in order.
        output_format: One of `TABLE_FORMATS`. The default is the suffix of `path`.
        choices: For Excel, the values of the drop-down list of each named column.

    Raises:
        InputError: The format is no table format, a number is not finite, or a text exceeds Excel's cell limit.
    """
    table_format = get_output_format(path, output_format)
    if table_format not in TABLE_FORMATS:
        raise InputError(f"{path} does not name a table. Use the suffix .csv, .tsv or .xlsx.")
    with open_output(path, binary=table_format == "xlsx") as file:
        if table_format == "xlsx":
            _write_excel(_select_cells(rows, columns), file, columns, choices or {})
        else:
            write_delimited(chain([columns], _select_cells(rows, columns)), file, table_format)


def _select_cells(rows: Iterable[Record], columns: Sequence[str]) -> Iterator[list[Any]]:
    for row_number, row in enumerate(rows, start=1):
        cells = [row.get(column) for column in columns]
        for column, cell in zip(columns, cells, strict=True):
            if isinstance(cell, float) and not math.isfinite(cell):
                raise InputError(f"Result {row_number} has {column}={cell}. If it is a score, train the model again.")
        yield cells


def write_delimited(rows: Iterable[Sequence[Any]], file: IO[str], table_format: str) -> None:
    """Write `rows`, the header included, to `file` as `csv` or `tsv`, escaped as `write_table` describes."""
    # Excel needs the byte order mark to read UTF-8. The quotes keep a cell whole where `;` is the list separator.
    file.write("\ufeff")
    writer = csv.writer(file, "excel-tab") if table_format == "tsv" else csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_escape_delimited_cell, row) for row in rows)


def _escape_delimited_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # One space per character keeps the offsets into the text valid.
    text = _CONTROL_CHARACTER.sub(" ", cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text


def _write_excel(
    rows: Iterator[list[Any]], file: IO[bytes], columns: Sequence[str], choices: Mapping[str, Sequence[str]]
) -> None:
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    try:
        next_row = next(rows, None)
        for sheet_number in count(1):
            sheet = _add_table_sheet(workbook, f"Sheet{sheet_number}", columns, choices)
            if next_row is not None:
                for row in chain([next_row], islice(rows, EXCEL_MAX_ROWS - 2)):
                    sheet.append([_create_excel_cell(sheet, value) for value in row])
            if (next_row := next(rows, None)) is None:
                break
            logger.warning(
                "An Excel sheet has %d rows. The table continues on Sheet%d.", EXCEL_MAX_ROWS, sheet_number + 1
            )
        if choices:
            _add_choices_sheet(workbook, choices)
    except BaseException:
        # A write-only sheet that is left open prints a traceback when it is garbage collected.
        for sheet in workbook.worksheets:
            sheet.close()
        raise
    workbook.save(file)


def _add_table_sheet(workbook: Any, title: str, columns: Sequence[str], choices: Mapping[str, Sequence[str]]) -> Any:
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    sheet = workbook.create_sheet(title)
    sheet.freeze_panes = "A2"
    for index, column in enumerate(columns, start=1):
        sheet.column_dimensions[get_column_letter(index)].width = 80 if column in ("text", "sentence") else 18
    # An inline list has at most 255 characters and no commas, so each list is a row of another sheet.
    for row_number, (column, values) in enumerate(choices.items(), start=1):
        source = f"{_CHOICES_SHEET}!$A${row_number}:${get_column_letter(max(len(values), 1))}${row_number}"
        letter = get_column_letter(columns.index(column) + 1)
        cell_range = f"{letter}2:{letter}{EXCEL_MAX_ROWS}"
        sheet.data_validations.append(DataValidation("list", source, allow_blank=True, sqref=cell_range))
    sheet.append([_create_excel_cell(sheet, column) for column in columns])
    return sheet


def _add_choices_sheet(workbook: Any, choices: Mapping[str, Sequence[str]]) -> None:
    sheet = workbook.create_sheet(_CHOICES_SHEET)
    sheet.sheet_state = "hidden"
    for values in choices.values():
        sheet.append([_create_excel_cell(sheet, value) for value in values])


def _create_excel_cell(sheet: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    from openpyxl.cell import WriteOnlyCell

    text = _EXCEL_ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
    # Excel counts UTF-16 code units, and openpyxl truncates a longer text without an error.
    if (length := len(text.encode("utf-16-le")) // 2) > EXCEL_MAX_CELL_LENGTH:
        raise InputError(
            f"The text {value[:40]!r}... needs {length:,} characters, and an Excel cell holds "
            f"{EXCEL_MAX_CELL_LENGTH:,}. Write a .jsonl or .csv file."
        )
    cell = WriteOnlyCell(sheet, text)
    # openpyxl would store `=A1` as a formula and `#N/A` as an error.
    cell.data_type = "s"
    if text.lstrip().startswith(_FORMULA_PREFIXES):
        # The cell stays text after it is edited.
        cell.quotePrefix = True
    return cell

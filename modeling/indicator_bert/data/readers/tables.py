"""Tables: delimited text, Excel and Parquet."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from ...model.columns import ColumnNames, find_columns, is_header
from ...model.example import MAX_TEXT_LENGTH, InputError
from ...model.markup import has_tags
from ...model.records import as_records
from ..source import ReadWarning, SourceRecord

DELIMITERS = "\t,;|"
MAX_HEADER_ROW = 50
MAX_CELL_LENGTH = 100_000_000
_ERROR_VALUES = frozenset(["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"])


class TableSchema(NamedTuple):
    """What identifies a table's header row: it names a column for each of `header_roles`."""

    column_names: ColumnNames
    header_roles: tuple[str, ...]

    def is_header(self, cells: Sequence[Any]) -> bool:
        """Return whether `cells` are the header row."""
        texts = [_format_cell(cell) for cell in cells]
        return not any(map(has_tags, texts)) and is_header(texts, self.column_names, self.header_roles)


def find_delimiter(sample: Sequence[str], schema: TableSchema, delimiters: str = DELIMITERS) -> str | None:
    """Return the delimiter that makes a header of the earliest line, plus a space if the header has one after each."""
    for line in sample[:MAX_HEADER_ROW]:
        rows = {
            delimiter: next(csv.reader([line[:MAX_TEXT_LENGTH]], delimiter=delimiter, skipinitialspace=True), [])
            for delimiter in delimiters
        }
        if candidates := [delimiter for delimiter, cells in rows.items() if schema.is_header(cells)]:
            delimiter = max(candidates, key=lambda candidate: len(rows[candidate]))
            # Otherwise a leading space is part of a cell's text, and offsets count it.
            return delimiter + " " if 0 < line.count(delimiter) == line.count(delimiter + " ") else delimiter
    return None


def read_delimited(lines: Iterable[str], delimiter: str, schema: TableSchema) -> Iterator[SourceRecord | ReadWarning]:
    """Yield the records of a table whose `delimiter` is as `find_delimiter` returns it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    return _read_table(_split_lines(lines, delimiter), schema)


def read_excel(file: IO[bytes], sheet_name: str | None, schema: TableSchema) -> Iterator[SourceRecord | ReadWarning]:
    """Yield the records of the sheet `sheet_name`, or of the only sheet that has a header row."""
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
            sheets = [sheet for sheet in workbook.worksheets if sheet_name in (None, sheet.title)]
            if not sheets:
                raise InputError(f"There is no sheet {sheet_name!r}. The sheets are: {', '.join(workbook.sheetnames)}.")
            table = _choose_sheet(sheets, schema)
            yield from (ReadWarning("other sheets, not read", sheet.title) for sheet in sheets if sheet is not table)
            rows = (tuple(map(_unescape_cell, row)) for row in table.values)
            yield from _read_table(number_rows(rows), schema)
    except (BadZipFile, KeyError, OSError, ParseError) as error:
        raise InputError(f"This is not an Excel workbook ({error}). Save it as .xlsx or CSV.") from None


def read_parquet(file: IO[bytes]) -> Iterator[SourceRecord]:
    """Yield the records of a Parquet file, with class indices replaced by their names."""
    from datasets import Features
    from pyarrow import ArrowException, parquet

    try:
        table = parquet.ParquetFile(file)
        records = (record for batch in table.iter_batches(batch_size=1024) for record in batch.to_pylist())
        yield from number_rows(as_records(records, Features.from_arrow_schema(table.schema_arrow)))
    except ArrowException as error:
        raise InputError(f"This is not a whole Parquet file ({error}). Save it again.") from None


def number_rows(records: Iterable[Any]) -> Iterator[SourceRecord]:
    """Yield `records` with the locations `row 1`, `row 2` and so on."""
    return (SourceRecord(f"row {number}", record) for number, record in enumerate(records, start=1))


def _choose_sheet(sheets: list[Any], schema: TableSchema) -> Any:
    for sheet in sheets:
        # Some programs state a wrong size, which would truncate the table.
        sheet.reset_dimensions()
    tables = [sheet for sheet in sheets if any(map(schema.is_header, islice(sheet.values, MAX_HEADER_ROW)))]
    if len(tables) > 1:
        names = ", ".join(sheet.title for sheet in tables)
        raise InputError(f"Several sheets have a header row: {names}. Choose one with --sheet.")
    return (tables or sheets)[0]


def _unescape_cell(cell: Any) -> Any:
    """Decode the control characters that Excel stores as `_x000D_`."""
    if not isinstance(cell, str) or "_x" not in cell:
        return cell
    from openpyxl.utils.escape import unescape

    return unescape(cell)


def _split_lines(lines: Iterable[str], delimiter: str) -> Iterator[SourceRecord]:
    """Yield rows of cells. An unbalanced quote affects only its own line: the lines after it are parsed again."""
    numbered_lines = enumerate(lines, start=1)
    pushed_back: deque[tuple[int, str]] = deque()
    consumed: list[tuple[int, str]] = []

    def read_line() -> str | None:
        entry = pushed_back.popleft() if pushed_back else next(numbered_lines, None)
        if entry is None:
            return None
        consumed.append(entry)
        return entry[1]

    delimiter, is_spaced = delimiter[0], len(delimiter) > 1
    while True:
        try:
            rows = csv.reader(iter(read_line, None), delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
            for cells in rows:
                if len(consumed) > 1 and _are_separate_rows([line for _, line in consumed], delimiter):
                    raise csv.Error("a quoted cell runs on into the next rows")
                yield SourceRecord(f"line {consumed[0][0]}", cells)
                consumed.clear()
            return
        except csv.Error as error:
            (number, line), *following_lines = consumed
            pushed_back.extendleft(reversed(following_lines))
            consumed.clear()
            if delimiter == "\t":  # Many programs write TSV without any quoting.
                yield SourceRecord(f"line {number}", line.rstrip("\r\n").split("\t"))
            else:
                remedy = 'Put a cell that has quotes in quotes, and write " as "".'
                yield SourceRecord(f"line {number}", line, f"The row is not valid CSV ({error}). {remedy}")


def _are_separate_rows(lines: list[str], delimiter: str) -> bool:
    """Return whether `lines`, which a pair of quotes joins into one row, each look like a row."""
    if sum("<e1" in line.lower() for line in lines) > 1:
        return True
    tab_counts = {line.count("\t") for line in lines}
    return delimiter == "\t" and len(tab_counts) == 1 and tab_counts != {0} and len(lines) > 2


def _read_table(rows: Iterator[SourceRecord], schema: TableSchema) -> Iterator[SourceRecord | ReadWarning]:
    header, title_rows = _find_header(rows, schema)
    columns = find_columns(tuple(header), schema.column_names)
    used_names = [name for names in columns.values() for name in names]
    if repeated := [name for name, count in Counter(header).items() if count > 1 and name in used_names]:
        raise InputError(f"Two columns are named {repeated[0]!r}. Rename or remove one.")
    for row in title_rows:
        if row.problem is None and any(has_tags(_format_cell(cell)) for cell in row.record):
            yield row._replace(problem="A tagged sentence stands above the header row. Move it below, or remove it.")
        else:
            yield ReadWarning("title rows, not read", row.location)
    width = max(index for index, name in enumerate(header) if name) + 1
    min_width = max(header.index(columns[role][0]) for role in schema.header_roles) + 1
    for row in rows:
        if row.problem:
            yield row
        elif any(map(_format_cell, row.record)):
            yield _create_record(row, header, used_names, range(min_width, width + 1))


def _find_header(rows: Iterator[SourceRecord], schema: TableSchema) -> tuple[list[str], list[SourceRecord]]:
    """Consume `rows` up to the header, and return its names and the non-empty rows above it."""
    title_rows: list[SourceRecord] = []
    for row in islice(rows, MAX_HEADER_ROW):
        if not row.problem and schema.is_header(row.record):
            return [_format_cell(cell) for cell in row.record], title_rows
        if row.problem or any(map(_format_cell, row.record)):
            title_rows.append(row)
    first_row = f" The first row is {title_rows[0].record!r:.150}." if title_rows else ""
    names = dict(schema.column_names)
    columns = ", ".join(repr(names[role]) if role in names else f"a {role} column" for role in schema.header_roles)
    options = ", ".join(f"--{role}_column" for role in schema.header_roles)
    raise InputError(f"No header row names {columns}.{first_row} Add one, or name the columns with {options}.")


def _create_record(row: SourceRecord, header: list[str], used_names: list[str], widths: range) -> SourceRecord:
    cells, width = row.record, widths[-1]
    # In Excel, whose rows are tuples, missing cells are empty and extra ones are remarks.
    if isinstance(cells, list) and len(cells) not in widths and (len(cells) < width or "".join(cells[width:]).strip()):
        remedy = "Add the missing cells, or put quotes around a cell that has a line break."
        remedy = remedy if len(cells) < width else "Put quotes around a cell's text."
        return row._replace(problem=f"The row has {len(cells)} cells, and the header {width}. {remedy}")
    record = dict(zip(header, [*cells, *[None] * width], strict=False))
    if not _ERROR_VALUES.isdisjoint(map(record.get, used_names)):
        name = next(name for name in used_names if record[name] in _ERROR_VALUES)
        problem = f"The column {name!r} has the spreadsheet error value {record[name]}. Correct the cell's formula."
        return SourceRecord(row.location, record, problem)
    return SourceRecord(row.location, record)


def _format_cell(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()

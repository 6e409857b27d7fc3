"""Lines of tagged text: SemEval's records, sentences beside an id or a label, or sentences alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ...model.example import InputError
from ...model.labels import split_label
from ...model.markup import has_tags
from ..source import SourceRecord

_COMMENT = re.compile(r'[\s"]*comment\s*:', re.IGNORECASE)
_SPREADSHEET_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# A short cell at either end of a line, joined to it by a delimiter with no space. Prose has that only in numbers.
_CELL = r'(?:[\w()/:.#-]{1,80}|"[\w()/:.#,-]{1,80}")'
_ATTACHED_CELL = re.compile(
    rf"^{_CELL}[,;|](?!\s|\d{{3}}\b)|^\d+[,;|] |(?<!\d)[,;|]{_CELL}\s*$|[.!?>][,;|] {_CELL}(?<![.!?])\s*$", re.ASCII
)


def read_tagged_text(lines: Iterable[str], sample: Sequence[str], format_name: str) -> Iterator[SourceRecord]:
    """Yield a record per sentence. `sample`, the first lines, shows where the ids and the labels are."""
    sample_rows = [cells for cells in map(_split_cells, sample) if cells]
    has_label_lines = _has_label_lines(sample_rows)
    starts_with_id = format_name == "id-text" or (
        format_name == "text" and (has_label_lines or _are_ids(_get_leading_cells(sample_rows)))
    )
    is_label_first = format_name != "id-text" and _is_label_before_id(sample_rows, format_name)
    pending: SourceRecord | None = None
    for number, line in enumerate(lines, start=1):
        if (has_label_lines and _COMMENT.match(line)) or not (cells := _split_cells(line)):
            continue
        if has_label_lines and pending and not pending.problem and "label" not in pending.record and _is_label(cells):
            pending.record["label"] = cells[0]
            continue
        if pending:
            yield pending
        pending = _create_record(f"line {number}", cells, starts_with_id, is_label_first)
    if pending:
        yield pending


def check_no_headerless_table(sample: Sequence[str]) -> None:
    """Raise `InputError` if the tagged lines of `sample` are rows of a CSV file without a header."""
    lines = [line for line in sample if has_tags(line)]
    row_count = sum("\t" not in line and bool(_ATTACHED_CELL.search(line)) for line in lines)
    if 2 * row_count > len(lines):
        raise InputError(
            f"This looks like a table without a header row: {lines[0].strip()!r:.150}. Add a header that names the "
            "columns, such as id,text,label. If each line is only a sentence, pass --format text."
        )


def _split_cells(line: str) -> list[str]:
    return list(filter(None, map(str.strip, line.split("\t"))))


def _is_comment(cells: list[str]) -> bool:
    return bool(_COMMENT.match(cells[0]))


def _is_label(cells: list[str]) -> bool:
    return len(cells) == 1 and not has_tags(cells[0]) and not _is_comment(cells)


def _has_label_lines(rows: list[list[str]]) -> bool:
    next_rows = [next_row for row, next_row in pairwise([*rows, ["", ""]]) if len(row) > 1 and not _is_comment(row)]
    return 2 * sum(_is_label(row) or _is_comment(row) for row in next_rows) >= max(len(next_rows), 1)


def _get_leading_cells(rows: list[list[str]]) -> list[str]:
    return [cells[0] for cells in rows if len(cells) > 1 and has_tags(cells[-1])]


def _are_ids(values: Sequence[str]) -> bool:
    """Ids have digits and seldom repeat. Labels have no digits, or else repeat."""
    return all(re.search(r"\d", split_label(value)[0]) for value in values) and len(set(values)) > 0.9 * len(values)


def _is_label_before_id(rows: list[list[str]], format_name: str) -> bool:
    """Return whether the first of the two cells beside a sentence is the label."""
    pairs = [others for cells in rows if len(others := [cell for cell in cells if not has_tags(cell)]) == 2]
    first_cells, second_cells = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    return not _are_ids(first_cells) and (format_name == "label-text" or _are_ids(second_cells))


def _create_record(location: str, cells: list[str], starts_with_id: bool, is_label_first: bool) -> SourceRecord:
    text_index = 0
    while text_index < len(cells) - 1 and not has_tags(cells[text_index]):
        text_index += 1
    other_cells = cells[:text_index] + cells[text_index + 1 :]
    if len(other_cells) > 2 or any(map(has_tags, other_cells[text_index:])):
        problem = "Tabs split this line into more than an id, a label and a sentence. Remove them, or add a header row."
        return SourceRecord(location, "\t".join(cells), problem)
    if len(other_cells) == 2:
        roles = ["label", "id"] if is_label_first else ["id", "label"]
    else:
        roles = ["id"] if starts_with_id and text_index else ["label"]
    record = dict(zip(roles, map(_unquote_cell, other_cells), strict=False))
    record["text"] = _unquote_cell(cells[text_index], always="id" in record)
    return SourceRecord(location, record)


def _unquote_cell(cell: str, always: bool = False) -> str:
    """SemEval puts every sentence in quotes, and leaves inner quotes unchanged. Spreadsheets double them."""
    if len(cell) < 2 or cell[0] != '"' or cell[-1] != '"':
        return cell
    if '""' in cell[1:-1] and _SPREADSHEET_QUOTED.fullmatch(cell):
        return cell[1:-1].replace('""', '"')
    return cell[1:-1] if always or '"' not in cell[1:-1] else cell

"""Reading a table of known facts."""

import logging
import unicodedata
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..model.columns import ColumnNames
from ..model.example import PERSIAN_LETTERS, InputError, check_characters
from ..model.labels import LabelNormalizer
from ..model.records import get_values_by_role, parse_name
from .readers.dispatch import read_path
from .report import MAX_REPORTED, ReadReport
from .source import ReadOptions, ReadWarning, SourceRecord

_REQUIRED_ROLES = ("head", "label", "tail")
_CHARACTER_VARIANTS = str.maketrans(PERSIAN_LETTERS | {"\u2019": "'"})

logger = logging.getLogger(__name__)


class Fact(NamedTuple):
    """A relation between two named entities, with their types if the table has them."""

    head: str
    label: str
    tail: str
    head_type: str | None = None
    tail_type: str | None = None


def normalize_name(name: str) -> str:
    """Return a key that is equal for names that differ in letter case, whitespace, Unicode form or letter variants."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name).translate(_CHARACTER_VARIANTS)
    return " ".join(name.casefold().split())


def read_facts(
    path: str | PathLike[str], options: ReadOptions | None = None, report: ReadReport | None = None
) -> Iterator[Fact]:
    """Read a table or JSON file with head, relation and tail columns, and optionally their types.

    Args:
        path: The file, or `-` for standard input.
        options: How to read it.
        report: Receives the warnings and the invalid rows. Without it, they are logged.

    Yields:
        One fact per row, with one spelling for each label.

    Raises:
        InputError: If the file has no facts, or has an invalid row and `options.skip_invalid` is false.
    """
    options = options or ReadOptions()
    should_log, report = report is None, report or ReadReport(str(path))
    has_facts = False
    try:
        for fact in _parse_rows(Path(path), options, report):
            has_facts = True
            yield fact._replace(head_type=None, tail_type=None) if options.ignore_types else fact
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if report.invalid and not (options.skip_invalid and has_facts):
        raise report.create_error(hint=has_facts)
    if not has_facts:
        raise InputError(f"{path} has no facts. Add rows with a head, a relation and a tail.")
    for line in report.format_warnings() + report.format_problems() if should_log else ():
        logger.warning(line)


def _parse_rows(path: Path, options: ReadOptions, report: ReadReport) -> Iterator[Fact]:
    normalize_label, column_names = LabelNormalizer(), options.column_names
    for item in read_path(path, options, header_roles=_REQUIRED_ROLES):
        if isinstance(item, ReadWarning):
            report.add(item)
        elif isinstance(item, SourceRecord):
            try:
                yield _parse_fact(item, column_names, normalize_label)
            except InputError as error:
                report.invalid.append(item._replace(problem=str(error)))
                if len(report.invalid) > MAX_REPORTED and not options.skip_invalid:
                    return


def _parse_fact(row: SourceRecord, column_names: ColumnNames, normalize_label: LabelNormalizer) -> Fact:
    if row.problem:
        raise InputError(row.problem)
    values = get_values_by_role(row.record, column_names) if isinstance(row.record, Mapping) else {}
    for entity in ("head", "tail"):
        # The output of `extract` and `convert` nests each entity's text and type.
        if isinstance(nested := values.get(entity), dict):
            values[entity] = nested.get("text", nested.get("name"))
            values.setdefault(f"{entity}_type", nested.get("type"))
    head, label, tail, head_type, tail_type = (_parse_cell(values.get(role), role) for role in Fact._fields)
    if not (head and label and tail):
        role = "head" if not head else "tail" if not tail else "label"
        raise InputError(f"The fact has no {role}. Fill it in, or name the column with --{role}_column.")
    return Fact(head, normalize_label(label), tail, head_type, tail_type)


def _parse_cell(value: Any, role: str) -> str | None:
    if value is None:
        return None
    name = parse_name(value, role)
    check_characters(name)
    return name

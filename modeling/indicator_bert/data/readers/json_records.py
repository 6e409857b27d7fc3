"""JSON and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...model.example import InputError
from ..source import SourceRecord


def read_json_lines(lines: Iterable[str]) -> Iterator[SourceRecord]:
    """Yield the records of each non-empty line."""
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            problem = f"This is not JSON ({_describe_error(error)}). Put one whole object on each line."
            yield SourceRecord(f"line {number}", line, problem)
        else:
            yield from _read_value(value, f"line {number}")


def read_json(lines: Iterable[str]) -> Iterator[SourceRecord]:
    """Yield the records of one JSON value."""
    try:
        value = json.loads("".join(lines))
    except (ValueError, RecursionError) as error:
        location = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(
            f"This is not JSON{location} ({_describe_error(error)}). Correct it, or export it again."
        ) from None
    return _read_value(value, "")


def is_json_object(line: str) -> bool:
    """Return whether `line` is a complete JSON object."""
    try:
        return line.lstrip().startswith("{") and isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _read_value(value: Any, location: str) -> Iterator[SourceRecord]:
    """Yield one record, the records of a list, or those of named lists."""
    prefix = f"{location}, " if location else ""
    if isinstance(value, list):
        yield from (SourceRecord(f"{prefix}item {number}", record) for number, record in enumerate(value, start=1))
    elif isinstance(value, dict) and value and all(map(_is_record_list, value.values())):
        for name, records in value.items():
            is_label = all(isinstance(record.get("h"), list) for record in records)  # FewRel
            if not is_label and len(value) > 1:
                raise InputError(f"The file holds several lists: {', '.join(value):.200}. Save each to its own file.")
            for number, record in enumerate(records, start=1):
                yield SourceRecord(f"{prefix}{name} item {number}", {"label": name, **record} if is_label else record)
    else:
        yield SourceRecord(location or "line 1", value)


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)


def _describe_error(error: Exception) -> str:
    return f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else str(error)

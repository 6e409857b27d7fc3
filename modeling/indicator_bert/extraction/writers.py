"""Relations and merged facts as JSON Lines or as a table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..data.table_writer import ENTITY_COLUMNS, Record, flatten_record, write_records
from .merging import MAX_EVIDENCE

RELATION_COLUMNS = ["document", "head", "tail", "label", "score", "indicator", "sentence", *ENTITY_COLUMNS]
_EVIDENCE_COLUMNS = [
    f"evidence_{number}{suffix}"
    for number in range(1, MAX_EVIDENCE + 1)
    for suffix in ("", "_document", "_start", "_end")
]


def write_relations(relations: Iterable[Record], path: Path | None, output_format: str | None = None) -> None:
    """Write the records of an `Extractor` to `path`, or to standard output if it is None."""
    write_records(relations, path, RELATION_COLUMNS, output_format)


def write_facts(
    facts: Iterable[Record], path: Path | None, output_format: str | None = None, has_new_column: bool = False
) -> None:
    """Write the records of `merge_relations` to `path`, or to standard output if it is None."""
    status_columns = ["new"] if has_new_column else []
    columns = ["head", "label", "tail", *status_columns, "count", "score", "head_type", "tail_type"]
    write_records(facts, path, [*columns, *_EVIDENCE_COLUMNS], output_format, _flatten_fact)


def _flatten_fact(fact: Record) -> dict[str, Any]:
    evidence = {
        f"evidence_{number}": item["sentence"] | {"document": item["document"]}
        for number, item in enumerate(fact["evidence"], start=1)
    }
    return flatten_record({**fact, **evidence})

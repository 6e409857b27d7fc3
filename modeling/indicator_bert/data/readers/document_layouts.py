"""Recognizing the JSON layouts of annotated documents."""

import re
from collections.abc import Callable
from typing import Any

from ...model.documents import RawDocument, read_document_record
from ...model.example import InputError
from ...model.markup import has_tags
from ..report import ReadReport
from ..source import ReadOptions, ReadWarning, SourceRecord, UnsupportedLayoutError
from .annotation_tools import Record, read_doccano, read_label_studio, read_label_studio_min, read_prodigy
from .research_corpora import read_dygie, read_spert, read_triple_list

# A reader takes a record, a default id, the options, and a function that reports a kind of warning.
type LayoutReader = Callable[[Record, str, ReadOptions, Callable[[str], None]], RawDocument | None]

_LAYOUT_KEYS = frozenset(
    [
        "annotations",
        "annotation_id",
        "relations",
        "entities",
        "_task_hash",
        "ner",
        "triple_list",
        "spo_list",
        "vertexSet",
    ]
)
_CLOSING_TAGS = [re.compile(rf"[<\[]\s*+/\s*+e\s*+{number}\s*+[>\]]", re.IGNORECASE) for number in (1, 2)]
_OTHER_MARKERS = re.compile(r"<< .{1,200}? >>.*\[\[ .{1,200}? \]\]|\[\[ .{1,200}? \]\].*<< .{1,200}? >>|@[A-Z_-]++\$")


def has_tagged_pair(text: Any) -> bool:
    """Return whether `text` marks two entities. Unlike `has_tags`, this is false for prose that mentions `[E1]`."""
    if not isinstance(text, str) or not has_tags(text):
        return False
    return all(pattern.search(text) for pattern in _CLOSING_TAGS) or bool(_OTHER_MARKERS.search(text[:2000]))


def find_document_reader(record: Any) -> LayoutReader | None:
    """Return the reader for the layout of `record`, or None if it is not an annotated document."""
    if not isinstance(record, dict) or _LAYOUT_KEYS.isdisjoint(record) or "head" in record or "h" in record:
        return None
    if "annotations" in record and "data" in record:
        return read_label_studio
    if "vertexSet" in record:
        return _refuse_docred
    if "annotation_id" in record and any(_has_key(value, "labels") for value in record.values()):
        return read_label_studio_min
    if isinstance(record.get("triple_list", record.get("spo_list")), list):
        return read_triple_list
    if isinstance(record.get("ner"), list) and isinstance(record.get("sentences", record.get("sentence")), list):
        return read_dygie
    return _find_span_list_reader(record)


def read_document_layout(
    row: SourceRecord, default_id: str, options: ReadOptions, report: ReadReport
) -> RawDocument | None:
    """Parse a record for which `find_document_reader` has a reader. Return None if the record is left out."""
    read_layout = find_document_reader(row.record)
    assert read_layout is not None
    try:
        return read_layout(row.record, default_id, options, lambda kind: report.add(ReadWarning(kind, row.location)))
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"This looks like {_LAYOUT_NAMES[read_layout]}, but a field or an entity is missing or malformed "
            f"({error}). Correct it, or export it again."
        ) from None


def _find_span_list_reader(record: Record) -> LayoutReader | None:
    entities, relations = record.get("entities"), record.get("relations")
    has_relations = isinstance(relations, list) and any(isinstance(relation, dict | list) for relation in relations)
    if not has_relations and _is_pair_row(record):
        return None
    if isinstance(entities, list):
        if _has_key(entities, "start_offset"):
            return read_doccano
        return read_spert if "tokens" in record and "text" not in record else _read_indexed_document
    if "_task_hash" in record or (isinstance(relations, list) and not _has_key(relations, "tail")):
        return read_prodigy
    return _read_indexed_document if has_relations else None


def _is_pair_row(record: Record) -> bool:
    return any(key in record for key in ("subj_start", "head_start", "e1")) or any(
        map(has_tagged_pair, record.values())
    )


def _has_key(value: Any, key: str) -> bool:
    return isinstance(value, list) and any(isinstance(element, dict) and key in element for element in value)


def _read_indexed_document(record: Record, default_id: str, options: ReadOptions, _: object) -> RawDocument:
    document = read_document_record(record, default_id, options.column_names, options.ignore_relations)
    if document.entities is None and not options.ignore_relations:
        raise InputError("The record has relations, but no list of entities for them to refer to. Add `entities`.")
    return document


def _refuse_docred(*_: object) -> None:
    raise UnsupportedLayoutError(
        "This is DocRED's layout, which is not supported: its relations hold between entities across a whole "
        "document. Convert it to documents with relations between mentions, as `convert --documents` prints them."
    )


_LAYOUT_NAMES: dict[LayoutReader, str] = {
    read_label_studio: "a Label Studio export",
    read_label_studio_min: "a Label Studio export",
    read_doccano: "a doccano export",
    read_prodigy: "a Prodigy export",
    read_spert: "SpERT's layout",
    read_dygie: "DyGIE's layout",
    read_triple_list: "a list of triples",
    _read_indexed_document: "an annotated document",
}

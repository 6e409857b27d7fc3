"""Parsing the records of one source into examples and documents, under one offset convention."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import batched, chain
from typing import Any, NamedTuple

from ..model.columns import find_columns
from ..model.documents import RawDocument, get_entity_list, is_document, read_document_record
from ..model.example import Example, InputError
from ..model.markup import has_entity_tags
from ..model.mentions import RawEntity, TokenEndDetector
from ..model.records import (
    ENTITY_ROLES,
    Fields,
    add_token_ends,
    create_example,
    find_markup,
    get_raw_entity,
    get_values_by_role,
    read_fields,
)
from .offsets import OffsetDetector, are_offsets_confirmed
from .readers.document_layouts import find_document_reader, has_tagged_pair, read_document_layout
from .report import MAX_REPORTED, ReadReport
from .source import ReadOptions, ReadWarning, SourceItem, SourceRecord, SymmetricLabel, UnsupportedLayoutError
from .spool import Spool

# Pickling records in batches is several times faster than one at a time.
_SPOOL_BATCH_SIZE = 64


class _UnverifiedPair(NamedTuple):
    """A row whose offsets depend on the file's convention. `entities` is None for token indices."""

    fields: Fields
    default_id: str
    entities: list[RawEntity] | None


class _UnverifiedDocument(NamedTuple):
    document: RawDocument


type _ParsedRecord = Example | RawDocument | _UnverifiedPair | _UnverifiedDocument


class RecordParser:
    """Parses records in order, and adds warnings and invalid records to `report`.

    From the first record whose offsets no mention confirms, records are spooled until the whole source has shown
    which convention it follows.
    """

    def __init__(self, options: ReadOptions, report: ReadReport, allows_plain_text: bool) -> None:
        """With `allows_plain_text`, a record without entities is a document and not an error."""
        self.declared_symmetric_labels: set[str] = set()
        self._options = options
        self._column_names = options.column_names
        self._report = report
        self._allows_plain_text = allows_plain_text
        self._offset_detector = OffsetDetector(options.offsets)
        self._token_end_detector = TokenEndDetector()
        self._record_count = 0

    def parse(self, items: Iterable[SourceItem]) -> Iterator[tuple[SourceRecord, Example | RawDocument]]:
        """Yield each valid record with its example or document, whose offsets follow Python's convention."""
        records = self._parse_items(items)
        for row, parsed in records:
            if not isinstance(parsed, Example | RawDocument):
                yield from self._parse_spooled(chain([(row, parsed)], records))
                return
            yield row, parsed

    def _parse_spooled(
        self, records: Iterable[tuple[SourceRecord, _ParsedRecord]]
    ) -> Iterator[tuple[SourceRecord, Example | RawDocument]]:
        spool: Spool[tuple[tuple[SourceRecord, _ParsedRecord], ...]] = Spool()
        for batch in batched(records, _SPOOL_BATCH_SIZE):
            spool.append(batch)
        if self.should_stop():
            return
        self._offset_detector.choose_convention()
        for row, parsed in chain.from_iterable(spool):
            try:
                yield row, self._apply_convention(row, parsed)
            except UnsupportedLayoutError:
                raise
            except InputError as error:
                self.reject(row, error)
            if self.should_stop():
                return

    def reject(self, row: SourceRecord, error: InputError) -> None:
        """Record `row` as invalid."""
        self._report.invalid.append(row._replace(problem=str(error)))

    def should_stop(self) -> bool:
        """Return whether the source is going to be refused, and enough invalid records are known for the message."""
        return len(self._report.invalid) > MAX_REPORTED and not self._options.skip_invalid

    def _parse_items(self, items: Iterable[SourceItem]) -> Iterator[tuple[SourceRecord, _ParsedRecord]]:
        for item in items:
            if isinstance(item, ReadWarning):
                self._report.add(item)
            elif isinstance(item, SymmetricLabel):
                self.declared_symmetric_labels.add(item.label)
            else:
                self._record_count += 1
                if find_document_reader(item.record):
                    item = item._replace(unit="document")
                try:
                    if (parsed := self._parse_record(item, str(self._record_count))) is not None:
                        yield item, parsed
                except UnsupportedLayoutError:
                    raise
                except InputError as error:
                    self.reject(item, error)
                if self.should_stop():
                    return

    def _parse_record(self, row: SourceRecord, default_id: str) -> _ParsedRecord | None:
        record = row.record
        if row.problem:
            raise InputError(row.problem)
        if type(record).__name__ == Example.__name__:
            return copy(record) if isinstance(record, Example) else self._parse_pair(row, record.to_dict(), default_id)
        if is_document(record):
            return read_document_record(record, default_id)
        if isinstance(record, RawDocument):
            return self._check_document(record, row)
        if row.unit == "document":
            document = read_document_layout(row, default_id, self._options, self._report)
            return document and self._check_document(document, row)
        if self._allows_plain_text and not self._is_pair(record):
            document = read_document_record(record, default_id, self._column_names, self._options.ignore_relations)
            return self._check_document(document, row)
        return self._parse_pair(row, record, default_id)

    def _is_pair(self, record: Any) -> bool:
        if not isinstance(record, Mapping):
            return isinstance(record, str) and has_tagged_pair(record)
        if get_entity_list(record) is not None:
            return False
        columns = find_columns(tuple(map(str, record)), self._column_names)
        if all(entity in columns or f"{entity}_start" in columns for entity in ENTITY_ROLES):
            values = get_values_by_role(record, self._column_names)
            if any(entity in values or f"{entity}_start" in values for entity in ENTITY_ROLES):
                return True
        return any(has_tagged_pair(record[key]) for key in columns.get("text", ()))

    def _check_document(self, document: RawDocument, row: SourceRecord) -> RawDocument | _UnverifiedDocument:
        entities = document.entities or []
        if are_offsets_confirmed(document.text, entities):
            self._offset_detector.confirmed_count += len(entities)
            return document
        self._offset_detector.add_record(document.text, entities, row.location)
        return _UnverifiedDocument(document)

    def _parse_pair(self, row: SourceRecord, record: Any, default_id: str) -> Example | _UnverifiedPair:
        fields = read_fields(record, self._column_names)
        if "inclusive_end" in fields:
            add_token_ends(self._token_end_detector, fields)
            return _UnverifiedPair(fields, default_id, None)
        has_offsets = "head_start" in fields or "head_pos" in fields
        if not has_offsets or "tokens" in fields or (has_entity_tags(fields["text"]) and find_markup(fields)):
            return self._create_example(row, fields, default_id)
        if "head" in fields and "tail" in fields:
            try:
                example = self._create_example(row, fields, default_id)
            except InputError:
                pass  # Another convention may fit. If not, the error is raised again.
            else:
                self._offset_detector.confirmed_count += len(ENTITY_ROLES)
                return example
        entities = [get_raw_entity(fields, entity) for entity in ENTITY_ROLES]
        self._offset_detector.add_record(fields["text"], entities, row.location)
        return _UnverifiedPair(fields, default_id, entities)

    def _apply_convention(self, row: SourceRecord, parsed: _ParsedRecord) -> Example | RawDocument:
        if isinstance(parsed, Example | RawDocument):
            return parsed
        if isinstance(parsed, _UnverifiedDocument):
            document = parsed.document
            return replace(document, entities=self._convert_offsets(row, document.text, document.entities or []))
        fields, default_id, entities = parsed
        if entities is None:
            fields["inclusive_end"] = self._are_token_ends_inclusive(row)
        else:
            head, tail = self._convert_offsets(row, fields["text"], entities)
            fields["head_pos"], fields["tail_pos"] = (head.start, head.end), (tail.start, tail.end)
        return self._create_example(row, fields, default_id)

    def _convert_offsets(self, row: SourceRecord, text: str, entities: list[RawEntity]) -> list[RawEntity]:
        converted = self._offset_detector.convert_record(text, entities)
        if converted != entities:
            kind = f"repaired, offsets that count {self._offset_detector.convention.describe()}"
            self._report.add(ReadWarning(kind, row.location))
        return converted

    def _are_token_ends_inclusive(self, row: SourceRecord) -> bool:
        if self._options.offsets:
            return self._offset_detector.convention.inclusive
        is_inclusive = self._token_end_detector.is_inclusive()
        if is_inclusive is None:
            raise UnsupportedLayoutError(
                "The rows do not show whether subj_end and obj_end include the last token. Pass --offsets inclusive "
                "if they do, as in TACRED, or --offsets exclusive if they do not."
            )
        kind = f"rows whose token ends were read as {'inclusive' if is_inclusive else 'exclusive'}"
        self._report.add(ReadWarning(kind, row.location))
        return is_inclusive

    def _create_example(self, row: SourceRecord, fields: Fields, default_id: str) -> Example:
        example, repairs = create_example(fields, default_id)
        for repair in sorted(repairs):
            self._report.add(ReadWarning(f"repaired, {repair}", row.location))
        return example

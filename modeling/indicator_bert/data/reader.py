"""Reading any supported source as examples or as documents. Every omission is reported."""

import logging
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from ..model.documents import Document, RawDocument, Relation
from ..model.example import Example, InputError, Span, require_types
from ..model.labels import LabelNormalizer, find_negative_label
from ..model.mentions import RawEntity
from ..model.records import as_records, is_collection
from ..model.sentences import find_sentence_starts
from .documents import TypePair, create_examples, find_annotated_negative_label
from .label_sets import parse_label_cell
from .readers.annotation_tools import NO_RELATIONS_MESSAGE
from .readers.dispatch import read_path
from .readers.tables import number_rows
from .record_parser import RecordParser
from .report import ReadReport
from .source import ReadOptions, ReadWarning, SourceItem, SourceRecord
from .spool import DocumentStore

NO_RELATION = "no_relation"
Source = str | PathLike[str] | Iterable[Any]

logger = logging.getLogger(__name__)


def read_examples(source: Source, **options: Any) -> list[Example]:
    """Read the entity pairs of a source. Repairs and skipped rows are logged as warnings.

    >>> read_examples("labels.xlsx", columns={"text": "Phrase"})

    Args:
        source: The path of a file or a brat directory, or a `Dataset`, a `DataFrame` or an iterable of rows.
        **options: The fields of `ReadOptions`.

    Returns:
        One example per row, or per entity pair of an annotated document.

    Raises:
        InputError: If the source or an option is invalid.
    """
    reader = ExampleReader(source, ReadOptions(**options))
    examples = list(reader)
    _log_report(reader.report)
    return examples


def read_documents(source: Source, **options: Any) -> list[Document]:
    """Read the annotated or plain documents of a source. Repairs and skipped records are logged as warnings.

    >>> read_documents("export.jsonl")[0].relations

    Args:
        source: The path of a file or a directory, or a `Dataset`, a `DataFrame` or an iterable of texts or records.
        **options: The fields of `ReadOptions`.

    Returns:
        The documents. `entities` is None for those that are not annotated. Rows of entity pairs with the same text
        form one document.

    Raises:
        InputError: If the source or an option is invalid.
    """
    reader = DocumentReader(source, ReadOptions(**options))
    documents = list(reader)
    _log_report(reader.report)
    return documents


class _SourceReader[Item]:
    """The state and the error handling that both readers share."""

    _allows_plain_text: bool

    def __init__(self, source: Source, options: ReadOptions, name: str = "input") -> None:
        """Prepare to read `source`. `name` stands for it in messages, unless it is a path."""
        self.options = options
        self.labels: set[str] = set()
        self.has_documents = False
        self.has_pair_rows = False
        self._items: Iterator[SourceItem]
        if isinstance(source, str | PathLike):
            self._items = read_path(Path(source), options, self._allows_plain_text)
            name = "stdin" if str(source) == "-" else str(source)
        else:
            is_single_document = self._allows_plain_text and not is_collection(source)
            self._items = number_rows(as_records([source] if is_single_document else source))
        self.report = ReadReport(name)
        self._parser = RecordParser(options, self.report, self._allows_plain_text)
        self._normalize_label = LabelNormalizer()
        self._known_types = {name for pair in options.type_pairs for name in pair}
        self._normalize_type_name = LabelNormalizer(sorted(self._known_types))
        self._document_labels: set[str] = set()
        self._store = DocumentStore()

    @property
    def symmetric_labels(self) -> list[str]:
        """The labels that the options or the source declare symmetric, in the source's spelling."""
        normalize_label = LabelNormalizer(self.labels)
        # A configuration file may declare labels that no document uses.
        declared = self.labels.intersection(map(normalize_label, self._parser.declared_symmetric_labels))
        return sorted(declared.union(map(normalize_label, self.options.symmetric_labels)))

    def __iter__(self) -> Iterator[Item]:
        """Yield the items of the source. Invalid records raise `InputError` at the end, unless they are skipped."""
        has_items = False
        try:
            for item in self._read_items():
                has_items = True
                yield item
        except InputError as error:
            raise InputError(f"{self.report.source}: {error}") from None
        if self.report.invalid and not (self.options.skip_invalid and has_items):
            raise self.report.create_error(hint=has_items or self.has_documents)
        if self.options.needs_labels and not has_items:
            lines = [f"{self.report.source} has no labelled rows.", *self.report.format_warnings()]
            raise InputError("\n".join(lines))

    def _read_items(self) -> Iterator[Item]:
        raise NotImplementedError

    def _normalize_type[Entity: (Span, RawEntity)](self, entity: Entity) -> Entity:
        """Return `entity` with the model's spelling of its type, or else the source's first spelling."""
        if entity.type is None or entity.type in self._known_types:
            return entity
        name = self._normalize_type_name(entity.type)
        self._known_types.add(name)
        return entity._replace(type=name)

    def _resolve_document(self, row: SourceRecord, raw_document: RawDocument) -> Document:
        if raw_document.entities:
            raw_document.entities = [self._normalize_type(entity) for entity in raw_document.entities]
        document = raw_document.resolve()
        document.location = row.location
        relations = (Relation(head, tail, self._normalize_label(label)) for head, tail, label in document.relations)
        document.relations = list(dict.fromkeys(relations))
        self._document_labels.update(relation.label for relation in document.relations)
        self.labels.update(relation.label for relation in document.relations)
        self.has_documents = self.has_documents or document.entities is not None
        return document

    def _register_pair(self, example: Example) -> Example:
        self.has_pair_rows = True
        if example.head.type or example.tail.type:
            example.head, example.tail = self._normalize_type(example.head), self._normalize_type(example.tail)
        return example

    def _store_document(self, document: Document, merge_key: str | None) -> None:
        if self._store.add(document, merge_key):
            self.report.add(ReadWarning("repeated documents, merged into the first", document.location))

    def _load_documents(self) -> Iterator[Document]:
        """Yield the stored documents, unless the source is going to be refused."""
        if self.report.invalid and not self.options.skip_invalid:
            return
        if self.options.needs_labels and self.has_documents and not self.labels:
            raise InputError(NO_RELATIONS_MESSAGE)
        for document in self._store:
            if self._document_labels and document.entities is not None and not document.relations:
                self.report.add(ReadWarning("documents without any relation", document.location))
            yield document


class ExampleReader(_SourceReader[Example]):
    """Yields the examples of a source, once. The attributes are complete after the iteration.

    Attributes:
        report: The warnings and the invalid records.
        labels: The labels that the source states.
        has_documents: Whether the source has annotated documents.
        has_pair_rows: Whether the source has rows of entity pairs.
    """

    _allows_plain_text = False

    def _read_items(self) -> Iterator[Example]:
        related_types: set[TypePair] = set()
        for row, parsed in self._parser.parse(self._items):
            try:
                if isinstance(parsed, Example):
                    yield self._finalize_example(self._register_pair(parsed))
                elif (document := self._resolve_document(row, parsed)).entities is not None:
                    self._store_document(document, parsed.merge_key)
                    related_types.update((head.type, tail.type) for head, tail, _ in document.relations)
            except InputError as error:
                self._parser.reject(row, error)
        # Documents come last, because their negatives depend on the relations of all of them.
        yield from self._create_document_examples(
            {(head, tail) for head, tail in self.options.type_pairs} or related_types
        )

    def _create_document_examples(self, type_pairs: set[TypePair]) -> Iterator[Example]:
        negative_label = self.options.negative_label or find_annotated_negative_label(self._document_labels)
        symmetric_labels = self.symmetric_labels
        for document in self._load_documents():
            for item in create_examples(document, type_pairs, negative_label or NO_RELATION, symmetric_labels):
                if isinstance(item, ReadWarning):
                    self.report.add(item)
                elif isinstance(item, SourceRecord):
                    self.report.invalid.append(item)
                else:
                    try:
                        yield self._finalize_example(item)
                    except InputError as error:
                        self._parser.reject(SourceRecord(document.location, item.to_dict()), error)
            if self._parser.should_stop():
                return

    def _finalize_example(self, example: Example) -> Example:
        if self.options.multi_label and example.label and example.labels is None and example.document_id is None:
            example.labels = parse_label_cell(example.label)
        if self.options.multi_label and example.labels == ():
            example.labels = (self.options.negative_label or NO_RELATION,)
        if example.labels:
            example.labels = tuple(map(self._normalize_label, example.labels))
            example.label = example.labels[0]
            self.labels.update(example.labels)
        elif example.label:
            example.label = self._normalize_label(example.label)
            self.labels.add(example.label)
        elif self.options.needs_labels:
            raise InputError(
                "The row has no label. Fill it in, name the column with --label_column, "
                "or pass --format label-text if each line starts with its label."
            )
        if self.options.ignore_types:
            example.head, example.tail = example.head._replace(type=None), example.tail._replace(type=None)
        elif self.options.type_pairs:
            require_types(example, self.options.type_pairs)
        return example


class DocumentReader(_SourceReader[Document]):
    """Yields the annotated and plain documents of a source, once. It has the attributes of `ExampleReader`.

    A pair with the negative label contributes its entities and no relation.
    """

    _allows_plain_text = True

    def _read_items(self) -> Iterator[Document]:
        for row, parsed in self._parser.parse(self._items):
            try:
                document = self._create_document(row, parsed)
            except InputError as error:
                self._parser.reject(row, error)
                continue
            if self.options.ignore_relations or (document.entities is None and self._store.is_empty):
                document.relations = []
                yield self._finalize_document(document)
            elif isinstance(parsed, Example):
                self._store.add(document, merge_key="")
            else:
                self._store_document(document, parsed.merge_key)
        if self.options.ignore_relations:
            return
        negative_label = self._find_negative_label()
        for document in self._load_documents():
            document.relations = [relation for relation in document.relations if relation.label != negative_label]
            yield self._finalize_document(document)

    def _create_document(self, row: SourceRecord, parsed: Example | RawDocument) -> Document:
        if isinstance(parsed, RawDocument):
            return self._resolve_document(row, parsed)
        parsed = self._register_pair(parsed)
        document = Document(parsed.id, parsed.text, [parsed.head, parsed.tail], [], row.location, [0])
        for label in map(self._normalize_label, filter(None, parsed.get_labels())):
            self.labels.add(label)
            document.relations.append(Relation(parsed.head, parsed.tail, label))
        return document

    def _find_negative_label(self) -> str | None:
        if self.options.negative_label is not None:
            return self._normalize_label(self.options.negative_label)
        return find_negative_label(self.labels) if self.has_pair_rows else find_annotated_negative_label(self.labels)

    def _finalize_document(self, document: Document) -> Document:
        if self.options.ignore_types and document.entities:
            document.entities = list(dict.fromkeys(entity._replace(type=None) for entity in document.entities))
            relations = (
                Relation(head._replace(type=None), tail._replace(type=None), label)
                for head, tail, label in document.relations
            )
            document.relations = list(dict.fromkeys(relations))
        # Only boundaries that segmentation would not reproduce need to be stored with the document.
        if document.sentence_starts and document.sentence_starts == find_sentence_starts(
            document.text, document.entities or ()
        ):
            document.sentence_starts = None
        return document


def _log_report(report: ReadReport) -> None:
    for line in report.format_warnings() + report.format_problems():
        logger.warning(line)

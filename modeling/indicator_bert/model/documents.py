"""`Document`, the record for annotated and plain text, and its conversion from Python objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .columns import ColumnNames, find_columns
from .example import InputError, Span, check_characters, validate_span
from .mentions import ASTRAL_CHARACTER, RawEntity, locate_span, parse_offset, splits_word
from .records import as_records, create_raw_entity, is_collection, parse_name, to_python

_ENTITY_KEYS = ("entities", "spans", "ents")


class Relation(NamedTuple):
    """A labelled, ordered pair of a document's entities."""

    head: Span
    tail: Span
    label: str


@dataclass
class Document:
    """A text with its entities and relations. Offsets count characters of `text`.

    Args:
        id: The document's identifier.
        text: The text, as given.
        entities: The entity mentions, or None if they are not annotated.
        relations: The relations between `entities`.
        location: The position in the source, such as `line 7`, for error messages.
        sentence_starts: The offsets at which sentences start, from 0, if the source defines them.
    """

    id: str
    text: str
    entities: list[Span] | None = None
    relations: list[Relation] = field(default_factory=list)
    location: str = field(default="", compare=False)
    sentence_starts: list[int] | None = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, in which each relation refers to its entities by index."""
        record: dict[str, Any] = {"id": self.id, "text": self.text}
        if self.entities is not None:
            indices = {entity: index for index, entity in enumerate(self.entities)}
            record["entities"] = [entity.to_dict(self.text) for entity in self.entities]
            if not self._needs_mentions():
                for entity in record["entities"]:
                    del entity["text"]
            record["relations"] = [
                {"head": indices[head], "tail": indices[tail], "label": label} for head, tail, label in self.relations
            ]
        if self.sentence_starts is not None:
            record["sentence_starts"] = self.sentence_starts
        return record

    def _needs_mentions(self) -> bool:
        """Return whether a reader could mistake the offsets for another convention's without the mentions."""
        if "\r\n" in self.text or ASTRAL_CHARACTER.search(self.text):
            return True
        return any(splits_word(self.text, entity.start, entity.end) for entity in self.entities or ())


@dataclass
class RawDocument:
    """A document as a file states it. Each relation is a head index, a tail index and a label.

    Documents of one source with equal `merge_key` and `text` are annotations of the same document.
    """

    id: str
    text: str
    entities: list[RawEntity] | None = None
    relations: list[tuple[int, int, str]] = field(default_factory=list)
    sentence_starts: list[int] | None = None
    merge_key: str | None = None

    def resolve(self) -> Document:
        """Return the `Document`, with validated and trimmed spans and without duplicates."""
        check_characters(self.text)
        if "\0" in self.text:
            raise InputError("The text has NUL characters, so it is not plain text. Name its encoding with --encoding.")
        if self.entities is None:
            return Document(self.id, self.text, sentence_starts=self.sentence_starts)
        spans = [resolve_entity(self.text, entity) for entity in self.entities]
        relations = dict.fromkeys(Relation(spans[head], spans[tail], label) for head, tail, label in self.relations)
        return Document(self.id, self.text, list(dict.fromkeys(spans)), list(relations), "", self.sentence_starts)


def as_documents(inputs: Any) -> Iterator[Document]:
    """Convert one input or many to documents.

    Args:
        inputs: A text, a record of `text` and optionally `id`, `entities` and `relations`, or a `Document`; or an
            iterable, `Dataset` or `DataFrame` of those. The default id is the 1-based index.

    Yields:
        One `Document` per input, with validated and trimmed spans.

    Raises:
        InputError: If an input has no text, or an invalid entity or relation.
    """
    for number, record in enumerate(as_records(inputs if is_collection(inputs) else [inputs]), start=1):
        location = getattr(record, "location", "") or f"Document {number}"
        try:
            document = read_document_record(record, str(number)).resolve()
        except InputError as error:
            raise InputError(f"{location}: {error}") from None
        document.location = location
        yield document


def is_document(value: Any) -> bool:
    """Return whether `value` is a `Document`, of the installed package or of a checkpoint's remote code."""
    return type(value).__name__ == Document.__name__


def resolve_entity(text: str, entity: RawEntity) -> Span:
    """Return the validated and trimmed span of `entity` in `text`."""
    start, end, _ = locate_span(text, entity.mention, entity.start, entity.end)
    return validate_span(Span(start, end, entity.type), text, "An entity")


def read_document_record(
    record: Any, default_id: str, column_names: ColumnNames = (), ignore_relations: bool = False
) -> RawDocument:
    """Parse a text, a `Document`, or a record in the layout of `Document.to_dict`."""
    if is_document(record):
        return _convert_document(record)
    record = {"text": record} if isinstance(record, str) else record
    columns = find_columns(tuple(map(str, record)), column_names) if isinstance(record, Mapping) else {}
    if "text" not in columns:
        raise InputError(f"{record!r:.60} has no text. Give a text, or name its column with --text_column.")
    text, document_id = (to_python(record[columns[role][0]]) if role in columns else None for role in ("text", "id"))
    if not isinstance(text, str | None):
        raise InputError(f"The text is {text!r:.60}. Give a string.")
    document = RawDocument(get_document_id(document_id, default_id), text or "")
    if (starts := to_python(record.get("sentence_starts"))) is not None:
        document.sentence_starts = _read_sentence_starts(starts, document.text)
    if (entities := get_entity_list(record)) is not None:
        document.entities = _read_entities(entities)
        if not ignore_relations:
            document.relations = read_indexed_relations(to_python(record.get("relations")) or [], len(entities))
        document.merge_key = None if document_id in (None, "") else document.id
    return document


def get_document_id(value: Any, default_id: str) -> str:
    """Convert the value of an id field, which may be missing or a number, to a document id."""
    if value is None or isinstance(value, str):
        return value or default_id
    return parse_name(value, "id")


def get_entity_list(record: Mapping[Any, Any]) -> Any:
    """Return the value of the record's `entities`, `spans` or `ents` key, or None."""
    return next((to_python(value) for key, value in record.items() if str(key).lower() in _ENTITY_KEYS), None)


def read_indexed_relations(relations: Any, entity_count: int) -> list[tuple[int, int, str]]:
    """Parse relations of the form `{"head": 0, "tail": 1, "label": "damages"}`. `type` may stand for `label`."""
    result = []
    for relation in relations if isinstance(relations, list | tuple) else [relations]:
        match relation:
            case {"head": int(head), "tail": int(tail), "label": label} | {
                "head": int(head),
                "tail": int(tail),
                "type": label,
            } if 0 <= head < entity_count and 0 <= tail < entity_count and label not in (None, ""):
                result.append((head, tail, parse_name(label, "label")))
            case _:
                raise InputError(
                    f"The relation {relation!r:.100} is invalid. Give a label and indices into the {entity_count} "
                    'entities, such as {"head": 0, "tail": 1, "label": "damages"}.'
                )
    return result


def _convert_document(document: Document) -> RawDocument:
    if document.entities is None:
        return RawDocument(str(document.id), document.text, sentence_starts=document.sentence_starts)
    spans = [*document.entities, *(span for head, tail, _ in document.relations for span in (head, tail))]
    indices = {span: index for index, span in enumerate(dict.fromkeys(spans))}
    relations = [(indices[head], indices[tail], label) for head, tail, label in document.relations]
    entities = [create_raw_entity(*span) for span in indices]
    return RawDocument(str(document.id), document.text, entities, relations, document.sentence_starts)


def _read_sentence_starts(starts: Any, text: str) -> list[int]:
    if not isinstance(starts, list) or not all(0 <= parse_offset(start) <= len(text) for start in starts):
        raise InputError(f"sentence_starts is {starts!r:.60}. Give a list of offsets into the text.")
    return sorted({0, *map(parse_offset, starts)})


def _read_entities(entities: Any) -> list[RawEntity]:
    try:
        if isinstance(entities, list | tuple):
            return [_read_entity(to_python(entity)) for entity in entities]
    except (KeyError, TypeError, AttributeError):
        pass
    raise InputError('Give the entities as a list, such as [{"start": 4, "end": 8, "type": "EVENT"}].')


def _read_entity(entity: Any) -> RawEntity:
    if isinstance(entity, list | tuple):
        return create_raw_entity(*Span(*entity))
    entity_type = entity.get("type") or entity.get("label") or entity.get("entity_group")
    return create_raw_entity(entity["start"], entity["end"], entity_type, entity.get("text"))

"""Validation of documents, and their segmentation into sentences."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..data.source import SourceRecord
from ..model.documents import Document
from ..model.example import MAX_TEXT_LENGTH, InputError, Span, check_length
from ..model.sentences import split_document
from .text_normalization import NormalizedText

_CLOSING_ENTITY_TAG = re.compile(r"[<\[]\s*+/\s*+e\s*+[12]\s*+[>\]]", re.IGNORECASE)
InvalidHandler = Callable[[SourceRecord], None]


class Sentence(NamedTuple):
    """A sentence of `document`.

    Args:
        document: The document that contains the sentence.
        span: The sentence's offsets in the document.
        normalized: The text that the detector and the model read.
        entities: The given entities, in document offsets, or None if they are to be detected.
    """

    document: Document
    span: Span
    normalized: NormalizedText
    entities: list[Span] | None

    def to_document_span(self, span: Span) -> Span:
        """Convert a span of the normalized text to document offsets."""
        return self.normalized.to_original(span).shift(self.span.start)

    def to_document_entities(self, detected_entities: Iterable[Span]) -> list[Span]:
        """Convert entities of the normalized text to document offsets. They are trimmed, and blank ones are removed."""
        spans = (entity.trim(self.normalized.text) for entity in detected_entities)
        return [self.to_document_span(span) for span in spans if span.start < span.end]

    def to_normalized_span(self, span: Span) -> Span:
        """Convert a span in document offsets to a span of the normalized text."""
        return self.normalized.to_normalized(span.shift(-self.span.start))


def raise_invalid(record: SourceRecord) -> None:
    """Raise the `InputError` for an invalid sentence or document. This is the default `InvalidHandler`."""
    raise InputError(f"{record.location}: {record.problem} To continue without it, pass --skip_invalid.")


def describe_invalid(document: Document, span: Span | None, problem: str) -> SourceRecord:
    """Return the record of an invalid `span` of `document`, or of the whole document if `span` is None."""
    if span is None:
        return SourceRecord(document.id, {"id": document.id, "text": document.text}, problem, "document")
    location = f"{document.id}, character {span.start}"
    return SourceRecord(location, {"id": document.id, **span.to_dict(document.text)}, problem, "sentence")


def validate_document(document: Document, on_invalid: InvalidHandler) -> bool:
    """Return whether `document` is plain text. If it is not, call `on_invalid`."""
    if "\0" in document.text:
        problem = "The text has NUL characters, so it is not plain text. Name its encoding with --encoding."
    elif document.entities is None and (tag := _CLOSING_ENTITY_TAG.search(document.text)):
        problem = f"The text has entity tags such as {tag[0]}. Use `indicator-bert predict` for tagged sentences."
    else:
        return True
    on_invalid(describe_invalid(document, None, problem))
    return False


def iter_sentences(document: Document, language: str, on_invalid: InvalidHandler) -> Iterator[Sentence]:
    """Yield the sentences of `document`. One that exceeds the length limit goes to `on_invalid` instead."""
    text = document.text
    entities = [entity.trim(text) for entity in document.entities or ()]
    entities = sorted({entity for entity in entities if entity.start < entity.end}, key=Span.get_sort_key)
    entity_starts = [entity.start for entity in entities]
    for span in split_document(document):
        if not _validate_sentence(document, span, on_invalid):
            continue
        contained = entities[bisect_right(entity_starts, span.start - 1) : bisect_right(entity_starts, span.end - 1)]
        normalized = NormalizedText(text[span.start : span.end], language)
        yield Sentence(document, span, normalized, None if document.entities is None else contained)


def check_document(document: Document, limit_sentences: bool) -> None:
    """Raise `InputError` if `document` is not plain text or, with `limit_sentences`, has an overlong sentence."""
    validate_document(document, raise_invalid)
    if limit_sentences and len(document.text) > MAX_TEXT_LENGTH:
        for span in split_document(document):
            _validate_sentence(document, span, raise_invalid)


def _validate_sentence(document: Document, span: Span, on_invalid: InvalidHandler) -> bool:
    try:
        check_length(document.text[span.start : span.end])
    except InputError as error:
        on_invalid(describe_invalid(document, span, f"No sentence ends here. {error}"))
        return False
    return True

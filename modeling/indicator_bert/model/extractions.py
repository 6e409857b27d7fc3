"""The results of relation extraction, from either kind of model. Offsets count characters of the document."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .documents import Document
from .example import Span


class ExtractedRelation(NamedTuple):
    """A predicted relation. `sentence` covers the sentences that contain its two entities."""

    head: Span
    tail: Span
    label: str
    score: float
    indicator_spans: list[tuple[int, int]]
    sentence: Span

    def to_dict(self, document: Document) -> dict[str, Any]:
        """Return the JSON record of this relation of `document`."""
        text = document.text
        return {
            "document": document.id,
            "head": self.head.to_dict(text),
            "tail": self.tail.to_dict(text),
            "label": self.label,
            "score": self.score,
            "indicator": " ".join(text[start:end] for start, end in self.indicator_spans),
            "indicator_spans": [[start, end] for start, end in self.indicator_spans],
            "sentence": self.sentence.to_dict(text),
        }


class Extraction(NamedTuple):
    """One part of the result for `document`. Each document gives one or more consecutive parts.

    Each entity and relation occurs in one part. A relation may refer to an entity of an earlier part.
    """

    document: Document
    entities: list[Span]
    relations: list[ExtractedRelation]


def merge_extractions(parts: Iterable[Extraction]) -> Iterator[Extraction]:
    """Yield one `Extraction` per document, from its consecutive `parts`."""
    merged = None
    for part in parts:
        if merged is None or merged.document is not part.document:
            if merged is not None:
                yield merged
            merged = Extraction(part.document, [], [])
        merged.entities.extend(part.entities)
        merged.relations.extend(part.relations)
    if merged is not None:
        yield merged

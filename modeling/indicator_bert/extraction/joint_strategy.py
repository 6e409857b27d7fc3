"""Extraction with an extraction model, which finds entities and scores all their pairs in one pass."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import batched

from ..model.base_config import BaseConfig
from ..model.batching import iter_chunks
from ..model.documents import Document
from ..model.example import Span
from ..model.extractions import Extraction
from .entity_detection import DETECTION_BATCH_SIZE, EntityDetector, TypeMatcher
from .segmentation import InvalidHandler, iter_sentences, validate_document
from .summary import ExtractionSummary

# The documents whose sentences share the detector's batches.
DETECTION_BATCH_CHARACTERS = 50_000


class JointStrategy:
    """Passes documents to the model's predictor, with the entities of `detector` if there is one."""

    def __init__(
        self, config: BaseConfig, detector: EntityDetector | None, type_matcher: TypeMatcher, min_score: float | None
    ) -> None:
        self._language = config.language
        self._detector = detector
        self._type_matcher = type_matcher
        self._min_score = min_score

    def extract(
        self,
        predictor: Callable[..., Iterator[Extraction]],
        documents: Iterable[Document],
        summary: ExtractionSummary,
        on_invalid: InvalidHandler,
    ) -> Iterator[Extraction]:
        """Yield the parts of each document's result."""
        # The documents that the predictor has read ahead, each with its entities of unknown types.
        pending: deque[tuple[Document, list[Span]]] = deque()

        def create_inputs() -> Iterator[Document]:
            for document, model_input in self._prepare_documents(documents, on_invalid):
                unknown_entities: list[Span] = []
                if model_input.entities is not None:
                    model_input.entities, unknown_entities = self._type_matcher.partition_entities(
                        dict.fromkeys(model_input.entities), summary.unknown_types
                    )
                pending.append((document, unknown_entities))
                yield model_input

        current_input = None
        for part in predictor(create_inputs(), min_score=self._min_score):
            entities = part.entities
            if part.document is not current_input:
                current_input, (document, unknown_entities) = part.document, pending.popleft()
                entities = sorted([*entities, *unknown_entities], key=Span.get_sort_key)
            yield Extraction(document, entities, part.relations)

    def _prepare_documents(
        self, documents: Iterable[Document], on_invalid: InvalidHandler
    ) -> Iterator[tuple[Document, Document]]:
        """Yield each document with the copy that the model reads. An invalid document's copy is empty."""
        for batch in iter_chunks(
            documents, DETECTION_BATCH_SIZE, lambda item: len(item.text), DETECTION_BATCH_CHARACTERS
        ):
            model_inputs = [
                replace(document, relations=[])
                if validate_document(document, on_invalid)
                else Document(document.id, "")
                for document in batch
            ]
            if self._detector is not None:
                unannotated = [document for document in model_inputs if document.entities is None]
                self._add_entities(unannotated, self._detector, on_invalid)
            yield from zip(batch, model_inputs, strict=True)

    def _add_entities(self, documents: list[Document], detector: EntityDetector, on_invalid: InvalidHandler) -> None:
        entities: dict[int, list[Span]] = {id(document): [] for document in documents}
        sentences = (item for document in documents for item in iter_sentences(document, self._language, on_invalid))
        for batch in batched(sentences, DETECTION_BATCH_SIZE):
            detected = detector.detect_entities([sentence.normalized.text for sentence in batch])
            for sentence, mentions in zip(batch, detected, strict=True):
                entities[id(sentence.document)] += sentence.to_document_entities(mentions.entities)
        for document in documents:
            document.entities = entities[id(document)]

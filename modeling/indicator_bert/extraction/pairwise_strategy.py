"""Extraction with a classifier, which scores each candidate pair of a sentence separately."""

import math
from collections.abc import Iterable, Iterator
from itertools import batched, groupby, islice
from typing import NamedTuple

from ..model.base_config import BaseConfig
from ..model.batching import iter_chunks
from ..model.documents import Document
from ..model.example import Example, InputError, Span
from ..model.extractions import ExtractedRelation, Extraction
from ..model.predictor import Prediction, Predictor
from .entity_detection import DETECTION_BATCH_SIZE, EntityDetector, Mentions, TypeMatcher
from .filters import PairFilter
from .noun_phrases import Tagger
from .pairing import Pair, PairSelector
from .segmentation import InvalidHandler, Sentence, describe_invalid, iter_sentences, validate_document
from .summary import ExtractionSummary
from .text_normalization import NormalizedText

# A call of the predictor takes this many pairs, or the pairs of this many sentences.
PREDICTION_BATCH_SIZE = 2048
# An upper bound. Without cropping, each pair of a very long sentence would tokenize all of its text.
CHARACTERS_PER_TOKEN = 10


class _Candidates(NamedTuple):
    """A sentence's entities in document offsets, and its pairs in the offsets of its normalized text."""

    sentence: Sentence
    entities: list[Span]
    pairs: list[Pair]
    # For each entity of a pair, its span in the document.
    document_spans: dict[Span, Span]


class PairwiseStrategy:
    """Splits documents into sentences, pairs their entities, and keeps the pairs that the classifier relates."""

    def __init__(
        self, config: BaseConfig, detector: EntityDetector, type_matcher: TypeMatcher, pair_filter: PairFilter
    ) -> None:
        self._config = config
        self._detector = detector
        self._type_matcher = type_matcher
        self._filter = pair_filter
        self._pair_selector = PairSelector(config, pair_filter)
        self._needs_tags = config.language == "en" and pair_filter.uses_path_length

    def extract(
        self,
        predictor: Predictor,
        documents: Iterable[Document],
        summary: ExtractionSummary,
        on_invalid: InvalidHandler,
        max_pairs: int | None,
    ) -> Iterator[Extraction]:
        """Yield the parts of each document's result. More than `max_pairs` pairs are refused before any is scored."""
        summary.pair_count = 0
        candidates: Iterable[_Candidates] = self._find_candidates(documents, summary, on_invalid)
        if max_pairs is not None:
            candidates = list(_limit_pairs(candidates, max_pairs))
        for batch in iter_chunks(
            candidates, PREDICTION_BATCH_SIZE, lambda item: len(item.pairs), PREDICTION_BATCH_SIZE
        ):
            examples = (self._create_example(item.sentence, pair) for item in batch for pair in item.pairs)
            predictions = iter(predictor(examples))
            for _, group in groupby(batch, lambda item: id(item.sentence.document)):
                items = list(group)
                part = Extraction(items[0].sentence.document, [], [])
                for item in items:
                    relations = self._select_relations(item, islice(predictions, len(item.pairs)), summary)
                    # The parts of a compound become entities if they are related.
                    related = [span for relation in relations for span in (relation.head, relation.tail)]
                    part.entities.extend(sorted({*item.entities, *related}, key=Span.get_sort_key))
                    part.relations.extend(relations)
                yield part

    def find_pairs(
        self, documents: Iterable[Document], summary: ExtractionSummary, on_invalid: InvalidHandler
    ) -> Iterator[Example]:
        """Yield the examples that `extract` would score, numbered within each document."""
        candidates = self._find_candidates(documents, summary, on_invalid)
        for _, group in groupby(candidates, lambda item: id(item.sentence.document)):
            pairs = ((item.sentence, pair) for item in group for pair in item.pairs)
            for number, (sentence, pair) in enumerate(pairs, start=1):
                yield self._create_example(sentence, pair, f"{sentence.document.id}:{number}")

    def _iter_sentences(self, documents: Iterable[Document], on_invalid: InvalidHandler) -> Iterator[Sentence]:
        for document in documents:
            is_empty = True
            if validate_document(document, on_invalid):
                for sentence in iter_sentences(document, self._config.language, on_invalid):
                    is_empty = False
                    yield sentence
            if is_empty:
                # Every document gives at least one part.
                yield Sentence(document, Span(0, 0), NormalizedText(""), [])

    def _find_candidates(
        self, documents: Iterable[Document], summary: ExtractionSummary, on_invalid: InvalidHandler
    ) -> Iterator[_Candidates]:
        for sentences in batched(self._iter_sentences(documents, on_invalid), DETECTION_BATCH_SIZE):
            texts = [sentence.normalized.text for sentence in sentences if sentence.entities is None]
            detected = iter(self._detector.detect_entities(texts) if texts else ())
            for sentence in sentences:
                if sentence.entities is None:
                    mentions = next(detected)
                    entities = sentence.to_document_entities(mentions.entities)
                else:
                    mentions, entities = Mentions(()), sentence.entities
                yield self._pair_entities(sentence, entities, mentions, summary, on_invalid)

    def _pair_entities(
        self,
        sentence: Sentence,
        entities: list[Span],
        mentions: Mentions,
        summary: ExtractionSummary,
        on_invalid: InvalidHandler,
    ) -> _Candidates:
        text = sentence.normalized.text
        known_entities, unknown_entities = self._type_matcher.partition_entities(entities, summary.unknown_types)
        document_spans = {sentence.to_normalized_span(entity).trim(text): entity for entity in known_entities}
        mentions = mentions._replace(entities=[span for span in document_spans if span.start < span.end])
        document_spans |= {span: sentence.to_document_span(span) for parts in mentions.compounds for span in parts}
        if self._needs_tags and not mentions.words and len(mentions.entities) > 1:
            mentions = mentions._replace(words=Tagger().tag_words([text])[0])
        try:
            pairs = self._pair_selector.select_pairs(text, mentions, summary.filtered_pairs)
        except InputError as error:
            on_invalid(describe_invalid(sentence.document, sentence.span, str(error)))
            pairs = []
        return _Candidates(sentence, known_entities + unknown_entities, pairs, document_spans)

    def _get_context(self, sentence: Sentence, pair: Pair) -> Span:
        """Return the part of the normalized text that the model can read for `pair`."""
        margin = self._config.max_seq_length * CHARACTERS_PER_TOKEN
        start, end = min(pair.head.start, pair.tail.start), max(pair.head.end, pair.tail.end)
        return Span(max(start - margin, 0), min(end + margin, len(sentence.normalized.text)))

    def _create_example(self, sentence: Sentence, pair: Pair, example_id: str = "") -> Example:
        start, end, _ = self._get_context(sentence, pair)
        return Example(
            example_id, sentence.normalized.text[start:end], pair.head.shift(-start), pair.tail.shift(-start)
        )

    def _select_relations(
        self, candidates: _Candidates, predictions: Iterable[Prediction], summary: ExtractionSummary
    ) -> list[ExtractedRelation]:
        relations: dict[object, ExtractedRelation] = {}
        for pair, prediction in zip(candidates.pairs, predictions, strict=True):
            summary.pair_count = (summary.pair_count or 0) + 1
            # The predictor in a 0.4.0 checkpoint's remote code does not check this, and NaN passes every threshold.
            if math.isnan(prediction.score):
                raise InputError("The model gives the score NaN, so its weights are invalid. Train it again.")
            if prediction.label == self._config.negative_label:
                summary.filtered_pairs[f"without a relation (label {prediction.label})"] += 1
                continue
            threshold = self._filter.get_score_threshold(pair.path_length)
            summary.filtered_pairs["below min_score or min_far_score"] += prediction.score < threshold
            label_scores = prediction.label_scores if self._config.is_multi_label else None
            for label, score in (label_scores or {prediction.label: prediction.score}).items():
                if score < threshold:
                    break
                key = (frozenset((pair.head, pair.tail)) if label in self._config.symmetric_labels else pair), label
                summary.filtered_pairs["that repeat a symmetric relation"] += key in relations
                if key not in relations or score > relations[key].score:
                    relations[key] = self._create_relation(candidates, pair, prediction, label, score)
        return list(relations.values())

    def _create_relation(
        self, candidates: _Candidates, pair: Pair, prediction: Prediction, label: str, score: float
    ) -> ExtractedRelation:
        sentence = candidates.sentence
        context = self._get_context(sentence, pair)
        return ExtractedRelation(
            candidates.document_spans[pair.head],
            candidates.document_spans[pair.tail],
            label,
            score,
            [
                sentence.to_document_span(Span(start, end).shift(context.start)).offsets
                for start, end in prediction.indicator_spans
            ],
            sentence.to_document_span(context),
        )


def _limit_pairs(candidates: Iterable[_Candidates], max_pairs: int) -> Iterator[_Candidates]:
    pair_count = 0
    for item in candidates:
        pair_count += len(item.pairs)
        if pair_count > max_pairs:
            raise InputError(f"The entities make more than the limit of {max_pairs:,} pairs. Send less text at a time.")
        yield item

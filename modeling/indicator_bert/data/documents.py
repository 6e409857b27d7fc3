"""Converting annotated documents to examples: each relation within a sentence, and the other pairs as negatives."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import permutations

from ..model.documents import Document, Relation
from ..model.example import Example, InputError, Span, check_length
from ..model.labels import find_negative_label, get_relation_key, split_label
from ..model.sentences import split_document
from .source import ReadWarning, SourceRecord

MAX_ENTITIES_PER_SENTENCE = 100
# An annotator who draws a relation with one of these names means that the entities are related.
_AMBIGUOUS_NEGATIVE_NAMES = {"other", "negative", "o", "0"}

type TypePair = tuple[str | None, str | None]


def find_annotated_negative_label(labels: Iterable[str]) -> str | None:
    """Return the label with which annotated documents mark a pair as unrelated, if they have one."""
    return find_negative_label(label for label in labels if label.casefold() not in _AMBIGUOUS_NEGATIVE_NAMES)


def create_examples(
    document: Document, type_pairs: Collection[TypePair], negative_label: str, symmetric_labels: Iterable[str] = ()
) -> Iterator[Example | SourceRecord | ReadWarning]:
    """Yield the examples of `document`, its warnings, and a record with a problem for each oversized sentence.

    Args:
        document: An annotated document.
        type_pairs: The entity types of the negatives. If it is empty, nothing is annotated yet, and every pair is
            yielded without a label.
        negative_label: The label of the negatives.
        symmetric_labels: The labels whose reverse pair is not a negative.
    """
    sentences = split_document(document)
    starts = [sentence.start for sentence in sentences]
    entities: dict[int, list[Span]] = defaultdict(list)
    for entity in sorted(set(document.entities or ()), key=Span.get_sort_key):
        entities[bisect_right(starts, entity.start) - 1].append(entity)
    relations: dict[int, list[Relation]] = defaultdict(list)
    yield from _group_relations(document, starts, relations)

    symmetric_keys = set(map(get_relation_key, symmetric_labels))
    example_count = 0
    for index, sentence_entities in entities.items():
        start, end, _ = sentences[index]
        text = document.text[start:end]
        try:
            _check_sentence_size(text, sentence_entities)
        except InputError as error:
            yield SourceRecord(f"{document.location}, character {start}", text, str(error), "sentence")
            continue
        negatives = [
            (head, tail, negative_label if type_pairs else None)
            for head, tail in _find_unrelated_pairs(sentence_entities, relations[index], symmetric_keys)
            if not type_pairs or (head.type, tail.type) in type_pairs
        ]
        for head, tail, label in [*relations[index], *negatives]:
            example_count += 1
            example_id = f"{document.id}:{example_count}"
            yield Example(example_id, text, head.shift(-start), tail.shift(-start), label, document.id)


def _group_relations(
    document: Document, sentence_starts: list[int], groups: dict[int, list[Relation]]
) -> Iterator[ReadWarning]:
    """Add each relation to `groups` under the index of its sentence, and yield warnings about the exceptions."""
    first_labels: dict[tuple[Span, Span], str] = {}
    for relation in document.relations:
        head, tail, label = relation
        index, warning = bisect_right(sentence_starts, head.start) - 1, None
        if index != bisect_right(sentence_starts, tail.start) - 1:
            warning = "relations across sentences, left out"
        elif head.offsets == tail.offsets:
            warning = "relations of a mention with itself, left out"
        else:
            groups[index].append(relation)
            if first_labels.setdefault((head, tail), label) != label:
                warning = "second labels of a pair, each kept as a row"
        if warning:
            head_text, tail_text = (document.text[span.start : span.end] for span in (head, tail))
            yield ReadWarning(warning, f"{document.location}: {label}({head_text!r:.40}, {tail_text!r:.40})")


def _check_sentence_size(sentence: str, entities: list[Span]) -> None:
    check_length(sentence)
    if len(entities) > MAX_ENTITIES_PER_SENTENCE:
        limit = MAX_ENTITIES_PER_SENTENCE
        raise InputError(
            f"The sentence has {len(entities):,} entities, and the limit is {limit} ({limit * (limit - 1):,} pairs). "
            "Split the sentence."
        )


def _find_unrelated_pairs(
    entities: list[Span], relations: list[Relation], symmetric_keys: set[str]
) -> Iterator[tuple[Span, Span]]:
    related = {(head.offsets, tail.offsets) for head, tail, _ in relations}
    # A symmetric label, or one with a direction, covers both orders of its pair.
    related |= {
        (tail.offsets, head.offsets)
        for head, tail, label in relations
        if split_label(label)[1] or get_relation_key(label) in symmetric_keys
    }
    for head, tail in permutations(entities, 2):
        if head.offsets != tail.offsets and (head.offsets, tail.offsets) not in related:
            yield head, tail

"""The missed and the false relations of `DocumentResults`, each with an excerpt of its document."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..data.highlighting import split_highlights
from .document_scorer import ENTITIES, GOLD_ENTITIES, STRICT, DocumentResults, RelationKey

# The number of characters shown on each side of an entity.
CONTEXT_LENGTH = 120
_SETTINGS = {STRICT: "from raw text", GOLD_ENTITIES: "with gold entities"}


class RelationError(NamedTuple):
    """A missed `Relation` or a false `ExtractedRelation`. `chunks` is its excerpt, from `split_highlights`."""

    document_id: str
    relation: Any
    cause: str
    chunks: list[tuple[str, str]]


class ErrorSection(NamedTuple):
    """The `errors` shown out of `error_count`, and the `order` in which they were selected."""

    title: str
    order: str
    error_count: int
    errors: list[RelationError]


def iter_error_sections(results: DocumentResults, max_errors: int) -> Iterator[ErrorSection]:
    """Yield a sample of the missed relations, and the most confident false ones, for each setting of `results`."""
    for metric, setting in _SETTINGS.items():
        if not (comparisons := results.comparisons.get(metric)):
            continue
        missed, false = [], []
        for index, (gold, predicted) in enumerate(comparisons):
            missed += [(index, key) for key in gold if key not in predicted]
            false += [(index, key) for key in predicted if key not in gold]
        sample = sorted(random.Random(0).sample(missed, min(max_errors, len(missed))))
        errors = [_describe_error(results, metric, *item) for item in sample]
        yield ErrorSection(f"Missed relations, {setting}", "sampled at random", len(missed), errors)
        false.sort(key=lambda item: -comparisons[item[0]].predicted[item[1]].score)
        errors = [_describe_error(results, metric, *item) for item in false[:max_errors]]
        yield ErrorSection(f"False relations, {setting}", "the most confident first", len(false), errors)


def _describe_error(results: DocumentResults, metric: str, index: int, key: RelationKey) -> RelationError:
    gold, predicted = results.comparisons[metric][index]
    is_missed, pair = key in gold, set(key[:2])
    other_side = "predicted" if is_missed else "gold"
    if metric == STRICT and not pair <= getattr(results.comparisons[ENTITIES][index], other_side).keys():
        cause = "missed entity" if is_missed else "false entity"
    elif any(set(other_key[:2]) == pair for other_key in (predicted if is_missed else gold)):
        cause = "label or direction"
    else:
        cause = "pair not related" if is_missed else "pair not annotated"
    document, relation = results.documents[index], (gold if is_missed else predicted)[key]
    return RelationError(document.id, relation, cause, _create_excerpt(document.text, relation))


def _create_excerpt(text: str, relation: Any) -> list[tuple[str, str]]:
    """Return the highlighted text around both entities, without the middle if they are far apart."""
    highlights = [(relation.head.start, relation.head.end, "e1"), (relation.tail.start, relation.tail.end, "e2")]
    first, second = sorted((max(start - CONTEXT_LENGTH, 0), end + CONTEXT_LENGTH) for start, end, _ in highlights)
    ranges = [first, second] if second[0] - first[1] > CONTEXT_LENGTH else [(first[0], max(first[1], second[1]))]
    highlights += [(start, end, "indicator") for start, end in getattr(relation, "indicator_spans", ())]
    chunks = [("…", "")] if first[0] else []
    for left, right in ranges:
        visible = [(start - left, end - left, name) for start, end, name in highlights if left <= start < end <= right]
        chunks += split_highlights(text[left:right], visible)
        if right < len(text):
            chunks.append(("… ", ""))
    return chunks

"""Entity and relation scores of annotated documents. Every gold relation counts, whether or not it is reachable."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.documents import find_annotated_negative_label
from ..model.documents import Document, Relation
from ..model.example import Span
from ..model.extractions import ExtractedRelation, Extraction
from ..model.labels import get_relation_key, resolve_direction, split_label
from ..model.sentences import split_document
from .bootstrap import Interval, compute_intervals
from .results import format_percentage, format_table
from .scorer import MatchCounts

# A metric's name has `precision`, `recall` or `f1` in place of the braces.
ENTITIES = "entity_{}"
STRICT = "relation_{}"
OVERLAP = "relation_{}_overlap"
GOLD_ENTITIES = "relation_{}_gold_entities"
WITHIN_SENTENCE = "relation_{}_gold_entities_within_sentence"
METRIC_TITLES = {
    ENTITIES: "Entities",
    STRICT: "Relations from raw text, strict",
    OVERLAP: "Relations from raw text, overlapping spans",
    GOLD_ENTITIES: "Relations with gold entities",
    WITHIN_SENTENCE: "Relations with gold entities, within a sentence",
}
_COUNT_COLUMNS = ("Precision", "Recall", "F1", "Gold", "Predicted")
_UNTYPED = "(untyped)"

RelationKey = tuple[Span, Span, str]


def get_entity_key(entity: Span) -> Span:
    """Return the key that is equal for entities with the same offsets and type, in any letter case."""
    return Span(entity.start, entity.end, (entity.type or "").casefold())


def get_match_key(relation: Relation | ExtractedRelation, symmetric_labels: Collection[str] = ()) -> RelationKey:
    """Return the key that is equal for a gold relation and a correct prediction of it.

    `X(e2,e1)` equals `X(e1,e2)` and `X` with the entities swapped. A symmetric label matches in either order.
    """
    head, tail, _ = resolve_direction(get_entity_key(relation.head), get_entity_key(relation.tail), relation.label)
    label = get_relation_key(relation.label)
    if label in map(get_relation_key, symmetric_labels):
        return min(head, tail), max(head, tail), label
    return head, tail, label


class Comparison(NamedTuple):
    """One document's gold and predicted items, each by its key. The key's last element is its type or label."""

    gold: dict[Any, Any]
    predicted: dict[Any, Any]


@dataclass
class DocumentResults:
    """The micro-averaged scores of extractions against annotated documents.

    Args:
        documents: The annotated documents. There must be at least one.
        from_text: One merged `Extraction` per document, from its text alone, or None if there is no entity source.
        from_gold_entities: The same, from its text and its gold entities.
        symmetric_labels: The labels for which either order of the entities is correct.
        unreachable_count: The number of gold relations whose pair the model never scores, if it is known.
        overlap_count: The number of documents that are also in the training set, if it is known.
        negative_label: The label for "no relation". By default a gold label with a usual name; `""` for none.
    """

    documents: Sequence[Document]
    from_text: Sequence[Extraction] | None
    from_gold_entities: Sequence[Extraction]
    symmetric_labels: Collection[str] = ()
    unreachable_count: int | None = None
    overlap_count: int | None = None
    negative_label: str | None = None

    def __post_init__(self) -> None:
        if self.negative_label is None:
            labels = (relation.label for document in self.documents for relation in document.relations)
            self.negative_label = find_annotated_negative_label(labels)

    @cached_property
    def compares_types(self) -> bool:
        """Whether entity types are compared, which needs both the gold and the predicted entities to have types."""
        return all(
            any(entity.type for item in items for entity in item.entities or ())
            for items in (self.documents, self.from_text or self.documents)
        )

    @cached_property
    def comparisons(self) -> dict[str, list[Comparison]]:
        """For each metric of `METRIC_TITLES` that applies, one `Comparison` per document."""
        comparisons: dict[str, list[Comparison]] = defaultdict(list)
        convert = get_entity_key if self.compares_types else _remove_type
        for document, extraction in zip(self.documents, self.from_text or (), strict=self.from_text is not None):
            entities = (document.entities or (), extraction.entities)
            comparisons[ENTITIES].append(Comparison(*({convert(span): span for span in spans} for spans in entities)))
            comparisons[STRICT].append(self._compare_relations(document, extraction, convert))
            comparisons[OVERLAP].append(self._compare_relations(document, extraction, _create_span_aligner(document)))
        for document, extraction in zip(self.documents, self.from_gold_entities, strict=True):
            # The entities are given, so a type that the model renamed or does not use is no error.
            comparison = self._compare_relations(document, extraction, _remove_type)
            comparisons[GOLD_ENTITIES].append(comparison)
            comparisons[WITHIN_SENTENCE].append(_select_within_sentence(comparison, document))
        return dict(comparisons)

    @cached_property
    def totals(self) -> dict[str, MatchCounts]:
        """The counts of each metric, summed over the documents."""
        return {
            metric: MatchCounts(*map(sum, zip(*(_count_matches(item) for item in items), strict=True)))
            for metric, items in self.comparisons.items()
        }

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% confidence interval of each metric's F1, from resampling the documents."""
        metrics = list(self.comparisons)
        group_counts = (
            dict(enumerate(count for comparison in row for count in _count_matches(comparison)))
            for row in zip(*self.comparisons.values(), strict=True)
        )

        def compute_f1(totals: np.ndarray) -> dict[str, np.ndarray]:
            f1 = 2 * totals[:, 0::3] / (totals[:, 1::3] + totals[:, 2::3]).clip(min=1)
            return dict(zip(metrics, f1.T, strict=True))

        return compute_intervals(group_counts, 3 * len(metrics), compute_f1)

    @property
    def relation_count(self) -> int:
        """The number of distinct gold relations."""
        return self.totals[GOLD_ENTITIES].support

    def count_by_class(self, metric: str) -> dict[str, MatchCounts]:
        """Return the counts of `metric` for each entity type or label, including those that are only predicted."""
        correct, predicted, support = (Counter[str]() for _ in range(3))
        names: dict[str, str] = {}
        for gold, found in self.comparisons.get(metric, ()):
            correct.update(key[-1] for key in gold.keys() & found.keys())
            predicted.update(key[-1] for key in found)
            support.update(key[-1] for key in gold)
            for key, item in (found | gold).items():
                if key in gold or key[-1] not in names:
                    name = item.type if metric == ENTITIES else split_label(item.label)[0]
                    names[key[-1]] = name if key[-1] else _UNTYPED
        return {names[key]: MatchCounts(correct[key], predicted[key], support[key]) for key in sorted(names)}

    def summarize(self) -> dict[str, float]:
        """Return each metric's precision, recall and F1, as fractions."""
        return {
            metric.format(measure): getattr(counts, measure)
            for metric, counts in self.totals.items()
            for measure in ("f1", "precision", "recall")
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the results in the form that `--json` prints."""
        values: dict[str, Any] = self.summarize()
        values |= {f"{metric.format('f1')}_interval": list(interval) for metric, interval in self.intervals.items()}
        values |= {"documents": len(self.documents), "gold_relations": self.relation_count}
        if self.unreachable_count is not None:
            values["unreachable_relations"] = self.unreachable_count
            values["unreachable_share"] = self.unreachable_count / max(self.relation_count, 1)
        if self.overlap_count is not None:
            values["training_overlap_documents"] = self.overlap_count
        for metric, name in {
            ENTITIES: "per_type",
            STRICT: "per_label",
            GOLD_ENTITIES: "per_label_gold_entities",
        }.items():
            if metric in self.comparisons:
                values[name] = {key: counts.to_dict() for key, counts in self.count_by_class(metric).items()}
        return values

    def format_headline_table(self) -> list[tuple[str, ...]]:
        """Return the header, and the cells of each metric."""
        rows = [
            (
                METRIC_TITLES[metric],
                *_format_counts(counts),
                " to ".join(map(format_percentage, self.intervals[metric])),
            )
            for metric, counts in self.totals.items()
        ]
        return [("Score", *_COUNT_COLUMNS, "95% interval of F1"), *rows]

    def format_class_tables(self) -> list[list[tuple[str, ...]]]:
        """Return the tables per entity type and per label, each with its header."""
        return [
            [
                (METRIC_TITLES[metric], *_COUNT_COLUMNS),
                *((name, *_format_counts(item)) for name, item in counts.items()),
            ]
            for metric in (ENTITIES, STRICT, GOLD_ENTITIES)
            if (counts := self.count_by_class(metric))
        ]

    def format_caveats(self) -> list[str]:
        """Return the sentences that belong beside the headline scores."""
        caveats = [f"Documents: {len(self.documents):,}. Gold relations: {self.relation_count:,}."]
        if self.unreachable_count is not None:
            share = self.unreachable_count / max(self.relation_count, 1)
            caveats.append(
                f"Out of the model's reach, and counted as missed: {self.unreachable_count:,} ({share:.1%})."
            )
        if self.from_text is not None and not self.compares_types:
            caveats.append("Entity types are not compared, because the gold or the predicted entities have none.")
        if self.overlap_count:
            caveats.append(f"Documents also in the training set, which inflates the scores: {self.overlap_count:,}.")
        return caveats

    def __str__(self) -> str:
        tables = map(format_table, [*self.format_class_tables(), self.format_headline_table()])
        return "\n".join(["\n\n".join(tables), *self.format_caveats()])

    def _compare_relations(
        self, document: Document, extraction: Extraction, convert: Callable[[Span], Span]
    ) -> Comparison:
        negative_key = get_relation_key(self.negative_label or "")

        def index_relations(relations: Iterable[Relation | ExtractedRelation]) -> dict[RelationKey, Any]:
            return {
                get_match_key(Relation(convert(item.head), convert(item.tail), item.label), self.symmetric_labels): item
                for item in relations
                if get_relation_key(item.label) != negative_key
            }

        return Comparison(index_relations(document.relations), index_relations(extraction.relations))


def _count_matches(comparison: Comparison) -> tuple[int, int, int]:
    """Return the numbers of correct, predicted and gold items."""
    gold, predicted = comparison
    return len(gold.keys() & predicted.keys()), len(predicted), len(gold)


def _remove_type(entity: Span) -> Span:
    return Span(entity.start, entity.end, "")


def _create_span_aligner(document: Document) -> Callable[[Span], Span]:
    """Return a function that maps a span to the gold entity that it overlaps most, if there is one, without types."""
    spans = dict.fromkeys(map(_remove_type, document.entities or ()))
    spans_by_offset = {offset: span for span in spans for offset in range(span.start, span.end)}

    def align_span(entity: Span) -> Span:
        if (span := _remove_type(entity)) in spans:
            return span
        overlaps = Counter(filter(None, map(spans_by_offset.get, range(span.start, span.end))))
        return max(overlaps, key=overlaps.__getitem__, default=span)

    return align_span


def _select_within_sentence(comparison: Comparison, document: Document) -> Comparison:
    starts = [sentence.start for sentence in split_document(document)]

    def is_within_sentence(key: RelationKey) -> bool:
        return bisect_right(starts, key[0].start) == bisect_right(starts, key[1].start)

    return Comparison(*({key: item for key, item in side.items() if is_within_sentence(key)} for side in comparison))


def _format_counts(counts: MatchCounts) -> tuple[str, ...]:
    percentages = map(format_percentage, (counts.precision, counts.recall, counts.f1))
    return *percentages, str(counts.support), str(counts.predicted)

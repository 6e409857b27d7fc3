"""The counts of an extraction run: what was read, found, filtered and skipped."""

from collections import Counter
from dataclasses import dataclass, field

from ..data.source import SourceRecord

MAX_LISTED_TYPES = 20


@dataclass
class ExtractionSummary:
    """What one call of an `Extractor` did. It is complete when the call's iterator is exhausted.

    Args:
        document_count: The documents that were read.
        entity_count: The entities that were given or found.
        pair_count: The pairs that a classifier scored. None for an extraction model, which scores pairs jointly.
        relation_count: The relations in the result.
        filtered_pairs: For each reason, the number of pairs that were left out, before or after scoring.
        unknown_types: For each type that the model does not know, the number of entities.
        skipped: The sentences and documents that `skip_invalid` skipped, each with its location and problem.
    """

    document_count: int = 0
    entity_count: int = 0
    pair_count: int | None = None
    relation_count: int = 0
    filtered_pairs: Counter[str] = field(default_factory=Counter)
    unknown_types: Counter[str] = field(default_factory=Counter)
    skipped: list[SourceRecord] = field(default_factory=list)

    def __str__(self) -> str:
        totals = {
            "documents": self.document_count,
            "entities": self.entity_count,
            "pairs scored": self.pair_count,
            "relations": self.relation_count,
        }
        lines = [", ".join(f"{name}: {count:,}" for name, count in totals.items() if count is not None)]
        if self.unknown_types:
            counts = ", ".join(f"{name}: {count:,}" for name, count in self.unknown_types.most_common(MAX_LISTED_TYPES))
            lines.append(f"entities of types that the model does not know: {self.unknown_types.total():,} ({counts})")
        lines += [f"pairs {reason}: {count:,}" for reason, count in self.filtered_pairs.items() if count]
        if self.skipped:
            location, problem = self.skipped[0].location, self.skipped[0].problem
            lines.append(f"skipped sentences and documents: {len(self.skipped):,} (the first is {location}: {problem})")
        return "\n".join(lines)

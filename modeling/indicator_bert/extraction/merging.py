"""Merging of extracted relations into facts: one record per normalized head, label and tail."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..data.facts import Fact, normalize_name
from ..data.table_writer import Record
from ..model.base_config import BaseConfig
from ..model.labels import LabelNormalizer, resolve_direction, split_label
from .text_normalization import NormalizedText

MAX_EVIDENCE = 3
FactKey = tuple[str, str, str]

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _MergedFact:
    count: int = 0
    evidence: list[dict[str, Any]] = field(default_factory=list)

    def add_relation(self, relation: dict[str, Any]) -> None:
        """Count `relation`, and keep the best evidence. A copy of a sentence ranks below all distinct sentences."""
        self.count += 1
        by_location: dict[tuple[str, int, str], dict[str, Any]] = {}
        for item in sorted([*self.evidence, relation], key=lambda item: -item["score"]):
            by_location.setdefault((item["document"], item["sentence"]["start"], item["sentence"]["text"]), item)
        distinct, copies = _partition_copies(by_location.values())
        self.evidence = [*distinct, *copies][:MAX_EVIDENCE]

    def compute_score(self) -> float:
        """Return the noisy-OR of the distinct evidence sentences."""
        distinct, _ = _partition_copies(self.evidence)
        return 1 - math.prod(1 - item["score"] for item in distinct)


def merge_relations(
    relations: Iterable[Record], config: BaseConfig, known_facts: Iterable[Fact] | None = None
) -> Iterator[dict[str, Any]]:
    """Merge relations that state the same fact. Memory is bounded per fact, whatever the number of its mentions.

    `Cause(e2,e1)` of A and B becomes `Cause` of B and A, and the two orders of a symmetric relation are one fact.

    Args:
        relations: The records that an `Extractor` yields.
        config: The extractor's `config`, which has the labels.
        known_facts: Facts that are already known. If they are given, each record says whether it is `new`.

    Yields:
        One record per fact, by descending score: `head`, `label`, `tail`, their types if any, `count`, `score`, and as
        `evidence` up to `MAX_EVIDENCE` relations.
    """
    normalize_label = LabelNormalizer(config.labels)
    symmetric_labels = {split_label(label)[0] for label in config.symmetric_labels}

    def get_key(head: str, label: str, tail: str) -> FactKey:
        head, tail, label = resolve_direction(normalize_name(head), normalize_name(tail), normalize_label(label))
        return (tail, label, head) if label in symmetric_labels and tail < head else (head, label, tail)

    def get_name(entity: Record) -> str:
        return " ".join(NormalizedText(entity["text"], config.language).text.split())

    known_keys = None if known_facts is None else {get_key(fact.head, fact.label, fact.tail) for fact in known_facts}
    _warn_about_labels(known_keys or set(), config)
    facts: dict[FactKey, _MergedFact] = {}
    for relation in relations:
        head, tail, label = resolve_direction(relation["head"], relation["tail"], relation["label"])
        fact = facts.setdefault(get_key(get_name(head), label, get_name(tail)), _MergedFact())
        evidence = {name: relation[name] for name in ("document", "score", "indicator", "sentence")}
        fact.add_relation(evidence | {"head": head, "tail": tail})
    for key, fact in sorted(facts.items(), key=lambda item: (-item[1].compute_score(), -item[1].count)):
        best = fact.evidence[0]
        record = {"head": get_name(best["head"]), "label": key[1], "tail": get_name(best["tail"])}
        record |= {f"{role}_type": best[role]["type"] for role in ("head", "tail") if "type" in best[role]}
        status = {} if known_keys is None else {"new": key not in known_keys}
        yield {**record, **status, "count": fact.count, "score": fact.compute_score(), "evidence": fact.evidence}


def _partition_copies(evidence: Iterable[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the first item of each sentence text, and the other items."""
    distinct: dict[str, dict[str, Any]] = {}
    copies = [item for item in evidence if distinct.setdefault(item["sentence"]["text"], item) is not item]
    return list(distinct.values()), copies


def _warn_about_labels(known_keys: set[FactKey], config: BaseConfig) -> None:
    model_labels = {split_label(label)[0] for label in config.labels} - {config.negative_label}
    if unknown_labels := {label for _, label, _ in known_keys} - model_labels:
        logger.warning(
            "The known facts have labels that match no result: %.200s. The model's labels are: %s.",
            ", ".join(sorted(unknown_labels)),
            ", ".join(sorted(model_labels)),
        )

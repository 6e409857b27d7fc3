"""The config values of an extraction model that follow from its training documents."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from .base_config import BaseConfig, get_label_values
from .documents import Document, Relation
from .example import InputError, Span
from .labels import mirror_label, split_label
from .windows import WindowSplitter, is_inside_word, locate_entities

# The fraction of the training entities and relations that the length limits must admit.
COVERAGE = 0.995
# A rarer kind of annotation is treated as noise: allowing it would cost more errors than it prevents.
MIN_FRACTION = 0.01
MIN_ENTITY_TOKENS = 8
MAX_ENTITY_TOKENS = 64


def infer_config_values(documents: Sequence[Document], config: BaseConfig, tokenizer: Tokenizer) -> dict[str, Any]:
    """Return the labels, entity types, candidate type pairs and length limits for `documents`.

    Raises:
        InputError: If the documents have no relation, or only some of their entities have a type.
    """
    relations = [relation for document in documents for relation in normalize_relations(document.relations, config)]
    if not relations:
        raise InputError("The training documents have no relations. Annotate some, or export them with the documents.")
    entity_types = _find_entity_types(documents)
    type_pairs = {(head.type, tail.type) for head, tail, _ in relations}
    type_pairs |= {(tail.type, head.type) for head, tail, label in relations if label in config.symmetric_labels}
    lengths, distances = _measure_annotations(documents, config, tokenizer)
    nested_count = sum(_count_nested(document.entities or ()) for document in documents)
    subword_count = sum(
        is_inside_word(document.text, entity.start) or is_inside_word(document.text, entity.end)
        for document in documents
        for entity in document.entities or ()
    )
    crosses_sentences = np.count_nonzero(distances) > MIN_FRACTION * len(distances)
    return {
        **get_label_values(relation.label for relation in relations),
        "entity_types": entity_types,
        "type_pairs": sorted(map(list, type_pairs)) if entity_types else [],
        "nested_entities": nested_count > MIN_FRACTION * len(lengths),
        "subword_entities": subword_count > MIN_FRACTION * len(lengths),
        "max_entity_tokens": min(max(_get_covering_limit(lengths), MIN_ENTITY_TOKENS), MAX_ENTITY_TOKENS),
        "max_pair_distance": min(_get_covering_limit(distances), config.pair_distance_limit)
        if crosses_sentences
        else 0,
    }


def normalize_relations(relations: Iterable[Relation], config: BaseConfig) -> list[Relation]:
    """Return the distinct relations, with `X(e2,e1)` rewritten as `X(e1,e2)` of the swapped pair."""
    normalized = []
    for head, tail, label in relations:
        name, direction = split_label(label)
        if name in config.symmetric_labels:
            normalized.append(Relation(head, tail, name))
        elif direction == "(e2,e1)":
            normalized.append(Relation(tail, head, mirror_label(label)))
        else:
            normalized.append(Relation(head, tail, label))
    return list(dict.fromkeys(normalized))


def _find_entity_types(documents: Sequence[Document]) -> list[str]:
    examples = {entity.type: (document, entity) for document in documents for entity in document.entities or ()}
    if None in examples and len(examples) > 1:
        document, entity = examples[None]
        raise InputError(
            f"Some entities have a type, but {document.text[entity.start : entity.end]!r:.60} in document "
            f"{document.id} has none. Give every entity a type, or pass --ignore_types."
        )
    return sorted(name for name in examples if name is not None)


def _measure_annotations(
    documents: Iterable[Document], config: BaseConfig, tokenizer: Tokenizer
) -> tuple[list[int], list[int]]:
    """Return each entity's length, and each relation's extent if it crosses sentences or else 0, in tokens."""
    splitter = WindowSplitter(config, tokenizer)
    lengths, distances = [], []
    for document in documents:
        if document.entities and (sentences := list(splitter.tokenize_sentences(document))):
            tokens = np.concatenate(sentences)
            first, last = locate_entities(tokens, document.entities)
            lengths += (last - first + 1).tolist()
            extents = [
                Span(min(head.start, tail.start), max(head.end, tail.end)) for head, tail, _ in document.relations
            ]
            first, last = locate_entities(tokens, extents)
            distances += ((last - first + 1) * (tokens["sentence"][first] != tokens["sentence"][last])).tolist()
    return lengths, distances


def _count_nested(entities: Iterable[Span]) -> int:
    offsets = sorted({entity.offsets for entity in entities})
    return sum(next_start < end for (_, end), (next_start, _) in pairwise(offsets))


def _get_covering_limit(values: Sequence[int]) -> int:
    return int(np.quantile(values, COVERAGE, method="higher"))

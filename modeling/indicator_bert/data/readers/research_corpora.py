"""The JSON layouts of research corpora: SpERT, DyGIE and CrossRE, and lists of triples.

Their records are already split into sentences, and those boundaries are kept.
"""

from itertools import accumulate, chain
from typing import Any

from ...model.documents import RawDocument, get_document_id, read_indexed_relations
from ...model.example import Span, check_length
from ...model.mentions import MAX_MENTIONS, RawEntity, Tokens, find_closest_pair, find_occurrences, parse_offset
from ...model.records import create_raw_entity, parse_name
from ..source import ReadOptions
from .annotation_tools import MERGE_BY_TEXT, Record, Warn, get_text


def read_spert(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument:
    """Parse a sentence in SpERT's layout, whose token ends are exclusive."""
    tokens = Tokens(record["tokens"])
    entities = [
        _create_entity(tokens.text, tokens.get_span(entity["start"], entity["end"]), entity.get("type"))
        for entity in record["entities"]
    ]
    relations = read_indexed_relations(record.get("relations") or [], len(entities))
    return RawDocument(
        get_document_id(record.get("id", record.get("orig_id")), default_id), tokens.text, entities, relations, [0]
    )


def read_dygie(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument:
    """Parse a DyGIE document or a CrossRE sentence, whose token ends are inclusive."""
    sentences, mention_lists, relation_lists = record.get("sentences"), record["ner"], record.get("relations") or []
    if sentences is None:
        sentences, mention_lists, relation_lists = [record["sentence"]], [mention_lists], [relation_lists]
    tokens = Tokens(list(chain.from_iterable(sentences)))
    entities: list[RawEntity] = []
    indices: dict[tuple[int, int], int] = {}

    def add_entity(start: Any, end: Any, entity_type: Any = None) -> int:
        entities.append(_create_entity(tokens.text, tokens.get_span(start, parse_offset(end) + 1), entity_type))
        return indices.setdefault((start, end), len(entities) - 1)

    def get_index(start: Any, end: Any) -> int:
        return indices[start, end] if (start, end) in indices else add_entity(start, end)

    for start, end, entity_type, *_ in chain.from_iterable(mention_lists):
        add_entity(start, end, entity_type)
    relations = [
        (get_index(head_start, head_end), get_index(tail_start, tail_end), parse_name(label, "label"))
        for head_start, head_end, tail_start, tail_end, label, *_ in chain.from_iterable(relation_lists)
    ]
    first_tokens = accumulate(map(len, sentences[:-1]), initial=0)
    sentence_starts = sorted({min(tokens.starts[index], len(tokens.text)) for index in first_tokens})
    return RawDocument(
        get_document_id(record.get("doc_key"), default_id), tokens.text, entities, relations, sentence_starts
    )


def read_triple_list(record: Record, default_id: str, options: ReadOptions, warn: Warn) -> RawDocument:
    """Parse a text with a `triple_list` or an `spo_list`, and locate the entities by their mentions."""
    text = get_text(record, options)
    check_length(text)
    triples = [_read_triple(triple) for triple in record["triple_list" if "triple_list" in record else "spo_list"]]
    types = {name: entity_type for head, _, tail in reversed(triples) for name, entity_type in (head, tail)}
    candidates = _find_candidates(text, list(types))
    if any(len(spans) > 1 for spans in candidates.values()):
        warn("repaired, entity mentioned more than once")
    indices: dict[str, int] = {}
    relations = []
    for (head, _), label, (tail, _) in triples:
        # Each name keeps one mention. With two, the pair that lacks the relation would be a false negative.
        head_span, tail_span = find_closest_pair(candidates[head], candidates[tail])
        candidates[head], candidates[tail] = [head_span], [tail_span]
        relations.append((indices.setdefault(head, len(indices)), indices.setdefault(tail, len(indices)), label))
    entities = [_create_entity(text, candidates[name][0], types[name]) for name in indices]
    return RawDocument(get_document_id(record.get("id"), default_id), text, entities, relations, [0], MERGE_BY_TEXT)


def _create_entity(text: str, span: Span, entity_type: Any) -> RawEntity:
    return create_raw_entity(span.start, span.end, entity_type, text[span.start : span.end])


def _read_triple(triple: Any) -> tuple[tuple[str, Any], str, tuple[str, Any]]:
    """Return the head's name and type, the label, and the tail's name and type."""
    if not isinstance(triple, dict):
        head, label, tail = triple
        return (str(head), None), parse_name(label, "label"), (str(tail), None)
    # DuIE 2 nests the object's name and type under "@value".
    values = {key: value["@value"] if isinstance(value, dict) else value for key, value in triple.items()}
    head, tail = ((str(values[role]), values.get(f"{role}_type")) for role in ("subject", "object"))
    return head, parse_name(values["predicate"], "label"), tail


def _find_candidates(text: str, names: list[str]) -> dict[str, list[Span]]:
    """Return the occurrences of each name, preferring those that are not part of a longer name."""
    occurrences = {name: find_occurrences(text, name)[:MAX_MENTIONS] for name in names}
    all_spans = {span for spans in occurrences.values() for span in spans}

    def is_nested(span: Span) -> bool:
        return any(other != span and other.start <= span.start and span.end <= other.end for other in all_spans)

    return {name: [span for span in spans if not is_nested(span)] or spans for name, spans in occurrences.items()}

"""From the extraction model's logits for one window to its entities and relations."""

from collections.abc import Sequence

import numpy as np

from .base_config import BaseConfig
from .batching import Arrays
from .example import Span
from .extractions import ExtractedRelation
from .indicators import find_words_at
from .windows import Window


def decode_entities(window: Window, logits: np.ndarray, config: BaseConfig) -> list[Span]:
    """Return the spans above the threshold, best first, without those that conflict with a better one.

    `logits` has shape `(tokens, max_entity_tokens, types)`, without the special tokens.
    """
    last, widths, type_ids = np.nonzero(logits > config.entity_threshold)
    order = np.argsort(-logits[last, widths, type_ids], kind="stable")
    starts, ends = window.tokens["start"][last - widths][order], window.tokens["end"][last][order]
    type_names: Sequence[str | None] = config.entity_types or [None]
    accepted = list(window.context_entities)
    for start, end, type_id in zip(starts.tolist(), ends.tolist(), type_ids[order].tolist(), strict=True):
        # One entity per token keeps every window within the limit on entities.
        if len(accepted) >= len(window.tokens):
            break
        if not any(
            start < other.end and other.start < end and not (config.nested_entities and _is_nested(start, end, other))
            for other in accepted
        ):
            accepted.append(Span(start, end, type_names[type_id]))
    return accepted[len(window.context_entities) :]


def decode_relations(
    window: Window, inputs: Arrays, outputs: Arrays, prefix_length: int, threshold: float, config: BaseConfig
) -> list[ExtractedRelation]:
    """Return the relations above `threshold`. `outputs` has the window's rows of the two logit arrays."""
    pairs, entities, labels = inputs["pairs"], window.entities, config.labels
    logits = _merge_symmetric(outputs["logits"][: len(pairs)], pairs, config)
    pair_indices, label_ids = np.nonzero(logits > threshold)
    scores = 0.5 + 0.5 * np.tanh(logits[pair_indices, label_ids].astype(np.float64) / 2)
    spans = inputs["entity_spans"][:, :2] - prefix_length
    head_indices, tail_indices = pairs[pair_indices, 0], pairs[pair_indices, 1]
    first_tokens = np.minimum(spans[head_indices, 0], spans[tail_indices, 0])
    last_tokens = np.maximum(spans[head_indices, 1], spans[tail_indices, 1])
    token_logits = outputs["indicator_logits"][pair_indices, prefix_length : prefix_length + len(window.tokens)]
    is_marked = _mark_indicator_tokens(window, token_logits, spans[head_indices], spans[tail_indices], config)
    relations = []
    for index, (head_index, tail_index) in enumerate(zip(head_indices.tolist(), tail_indices.tolist(), strict=True)):
        head, tail = entities[head_index], entities[tail_index]
        start, end, _ = window.get_sentence(first_tokens[index], last_tokens[index])
        sentence = Span(min(start, head.start, tail.start), max(end, head.end, tail.end))
        token_ends = window.tokens["end"][is_marked[index]].tolist()
        indicator = find_words_at(window.document.text, token_ends, sentence, head, tail)
        label = labels[label_ids[index]]
        relations.append(ExtractedRelation(head, tail, label, float(scores[index]), indicator, sentence))
    return relations


def _is_nested(start: int, end: int, other: Span) -> bool:
    is_crossing = start < other.start < end < other.end or other.start < start < other.end < end
    return not is_crossing and (start, end) != other.offsets


def _merge_symmetric(logits: np.ndarray, pairs: np.ndarray, config: BaseConfig) -> np.ndarray:
    """Give a symmetric label the mean logit of both orders, in the pair that is in text order only."""
    label_ids = [index for index, label in enumerate(config.labels) if label in config.symmetric_labels]
    if not label_ids:
        return logits
    heads, tails = pairs[:, 0], pairs[:, 1]
    pair_indices = np.full((pairs[:, :2].max() + 1,) * 2, -1)
    pair_indices[heads, tails] = np.arange(len(pairs))
    reverse = pair_indices[tails, heads]
    # Only a type pair that is a candidate in both orders can have had a symmetric relation in training.
    is_kept = (reverse >= 0) & (heads < tails)
    logits, symmetric = logits.copy(), logits[:, label_ids]
    logits[:, label_ids] = np.where(is_kept[:, None], (symmetric + symmetric[reverse]) / 2, -np.inf)
    return logits


def _mark_indicator_tokens(
    window: Window, token_logits: np.ndarray, heads: np.ndarray, tails: np.ndarray, config: BaseConfig
) -> np.ndarray:
    """Return which tokens are in each relation's indicator. `heads` and `tails` are first and last token indices."""
    positions = np.arange(len(window.tokens))
    is_between = (positions > np.minimum(heads[:, 1:], tails[:, 1:])) & (
        positions < np.maximum(heads[:, :1], tails[:, :1])
    )
    if config.indicator == "learned":
        return (token_logits > 0) & (is_between | config.dependency_path)
    # Without a parser the attention was not supervised, so only its maximum is meaningful.
    best = np.where(is_between, token_logits, -np.inf).argmax(axis=1, keepdims=True)
    return is_between & (positions == best)

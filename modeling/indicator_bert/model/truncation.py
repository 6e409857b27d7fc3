"""Selecting the tokens that a classifier reads. `roles` has a bit set of the entities that contain each token."""

import numpy as np

_ENTITY_BITS = (1, 2)


def select_tokens(roles: np.ndarray, lengths: np.ndarray, max_tokens: int, context_tokens: int | None) -> np.ndarray:
    """Return the mask of the tokens to keep, such that no row has more than `max_tokens`.

    `lengths` has shape `(rows, segments)`. `context_tokens` limits the context around the pair in the first segment.
    """
    is_kept = np.ones(len(roles), dtype=bool)
    if context_tokens is None and lengths.sum(axis=1).max(initial=0) <= max_tokens:
        return is_kept
    ends = lengths.cumsum().reshape(lengths.shape)
    starts = ends - lengths
    kept_lengths = lengths.copy()
    if context_tokens is not None:
        entity_tokens = np.flatnonzero(roles)
        first = entity_tokens[np.searchsorted(entity_tokens, starts[:, 0])]
        last = entity_tokens[np.searchsorted(entity_tokens, ends[:, 0]) - 1]
        starts[:, 0] = np.maximum(first - context_tokens, starts[:, 0])
        ends[:, 0] = np.minimum(last + 1 + context_tokens, ends[:, 0])
        kept_lengths = ends - starts
        positions, segments = np.arange(len(roles)), np.repeat(np.arange(lengths.size), lengths.ravel())
        is_kept = (starts.ravel()[segments] <= positions) & (positions < ends.ravel()[segments])
    for row in np.flatnonzero(kept_lengths.sum(axis=1) > max_tokens):
        sentence, *indicators = map(slice, starts[row], ends[row])
        remaining = max_tokens
        for indicator in indicators:
            is_kept[indicator] = _select_nearest(
                roles[indicator], max(remaining // 4, remaining - kept_lengths[row, 0])
            )
            remaining -= is_kept[indicator].sum()
        is_kept[sentence] = _select_nearest(roles[sentence], remaining)
    return is_kept


def _select_nearest(roles: np.ndarray, max_tokens: int) -> np.ndarray:
    """Return the mask of the tokens nearest to the entities' boundaries. Those between them come first, if they fit."""
    boundaries = np.concatenate([np.flatnonzero(roles & bit)[[0, -1]] for bit in _ENTITY_BITS])
    distances = np.abs(np.arange(len(roles))[:, None] - boundaries).min(axis=1)
    if boundaries.max() - boundaries.min() < max_tokens:
        distances[boundaries.min() : boundaries.max()] = 0
    is_kept = np.zeros(len(roles), dtype=bool)
    is_kept[np.argsort(distances, kind="stable")[:max_tokens]] = True
    return is_kept

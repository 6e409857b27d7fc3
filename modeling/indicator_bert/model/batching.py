"""Grouping inputs into batches of similar length, for both models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from .example import InputError

# More padding than this costs more than starting another batch.
MAX_PADDING_TOKENS = 48

Arrays = dict[str, np.ndarray]
Runner = Callable[[list[Arrays]], Iterable[Arrays]]
Item = TypeVar("Item")
Result = TypeVar("Result")


def iter_chunks(
    items: Iterable[Item], max_count: int, get_size: Callable[[Item], int], max_size: int
) -> Iterator[list[Item]]:
    """Yield consecutive lists of `items`, each closed at `max_count` items or a total size of `max_size`."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += get_size(item)
        if len(chunk) == max_count or size >= max_size:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def group_by_length(lengths: Sequence[int], batch_tokens: int, max_rows: int, workers: int = 1) -> list[list[int]]:
    """Return batches of indices into `lengths`, each with at most `batch_tokens` padded tokens or a single row."""
    # A small input is divided among the workers, so that none is idle.
    max_rows = min(max_rows, -(-len(lengths) // workers))
    max_padding = max(MAX_PADDING_TOKENS, batch_tokens // 16)
    batches: list[list[int]] = []
    row_count = token_count = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        length = lengths[index]
        is_full = row_count == max_rows or (row_count + 1) * length > batch_tokens
        if not batches or is_full or row_count * length - token_count > max_padding:
            batches.append([])
            row_count = token_count = 0
        batches[-1].append(index)
        row_count += 1
        token_count += length
    return batches


def map_in_threads(
    run_batch: Callable[[Item], Result],
    batches: Sequence[Item],
    worker_count: int,
    initialize_worker: Callable[[], None] | None = None,
) -> list[Result]:
    """Return the outputs of `run_batch` for `batches`, in order, from up to `worker_count` threads."""
    if min(len(batches), worker_count) <= 1:
        return [run_batch(batch) for batch in batches]
    # A pool that outlived the call would deadlock in a forked process.
    with ThreadPoolExecutor(worker_count, initializer=initialize_worker) as pool:
        return list(pool.map(run_batch, batches))


def check_finite(logits: np.ndarray) -> None:
    """Raise `InputError` if `logits` contain NaN or infinity."""
    if not np.isfinite(logits).all():
        raise InputError("The model's logits are not finite (NaN), so its weights are invalid. Train it again.")

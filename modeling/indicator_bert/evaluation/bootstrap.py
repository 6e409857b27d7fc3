"""95% confidence intervals for scores that are functions of counts, by resampling groups of rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

RESAMPLE_COUNT = 1000
_Z = NormalDist().inv_cdf(0.975)
# Bounds the memory of one vectorised block of resamples.
_MAX_BLOCK_ELEMENTS = 2_000_000


class Interval(NamedTuple):
    """The bounds of a 95% confidence interval, as fractions."""

    lower: float
    upper: float


def compute_intervals(
    group_counts: Iterable[Mapping[int, int]],
    column_count: int,
    compute_metrics: Callable[[np.ndarray], Mapping[str, np.ndarray]],
) -> dict[str, Interval]:
    """Return an interval for each metric. The result is deterministic, and independent of the order of the groups.

    The bootstrap gives a metric's variance and bias, and the bounds are Wilson's for a proportion with that variance.
    Percentiles of the resamples would double the bias of macro-F1 on rare labels, and collapse at a perfect score.

    Args:
        group_counts: For each independent group, such as a sentence or a document, its sparse array of counts: a
            mapping from column index to count. There must be at least one group.
        column_count: The length of the count arrays.
        compute_metrics: Maps summed counts of shape (resamples, `column_count`) to metrics of shape (resamples,), each
            between 0 and 1.
    """
    # Groups with equal counts are drawn together, so the cost follows the number of distinct groups.
    frequencies = Counter(tuple(sorted(counts.items())) for counts in group_counts)
    blocks = [compute_metrics(totals) for totals in _resample_totals(frequencies, column_count)]
    intervals = {}
    for name in blocks[0]:
        estimate, *resamples = np.concatenate([block[name] for block in blocks])
        intervals[name] = _compute_interval(float(estimate), np.array(resamples), frequencies.total())
    return intervals


def _resample_totals(frequencies: Counter[tuple[tuple[int, int], ...]], column_count: int) -> Iterator[np.ndarray]:
    """Yield blocks of summed counts: first those of the data itself, then those of the resamples."""
    patterns = sorted(frequencies)
    observed = np.array([frequencies[pattern] for pattern in patterns])
    entries = [(index, column, count) for index, pattern in enumerate(patterns) for column, count in pattern]
    pattern_indices, columns, counts = np.array(entries, dtype=np.int64).reshape(-1, 3).T

    def sum_counts(weights: np.ndarray) -> np.ndarray:
        cells = np.arange(len(weights))[:, None] * column_count + columns
        totals = np.bincount(cells.ravel(), (weights[:, pattern_indices] * counts).ravel(), len(weights) * column_count)
        return totals.reshape(len(weights), column_count)

    yield sum_counts(observed[None])
    generator = np.random.default_rng(0)
    block_size = max(1, _MAX_BLOCK_ELEMENTS // max(len(entries), len(patterns), column_count))
    for start in range(0, RESAMPLE_COUNT, block_size):
        size = min(block_size, RESAMPLE_COUNT - start)
        yield sum_counts(generator.multinomial(observed.sum(), observed / observed.sum(), size))


def _compute_interval(estimate: float, resamples: np.ndarray, group_count: int) -> Interval:
    center = min(max(2 * estimate - float(resamples.mean()), 0.0), 1.0)
    variance = float(resamples.var()) * group_count / max(group_count - 1, 1)
    # The number of independent trials at which a proportion has this variance.
    trial_count = estimate * (1 - estimate) / variance if variance > 1e-12 and 0 < estimate < 1 else group_count
    weight = _Z**2 / trial_count
    midpoint = (center + weight / 2) / (1 + weight)
    radius = (weight * center * (1 - center) + weight**2 / 4) ** 0.5 / (1 + weight)
    return Interval(max(min(midpoint - radius, estimate), 0.0), min(max(midpoint + radius, estimate), 1.0))

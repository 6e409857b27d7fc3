"""The order of the training rows."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Sampler

MAX_BATCHES_PER_POOL = 50
MAX_WEIGHT_RATIO = 3


class EpochSampler(Sampler[int]):
    """Shuffles the rows so that each batch holds rows of similar length.

    The order depends only on the seed and the epoch, so a resumed run repeats it, and all processes compute the same
    order for Accelerate to shard.

    Args:
        lengths: The token count of each row.
        batch_size: The row count of one optimizer step, over all processes.
        seed: The random seed.
        weights: The expected number of occurrences of each row per epoch. The default is one each.
    """

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int, weights: np.ndarray | None = None) -> None:
        self.lengths = np.asarray(lengths)
        self.batch_size = batch_size
        self.seed = seed
        self.weights = weights
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Select the epoch whose order the next iteration yields."""
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        generator = np.random.default_rng([self.seed, self.epoch])
        indices = generator.permutation(len(self))
        if self.weights is not None:
            indices = generator.permutation(indices[_sample_systematically(self.weights[indices], generator)])
        # The incomplete batch comes last, since it would misalign all later batches.
        indices, remainder = np.split(indices, [len(indices) - len(indices) % self.batch_size])
        # A small data set gets small pools, so that the composition of the batches differs between epochs.
        pool_size = self.batch_size * int(np.clip(len(indices) // self.batch_size // 4, 1, MAX_BATCHES_PER_POOL))
        order = np.lexsort((self.lengths[indices], np.arange(len(indices)) // pool_size))
        batches = generator.permutation(indices[order].reshape(-1, self.batch_size))
        return iter([*batches.ravel().tolist(), *remainder.tolist()])


def compute_balancing_weights(labels: Sequence[int], negative_id: int | None) -> np.ndarray:
    """Return each row's expected occurrences per epoch: its inverse class frequency, bounded by `MAX_WEIGHT_RATIO`.

    Negative rows keep the weight 1, since a lower share of them would raise the false positive rate.
    """
    is_relation = np.asarray(labels) != negative_id
    relation_ids = np.asarray(labels)[is_relation]
    counts = np.bincount(relation_ids)
    inverse_counts = 1 / np.maximum(counts, counts.max(initial=0) / MAX_WEIGHT_RATIO)[relation_ids]
    weights = np.ones(len(labels))
    weights[is_relation] = inverse_counts * len(inverse_counts) / inverse_counts.sum()
    return weights


def _sample_systematically(weights: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Each index occurs its expected number of times, rounded. Independent samples would omit many rows."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (np.arange(len(edges)) + generator.random()) / len(edges) * edges[-1])

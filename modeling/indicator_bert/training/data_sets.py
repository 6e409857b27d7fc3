"""The forms of data set that the trainer takes: rows or features, alone or in a dict, in any order."""

from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

import numpy as np
from datasets import Dataset

Rows = Iterable[Any]


def are_features(rows: Any) -> bool:
    """Return whether `rows` are already tokenized."""
    return isinstance(rows, Dataset) and "input_ids" in rows.column_names


def materialize_rows(rows: Rows | None) -> Any:
    """Convert an iterator to a list, since each new model reads the rows again."""
    return rows if rows is None or isinstance(rows, Sized) else list(rows)


def map_datasets(function: Callable[[Rows], Any], datasets: Rows | Mapping[str, Rows] | None) -> Any:
    """Apply `function` to one data set, or to each of a dict."""
    if isinstance(datasets, Mapping):
        return {name: function(rows) for name, rows in datasets.items()}
    return None if datasets is None else function(datasets)


def argsort_lengths(features: Dataset) -> np.ndarray:
    """Return the order of ascending length, which minimizes padding."""
    return np.argsort(features["length"][:], kind="stable")


def restore_order(outputs: Any, order: Any) -> Any:
    """Undo the permutation `order` on an array, or on each array of a nested tuple."""
    if isinstance(outputs, tuple):
        return tuple(restore_order(item, order) for item in outputs)
    return None if outputs is None else outputs[np.argsort(order)]

"""Several labels for one pair, given as a list in one row or as several rows of the pair."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..model.example import Example, InputError
from ..model.labels import mirror_label
from ..model.records import parse_name

# Separates the labels in a table cell. A comma does not, since many labels contain one.
LABEL_SEPARATOR = "; "
_SEPARATOR_PATTERN = re.compile(r"[;|]")


def parse_label_cell(cell: str) -> tuple[str, ...]:
    """Return the labels of `a; b`, of `a|b`, or of a list as JSON or pandas writes it."""
    names = _SEPARATOR_PATTERN.split(cell)
    if cell.startswith("[") and cell.endswith("]"):
        try:
            names = list(ast.literal_eval(cell))
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            raise InputError(f"The label {cell!r:.60} is not a valid list. Separate labels with semicolons.") from None
    return tuple(filter(None, (parse_name(name, "label") for name in names)))


def expand_label_lists(examples: Iterable[Example]) -> list[Example]:
    """Return one row per label of each labelled example."""
    return [
        replace(example, label=label, labels=None) if example.labels else example
        for example in examples
        for label in example.get_labels()
    ]


def collect_label_sets(examples: Sequence[Example], negative_label: str | None, is_mirrored: bool) -> list[Example]:
    """Return each labelled example with all the labels that any row gives its pair.

    Args:
        examples: The rows.
        negative_label: The label that a pair keeps only if it has no other.
        is_mirrored: Whether a label's direction makes the two orders of a pair one input.
    """

    def orient_labels(labels: Iterable[str], example: Example) -> Iterable[str]:
        return map(mirror_label, labels) if _is_reversed(example, is_mirrored) else labels

    labels_by_pair: dict[object, set[str]] = defaultdict(set)
    for example in examples:
        labels_by_pair[_get_pair_key(example, is_mirrored)].update(orient_labels(example.get_labels(), example))
    rows = []
    for example in examples:
        labels = sorted(orient_labels(labels_by_pair[_get_pair_key(example, is_mirrored)], example))
        labels = [label for label in labels if label != negative_label] or labels
        rows.append(replace(example, label=labels[0], labels=tuple(labels)))
    return rows


def find_first_rows(examples: Sequence[Example], is_mirrored: bool) -> list[int]:
    """Return the index of the first row of each pair."""
    first_indices: dict[object, int] = {}
    for index, example in enumerate(examples):
        first_indices.setdefault(_get_pair_key(example, is_mirrored), index)
    return list(first_indices.values())


def merge_label_sets(examples: Sequence[Example], negative_label: str | None, is_mirrored: bool) -> list[Example]:
    """Return one row of `collect_label_sets` per pair."""
    rows = collect_label_sets(examples, negative_label, is_mirrored)
    return [rows[index] for index in find_first_rows(examples, is_mirrored)]


def _is_reversed(example: Example, is_mirrored: bool) -> bool:
    return is_mirrored and example.tail.offsets < example.head.offsets


def _get_pair_key(example: Example, is_mirrored: bool) -> tuple[object, ...]:
    spans = (example.tail, example.head) if _is_reversed(example, is_mirrored) else (example.head, example.tail)
    return example.document_id, example.text, *spans

"""Holding out a validation set."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ..model.documents import Document
from ..model.example import Example, InputError

logger = logging.getLogger(__name__)


def get_sentence_key(text: str) -> str:
    """Return a key that is equal for copies of a sentence that differ only in whitespace or letter case."""
    return "".join(text.casefold().split())


def split_validation(
    examples: Sequence[Example], fraction: float, seed: int, has_translations: bool = False
) -> tuple[list[Example], list[Example]]:
    """Split examples into training and validation rows, with each label in proportion and present in training.

    The rows of a sentence, of a document and of a bag stay together. If that leaves no validation set of about the
    requested size, as with a single document, the documents are split, and then the sentences that bags share.

    Args:
        examples: The labelled rows.
        fraction: The share to hold out.
        seed: The random seed.
        has_translations: Whether rows with the same id and label are translations, which stay together too.

    Returns:
        The training rows and the validation rows, each in input order.

    Raises:
        InputError: If `fraction` is not between 0 and 1, or there are too few rows.
    """
    _check_fraction(fraction)
    keys: dict[str, list[Hashable]] = {
        "document": [example.document_id for example in examples],
        "sentence": [get_sentence_key(example.text) for example in examples],
        "bag": [example.bag for example in examples],
        "translation": [(example.id, example.label) if has_translations else None for example in examples],
    }
    keys = {kind: values for kind, values in keys.items() if any(value is not None for value in values)}
    labels = [example.label for example in examples]
    while True:
        has_large_groups = "document" in keys or "bag" in keys
        is_held_out = _choose_validation(_find_groups(keys.values()), labels, fraction, seed, has_large_groups)
        removable_kind = (
            "document" if "document" in keys else "sentence" if keys.keys() >= {"bag", "sentence"} else None
        )
        if removable_kind is None or sum(is_held_out) >= fraction * len(examples) / 2:
            break
        logger.warning(
            f"Too few independent groups of rows to hold out {fraction}, so rows of one {removable_kind} "
            "may be in both the training and the validation set."
        )
        del keys[removable_kind]
    if not any(is_held_out):
        raise InputError(
            f"{len(examples)} rows are too few to hold out {fraction} of each label, with the rows of one sentence or "
            "bag in one split. Raise the fraction, or give --validation_file."
        )
    return _partition_items(examples, is_held_out)


def split_documents(documents: Sequence[Document], fraction: float, seed: int) -> tuple[list[Document], list[Document]]:
    """Split documents into a training and a validation set. Every label stays in training, and copies stay together.

    Args:
        documents: The annotated documents.
        fraction: The share of the documents to hold out. At least one is held out.
        seed: The random seed.

    Returns:
        The training documents and the validation documents, each in input order.

    Raises:
        InputError: If `fraction` is not between 0 and 1, or no document can be held out.
    """
    _check_fraction(fraction)
    groups: dict[str, list[int]] = defaultdict(list)
    for index, document in enumerate(documents):
        groups[get_sentence_key(document.text)].append(index)
    candidates = list(groups.values())
    random.Random(seed).shuffle(candidates)
    remaining_labels = Counter(relation.label for document in documents for relation in document.relations)
    target_count = min(max(round(fraction * len(documents)), 1), len(documents) - 1)
    held_out: set[int] = set()
    for indices in candidates:
        labels = Counter(relation.label for index in indices for relation in documents[index].relations)
        fits = len(held_out) < target_count and len(held_out) + len(indices) < len(documents)
        if fits and all(count < remaining_labels[label] for label, count in labels.items()):
            remaining_labels.subtract(labels)
            held_out.update(indices)
    if not held_out:
        raise InputError(
            f"None of the {len(documents):,} documents can be held out without removing a label from training. "
            "Add documents, or give a --validation_file."
        )
    return _partition_items(documents, [index in held_out for index in range(len(documents))])


def _check_fraction(fraction: float) -> None:
    if not 0 < fraction < 1:
        raise InputError(f"--validation_split is {fraction}. Give a fraction between 0 and 1, such as 0.1.")


def _partition_items[Item](items: Sequence[Item], is_held_out: Sequence[bool]) -> tuple[list[Item], list[Item]]:
    train = [item for item, flag in zip(items, is_held_out, strict=True) if not flag]
    return train, [item for item, flag in zip(items, is_held_out, strict=True) if flag]


def _find_groups(key_lists: Iterable[Sequence[Hashable]]) -> list[int]:
    """Return each row's connected component, where rows with an equal key other than None are connected."""
    key_lists = list(key_lists)
    parents = list(range(len(key_lists[0]))) if key_lists else []

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for keys in key_lists:
        first_indices: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            if key is not None:
                parents[find_root(index)] = find_root(first_indices.setdefault(key, index))
    return [find_root(index) for index in range(len(parents))]


def _choose_validation(
    groups: list[int], labels: list[str | None], fraction: float, seed: int, has_large_groups: bool
) -> list[bool]:
    """Return whether each row is held out. Whole groups are chosen, stratified by their rarest label."""
    group_labels: dict[int, Counter[str | None]] = defaultdict(Counter)
    for group, label in zip(groups, labels, strict=True):
        group_labels[group][label] += 1
    totals = Counter(labels)
    rarest_labels = {group: min(counts, key=totals.__getitem__) for group, counts in group_labels.items()}
    candidates = list(group_labels)
    random.Random(seed).shuffle(candidates)
    # Groups with rare labels are chosen first. They bring common labels along, which later groups complete.
    by_rarity = sorted(candidates, key=lambda group: totals[rarest_labels[group]])
    held_counts: Counter[str | None] = Counter()
    held_groups = set()

    def try_holding_out(group: int) -> None:
        counts = group_labels[group]
        if has_large_groups and held_counts.total() + counts.total() / 2 > fraction * len(labels):
            return
        if group not in held_groups and all(held_counts[label] + counts[label] < totals[label] for label in counts):
            held_counts.update(counts)
            held_groups.add(group)

    for group in by_rarity:
        label = rarest_labels[group]
        if held_counts[label] + group_labels[group][label] / 2 <= fraction * totals[label]:
            try_holding_out(group)
    # A large group has many labels, so stratification alone can leave the set too small.
    for group in candidates if has_large_groups else ():
        try_holding_out(group)
    return [group in held_groups for group in groups]

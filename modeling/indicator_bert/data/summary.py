"""The summary of the data that is shown before training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..model.example import Example
from ..model.labels import LabelNormalizer, mirror_label, split_label
from .report import MAX_REPORTED
from .splits import get_sentence_key

MAX_LABELS_SHOWN = 50


def summarize_splits(
    splits: Mapping[str, Sequence[Example]],
    negative_label: str | None,
    windowed_count: int,
    is_multi_label: bool = False,
) -> list[str]:
    """Return lines on the sizes, labels, conflicts and overlaps of `splits`, which must have a `train` split."""
    train = splits["train"]
    label_counts = Counter(example.label for example in train)
    lines = ["Rows: " + ", ".join(f"{len(examples):,} {name}" for name, examples in splits.items())]
    lines.append(f"Labels: {len(label_counts)}")
    lines += [f"  {count:>7,}  {label}" for label, count in label_counts.most_common(MAX_LABELS_SHOWN)]
    if len(label_counts) > MAX_LABELS_SHOWN:
        lines.append(f"  and {len(label_counts) - MAX_LABELS_SHOWN} more")
    if negative_label:
        lines.append(f"Negative label: {negative_label}")
    else:
        lines.append(
            'No label means "no relation", so every pair gets a relation. --negative_label names such a label.'
        )
    lines.append(f"Windowed rows, which are longer than the model reads: {windowed_count:,}")
    conflicts = find_conflicting_duplicates(train)
    title = "Further labels of a pair" if is_multi_label else "Conflicting duplicates, the same pair with another label"
    lines.append(f"{title}: {_format_ids(conflicts)}")
    train_sentences = {get_sentence_key(example.text) for example in train}
    for name, examples in splits.items():
        if name != "train":
            overlap = [example for example in examples if get_sentence_key(example.text) in train_sentences]
            lines.append(f"Overlap, {name} rows whose sentence is also in training: {_format_ids(overlap)}")
            if unseen := count_unseen_labels(examples, [label for label in label_counts if label]):
                lines.append(f"Labels in {name} that training never saw: {format_counts(unseen)}")
    return lines


def find_conflicting_duplicates(examples: Iterable[Example]) -> list[Example]:
    """Return the rows that give their pair another label than an earlier row did."""
    labels_by_pair: dict[tuple[object, ...], set[str]] = defaultdict(set)
    conflicts = []
    for example in examples:
        head, tail, label = example.head.offsets, example.tail.offsets, example.label or ""
        if split_label(label)[1] and tail < head:
            head, tail, label = tail, head, mirror_label(label)
        earlier_labels = labels_by_pair[example.text, head, tail]
        if earlier_labels - {label}:
            conflicts.append(example)
        earlier_labels.add(label)
    return conflicts


def count_unseen_labels(examples: Iterable[Example], known: Sequence[str]) -> Counter[str]:
    """Count the labels of `examples` that are not among `known` in any spelling."""
    normalize_label, known_labels = LabelNormalizer(known), set(known)
    labels = (label for example in examples for label in example.get_labels())
    return Counter(label for label in labels if label and normalize_label(label) not in known_labels)


def format_counts(counts: Counter[str]) -> str:
    """Return the most frequent names with their counts, as in `a (3), b (1)`."""
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(MAX_LABELS_SHOWN))


def _format_ids(examples: Sequence[Example]) -> str:
    ids = [example.id for example in examples[:MAX_REPORTED]]
    if len(examples) > MAX_REPORTED:
        ids.append("...")
    return f"{len(examples):,} (ids {', '.join(ids)})" if examples else "0"

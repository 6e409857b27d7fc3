"""Scoring pairs that may have several labels, by comparing the predicted set with the reference set."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

from ..data.reader import NO_RELATION
from ..model.labels import mirror_label
from .scorer import HEADLINE_METRICS, LabelPair, Scores, create_label_normalizer

# The predicted and the reference relations of a row. The negative label is the empty set.
SetPair = tuple[frozenset[str], frozenset[str]]


@dataclass(frozen=True)
class SetScores(Scores):
    """Precision and recall count labels, and accuracy counts the rows whose two sets are equal.

    Attributes:
        set_pairs: The sets of each row. `label_pairs` has the aligned labels of all rows.
    """

    set_pairs: Sequence[SetPair] = field(default=(), repr=False)

    @property
    def row_count(self) -> int:
        """The number of pairs."""
        return len(self.set_pairs)

    @property
    def predicted_count(self) -> int:
        """The number of pairs, each of which has a predicted set."""
        return self.row_count

    @property
    def correct_count(self) -> int:
        """The number of pairs whose sets are equal."""
        return sum(predicted == reference for predicted, reference in self.set_pairs)

    @cached_property
    def majority_label(self) -> str:
        """The most frequent reference label."""
        counts = Counter(label for _, reference in self.set_pairs for label in reference or [self.negative_label or ""])
        return max(sorted(counts), key=counts.__getitem__, default="")

    @cached_property
    def majority_baseline(self) -> dict[str, float]:
        """The `HEADLINE_METRICS` of predicting `majority_label` for every row."""
        predicted = frozenset({self.majority_label}).difference([self.negative_label])
        set_pairs = [(predicted, reference) for _, reference in self.set_pairs]
        summary = _create_scores(set_pairs, self.negative_label or "", None).summarize()
        return {name: summary[name] for name in HEADLINE_METRICS}

    def _iter_row_pairs(self) -> Iterator[tuple[LabelPair, ...]]:
        return (_align_labels(*pair, self.negative_label or "") for pair in self.set_pairs)


def compute_set_scores(
    predictions: Iterable[Iterable[str]],
    references: Iterable[Iterable[str]],
    negative_label: str | None,
    symmetric_labels: Iterable[str] = (),
    groups: Iterable[Hashable] | None = None,
) -> SetScores:
    """Compare the sets of labels row by row. The arguments are those of `compute_scores`, with a set for a label."""
    normalize = create_label_normalizer(symmetric_labels)
    reference_sets = [frozenset(map(normalize, labels)) for labels in references]
    predicted_sets = [frozenset(map(normalize, labels)) for labels in predictions]
    negative = normalize(negative_label or NO_RELATION)
    set_pairs = [
        (predicted - {negative}, reference - {negative})
        for predicted, reference in zip(predicted_sets, reference_sets, strict=True)
    ]
    return _create_scores(set_pairs, negative, None if groups is None else list(groups))


def _create_scores(set_pairs: list[SetPair], negative_label: str, groups: list[Hashable] | None) -> SetScores:
    label_pairs = [pair for sets in set_pairs for pair in _align_labels(*sets, negative_label)]
    return SetScores(label_pairs, negative_label, groups, set_pairs)


def _align_labels(predicted: frozenset[str], reference: frozenset[str], negative_label: str) -> tuple[LabelPair, ...]:
    """Pair equal labels, then opposite directions, then the other errors, and the rest with the negative label."""
    pairs: list[LabelPair] = [(label, label) for label in sorted(predicted & reference)]
    wrong, missed = sorted(predicted - reference), sorted(reference - predicted)
    for label in [label for label in wrong if mirror_label(label) in missed]:
        pairs.append((label, mirror_label(label)))
        wrong.remove(label)
        missed.remove(mirror_label(label))
    pairs += zip_longest(wrong, missed, fillvalue=negative_label)
    return tuple(pairs) or ((negative_label, negative_label),)

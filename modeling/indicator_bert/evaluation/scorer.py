"""SemEval-2010 Task 8's official score, for any set of labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import cache, cached_property
from statistics import fmean
from typing import Any

import numpy as np

from ..data.splits import get_sentence_key
from ..model.example import Example
from ..model.labels import LabelNormalizer, find_negative_label, split_label
from .bootstrap import Interval, compute_intervals

HEADLINE_METRICS = {"macro_f1": "Macro-F1", "micro_f1": "Micro-F1", "accuracy": "Accuracy"}
# With fewer rows, the 95% interval of a typical score is some 20 points wide.
MIN_RELIABLE_ROWS = 100
# The predicted label, or None for a row without one, and the reference label.
LabelPair = tuple[str | None, str]


@dataclass(frozen=True)
class MatchCounts:
    """The numbers of correct predictions, of all predictions, and of gold items."""

    correct: int
    predicted: int
    support: int

    @property
    def precision(self) -> float:
        """The fraction of the predictions that are correct."""
        return _divide(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        """The fraction of the gold items that are predicted correctly."""
        return _divide(self.correct, self.support)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return _divide(2 * self.correct, self.predicted + self.support)

    def to_dict(self) -> dict[str, float]:
        """Return the scores and the counts."""
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **asdict(self)}


@dataclass(frozen=True)
class RelationScore(MatchCounts):
    """The counts of one relation, with its directions pooled. A direction error is `predicted` but not `correct`."""

    direction_errors: int


@dataclass(frozen=True)
class Scores:
    """The result of `compute_scores`.

    Attributes:
        label_pairs: The normalized predicted and reference label of each row.
        negative_label: The label that the F1 averages exclude, if any.
        groups: For each row, the key of its resampling group. None makes each row a group.
    """

    label_pairs: Sequence[LabelPair] = field(repr=False)
    negative_label: str | None
    groups: Sequence[Hashable] | None = field(default=None, repr=False)

    @cached_property
    def confusion(self) -> Counter[LabelPair]:
        """The number of rows for each predicted and reference label."""
        return Counter(self.label_pairs)

    @cached_property
    def relations(self) -> dict[str, RelationScore]:
        """The relations that occur in the references. As in the official scorer, both averages are over these."""
        correct, predicted, support, direction_errors = (Counter[str]() for _ in range(4))
        for (prediction, reference), count in self.confusion.items():
            relation = split_label(reference)[0]
            support[relation] += count
            if prediction:
                predicted[split_label(prediction)[0]] += count
                if split_label(prediction)[0] == relation:
                    (correct if prediction == reference else direction_errors)[relation] += count
        return {
            name: RelationScore(correct[name], predicted[name], support[name], direction_errors[name])
            for name in sorted(support)
            if name != self.negative_label
        }

    @cached_property
    def micro(self) -> RelationScore:
        """The counts of all `relations`, summed."""
        counts = [astuple(relation) for relation in self.relations.values()] or [(0, 0, 0, 0)]
        return RelationScore(*map(sum, zip(*counts, strict=True)))

    @property
    def row_count(self) -> int:
        """The number of reference rows."""
        return len(self.label_pairs)

    @property
    def predicted_count(self) -> int:
        """The number of rows that have a prediction."""
        return sum(count for (prediction, _), count in self.confusion.items() if prediction)

    @property
    def correct_count(self) -> int:
        """The number of rows whose prediction is the reference label."""
        return sum(count for (prediction, reference), count in self.confusion.items() if prediction == reference)

    @property
    def is_reliable(self) -> bool:
        """Whether there are enough rows to present macro-F1 as the official score."""
        return self.row_count >= MIN_RELIABLE_ROWS

    @cached_property
    def majority_label(self) -> str:
        """The most frequent reference label."""
        counts = Counter(reference for _, reference in self.label_pairs)
        return max(sorted(counts), key=counts.__getitem__, default="")

    @cached_property
    def majority_baseline(self) -> dict[str, float]:
        """The `HEADLINE_METRICS` of predicting `majority_label` for every row."""
        label_pairs = [(self.majority_label, reference) for _, reference in self.label_pairs]
        summary = Scores(label_pairs, self.negative_label).summarize()
        return {name: summary[name] for name in HEADLINE_METRICS}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% confidence interval of each of the `HEADLINE_METRICS`."""
        if not self.label_pairs:
            return dict.fromkeys(HEADLINE_METRICS, Interval(0.0, 1.0))
        relation_indices = {name: index for index, name in enumerate(self.relations)}
        count_row = cache(lambda label_pairs: _count_row(label_pairs, relation_indices))
        group_counts: Iterable[Counter[int]] = map(count_row, self._iter_row_pairs())
        if self.groups is not None:
            by_group: dict[Hashable, Counter[int]] = defaultdict(Counter)
            for group, row_counts in zip(self.groups, group_counts, strict=True):
                by_group[group].update(row_counts)
            group_counts = by_group.values()
        return compute_intervals(group_counts, 2 + 3 * len(relation_indices), _compute_headline_metrics)

    def _iter_row_pairs(self) -> Iterator[tuple[LabelPair, ...]]:
        """Yield the label pairs of each row."""
        return zip(self.label_pairs)

    def summarize(self) -> dict[str, float]:
        """Return the averages as fractions, and the number of direction errors. `macro_f1` is the official score."""
        relations = self.relations.values() or [self.micro]
        measures = ("f1", "precision", "recall")
        return {
            **{f"macro_{name}": fmean(getattr(relation, name) for relation in relations) for name in measures},
            **{f"micro_{name}": getattr(self.micro, name) for name in measures},
            "accuracy": _divide(self.correct_count, self.row_count),
            "direction_errors": self.micro.direction_errors,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return all scores in the form that `--json` prints."""
        return {
            **self.summarize(),
            **{f"{name}_interval": list(interval) for name, interval in self.intervals.items()},
            "majority_baseline": {"label": self.majority_label, **self.majority_baseline},
            "rows": self.row_count,
            "answered": self.predicted_count,
            "negative_label": self.negative_label,
            "per_relation": {name: relation.to_dict() for name, relation in self.relations.items()},
        }


def compute_scores(
    predictions: Iterable[str | None],
    references: Iterable[str],
    negative_label: str | None = None,
    symmetric_labels: Iterable[str] = (),
    groups: Iterable[Hashable] | None = None,
) -> Scores:
    """Compare labels row by row.

    >>> compute_scores(["Cause(e2,e1)", "Other"], ["Cause(e1,e2)", "Other"]).summarize()["macro_f1"]
    0.0

    Args:
        predictions: The predicted labels. None is a row without a prediction, which counts as a miss.
        references: The reference labels.
        negative_label: The label for "no relation". By default a reference label with a usual name; `""` for none.
        symmetric_labels: The relations for which either direction is correct.
        groups: For each row, a key from `get_group_key`. Rows with equal keys are resampled together.

    Returns:
        The scores. Their confidence intervals are computed on first use.
    """
    normalize = create_label_normalizer(symmetric_labels)
    reference_labels = [normalize(label) for label in references]
    predicted_labels = [normalize(label) if label else None for label in predictions]
    # Inferring it from the predictions too would let a model change which relations are averaged.
    negative = normalize(negative_label) if negative_label else find_negative_label(reference_labels, negative_label)
    label_pairs = list(zip(predicted_labels, reference_labels, strict=True))
    return Scores(label_pairs, negative, None if groups is None else list(groups))


def create_label_normalizer(symmetric_labels: Iterable[str] = ()) -> Callable[[str], str]:
    """Return a function that unifies the spellings of a label, and drops the direction of a symmetric one."""
    normalize_spelling = LabelNormalizer()
    symmetric_relations = {split_label(label)[0].casefold() for label in symmetric_labels}

    @cache
    def normalize(label: str) -> str:
        relation = split_label(label)[0]
        return normalize_spelling(relation if relation.casefold() in symmetric_relations else label)

    return normalize


def get_group_key(example: Example) -> tuple[str, str]:
    """Return the resampling group of a row: its document if it has one, and else its sentence."""
    if example.document_id is not None:
        return "document", example.document_id
    return "sentence", get_sentence_key(example.text)


def compute_f1_averages(correct: np.ndarray, predicted: np.ndarray, support: np.ndarray) -> dict[str, np.ndarray]:
    """Return `macro_f1` and `micro_f1` for counts of shape (resamples, labels), over the labels that have support."""
    has_support = support > 0
    denominators = (predicted + support) * has_support
    f1 = 2 * correct / denominators.clip(min=1)
    return {
        "macro_f1": f1.sum(axis=1) / has_support.sum(axis=1).clip(min=1),
        "micro_f1": 2 * correct.sum(axis=1) / denominators.sum(axis=1).clip(min=1),
    }


def _count_row(label_pairs: tuple[LabelPair, ...], relation_indices: dict[str, int]) -> Counter[int]:
    """Return one row's counts. The columns are rows, correct rows, then (correct, predicted, support) per relation."""
    counts = Counter({0: 1, 1: int(all(prediction == reference for prediction, reference in label_pairs))})
    for prediction, reference in label_pairs:
        if (index := relation_indices.get(split_label(reference)[0])) is not None:
            counts.update({2 + 3 * index: int(prediction == reference), 4 + 3 * index: 1})
        if prediction and (index := relation_indices.get(split_label(prediction)[0])) is not None:
            counts[3 + 3 * index] += 1
    return +counts


def _compute_headline_metrics(totals: np.ndarray) -> dict[str, np.ndarray]:
    averages = compute_f1_averages(totals[:, 2::3], totals[:, 3::3], totals[:, 4::3])
    return {**averages, "accuracy": totals[:, 1] / totals[:, 0]}


def _divide(numerator: int, denominator: int) -> float:
    return numerator / denominator if denominator else 0.0

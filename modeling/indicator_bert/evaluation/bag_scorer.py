"""Scoring distantly supervised rows by bag: a fact's score is the highest that any sentence of its bag gives it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..model.base_config import BaseConfig
from ..model.predictor import Prediction
from .scorer import create_label_normalizer

PRECISION_CUTOFFS = (100, 200, 300)


class BagScores(NamedTuple):
    """The quality of the ranking of all (bag, relation) candidates.

    Attributes:
        bag_count: The number of bags.
        fact_count: The number of reference facts.
        pr_area: The area under the precision-recall curve, as average precision.
        precision_at: The precision of the first N candidates, for each N of `PRECISION_CUTOFFS` that there are.
    """

    bag_count: int
    fact_count: int
    pr_area: float
    precision_at: dict[int, float]

    def to_dict(self) -> dict[str, Any]:
        """Return the scores in the form that `--json` prints."""
        precisions = {f"bag_precision_at_{count}": value for count, value in self.precision_at.items()}
        return {"bags": self.bag_count, "bag_facts": self.fact_count, "bag_pr_area": self.pr_area, **precisions}

    def __str__(self) -> str:
        precisions = "".join(f", precision at {count}: {100 * value:.2f}" for count, value in self.precision_at.items())
        counts = f"Bags: {self.bag_count:,}, with {self.fact_count:,} facts"
        return f"{counts}. Precision-recall area: {100 * self.pr_area:.2f}{precisions}"


def compute_bag_scores(
    predictions: Sequence[Prediction], config: BaseConfig, negative_label: str | None
) -> BagScores | None:
    """Return the scores of the rows that have a bag, or None if no bag has a fact."""
    normalize = create_label_normalizer(config.symmetric_labels)
    labels, negative = list(map(normalize, config.labels)), normalize(negative_label or "")
    bag_scores: dict[str, np.ndarray] = {}
    facts: set[tuple[str, str]] = set()
    for prediction in predictions:
        if (bag := prediction.example.bag) is not None:
            bag_scores[bag] = np.maximum(bag_scores.get(bag, 0), prediction.scores)
            facts.update((bag, label) for label in map(normalize, prediction.example.get_labels()) if label != negative)
    if not facts:
        return None
    relations = [label for label in dict.fromkeys(labels) if label != negative]
    matrix, bag_indices = np.array(list(bag_scores.values())), {bag: index for index, bag in enumerate(bag_scores)}
    scores = np.column_stack([matrix[:, np.equal(labels, label)].max(axis=1) for label in relations])
    columns, is_fact = {label: index for index, label in enumerate(relations)}, np.zeros(scores.shape, bool)
    for bag, label in facts:
        # A fact whose label the model lacks only lowers the recall.
        if label in columns:
            is_fact[bag_indices[bag], columns[label]] = True
    # Of equal scores the wrong candidates come first, so that the order of the rows does not matter.
    is_correct = is_fact.ravel()[np.lexsort((is_fact.ravel(), -scores.ravel()))]
    precisions = is_correct.cumsum() / np.arange(1, len(is_correct) + 1)
    precision_at = {count: float(precisions[count - 1]) for count in PRECISION_CUTOFFS if count <= len(precisions)}
    return BagScores(len(bag_scores), len(facts), float(precisions[is_correct].sum() / len(facts)), precision_at)
